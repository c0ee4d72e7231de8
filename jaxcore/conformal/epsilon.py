"""Error rates, read as the decimals that were typed, and compared with p-values in integers."""

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int

from jaxcore.conformal.blocks import AnyArray
from jaxcore.errors import InputError

PLACES = 30
TRACED_PLACES = 6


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


def examples_needed(epsilon: Any) -> int:
    """The fewest calibration examples in a group with which a plain p-value can be ε or less.

    >>> examples_needed(0.1)
    9
    """
    if exact(epsilon) == 0:
        raise InputError("At epsilon 0 every label is in the set, however many examples there are.")
    return math.ceil(1 / exact(epsilon)) - 1


def decimal_digits(epsilons: Iterable[Any]) -> Int[AnyArray, "e places"]:
    """Each ε's units and decimals. One that is traced has lost its spelling, and is read to six places."""
    rows: list[Any] = []
    for epsilon in epsilons:
        if isinstance(epsilon, jax.core.Tracer):
            millionths = jnp.round(jnp.clip(epsilon, 0, 1) * 10**TRACED_PLACES).astype(jnp.int32)
            return (millionths // 10 ** jnp.arange(TRACED_PLACES, -1, -1) % 10)[None]
        # Rounding up keeps a fraction such as 1/3 on the right side of every floor.
        rows.append([int(digit) for digit in f"{math.ceil(exact(epsilon) * 10**PLACES):0{PLACES + 1}d}"])
    return np.array(rows, np.int32)


@partial(jax.jit, static_argnames="smoothed")
def cutoffs(digits: Int[Array, "e places"], sizes: Int[Array, " k"], smoothed: bool) -> Float[Array, "k e"]:
    """What a p-value's numerator must exceed: ⌊ε(n + 1)⌋, or ε(n + 1) itself when smoothed.

    Long multiplication from the last digit is exact, and never overflows 32 bits.
    """
    total = sizes[:, None] + 1

    def carry(state: tuple[Array, Array], digit: Array) -> tuple[tuple[Array, Array], None]:
        whole, remainder = jnp.divmod(digit * total + state[0], 10)
        return (whole, (remainder.astype(jnp.float32) + state[1]) / 10), None

    zeros = jnp.zeros_like(total * digits[:, 0])
    (whole, fraction), _ = lax.scan(carry, (zeros, zeros.astype(jnp.float32)), digits.T[1:], reverse=True)
    floor = (whole + digits[:, 0] * total).astype(jnp.float32)
    return floor + fraction if smoothed else floor
