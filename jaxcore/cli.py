"""The `conformal-lens` command: each command's flags, and the function that it runs."""

import logging
import sys
from dataclasses import MISSING
from pkgutil import resolve_name
from typing import Any

import click

from jaxcore.commands import console
from jaxcore.commands.flags import AuditOutput, Command, Hosts, Json, PredictOutput
from jaxcore.errors import InputError
from jaxcore.settings import calls
from jaxcore.settings.declaring import Settings, declared, like, setting
from jaxcore.settings.values import PATH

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


def command(name: str, text: str, *groups: type[Settings], first: str, without: str = "") -> None:
    """Add a command that takes these `groups` of settings, `without` some, and runs its function in `actions`.

    The text's first line stands in the list of commands, and the `first` flags are all that -h shows.
    """

    @console.interruptible()
    def run(**_: Any) -> None:
        # These are imported only when a command runs, so that help is instant.
        from jaxcore.commands.messages import Messages, Outcome

        flags = added.typed(click.get_current_context())
        messages = Messages()
        log.addHandler(messages)
        log.setLevel(logging.INFO)
        log.propagate = False
        try:
            resolve_name("jaxcore.commands.runtime:prepare")(name, flags)
            printed = resolve_name(f"jaxcore.commands.actions:{name}")(**flags)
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

    settings = {
        key: one for group in groups for key, one in declared(group).items() if key not in without.split()
    }
    added = Command(name, settings, first, callback=run, help=text, short_help=text.partition("\n")[0])
    main.add_command(added)


class _SiteFolder(Settings):
    out: Any = setting(
        MISSING, "The site's folder, or one .html file. The logits of images go to OUT.store.", PATH
    )


class _DiagramsFolder(Json):
    out: Any = like(calls.CalibrateSettings, "out", "calibration-figures")


class _StoreFolder(Hosts):
    out: Any = setting(MISSING, "The store's folder.", PATH, flags=("--out", "--store"))


class _Export(Settings):
    fitted: Any = like(calls.PredictSettings, "fitted")
    out: Any = setting(MISSING, "The rule's folder.", PATH)
    onnx: bool = setting(False, "Add the network, a README, and predict.py for photos.")
    model: Any = like(calls.PredictSettings, "model")


command(
    "demo",
    "Build the demo site.\n\n"
    "fashion-mnist, the default, is built in. imagenet-v2 downloads 1.26 GB of photographs in 1,000 classes.",
    calls.DemoSettings,
    first="--out --single-file --epsilon --corrupt --try-it",
    without="unit",
)
command(
    "evaluate",
    "Say whether the sets keep their promise, and what is wrong.\n\n"
    f"{SOURCE} Several sources are compared with the first. NAME=SOURCE names one.",
    calls.EvaluateSettings,
    AuditOutput,
    first="--epsilon --score --predictor --labels --model --test --unit --by --max-error --check "
    "--save-predictor --format",
)
command(
    "build",
    "Build the site for your own images or logits.\n\n"
    f"{SOURCE} Several sources, or several --model, make one site that compares them. NAME=SOURCE names one.",
    calls.BuildSettings,
    _SiteFolder,
    first="--out --labels --model --epsilon --score --predictor --test --unit --by --max-error --title "
    "--no-images",
)
command(
    "calibrate",
    "Measure ECE, MCE and NLL before and after temperature scaling.\n\n"
    f"{SOURCE} To calibrate a conformal predictor, use evaluate --save-predictor.",
    calls.CalibrateSettings,
    _DiagramsFolder,
    first="--out --labels --model --bins --json",
)
command(
    "logits",
    "Run a model over labelled images, and store the logits.\n\n"
    "SOURCE is a folder or archive. The other commands take the store in its place.",
    calls.ImagesSettings,
    _StoreFolder,
    first="--out --labels --model --class-names --skip-unreadable",
    without="store only_present_classes",
)
command(
    "predict",
    "Give the sets of new images or logits, with a saved predictor.\n\n"
    f"{PREDICTOR} INPUTS are images and folders, or one file of logits, and need no labels.",
    calls.PredictSettings,
    PredictOutput,
    first="--epsilon --format --never-empty --group --model",
)
command(
    "monitor",
    "Watch new images or logits for a shift, without labels.\n\n"
    f"{PREDICTOR} Each run goes on from the last. The exit status is 4 once the alarm is raised, "
    "and 5 while one picture keeps coming under new names.",
    calls.MonitorSettings,
    Json,
    first="--state --false-alarm --shuffle --count-repeats --json",
)
command(
    "export",
    "Write a saved predictor as JSON, with NumPy and JavaScript readers.\n\n" + PREDICTOR,
    _Export,
    first="--out --onnx --model",
)
