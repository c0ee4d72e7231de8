"""Several models, tables for papers, and the gate."""

import math
from collections.abc import Mapping
from typing import Any

import click

from jaxcore.commands.flags import PATH, choice, together


def _finite(_context: click.Context, _flag: click.Parameter, value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise click.BadParameter(f"{value} is no limit.")
    return value


date = click.option(
    "--date", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", help="The date that the Summary gives."
)
tables = together(
    click.option(
        "--format",
        "form",
        type=choice("text", "json", "csv", "markdown", "latex"),
        help="Markdown begins with a summary, for a pull request.  [default: text]",
    ),
    click.option(
        "--resplits",
        type=click.IntRange(2, 2000),
        help="Give the mean and deviation of every figure over this many splits.",
    ),
    date,
)
gate = together(
    click.option("--check", is_flag=True, help="Exit with status 3 if a finding is broken."),
    click.option("--require-yes", is_flag=True, help="Fail the check on an unproven finding too."),
    click.option("--check-classes", is_flag=True, help="Fail it on a weak class too."),
    click.option("--check-groups", is_flag=True, help="Fail it on a weak subgroup or slice too."),
    click.option("--no-worse", is_flag=True, help="Fail it if a later model is worse than the first."),
    click.option(
        "--max-size",
        type=click.FloatRange(0),
        callback=_finite,
        help="Fail it if the mean size is over this.",
    ),
    click.option(
        "--min-accuracy",
        type=click.FloatRange(0, 1),
        callback=_finite,
        help="Fail it if top-1 accuracy is under this share.",
    ),
)
load_predictor = click.option(
    "--load-predictor", type=PATH, help="Audit this saved predictor as it is, on all of SOURCE."
)


def _with(sentence: str, text: str) -> str:
    """After the text's own sentences, and before its default."""
    own, gap, default = text.partition("  [")
    return f"{own} {sentence}".strip() + gap + default


def let_repeat(command: click.Command, name: str, text: str, several: bool = True) -> None:
    """Let a flag take `several` values; or else say, if it is repeated, that the last one won."""
    flag = next(one for one in command.params if one.name == name and isinstance(one, click.Option))
    check = flag.callback or (lambda _context, _flag, value: value)

    def keep(context: click.Context, flag: click.Parameter, values: tuple[Any, ...]) -> Any:
        values = tuple(check(context, flag, value) for value in values)
        if not several and values[1:]:
            click.echo(
                f"Warning: {command.name} takes one {flag.opts[0]}, so only {values[-1]} is used.", err=True
            )
        return values if several or not values else values[-1]

    flag.multiple, flag.callback, flag.help = True, keep, _with(text, flag.help or "")


def allow_several(commands: Mapping[str, click.Command]) -> None:
    for name in ("build", "evaluate", "calibrate"):
        let_repeat(commands[name], "model", "Repeat to compare several; NAME=MODEL names one.")
        let_repeat(commands[name], "test", "Give one for each SOURCE.")
    let_repeat(commands["evaluate"], "epsilon", "Repeat for several.")
    for name, flag in (
        ("build", "epsilon"),
        ("demo", "epsilon"),
        ("predict", "epsilon"),
        ("logits", "model"),
    ):
        let_repeat(commands[name], flag, "", several=False)
