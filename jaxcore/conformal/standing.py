"""Where a label stands in its row of logits: all that any score needs to know.

Calibration asks about one label a row and testing about all of them. Both get the same bits,
whatever the batch, so equal rows tie exactly.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int, Shaped

from jaxcore.arrays import as_matrix
from jaxcore.blocks import AnyArray, map_blocks
from jaxcore.conformal.arithmetic import exp, log, product
from jaxcore.scores import Needs

# The largest of some logits, and Σ exp(z − largest) over them, which therefore never underflows.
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


def _reduce_rows(arrays: tuple[Array, ...], starts: tuple[int, ...], joins: tuple[Any, ...]) -> list[Array]:
    """Reduce the rows of each integer array with its own start and function, all in one pass."""

    def join(some: tuple[Array, ...], others: tuple[Array, ...]) -> tuple[Array, ...]:
        return tuple(function(a, b) for function, a, b in zip(joins, some, others, strict=True))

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


def _ordered_bits(bits: Int[Array, "*shape"]) -> Int[Array, "*shape"]:
    """From float32 bits to integers in the floats' order, and back. A negative float's bits count down."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def _leaders(
    logits: Float[Array, "n k"],
) -> tuple[Float[Array, "n 1"], Float[Array, "n 1"], Int[Array, "n 1"]]:
    """The two largest logits of each row, and the first label that has the largest."""
    first = logits.max(axis=1, keepdims=True)
    leads = logits == first
    labels = jnp.arange(logits.shape[1], dtype=jnp.int32)
    # A CPU vectorizes a joint reduction only in integers. With argmax, calibrating takes 2.5 times as long.
    ordered = _ordered_bits(lax.bitcast_convert_type(logits, jnp.int32))
    rest, best, leading = _reduce_rows(
        (jnp.where(leads, INT32.min, ordered), jnp.where(leads, labels, INT32.max), leads.astype(jnp.int32)),
        (INT32.min, INT32.max, 0),
        (jnp.maximum, jnp.minimum, jnp.add),
    )
    second = lax.bitcast_convert_type(_ordered_bits(rest), jnp.float32)
    return first, jnp.where(leading == 1, second, first), best


@partial(jax.jit, static_argnames="mass")
def _unranked(logits: Float[Array, "n k"], labels: Int[Array, " n"] | None, mass: bool) -> Standing:
    first, second, guess = _leaders(logits)
    unset = jnp.full_like(first, jnp.nan)
    crowd = _exact_sum(exp(jnp.minimum(logits - second, 0))) - 1 if mass else unset
    return Standing(first - _at(logits, labels), first - second, crowd, unset, unset, guess)


def _merged(low: Mass, high: Mass) -> Mass:
    return high[0], high[1] + product(low[1], exp(low[0] - high[0]))


@jax.jit
def _ranked(unranked: Standing, ascending: Float[Array, "n k"], places: Int[Array, "n l"]) -> Standing:
    """Add `rank` and `log_below`, given each row's sorted logits and how many labels precede each label."""
    columns = ascending.T
    _, mass = lax.associative_scan(_merged, (columns[:-1], jnp.ones_like(columns[:-1])))
    below = (columns[:-1] - columns[-1]) + log(mass)
    by_rank = jnp.pad(below[::-1].T, ((0, 0), (0, 1)), constant_values=-jnp.inf)
    log_below = jnp.take_along_axis(by_rank, places, axis=1, mode="clip")
    return unranked._replace(rank=(places + 1).astype(jnp.float32), log_below=log_below)


def ranking(logits: Float[np.ndarray, "n k"]) -> Int[np.ndarray, "n k"]:
    """Each row's labels, most probable first; ties go to the lower class index."""
    return np.argsort(-logits, kind="stable")


@jax.jit
def _place_of(logits: Float[Array, "n k"], labels: Int[Array, " n"]) -> Int[Array, "n 1"]:
    """How many labels precede each row's given label in its `ranking`."""
    given = _at(logits, labels)
    precedes = jnp.where(jnp.arange(logits.shape[1]) < labels[:, None], logits >= given, logits > given)
    return precedes.sum(axis=1, keepdims=True, dtype=jnp.int32)


def _places(logits: Float[AnyArray, "n k"]) -> Int[AnyArray, "n k"]:
    """How many labels precede every label in its row's `ranking`."""
    if not isinstance(logits, np.ndarray):
        return jnp.argsort(jnp.argsort(-logits, axis=1, stable=True), axis=1)
    places = np.empty(logits.shape, np.int32)
    np.put_along_axis(places, ranking(logits), np.arange(logits.shape[1], dtype=np.int32), axis=1)
    return places


def standing_of(
    logits: Float[AnyArray, "n k"], labels: Int[AnyArray, " n"] | None, needs: Needs, temperature: float = 1.0
) -> Standing:
    """The standing of each row's given label, or of every label."""
    scale = np.float32(1 / temperature)
    if isinstance(logits, np.ndarray):
        logits = logits if scale == 1 else logits * scale
    else:
        # The barrier keeps constant logits from the compiler's own, differently rounded, arithmetic.
        logits = product(lax.optimization_barrier(logits), scale)
    unranked = _unranked(logits, labels, mass=needs >= Needs.MASS)
    if needs < Needs.RANKS:
        return unranked
    # Outside jit NumPy sorts, far faster than XLA on a CPU, with the same result.
    ascending = np.sort(logits) if isinstance(logits, np.ndarray) else jnp.sort(logits)
    return _ranked(unranked, ascending, _places(logits) if labels is None else _place_of(logits, labels))


@jax.jit
def log_odds_of(standing: Standing) -> Float[Array, " n"]:
    return jnp.ravel(standing.gap - log(standing.crowd))


def top_log_odds(logits: Any) -> Float[np.ndarray, " n"]:
    """log(p_max / (1 − p_max)) of each row, which orders the top probabilities even where they round to 1."""

    def routine(block: Float[np.ndarray, "n k"]) -> Array:
        return log_odds_of(standing_of(block.astype(np.float32), np.zeros(len(block), np.int32), Needs.MASS))

    return map_blocks(routine, as_matrix(logits), check=True)
