"""What the sets do over a grid of ε: their sizes, and whether they hold the true label."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int, UInt16

from jaxcore.conformal.blocks import AnyArray
from jaxcore.conformal.groups import count_below
from jaxcore.conformal.scores import Key


class Outcomes(NamedTuple):
    sizes: UInt16[AnyArray, "n e"]
    covered: Bool[AnyArray, "n e"]


@jax.jit
def divide(numerators: Float[Array, "n k"], sizes: Int[Array, " k"]) -> Float[Array, "n k"]:
    """The p-values, correctly rounded: without the barrier XLA multiplies by a rounded reciprocal."""
    totals = jnp.broadcast_to((sizes + 1).astype(jnp.float32), numerators.shape)
    return numerators / jax.lax.optimization_barrier(totals)


@jax.jit
def best_label(p_values: Float[Array, "n k"], logits: Float[Array, "n k"]) -> Bool[Array, "n k"]:
    """Marks the label with the largest p-value; among equals, the most probable."""
    best = jnp.where(p_values == p_values.max(axis=1, keepdims=True), logits, -jnp.inf).argmax(axis=1)
    return jnp.arange(logits.shape[1]) == best[:, None]


@jax.jit
def outcomes_of(
    numerators: Float[Array, "n k"],
    cutoffs: Float[Array, "k e"],
    labels: Int[Array, " n"],
    forced: Bool[Array, "n k"] | None = None,
) -> Outcomes:
    """Sets are nested in ε, so one number says it all: for how many grid points a label stays in."""
    classes, points = cutoffs.shape
    runs = jnp.arange(classes, dtype=jnp.int32) * points, jnp.full(classes, points, jnp.int32)
    stays = count_below(Key(cutoffs.ravel()), *runs, Key(numerators))
    if forced is not None:
        stays = jnp.where(forced, points, stays)
    leaving = jax.vmap(partial(jnp.bincount, length=points + 1))(stays)
    sizes = classes - leaving[:, :-1].cumsum(axis=1)
    true_stays = jnp.take_along_axis(stays, labels[:, None], axis=1)
    return Outcomes(sizes.astype(jnp.uint16), jnp.arange(points) < true_stays)
