"""The `conformal-lens` command. Heavy imports wait until a command runs, so that help is instant."""

import io
import json
import logging
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from jaxcore.commands import flags
from jaxcore.commands.flags import PATH, pick
from jaxcore.model.options import ModelOptions

log = logging.getLogger("jaxcore")
DEMO_MODEL = {"size": 128, "crop": 1.0, "head_fraction": 0.375}


class _Messages(logging.Handler):
    """Says each thing once, above any progress bar."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()
        if text not in self.said:
            self.said.add(text)
            tqdm.write(text, file=sys.stderr)


def _progress(items: Iterable[Any], total: int, task: str) -> Iterable[Any]:
    return tqdm(
        items,
        task,
        total,
        unit=" images",
        delay=1,
        smoothing=0.02,
        mininterval=0.2 if sys.stderr.isatty() else 10,
    )


class _Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        import jax

        from jaxcore.data.files import cache_dir
        from jaxcore.errors import InputError

        if not jax.config.values["jax_compilation_cache_dir"]:
            jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        messages = _Messages()
        log.addHandler(messages)
        log.setLevel(logging.INFO)
        log.propagate = False
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(
                f"{error.filename}: {error.strerror}." if error.filename else str(error)
            ) from error
        finally:
            log.removeHandler(messages)
            log.propagate = True


class _Group(click.Group):
    command_class = _Command

    def main(self, *args: Any, **kwargs: Any) -> Any:
        # A pipe on Windows would otherwise refuse "ε", and many class names.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        return super().main(*args, **kwargs)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="conformal-lens", prog_name="conformal-lens")
def main() -> None:
    """See and audit how far an image classifier can be trusted.

    A SOURCE is a folder or tar archive of labelled images, a logit store, or any model's logits or
    probabilities as .npz, .npy, .h5 or .csv.
    """


def _open(given: dict[str, Any], beside: Path | None = None) -> tuple[Any, Any]:
    """The dataset and the options. By default a store goes beside the site, or in the working directory."""
    from jaxcore.analysis.options import Options
    from jaxcore.commands.inputs import open_dataset
    from jaxcore.data.listing import Source

    options, source = pick(Options, given), pick(Source, given)
    store = given["store"] or Path(f"{beside or source.path.resolve().name}.store")
    return open_dataset(
        source, store, pick(ModelOptions, given), options, given["only_present"], _progress
    ), options


def _check_predictor_target(path: Path | None) -> None:
    from jaxcore.commands.predict import check_target

    if path:
        check_target(path)


def _save_predictor(study: Any, path: Path | None) -> None:
    from jaxcore.commands.predict import save_predictor

    if path:
        save_predictor(study, path)
        log.info("Saved the predictor (%s) as %s", study.title(study.lead), path)


def _is_one_file(out: Path) -> bool:
    return out.suffix.lower() in (".html", ".htm")


def _site_target(out: Path, given: dict[str, Any]) -> Path:
    """Refuse what cannot work before the long run."""
    from jaxcore.analysis.options import Options
    from jaxcore.export.writing import check_target

    if given["single_file"] and not _is_one_file(out):
        out = Path(f"{out.resolve()}.html")
    check_target(out, _is_one_file(out))
    _check_predictor_target(given["save_predictor"])
    pick(Options, given).grid()
    return out


def _write_site(dataset: Any, options: Any, out: Path, given: dict[str, Any]) -> None:
    from jaxcore.commands.printing import outline
    from jaxcore.export.site import export_site

    log.info("Building the site.")
    study = export_site(dataset, out, options, given["title"], not given["no_images"], _is_one_file(out))
    _save_predictor(study, given["save_predictor"])
    if dataset.images and dataset.classes.ids and not given["no_images"]:
        log.warning(
            "The site holds thumbnails. ImageNet's may not be republished: --no-images leaves them out."
        )
    click.echo(
        f"{outline(study)}\nOpen {(out if _is_one_file(out) else out / 'index.html').resolve().as_uri()}"
    )


@main.command()
@click.option(
    "--out", type=PATH, required=True, help="A folder, or one .html file. Logits of images go to OUT.store."
)
@flags.any_source
@click.option("--images", type=PATH, help="Where to find the pictures that the rows name.")
@flags.methods
@flags.site
def build(out: Path, **given: Any) -> None:
    """Build the site for SOURCE: images, a logit store, or a file of logits."""
    out = _site_target(out, given)
    _write_site(*_open(given, beside=out), out, given)


@main.command()
@click.argument("name", type=click.Choice(["fashion-mnist", "imagenet-v2"]), default="fashion-mnist")
@click.option("--out", type=PATH, default="conformal-lens-demo", show_default=True, help="The site's folder.")
@flags.together(flags.weights, flags.precision, flags.seed, flags.methods, flags.site)
def demo(name: str, out: Path, **given: Any) -> None:
    """Build the built-in demo, or download ImageNetV2 and build its 1,000-class site."""
    from jaxcore.analysis.options import Options
    from jaxcore.commands.inputs import fill_store
    from jaxcore.data import demos
    from jaxcore.data.files import cache_dir

    out, options = _site_target(out, given), pick(Options, given)
    listing, settings = (
        (demos.fashion_mnist(), DEMO_MODEL) if name == "fashion-mnist" else (demos.imagenet_v2(), {})
    )
    # A store of its own for each seed, as a store keeps its first head.
    path = cache_dir() / "demo" / f"{name}{f'-{options.seed}' if settings else ''}.store"
    store = fill_store(listing, path, pick(ModelOptions, given | settings), options, False, False, _progress)
    _write_site(store.load(), options, out, given)


@main.command()
@click.option("--out", "--store", "out", type=PATH, required=True, help="The store's folder.")
@flags.labelled_images
@click.option(
    "--coordinator", metavar="HOST:PORT|auto", help="Share the work between hosts; process 0 listens here."
)
@click.option("--processes", type=click.IntRange(1), help="How many processes take part.")
@click.option("--process", type=click.IntRange(0), help="This one's number, from 0.")
def logits(
    out: Path, coordinator: str | None, processes: int | None, process: int | None, **given: Any
) -> None:
    """Run ResNet50 over the labelled images in SOURCE, and stop at the logit store."""
    from jaxcore.analysis.options import Options
    from jaxcore.commands.inputs import fill_store
    from jaxcore.data.listing import Source, list_images
    from jaxcore.model.hosts import join_hosts

    if coordinator:
        join_hosts(coordinator, processes, process)
    listing = list_images(pick(Source, given))
    fill_store(
        listing,
        out,
        pick(ModelOptions, given),
        pick(Options, given),
        given["skip_unreadable"],
        False,
        _progress,
    )
    click.echo(f"The logits are in {out}")


@main.command()
@flags.together(flags.any_source, flags.methods, flags.as_json)
def evaluate(as_json: bool, **given: Any) -> None:
    """Print every method's coverage and set size on SOURCE."""
    from jaxcore.analysis.parts import split_dataset
    from jaxcore.analysis.study import run_study
    from jaxcore.commands.printing import audit_table
    from jaxcore.conformal.epsilon import exact

    _check_predictor_target(given["save_predictor"])
    dataset, options = _open(given)
    study = run_study(dataset, split_dataset(dataset, options), options, [exact(options.epsilon)])
    _save_predictor(study, given["save_predictor"])
    click.echo(json.dumps(study.summary([0]), indent=1) if as_json else audit_table(study))


@main.command()
@flags.together(flags.any_source, flags.bins, flags.as_json)
@click.option(
    "--out", type=PATH, default="calibration-figures", show_default=True, help="The figures' folder."
)
def calibrate(as_json: bool, out: Path, **given: Any) -> None:
    """Print ECE, MCE and NLL before and after temperature scaling, and save the figures."""
    from jaxcore.analysis import advice, parts, study
    from jaxcore.commands.printing import calibration_table
    from jaxcore.export.writing import write_file

    dataset, options = _open(given)
    for warning in advice.suspicious(dataset.logits, dataset.labels):
        log.warning("%s", warning)
    split = parts.split_dataset(dataset, options)
    report = study.calibrate(dataset, split, options)
    for name, content in report.figures().items():
        write_file(out / name, [content])
    log.info("The figures are in %s", out)
    click.echo(
        json.dumps(report.summary(), indent=1)
        if as_json
        else calibration_table(report, len(split.calibration), len(split.test))
    )


@main.command()
@click.argument("path", metavar="PREDICTOR", type=PATH)
@click.argument("inputs", type=PATH, nargs=-1, required=True)
@click.option(
    "--format", "form", type=click.Choice(["text", "csv", "json"]), default="text", show_default=True
)
@flags.together(
    flags.as_json,
    flags.epsilon("as saved"),
    flags.never_empty,
    flags.kind,
    flags.weights,
    flags.skip_unreadable,
)
def predict(inputs: tuple[Path, ...], form: str, as_json: bool, **given: Any) -> None:
    """Give the set, p-values, credibility and confidence of unlabelled images, or of a file of logits.

    PREDICTOR comes from --save-predictor of build or evaluate, and keeps their --epsilon and --never-empty.
    """
    from jaxcore.commands import predict as command
    from jaxcore.commands.printing import predictions_csv, predictions_text

    answer = command.predict(inputs=list(inputs), progress=_progress, **given)
    for warning in answer["warnings"]:
        log.warning("%s", warning)
    if as_json or form == "json":
        click.echo(json.dumps(answer))
    else:
        click.echo(predictions_csv(answer) if form == "csv" else predictions_text(answer))
