"""The `conformal-lens` command: each command's flags, and the function that it runs."""

import logging
import sys
from pkgutil import resolve_name
from typing import Any

import click

from jaxcore.commands import console
from jaxcore.commands.flags import Command
from jaxcore.errors import InputError
from jaxcore.settings import calls, commands
from jaxcore.settings.declaring import Settings, declared

log = logging.getLogger("jaxcore")
SOURCE = "SOURCE is labelled images, in class folders or as a data set; a logit store; or a file of logits."
PREDICTOR = "PREDICTOR is a file from --save-predictor of evaluate or build."


class _Main(click.Group):
    """Lists the commands in the order in which they are added, and never loses output in silence."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        with console.whole_output():
            return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Main, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="conformal-lens", prog_name="conformal-lens")
def main() -> None:
    """See and audit how far an image classifier can be trusted.

    A SOURCE is a folder or archive of labelled images, a logit store, or any model's logits or
    probabilities as .npz, .npy, .h5, .safetensors, .csv or .parquet.

    Start with `demo`, or with `evaluate SOURCE`. `COMMAND --help` lists a command's flags.
    """


def command(name: str, text: str, *groups: type[Settings], first: str, without: str = "") -> None:
    """Add a command, which runs the function of the same `name` in `commands.actions`.

    Args:
        name: What the user types.
        text: Its help. The first line stands in the list of commands.
        groups: The settings that it takes.
        first: The flags that -h shows, and that --help begins with.
        without: The names of any settings in `groups` that it does not take.
    """

    @console.interruptible()
    def run(**_: Any) -> None:
        # These are imported only when a command runs, so that help is instant.
        from jaxcore.commands.messages import Messages

        flags = added.typed(click.get_current_context())
        messages = Messages()
        log.addHandler(messages)
        log.setLevel(logging.INFO)
        log.propagate = False
        try:
            resolve_name("jaxcore.commands.runtime:prepare")(name, flags)
            outcome = resolve_name(f"jaxcore.commands.actions:{name}")(**flags)
        except InputError as error:
            raise click.ClickException(error.with_flags or str(error)) from error
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            raise click.ClickException(cause) from error
        finally:
            log.removeHandler(messages)
            log.propagate = True
        console.show(outcome.printed)
        if outcome.status:
            sys.exit(outcome.status)

    taken = [setting for group in groups for setting in declared(group).values()]
    settings = {setting.name: setting for setting in taken if setting.name not in without.split()}
    added = Command(name, settings, first, callback=run, help=text, short_help=text.partition("\n")[0])
    main.add_command(added)


command(
    "demo",
    "Build the demo site.\n\n" + declared(calls.DemoSettings)["name"].help,
    calls.DemoSettings,
    first="--out --single-file --epsilon --corrupt --try-it",
    without="unit keep_copies test_fraction",
)
command(
    "evaluate",
    "Say whether the sets keep their promise, and what is wrong.\n\n"
    f"{SOURCE} Several sources are compared with the first. NAME=SOURCE names one.",
    calls.EvaluateSettings,
    commands.EvaluateFlags,
    first="--epsilon --score --predictor --labels --model --test --unit --by --max-error --check "
    "--save-predictor --format",
)
command(
    "build",
    "Build the site for your own images or logits.\n\n"
    f"{SOURCE} Several sources, or several --model, make one site that compares them. NAME=SOURCE names one.",
    calls.BuildSettings,
    commands.BuildFlags,
    first="--out --labels --model --epsilon --score --predictor --test --unit --by --max-error --title "
    "--no-images",
)
command(
    "calibrate",
    "Measure ECE, MCE and NLL before and after temperature scaling.\n\n"
    f"{SOURCE} To calibrate a conformal predictor, use evaluate --save-predictor.",
    calls.CalibrateSettings,
    commands.CalibrateFlags,
    first="--out --labels --model --bins --json",
)
command(
    "logits",
    "Run a model over labelled images, and store the logits.\n\n"
    "SOURCE is a folder or archive. The other commands take the store in its place.",
    calls.ImagesSettings,
    commands.LogitsFlags,
    first="--out --labels --model --class-names --skip-unreadable",
    without="store only_present_classes",
)
command(
    "predict",
    "Give the sets of new images or logits, with a saved predictor.\n\n"
    f"{PREDICTOR} INPUTS are images and folders, or one file of logits, and need no labels.",
    calls.PredictSettings,
    commands.PredictFlags,
    first="--epsilon --format --never-empty --group --model",
)
command(
    "monitor",
    "Watch new images or logits for a shift, without labels.\n\n"
    f"{PREDICTOR} Each run goes on from the last. The exit status is 4 once the alarm is raised, "
    "and 5 while one picture keeps coming under new names.",
    calls.MonitorSettings,
    commands.Json,
    first="--state --false-alarm --shuffle --count-repeats --json",
)
command(
    "export",
    "Write a saved predictor as JSON, with NumPy and JavaScript readers.\n\n" + PREDICTOR,
    commands.ExportFlags,
    first="--out --onnx --model",
)
