"""The kinds of value that settings take: how a flag's text becomes one, and how a keyword's is checked."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import click

from jaxcore.errors import InputError, check_choice, checked_count


@dataclass(frozen=True)
class Values:
    """Any value. `parse` is a click type, or a function from a flag's text."""

    parse: Any

    def check(self, name: str, value: Any) -> None:
        """Raise `InputError` if the setting `name` may not have this `value`."""


@dataclass(frozen=True)
class _Checked(Values):
    checker: Callable[[str, Any], Any]

    def check(self, name: str, value: Any) -> None:
        self.checker(name, value)


def whole(least: int, most: int) -> Values:
    return _Checked(click.IntRange(least, most), lambda name, value: checked_count(name, value, least, most))


def one_of(*choices: str) -> Values:
    parse = click.Choice(choices, case_sensitive=False)
    return _Checked(parse, lambda name, value: check_choice(name, value, choices))


def between(low: float, high: float, ends: bool) -> Values:
    """Finite numbers from `low` to `high`, with or without those `ends`."""
    allowed = f"be {low:g} or more" if high == math.inf else f"lie between {low:g} and {high:g}"

    def fits(value: Any) -> bool:
        if not isinstance(value, numbers.Real) or not math.isfinite(value):
            return False
        return low <= float(value) <= high if ends else low < float(value) < high

    def check(name: str, value: Any) -> None:
        if not fits(value):
            raise InputError(f"{name} must {allowed}, not {value}.")

    def number(text: str) -> float:
        if not fits(float(text)):
            raise click.BadParameter(f"It must {allowed}, not {text}.")
        return float(text)

    return _Checked(number, check)


def _error_rate(text: str) -> float:
    rate: float = SHARE.parse(text)
    if rate > 0.5:
        hint = f"For {100 * rate:g}% coverage, use --epsilon {1 - rate:g}."
        click.echo(f"Warning: ε is the error rate. {hint}", err=True)
    return rate


def _channels(text: str) -> list[float]:
    try:
        return [float(Fraction(part)) for part in text.strip("[]()").replace(",", " ").split()]
    except (ValueError, ZeroDivisionError):
        example = "such as 0.5 or 0.485,0.456,0.406"
        raise click.BadParameter(f"{text!r} is not one number or three, {example}.") from None


def pairs(parse: Callable[[str], Any], example: str, last: bool = True) -> Values:
    """NAME=VALUE, as a pair. A name that holds "=" is parted at the `last` one; a path, at the first."""

    def pair(text: str) -> tuple[str, Any]:
        name, _, value = text.rpartition("=") if last else text.partition("=")
        if not name or not value:
            raise click.BadParameter(f"{text!r} needs a name and a value, as in {example}.")
        return name.strip(), parse(value)

    return Values(pair)


TEXT = Values(click.UNPROCESSED)
NUMBER = Values(float)
PATH = Values(click.Path(path_type=Path))
SHARE = between(0, 1, ends=False)
ERROR_RATE = Values(_error_rate)
NUMBER_OR_FIT = Values(lambda text: text if text == "fit" else float(text))
CHANNELS = Values(_channels)
DATE = Values(click.DateTime(["%Y-%m-%d"]))
# The shell leaves a ~ after = as it is.
NAMED_PATH = pairs(lambda text: Path(text).expanduser(), "winter=photos-winter", last=False)
