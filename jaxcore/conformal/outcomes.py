"""Which labels are in a set; and over a grid of ε, the sets' sizes and whether they hold the truth."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int, UInt16

from jaxcore.blocks import AnyArray
from jaxcore.conformal.groups import Asked, Groups, count_below, largest_admitted, numerators
from jaxcore.conformal.keys import Key, precedes

# Up to this many ε, or labels, comparing with each is faster than a search and a histogram.
FEW_POINTS, FEW_LABELS = 4, 16


class Outcomes(NamedTuple):
    sizes: UInt16[AnyArray, "n e"]
    covered: Bool[AnyArray, "n e"]


@jax.jit
def divide(numerators: Float[Array, "n k"], sizes: Int[Array, "*rows k"]) -> Float[Array, "n k"]:
    """The p-values, correctly rounded: without the barrier XLA multiplies by a rounded reciprocal."""
    totals = jnp.broadcast_to((sizes + 1).astype(jnp.float32), numerators.shape)
    return numerators / jax.lax.optimization_barrier(totals)


@jax.jit
def best_label(p_values: Float[Array, "n k"], logits: Float[Array, "n k"]) -> Bool[Array, "n k"]:
    """Marks the label with the largest p-value; among equals, the most probable."""
    best = jnp.where(p_values == p_values.max(axis=1, keepdims=True), logits, -jnp.inf).argmax(axis=1)
    return jnp.arange(logits.shape[1]) == best[:, None]


def credibility_and_confidence(p_values: Float[AnyArray, "n k"]) -> tuple[AnyArray, AnyArray]:
    """The largest p-value, and one minus the second largest."""
    leads = np.arange(p_values.shape[1]) == p_values.argmax(axis=1)[:, None]
    return p_values.max(axis=1), 1 - (p_values * ~leads).max(axis=1)


def _count_in_rows(table: Key, keys: Key, strata: Any) -> Int[Array, "n k"]:
    """For each key of class y, how many entries of the ascending row y of `table` are smaller."""
    *rows, points = table.main.shape
    if points <= FEW_POINTS:
        table = table if strata is None else jax.tree.map(lambda part: part[strata], table)
        entries = (jax.tree.map(lambda part, at=at: part[..., at], table) for at in range(points))
        return sum((precedes(one, keys) for one in entries), jnp.zeros(keys.main.shape, jnp.int32))
    start = jnp.arange(0, table.main.size, points, dtype=jnp.int32).reshape(rows)
    start = start if strata is None else start[strata]
    return count_below(jax.tree.map(jnp.ravel, table), start, jnp.full_like(start, points), keys)


@jax.jit
def steps_in_set(
    groups: Groups,
    cutoffs: Float[Array, "*v k e"],
    asked: Asked,
    never_empty_logits: Float[Array, "n k"] | None,
) -> Int[Array, "n k"]:
    """The definition of a set: at how many of the ascending cutoffs a label's numerator exceeds its own.

    With `never_empty_logits`, the label with the largest p-value stays at all of them.
    """
    points, counts = cutoffs.shape[-1], numerators(groups, asked)
    if asked.tau is None:
        # Plain sets need only a short search among thresholds; XLA drops the numerators where they go unused.
        stays = points - _count_in_rows(largest_admitted(groups, cutoffs[..., ::-1]), asked.low, asked.strata)
    else:
        stays = _count_in_rows(Key(cutoffs), Key(counts), asked.strata)
    if never_empty_logits is None:
        return stays
    p_values = divide(counts, groups.of_rows(asked.strata).size)
    return jnp.where(best_label(p_values, never_empty_logits), points, stays)


@jax.jit
def outcomes_of(
    groups: Groups,
    cutoffs: Float[Array, "*v k e"],
    asked: Asked,
    never_empty_logits: Float[Array, "n k"] | None,
    labels: Int[Array, " n"],
) -> Outcomes:
    """The size of each set of `steps_in_set`, and whether it holds the true label."""
    stays, points = steps_in_set(groups, cutoffs, asked, never_empty_logits), cutoffs.shape[-1]
    if points <= FEW_POINTS:
        sizes = jnp.stack([(stays > at).sum(axis=1, dtype=jnp.float32) for at in range(points)], axis=1)
    elif stays.shape[1] <= FEW_LABELS:
        sizes = sum((column[:, None] > jnp.arange(points) for column in stays.T), jnp.uint16(0))
    else:
        sizes = stays.shape[1] - jax.vmap(partial(jnp.bincount, length=points + 1))(stays)[:, :-1].cumsum(
            axis=1
        )
    true_stays = jnp.take_along_axis(stays, labels[:, None], axis=1)
    return Outcomes(sizes.astype(jnp.uint16), jnp.arange(points) < true_stays)
