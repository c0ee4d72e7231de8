"""What the sets aim at. A target turns the sizes of groups into the cutoffs that numerators must exceed."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int
from scipy import special

from jaxcore.blocks import AnyArray, is_traced
from jaxcore.columns import folded
from jaxcore.conformal.epsilon import exact
from jaxcore.errors import InputError, first_few

TRACED_PLACES = 6


def _plain(value: Any) -> Any:
    """An ε as a float, or as a Fraction if it is no decimal. Equal targets then hash alike."""
    fraction = exact(value)
    return float(fraction) if exact(float(fraction)) == fraction else fraction


def checked_delta(delta: Any) -> float:
    if not isinstance(delta, float | np.floating) or not 0 < delta <= 0.5:
        raise InputError(
            f"delta must lie above 0 and be at most 0.5, not {delta!r}. For 95% confidence use 0.05."
        )
    return float(str(delta))


def class_targets(given: Any, classes: Sequence[str]) -> tuple[tuple[int, Any], ...]:
    """Sorted pairs of a class's index and its ε, from a mapping whose keys are names or indices."""
    rates: dict[int, Any] = {}
    for key, epsilon in given.items() if isinstance(given, Mapping) else given or ():
        loose = [y for y, name in enumerate(classes) if folded(name) == folded(str(key))]
        named = ([y for y in loose if classes[y] == key] or loose) if isinstance(key, str) else []
        matches = named or ([int(key)] if str(key).isdecimal() and int(key) < len(classes) else [])
        if len(matches) != 1:
            raise InputError(
                f"An ε is given for '{key}', which is not one of the classes: {first_few(classes, 8)}."
            )
        if rates.setdefault(matches[0], epsilon) != epsilon:
            raise InputError(f"Class {classes[matches[0]]} is given two values of ε.")
    return tuple(sorted(rates.items()))


@dataclass(frozen=True)
class Target:
    epsilon: Any = 0.1
    never_empty: bool = False
    delta: Any = None  # each group keeps its promise with probability 1 − δ, not just on average
    class_epsilon: Any = ()  # pairs of a class's index and its own ε

    def __post_init__(self) -> None:
        object.__setattr__(self, "epsilon", _plain(self.epsilon))
        object.__setattr__(self, "never_empty", bool(self.never_empty))
        object.__setattr__(self, "delta", None if self.delta is None else checked_delta(self.delta))
        object.__setattr__(self, "class_epsilon", tuple((y, _plain(one)) for y, one in self.class_epsilon))

    def by_class(self, epsilons: Sequence[Any], classes: int) -> Float[np.ndarray, "k e"]:
        """Each class's error rate at each ε. One with an ε of its own keeps it."""
        rates = np.tile(np.array(epsilons, float), (classes, 1))
        for label, epsilon in self.class_epsilon:
            rates[label] = float(epsilon)
        return rates

    def needed(self, epsilon: Any) -> int:
        """The fewest calibration examples in a group that can rule a label out.

        >>> Target().needed(0.1), Target(delta=0.05).needed(0.1)
        (9, 29)
        """
        if exact(epsilon) == 0:
            raise InputError("At epsilon 0 every label is in the set, however many examples there are.")
        if self.delta is None or exact(epsilon) == 1:
            return math.ceil(1 / exact(epsilon)) - 1
        return math.ceil(math.log(self.delta) / math.log1p(-exact(epsilon)) - 1e-9)

    def cutoffs(
        self, epsilons: Sequence[Any], sizes: Int[AnyArray, "*v k"], most: int, smoothed: bool
    ) -> Float[AnyArray, "*v k e"]:
        """What a numerator must exceed at each ε, in groups of these `sizes`, none over `most`."""
        table = _cutoffs(epsilons, sizes, most, smoothed, self.delta)
        for label, epsilon in self.class_epsilon:
            of_class = _cutoffs([epsilon], sizes[..., label : label + 1], most, smoothed, self.delta)
            xp: Any = jnp if is_traced((table, of_class)) else np
            table = xp.where((np.arange(sizes.shape[-1]) == label)[:, None], of_class, table)
        return table


def on_host(
    cutoffs: Callable[..., Any], epsilons: Sequence[Any], sizes: Int[AnyArray, "*g"], *more: Any
) -> Float[AnyArray, "*g e"]:
    """`cutoffs(epsilons, sizes, *more)` in exact arithmetic, from inside `jit`."""

    def call(given: Any, *arrays: Any) -> AnyArray:
        # A computed ε such as 1 − 0.9 is read as the decimal that was meant.
        meant = [round(min(max(float(one), 0), 1), TRACED_PLACES) for one in given]
        return cutoffs(meant or epsilons, *map(np.asarray, arrays))

    shape = jax.ShapeDtypeStruct((*sizes.shape, len(epsilons)), np.float32)
    traced = jax.lax.stop_gradient(list(epsilons)) if is_traced(epsilons) else []
    return jax.pure_callback(call, shape, traced, sizes, *more, vmap_method="sequential")


def _cutoffs(
    epsilons: Sequence[Any], sizes: Int[AnyArray, "*g"], most: int, smoothed: bool, delta: float | None
) -> Float[AnyArray, "*g e"]:
    """For each size n: ⌊ε(n + 1)⌋; or ε(n + 1) itself when smoothed; or with δ, `confident_cutoffs`."""
    if is_traced(epsilons) or (delta and is_traced(sizes)):
        return on_host(partial(_cutoffs, most=most, smoothed=smoothed, delta=delta), epsilons, sizes)
    if is_traced(sizes):
        return jnp.asarray(_cutoffs(epsilons, np.arange(most + 1), most, smoothed, delta))[sizes]
    distinct, which = np.unique(np.asarray(sizes), return_inverse=True)
    fractions = [exact(epsilon) for epsilon in epsilons]
    if delta:
        table = confident_cutoffs(distinct[:, None], np.array(fractions, float), delta)
        return table.astype(np.float32)[which]
    # Python's integers never overflow.
    top, bottom = np.array([one.as_integer_ratio() for one in fractions], object).T
    scaled = np.outer(distinct.astype(object) + 1, top)
    # An empty group has nothing to smooth between.
    fractional = smoothed & (distinct[:, None] > 0)
    return np.where(fractional, scaled / bottom, scaled // bottom).astype(np.float32)[which]


def confident_cutoffs(
    n: Int[np.ndarray, "..."], epsilon: Float[np.ndarray, "..."], delta: float
) -> np.ndarray:
    """The largest c with BinomCDF(c − 1; n, ε) ≤ δ, or 0 (Vovk 2012).

    >>> confident_cutoffs(np.array([28, 29, 100]), np.array(0.1), 0.05).tolist()
    [0, 1, 5]
    """
    cutoffs = np.zeros(np.broadcast(n, epsilon).shape, int)
    for bit in reversed(range(int(n.max()).bit_length())):
        larger = np.minimum(cutoffs + 2**bit, n)
        # That CDF is the chance that Beta(c, n + 1 − c) is above ε. The slack keeps an exact tie.
        holds = special.betaincc(np.maximum(larger, 1), n + 1 - larger, epsilon) <= delta * (1 + 1e-12)
        cutoffs = np.where(holds, larger, cutoffs)
    return cutoffs
