"""Where a label stands in its row of logits: all that any score needs to know.

Calibration asks about one label a row and testing about all of them. Both get the same bits,
whatever the batch, so equal rows tie exactly.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int, Shaped

from jaxcore.arrays import as_matrix
from jaxcore.blocks import AnyArray, map_blocks
from jaxcore.scores import Needs
from jaxcore.sorting import ordered_bits, stable_order

# The largest of some logits, and their mass relative to it, which therefore never underflows.
Mass = tuple[Array, Array]
INT32 = np.iinfo(np.int32)


class Standing(NamedTuple):
    """With z₁ ≥ z₂ the two largest logits of a row. Fields that were not needed are NaN."""

    behind: Float[AnyArray, "n l"]  # z₁ − z_y
    gap: Float[AnyArray, "n 1"]  # z₁ − z₂
    crowd: Float[AnyArray, "n 1"]  # Σ exp(z_j − z₂) over all labels but the first
    rank: Float[AnyArray, "n #l"]  # from 1; ties go to the lower class index
    log_below: Float[AnyArray, "n #l"]  # log Σ exp(z_j − z₁) over the labels ranked below y
    guess: Int[AnyArray, "n 1"]  # the label of rank 1


def product(a: Float[AnyArray, "..."], b: Any) -> Float[Array, "..."]:
    """a·b, rounded on its own. XLA may fuse a bare product into the next addition, in some shapes only."""
    return jnp.minimum(a * b, np.finfo(np.float32).max)


def _reduce_rows(arrays: tuple[Array, ...], starts: tuple[int, ...], joins: tuple[Any, ...]) -> list[Array]:
    """Several reductions in one loop, which XLA fuses with the making of their terms."""

    def join(some: tuple[Array, ...], others: tuple[Array, ...]) -> tuple[Array, ...]:
        return tuple(one(a, b) for one, a, b in zip(joins, some, others, strict=True))

    return [part[:, None] for part in lax.reduce(arrays, tuple(map(np.int32, starts)), join, (1,))]


def _exact_sum(terms: Float[Array, "n k"]) -> Float[Array, "n 1"]:
    """Add terms in [0, 1] in fixed point: integers add up alike in any order, and floats do not."""
    fixed = (terms * 2.0**30 + 0.5).astype(jnp.int32)
    high, total = _reduce_rows((fixed >> 15, fixed), (0, 0), (jnp.add, jnp.add))
    # The plain total wraps around, but it still holds what the high bits leave out.
    low = total - (high << 15)
    return high.astype(jnp.float32) * 2.0**-15 + low.astype(jnp.float32) * 2.0**-30


def _at(values: Shaped[Array, "n k"], labels: Int[Array, " n"] | None) -> Shaped[Array, "n l"]:
    return values if labels is None else jnp.take_along_axis(values, labels[:, None], axis=1, mode="clip")


def _leaders(
    logits: Float[Array, "n k"],
) -> tuple[Float[Array, "n 1"], Float[Array, "n 1"], Int[Array, "n 1"]]:
    """The two largest logits of each row, and the first label that has the largest."""
    first, labels = logits.max(axis=1, keepdims=True), jnp.arange(logits.shape[1], dtype=jnp.int32)
    # On a CPU, XLA vectorizes a joint reduction only if it is of integers.
    leads, ordered = logits == first, ordered_bits(lax.bitcast_convert_type(logits, jnp.int32))
    rest, best, leading = _reduce_rows(
        (jnp.where(leads, INT32.min, ordered), jnp.where(leads, labels, INT32.max), leads.astype(jnp.int32)),
        (INT32.min, INT32.max, 0),
        (jnp.maximum, jnp.minimum, jnp.add),
    )
    second = lax.bitcast_convert_type(ordered_bits(rest), jnp.float32)
    return first, jnp.where(leading == 1, second, first), best


@partial(jax.jit, static_argnames="mass")
def _unranked(logits: Float[Array, "n k"], labels: Int[Array, " n"] | None, mass: bool) -> Standing:
    first, second, guess = _leaders(logits)
    unset = jnp.full_like(first, jnp.nan)
    crowd = _exact_sum(jnp.exp(jnp.minimum(logits - second, 0))) - 1 if mass else unset
    return Standing(first - _at(logits, labels), first - second, crowd, unset, unset, guess)


def _merged(low: Mass, high: Mass) -> Mass:
    return high[0], high[1] + product(low[1], jnp.exp(low[0] - high[0]))


def _ranked(known: Standing, place: Int[Array, "n l"], log_below: Float[Array, "n l"]) -> Standing:
    return known._replace(rank=(place + 1).astype(jnp.float32), log_below=log_below)


@jax.jit
def _rank_all(known: Standing, ascending: Float[Array, "n k"], places: Int[Array, "n k"]) -> Standing:
    columns = ascending.T
    _, mass = lax.associative_scan(_merged, (columns[:-1], jnp.ones_like(columns[:-1])))
    below = (columns[:-1] - columns[-1]) + jnp.log(mass)
    by_rank = jnp.pad(below[::-1].T, ((0, 0), (0, 1)), constant_values=-jnp.inf)
    return _ranked(known, places, jnp.take_along_axis(by_rank, places, axis=1, mode="clip"))


@jax.jit
def _rank_one(
    known: Standing, ascending: Float[Array, "n k"], logits: Float[Array, "n k"], labels: Int[Array, " n"]
) -> Standing:
    """Only the merges that the scan of `_rank_all` makes for this label, in its order, so the bits agree."""
    own, earlier = _at(logits, labels), jnp.arange(logits.shape[1]) < labels[:, None]
    (place,) = _reduce_rows(
        (jnp.where(earlier, logits >= own, logits > own).astype(jnp.int32),), (0,), (jnp.add,)
    )
    lower, runs = logits.shape[1] - 1 - place, [(ascending[:, :-1], jnp.ones_like(ascending[:, :-1]))]
    while runs[-1][0].shape[1] > 1:
        top, mass = runs[-1]
        runs.append(_merged((top[:, :-1:2], mass[:, :-1:2]), (top[:, 1::2], mass[:, 1::2])))
    # Each set bit of the number of lower labels stands for a run of that length.
    top, mass = ascending[:, :1], jnp.zeros_like(own)
    for bit in reversed(range(len(runs))):
        last = jnp.maximum((lower[:, 0] >> bit) - 1, 0)
        joined = _merged((top, mass), (_at(runs[bit][0], last), _at(runs[bit][1], last)))
        top, mass = (jnp.where((lower >> bit) & 1, *pair) for pair in zip(joined, (top, mass), strict=True))
    return _ranked(known, place, (top - ascending[:, -1:]) + jnp.log(mass))


def ranking(logits: Float[np.ndarray, "n k"]) -> Int[np.ndarray, "n k"]:
    """Each row's labels, most probable first; ties go to the lower class index."""
    return stable_order(-logits)


def _places(logits: Float[AnyArray, "n k"]) -> Int[AnyArray, "n k"]:
    if not isinstance(logits, np.ndarray):
        return jnp.argsort(jnp.argsort(-logits, axis=1, stable=True), axis=1)
    places = np.empty(logits.shape, np.int32)
    np.put_along_axis(places, ranking(logits), np.arange(logits.shape[1], dtype=np.int32), axis=1)
    return places


def standing(
    logits: Float[AnyArray, "n k"], labels: Int[AnyArray, " n"] | None, needs: Needs, temperature: float = 1.0
) -> Standing:
    """The standing of each row's given label, or of every label."""
    scale = np.float32(1 / temperature)
    sort: Callable[..., AnyArray]
    if isinstance(logits, np.ndarray):
        # Outside jit NumPy sorts, far faster than XLA on a CPU, with the same result.
        logits, sort = logits if scale == 1 else logits * scale, np.sort
    else:
        # The barrier keeps constant logits from the compiler's own, differently rounded, arithmetic.
        logits, sort = product(lax.optimization_barrier(logits), scale), jnp.sort
    known = _unranked(logits, labels, mass=needs >= Needs.MASS)
    if needs < Needs.RANKS:
        return known
    if labels is None:
        return _rank_all(known, sort(logits, axis=1), _places(logits))
    return _rank_one(known, sort(logits, axis=1), logits, labels)


@jax.jit
def log_odds_of(known: Standing) -> Float[Array, " n"]:
    return jnp.ravel(known.gap - jnp.log(known.crowd))


def top_log_odds(logits: Any) -> Float[np.ndarray, " n"]:
    """log(p_max / (1 − p_max)) of each row, which orders the top probabilities even where they round to 1."""

    def routine(block: Float[np.ndarray, "n k"]) -> Array:
        return log_odds_of(standing(block.astype(np.float32), np.zeros(len(block), np.int32), Needs.MASS))

    return map_blocks(routine, as_matrix(logits), check=True)
