"""The `conformal-lens` command: each command's flags, and the function in `commands/` that it runs."""

import inspect
import io
import logging
import sys
from dataclasses import fields, is_dataclass
from pkgutil import resolve_name
from typing import Any

import click

from jaxcore.commands.flags import PATH, Decorator, compare, methods, model, shift, source, together
from jaxcore.commands.messages import Messages, Outcome
from jaxcore.errors import InputError

log = logging.getLogger("jaxcore")


class _Group(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        # A pipe on Windows would otherwise refuse "ε", and many class names.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        return super().main(*args, **kwargs)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="conformal-lens", prog_name="conformal-lens")
def main() -> None:
    """See and audit how far an image classifier can be trusted.

    A SOURCE is a folder or archive of labelled images, a logit store, or any model's logits or
    probabilities as .npz, .npy, .h5, .safetensors, .csv or .parquet.
    """


def _argument(parameter: inspect.Parameter, flags: dict[str, Any]) -> Any:
    """The flag of that name, or a dataclass filled from the flags that its fields name."""
    kind: Any = parameter.annotation
    if not is_dataclass(parameter.annotation):
        return flags[parameter.name]
    return kind(**{one.name: flags[one.name] for one in fields(kind) if flags.get(one.name) is not None})


def command(target: str, text: str, *options: Decorator) -> None:
    """`target` returns what to print. It is imported only when it runs, so that help is instant."""

    def run(**flags: Any) -> None:
        messages = Messages()
        log.addHandler(messages)
        log.setLevel(logging.INFO)
        log.propagate = False
        try:
            resolve_name("jaxcore.commands.runtime:prepare")(target.partition(":")[2], flags)
            function = resolve_name(f"jaxcore.commands.{target}")
            printed = function(
                *(_argument(one, flags) for one in inspect.signature(function).parameters.values())
            )
        except InputError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            raise click.ClickException(cause) from error
        finally:
            log.removeHandler(messages)
            log.propagate = True
        text, status = printed if isinstance(printed, Outcome) else (printed, 0)
        click.echo(text)
        if status:
            sys.exit(status)

    main.command(target.partition(":")[2], help=text)(together(*options)(run))


command(
    "build:build",
    "Build the site for SOURCE: images, a logit store, or a file of logits.\n\n"
    "Several sources, or several --model, make one site that compares them. NAME=SOURCE names one.",
    click.option(
        "--out",
        type=PATH,
        required=True,
        help="A folder, or one .html file. Logits of images go to OUT.store.",
    ),
    together(source.any_source, compare.more_sources),
    click.option("--images", type=PATH, help="Where to find the pictures that the rows name."),
    together(model.network, methods.split, methods.methods, methods.site, compare.date),
    shift.shifted_sets,
)
command(
    "demo:demo",
    "Build the built-in demo, or download ImageNetV2 and build its 1,000-class site.",
    click.argument("name", type=click.Choice(["fashion-mnist", "imagenet-v2"]), default="fashion-mnist"),
    click.option(
        "--out", type=PATH, default="conformal-lens-demo", show_default=True, help="The site's folder."
    ),
    together(model.weights, model.precision, methods.seed, methods.methods, methods.site, compare.date),
    shift.corrupt,
)
command(
    "images:logits",
    "Run a model over the labelled images in SOURCE, and stop at the logit store.",
    click.option("--out", "--store", "out", type=PATH, required=True, help="The store's folder."),
    together(source.labelled_images, source.kind, model.network, methods.seed, model.hosts),
)
command(
    "evaluate:evaluate",
    "Print every method's coverage and set size on SOURCE.\n\n"
    "Several sources are compared with the first. NAME=SOURCE names one.",
    together(source.any_source, compare.more_sources, model.network, methods.split, methods.methods),
    together(methods.as_json, compare.tables, compare.gate, shift.shifted_sets),
)
command(
    "calibrate:calibrate",
    "Print ECE, MCE and NLL before and after temperature scaling, and save the figures.",
    together(source.any_source, compare.more_sources, model.network, methods.split),
    together(methods.bins, methods.as_json),
    click.option(
        "--out", type=PATH, default="calibration-figures", show_default=True, help="The figures' folder."
    ),
)
command(
    "predict:predict",
    "Give the set, p-values, credibility and confidence of unlabelled images, or of a file of logits.\n\n"
    "PREDICTOR is from --save-predictor of build or evaluate, and keeps their --epsilon and --never-empty.",
    click.argument("path", metavar="PREDICTOR", type=PATH),
    click.argument("inputs", type=PATH, nargs=-1, required=True),
    click.option(
        "--format", "form", type=click.Choice(["text", "csv", "json"]), default="text", show_default=True
    ),
    together(methods.as_json, methods.epsilon("as saved"), methods.never_empty, methods.own_score),
    together(source.new_inputs, model.weights),
)
command(
    "export:export",
    "Write PREDICTOR as rule.json, with readers for NumPy and JavaScript that need nothing else.",
    click.argument("path", metavar="PREDICTOR", type=PATH),
    click.option("--out", type=PATH, required=True, help="The rule's folder."),
    click.option("--onnx", is_flag=True, help="Write the network and its head too, as model.onnx."),
    model.weights,
)
command(
    "monitor:monitor",
    "Watch unlabelled images, or files of logits, for a shift from what PREDICTOR was calibrated on.\n\n"
    "Each run goes on from the last. The exit status is 4 once the alarm is raised.",
    click.argument("path", metavar="PREDICTOR", type=PATH),
    click.argument("inputs", type=PATH, nargs=-1, required=True),
    together(shift.monitor, methods.as_json, source.new_inputs, model.weights),
)
compare.allow_several(main.commands)
