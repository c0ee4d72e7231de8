"""Which labels are in a set; and over a grid of ε, the sets' sizes and whether they hold the truth."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int, UInt16

from jaxcore.blocks import AnyArray
from jaxcore.conformal.arithmetic import quotient
from jaxcore.conformal.groups import Asked, Groups, count_below, largest_admitted, numerators
from jaxcore.conformal.keys import Key


class Outcomes(NamedTuple):
    sizes: UInt16[AnyArray, "n e"]
    covered: Bool[AnyArray, "n e"]


@jax.jit
def divide(numerators: Float[Array, "n k"], sizes: Int[Array, "*rows k"]) -> Float[Array, "n k"]:
    """The p-values, correctly rounded on any device."""
    return quotient(numerators, (sizes + 1).astype(jnp.float32))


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
    """For each label, at how many of the ascending values of ε it is in the set: its numerator > its cutoff.

    With `never_empty_logits`, the label with the largest p-value is in the set at all of them.
    """
    points = cutoffs.shape[-1]
    counts = numerators(groups, asked)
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
    points = cutoffs.shape[-1]
    stays = steps_in_set(groups, cutoffs, asked, never_empty_logits)
    leaving = jax.vmap(partial(jnp.bincount, length=points + 1))(stays)[:, :-1]
    sizes = stays.shape[1] - leaving.cumsum(axis=1)
    true_stays = jnp.take_along_axis(stays, labels[:, None], axis=1)
    return Outcomes(sizes.astype(jnp.uint16), jnp.arange(points) < true_stays)
