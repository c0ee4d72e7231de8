"""Error rates, read as the decimals that were typed, and compared with p-values in integers."""

import math
from fractions import Fraction
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from jaxcore.blocks import AnyArray, is_traced
from jaxcore.errors import InputError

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


def either(epsilon: Any, alpha: Any, default: Any, unset: Any = ...) -> Any:
    """Other libraries call the error rate alpha."""
    given = [value for value in (epsilon, alpha) if value is not unset]
    if len(given) > 1:
        raise InputError("alpha is another name for epsilon: give one of them.")
    return given[0] if given else default


def cutoffs(
    epsilons: list[Any], sizes: Int[AnyArray, " k"], most: int, smoothed: bool
) -> Float[AnyArray, "k e"]:
    """What a numerator must exceed in groups of up to `most`: ⌊ε(n + 1)⌋, or ε(n + 1) when smoothed."""
    if is_traced(epsilons):
        # A computed ε such as 1 − 0.9 is read as the decimal that was meant.
        def on_host(values: Any, sizes: Any) -> AnyArray:
            return cutoffs(
                [round(float(one), TRACED_PLACES) for one in values], np.asarray(sizes), most, smoothed
            )

        shape, values = (len(sizes), len(epsilons)), jax.lax.stop_gradient(jnp.stack(epsilons).clip(0, 1))
        return jax.pure_callback(
            on_host, jax.ShapeDtypeStruct(shape, np.float32), values, sizes, vmap_method="sequential"
        )
    if is_traced(sizes):
        return jnp.asarray(cutoffs(epsilons, np.arange(most + 1), most, smoothed))[sizes]
    distinct, which = np.unique(np.asarray(sizes), return_inverse=True)
    # Python's integers never overflow.
    top, bottom = np.array([exact(epsilon).as_integer_ratio() for epsilon in epsilons], object).T
    scaled = np.outer(distinct.astype(object) + 1, top)
    return (scaled / bottom if smoothed else scaled // bottom).astype(np.float32)[which]
