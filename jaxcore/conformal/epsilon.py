"""Error rates, read as the decimals that were typed."""

from fractions import Fraction
from typing import Any

import numpy as np

from jaxcore.errors import InputError


def exact(epsilon: Any) -> Fraction:
    """ε as it was typed.

    >>> exact(0.1)
    Fraction(1, 10)
    """
    try:
        # str() gives the shortest decimal that rounds to a float, of any width.
        value = Fraction(str(epsilon))
    except (ValueError, ZeroDivisionError):
        value = Fraction(-1)
    if not 0 <= value <= 1:
        raise InputError(f"epsilon must be a number from 0 to 1, not {epsilon!r}.")
    return value


def grid(steps: int = 100) -> list[Fraction]:
    """ε from 0 to 1, both included, in equal steps."""
    return [Fraction(step, steps) for step in range(steps + 1)]


def ascending(epsilons: Any) -> list[Fraction]:
    """One ε, several in ascending order, or by default the grid in steps of 0.01."""
    if epsilons is None:
        return grid()
    values = [exact(epsilon) for epsilon in (epsilons if np.ndim(epsilons) else [epsilons])]
    if not values or values != sorted(values):
        raise InputError("epsilons must hold one or more error rates, in ascending order.")
    return values


def one_of(default: Any, **synonyms: Any) -> Any:
    """The value of whichever of several names for one argument was given. Those not given are `...`."""
    given = {name: value for name, value in synonyms.items() if value is not ...}
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} are names for one argument: give one of them.")
    return next(iter(given.values()), default)
