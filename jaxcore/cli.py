"""The `conformal-lens` command: each command's flags, and the function that it runs."""

import logging
import sys
from pkgutil import resolve_name
from typing import Any

import click
from click.core import ParameterSource

from jaxcore.commands import console
from jaxcore.commands.flags import PATH, Decorator, compare, methods, model, shift, source, together
from jaxcore.commands.flags.sections import Sectioned
from jaxcore.errors import InputError

log = logging.getLogger("jaxcore")
SOURCE = "SOURCE is a folder or archive of labelled images, a logit store, or a file of logits and labels."
PREDICTOR = "PREDICTOR is a file from --save-predictor of evaluate or build."


class _Group(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        with console.whole_output():
            return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="conformal-lens", prog_name="conformal-lens")
def main() -> None:
    """See and audit how far an image classifier can be trusted.

    A SOURCE is a folder or archive of labelled images, a logit store, or any model's logits or
    probabilities as .npz, .npy, .h5, .safetensors, .csv or .parquet.

    Start with `demo`, or with `evaluate SOURCE`. `COMMAND --help` lists a command's flags.
    """


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that say something, so that the function's own defaults hold for the rest."""
    context = click.get_current_context()
    switches = {one.name for one in context.command.params if getattr(one, "is_flag", False)}
    typed = {name for name in switches if context.get_parameter_source(name or "") != ParameterSource.DEFAULT}
    return {
        name: one
        for name, one in flags.items()
        if name in typed or (name not in switches and one not in (None, (), [], {}))
    }


def command(name: str, text: str, *options: Decorator, first: str) -> None:
    """Its function in `actions` is imported only when it runs, so that help is instant.

    The text's first line stands in the list of commands, and the `first` flags are all that -h shows.
    """

    @console.interruptible()
    def run(**flags: Any) -> None:
        from jaxcore.commands.messages import Messages, Outcome  # tqdm would be a third of help's time

        messages = Messages()
        log.addHandler(messages)
        log.setLevel(logging.INFO)
        log.propagate = False
        try:
            resolve_name("jaxcore.commands.runtime:prepare")(name, flags)
            printed = resolve_name(f"jaxcore.commands.actions:{name}")(**_given(flags))
        except InputError as error:
            raise click.ClickException(error.with_flags or str(error)) from error
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            raise click.ClickException(cause) from error
        finally:
            log.removeHandler(messages)
            log.propagate = True
        text, status = printed if isinstance(printed, Outcome) else (printed, 0)
        console.show(text)
        if status:
            sys.exit(status)

    summary = text.partition("\n")[0]
    main.command(name, cls=Sectioned, help=text, short_help=summary, first=first)(together(*options)(run))


command(
    "demo",
    "Build the demo site.\n\n"
    "fashion-mnist, the default, is built in. imagenet-v2 downloads 1.26 GB of photographs in 1,000 classes.",
    click.argument("name", type=click.Choice(["fashion-mnist", "imagenet-v2"]), default="fashion-mnist"),
    click.option(
        "--out", type=PATH, default="conformal-lens-demo", show_default=True, help="The site's folder."
    ),
    together(model.weights, model.precision, methods.seed, methods.methods, methods.site, compare.date),
    shift.corrupt,
    first="--out --single-file --epsilon --corrupt --try-it",
)
command(
    "evaluate",
    "Say whether the sets keep their promise, and what is wrong.\n\n"
    f"{SOURCE} Several sources are compared with the first. NAME=SOURCE names one.",
    together(source.any_source, model.network, methods.split, methods.methods),
    together(methods.as_json, compare.tables, compare.gate, compare.load_predictor, shift.shifted_sets),
    first="--epsilon --score --predictor --labels --model --test --unit --by --max-error --check "
    "--save-predictor --format",
)
command(
    "build",
    "Build the site for your own images or logits.\n\n"
    f"{SOURCE} Several sources, or several --model, make one site that compares them. NAME=SOURCE names one.",
    click.option(
        "--out",
        type=PATH,
        required=True,
        help="The site's folder, or one .html file. The logits of images go to OUT.store.",
    ),
    together(source.any_source),
    together(model.network, methods.split, methods.methods, methods.site, compare.date),
    together(shift.shifted_sets, compare.load_predictor),
    first="--out --labels --model --epsilon --score --predictor --test --unit --by --max-error --title "
    "--no-images",
)
command(
    "calibrate",
    "Measure ECE, MCE and NLL before and after temperature scaling.\n\n"
    f"{SOURCE} To calibrate a conformal predictor, use evaluate --save-predictor.",
    together(source.any_source, model.network, methods.split),
    together(methods.bins, methods.as_json),
    click.option(
        "--out", type=PATH, default="calibration-figures", show_default=True, help="The figures' folder."
    ),
    first="--out --labels --model --bins --json",
)
command(
    "logits",
    "Run a model over labelled images, and store the logits.\n\n"
    "SOURCE is a folder or archive. The other commands take the store in its place.",
    click.option("--out", "--store", "out", type=PATH, required=True, help="The store's folder."),
    together(
        click.argument("path", metavar="SOURCE", type=PATH),
        source.labelled_images,
        source.kind,
        model.network,
        methods.seed,
        model.hosts,
    ),
    first="--out --labels --model --class-names --skip-unreadable",
)
command(
    "predict",
    "Give the sets of new images or logits, with a saved predictor.\n\n"
    f"{PREDICTOR} INPUTS are images and folders, or one file of logits, and need no labels.",
    click.argument("path", metavar="PREDICTOR", type=PATH),
    click.argument("inputs", type=PATH, nargs=-1, required=True),
    click.option(
        "--format",
        "form",
        type=click.Choice(["text", "csv", "json"]),
        default="text",
        show_default=True,
        help="CSV and JSON hold every label's p-value.",
    ),
    together(methods.as_json, methods.for_saved_predictor, source.new_inputs, model.saved_weights),
    first="--epsilon --format --never-empty --group --model",
)
command(
    "monitor",
    "Watch new images or logits for a shift, without labels.\n\n"
    f"{PREDICTOR} Each run goes on from the last. The exit status is 4 once the alarm is raised, "
    "and 5 while one picture keeps coming under new names.",
    click.argument("path", metavar="PREDICTOR", type=PATH),
    click.argument("inputs", type=PATH, nargs=-1, required=True),
    together(shift.monitor, methods.as_json, source.new_inputs, model.saved_weights),
    first="--state --false-alarm --shuffle --count-repeats --json",
)
command(
    "export",
    "Write a saved predictor as JSON, with NumPy and JavaScript readers.\n\n" + PREDICTOR,
    click.argument("path", metavar="PREDICTOR", type=PATH),
    click.option("--out", type=PATH, required=True, help="The rule's folder."),
    click.option("--onnx", is_flag=True, help="Add the network, a README, and predict.py for photos."),
    model.saved_weights,
    first="--out --onnx --model",
)
compare.allow_several(main.commands)
