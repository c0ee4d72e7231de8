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
from jaxcore.conformal.catalogue import Needs


class Standing(NamedTuple):
    """With z₁ ≥ z₂ the two largest logits of a row. Fields that were not needed are NaN."""

    behind: Float[AnyArray, "n l"]  # z₁ − z_y
    gap: Float[AnyArray, "n 1"]  # z₁ − z₂
    crowd: Float[AnyArray, "n 1"]  # Σ exp(z_j − z₂) over all labels but the first
    rank: Float[AnyArray, "n #l"]  # from 1; ties go to the lower class index
    log_below: Float[AnyArray, "n #l"]  # log Σ exp(z_j − z₁) over the labels ranked below y


def product(a: Float[AnyArray, "..."], b: Any) -> Float[Array, "..."]:
    """a·b, rounded on its own. XLA may fuse a bare product into the next addition, in some shapes only."""
    return jnp.minimum(a * b, np.finfo(np.float32).max)


def _exact_sum(terms: Float[Array, "n k"]) -> Float[Array, "n 1"]:
    """Add terms in [0, 1] in fixed point: integers add up alike in any order, and floats do not."""
    fixed = (terms * 2.0**30 + 0.5).astype(jnp.int32)
    high = (fixed >> 15).sum(axis=1, keepdims=True, dtype=jnp.int32)
    # The plain total wraps around, but it still holds what the high bits leave out.
    low = fixed.sum(axis=1, keepdims=True, dtype=jnp.int32) - (high << 15)
    return high.astype(jnp.float32) * 2.0**-15 + low.astype(jnp.float32) * 2.0**-30


def _at(values: Shaped[Array, "n k"], labels: Int[Array, " n"] | None) -> Shaped[Array, "n l"]:
    return values if labels is None else jnp.take_along_axis(values, labels[:, None], axis=1, mode="clip")


@partial(jax.jit, static_argnames="mass")
def _unranked(logits: Float[Array, "n k"], labels: Int[Array, " n"] | None, mass: bool) -> Standing:
    first = logits.max(axis=1, keepdims=True)
    leads = logits == first
    best_of_rest = jnp.where(leads, -jnp.inf, logits).max(axis=1, keepdims=True)
    second = jnp.where(leads.sum(axis=1, keepdims=True) > 1, first, best_of_rest)
    unset = jnp.full_like(first, jnp.nan)
    crowd = _exact_sum(jnp.exp(jnp.minimum(logits - second, 0))) - 1 if mass else unset
    return Standing(first - _at(logits, labels), first - second, crowd, unset, unset)


@jax.jit
def _log_below(ascending: Float[Array, "n k"]) -> Float[Array, "n k"]:
    """By rank: the log of the mass below, kept relative to its own largest term so it never underflows."""

    def merge(low: tuple[Array, Array], high: tuple[Array, Array]) -> tuple[Array, Array]:
        return high[0], high[1] + product(low[1], jnp.exp(low[0] - high[0]))

    columns = ascending.T
    _, mass = lax.associative_scan(merge, (columns[:-1], jnp.ones_like(columns[:-1])))
    below = (columns[:-1] - columns[-1]) + jnp.log(mass)
    return jnp.pad(below[::-1].T, ((0, 0), (0, 1)), constant_values=-jnp.inf)


@jax.jit
def _place_of(logits: Float[Array, "n k"], labels: Int[Array, " n"]) -> Int[Array, "n 1"]:
    own = _at(logits, labels)
    earlier = jnp.arange(logits.shape[1]) < labels[:, None]
    return jnp.where(earlier, logits >= own, logits > own).sum(axis=1, keepdims=True)


@jax.jit
def _ranked(known: Standing, place: Int[Array, "n l"], log_below: Float[Array, "n k"]) -> Standing:
    return known._replace(
        rank=(place + 1).astype(jnp.float32),
        log_below=jnp.take_along_axis(log_below, place, axis=1, mode="clip"),
    )


def ranking(logits: Float[np.ndarray, "n k"]) -> Int[np.ndarray, "n k"]:
    """Each row's labels, most probable first; ties go to the lower class index."""
    return np.argsort(-logits, axis=1, kind="stable")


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
        # Outside jit NumPy sorts, some ten times faster than XLA on a CPU, with the same result.
        logits, sort = logits if scale == 1 else logits * scale, np.sort
    else:
        # The barrier keeps constant logits from the compiler's own, differently rounded, arithmetic.
        logits, sort = product(lax.optimization_barrier(logits), scale), jnp.sort
    known = _unranked(logits, labels, mass=needs >= Needs.MASS)
    if needs < Needs.RANKS:
        return known
    place = _places(logits) if labels is None else _place_of(logits, labels)
    return _ranked(known, place, _log_below(sort(logits, axis=1)))


@jax.jit
def log_odds_of(known: Standing) -> Float[Array, " n"]:
    return jnp.ravel(known.gap - jnp.log(known.crowd))


def top_log_odds(logits: Any) -> Float[np.ndarray, " n"]:
    """log(p_max / (1 − p_max)) of each row, which orders the top probabilities even where they round to 1."""

    def routine(block: Float[np.ndarray, "n k"]) -> Array:
        return log_odds_of(standing(block.astype(np.float32), np.zeros(len(block), np.int32), Needs.MASS))

    return map_blocks(routine, as_matrix(logits), check=True)
