"""The kinds of value that settings take: how a flag's text becomes one, and how a keyword's is checked."""

import math
import numbers
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import click

from jaxcore.errors import InputError, check_choice, checked_count


class Values(NamedTuple):
    """The values that a setting may have."""

    parse: Any  # a click type, or a function from a flag's text to its value
    check: Callable[[str, Any], Any] | None = None  # given a name and a bad value, it raises `InputError`
    metavar: str | None = None  # what stands for a value in a command's help
    choices: tuple[str, ...] = ()
    names_file: bool = False  # a second value of such a flag is never dropped


def _numbers(convert: Callable[[str], Any], check: Callable[[str, Any], Any], metavar: str) -> Values:
    """Numbers that pass the same `check` as a flag and as a keyword."""

    def parse(text: str) -> Any:
        try:
            value = convert(text)
        except ValueError:
            value = text
        try:
            check("It", value)
        except InputError as error:
            raise click.BadParameter(str(error)) from None
        return value

    return Values(parse, check, metavar)


def whole(least: int, most: int) -> Values:
    """Whole numbers from `least` to `most`."""
    return _numbers(int, lambda name, value: checked_count(name, value, least, most), "INTEGER")


def between(low: float, high: float, ends: bool) -> Values:
    """Finite numbers from `low` to `high`, with or without those `ends`."""
    at_least = f"be {low:g} or more" if ends else f"be over {low:g}"
    allowed = at_least if high == math.inf else f"lie between {low:g} and {high:g}"

    def check(name: str, value: Any) -> None:
        number = float(value) if isinstance(value, numbers.Real) and math.isfinite(value) else math.nan
        if not (low <= number <= high if ends else low < number < high):
            raise InputError(f"{name} must {allowed}, not {value}.")

    return _numbers(float, check, "NUMBER")


def one_of(*choices: str) -> Values:
    """One of these words. A flag takes it in any letter case."""
    parse = click.Choice(choices, case_sensitive=False)
    return Values(parse, lambda name, value: check_choice(name, value, choices), choices=choices)


def pairs(parse: Callable[[str], Any], example: str, last: bool = True) -> Values:
    """NAME=VALUE, as a pair. It is split at the `last` "=", or at the first where the value is a path."""

    def pair(text: str) -> tuple[str, Any]:
        name, _, value = text.rpartition("=") if last else text.partition("=")
        if not name or not value:
            raise click.BadParameter(f"{text!r} needs a name and a value, as in {example}.")
        return name.strip(), parse(value)

    return Values(pair)


def _error_rate(text: str) -> float:
    """Read ε, with a warning if it looks like a coverage."""
    rate: float = SHARE.parse(text)
    if rate > 0.5:
        hint = f"For {100 * rate:g}% coverage, use --epsilon {1 - rate:g}."
        click.echo(f"Warning: ε is the error rate. {hint}", err=True)
    return rate


def _number_or_fit(text: str) -> float | str:
    try:
        return text if text == "fit" else float(text)
    except ValueError:
        raise click.BadParameter(f"It must be a number or fit, not {text}.") from None


def _channels(text: str) -> list[float]:
    """Read a number for each colour, or one for all. Fractions such as 1/255 will do."""
    try:
        return [float(Fraction(part)) for part in text.strip("[]()").replace(",", " ").split()]
    except (ValueError, ZeroDivisionError):
        example = "such as 0.5 or 0.485,0.456,0.406"
        raise click.BadParameter(f"{text!r} is not one number or three, {example}.") from None


TEXT = Values(click.UNPROCESSED)
COLUMN = TEXT._replace(metavar="COLUMN")
NAME_OR_FILE = TEXT._replace(names_file=True)  # as a model or a score is given
PATH = Values(click.Path(path_type=Path), names_file=True)
# The shell leaves a ~ after = as it is.
NAMED_PATH = pairs(lambda text: Path(text).expanduser(), "winter=photos-winter", last=False)
SHARE = between(0, 1, ends=False)
ERROR_RATE = Values(_error_rate, metavar="ε")
NUMBER_OR_FIT = Values(_number_or_fit, choices=("fit",))
CHANNELS = Values(_channels, metavar="R,G,B")
DATE = Values(click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD")
