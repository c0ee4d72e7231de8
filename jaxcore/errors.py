"""The error that bad input raises, and the checks of plain arguments."""

import numbers
from collections.abc import Collection, Sequence
from typing import Any, SupportsIndex


class InputError(ValueError):
    """Something the user can put right; the message says what and where."""

    with_flags: str | None = None  # the message for the command line, if `str` names Python's keywords


class TooFewExamples(UserWarning):
    """Some labels are in every set, because their groups are too small for this ε."""


def first_few(names: Sequence[str], most: int) -> str:
    """A list short enough for a message.

    >>> first_few(["a", "b", "c"], 2), first_few(["a", "b"], 2)
    ('a, b and 1 more', 'a, b')
    """
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def counted(amount: SupportsIndex, noun: str) -> str:
    """An amount with its noun, as in "1 class" and "2,000 classes"."""
    return f"{amount:,} {noun}{'' if amount == 1 else 'es' if noun.endswith('s') else 's'}"


def percent(share: float) -> str:
    """A share for a sentence: in whole percent, with more decimals the nearer it is to none or all.

    >>> [percent(share) for share in (0.754, 0.975, 0.99996, 1, 0.012)]
    ['75%', '97.5%', '99.996%', '100%', '1.2%']
    """
    decimals = 0 if 0.1 <= share <= 0.9 else 1
    while 0 < share < 1 and round(100 * share, decimals) in (0, 100):
        decimals += 1
    return f"{round(100 * share, decimals):.12g}%"


def check_choice(what: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Unknown {what} {value!r}. Choose from: {', '.join(choices)}.")


def check_version(path: object, found: int, known: int) -> None:
    """Refuse a file whose format version is newer than the newest that this release knows."""
    if found > known:
        raise InputError(f"{path} has format version {found}; this release reads up to {known}. Upgrade it.")


def checked_count(what: str, value: Any, least: int = 1, most: int = 2**31 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise InputError(f"{what} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)
