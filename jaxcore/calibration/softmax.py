"""Softmax in float64, a block of rows at a time, keeping only what calibration figures need."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from jaxcore.arrays import checked_labels, checked_logits, refuse_probabilities
from jaxcore.blocks import in_float64, map_blocks
from jaxcore.errors import InputError


class Sample(NamedTuple):
    """Checked logits and labels, and which of their rows to use, so that a part needs no copy."""

    logits: Float[np.ndarray, "all k"]
    labels: Int[np.ndarray, " all"]
    rows: Int[np.ndarray, " n"]

    def map(self, routine: Callable[..., Any], *settings: Any) -> Any:
        """Join the per-row results of `routine(logits, labels, *settings)`, in float64."""
        rows = None if len(self.rows) == len(self.logits) else self.rows
        return map_blocks(in_float64(routine, *settings), self.logits, self.labels, rows=rows, resize=True)


def checked_sample(labels: Any, logits: Any) -> Sample:
    logits = checked_logits(logits)
    if not len(logits):
        raise InputError("logits have no rows.")
    refuse_probabilities(logits)
    return Sample(logits, checked_labels(labels, *logits.shape), np.arange(len(logits)))


class Leading(NamedTuple):
    """Each row's losses, and l of its probabilities: the largest first, and all that reach 1/l."""

    classes: Int[np.ndarray | Array, "n l"]
    probabilities: Float[np.ndarray | Array, "n l"]
    hits: Bool[np.ndarray | Array, "n l"]
    nll: Float[np.ndarray | Array, " n"]
    brier: Float[np.ndarray | Array, " n"]


@partial(jax.jit, static_argnames="count")
def _leading(logits: Float[Array, "n k"], labels: Int[Array, " n"], temperature: Any, count: int) -> Leading:
    first = logits.max(axis=1, keepdims=True).astype(jnp.float64)

    def scaled(values: Array) -> Array:
        return (values.astype(jnp.float64) - first) * (1 / temperature)

    weights = jnp.exp(scaled(logits))
    total = weights.sum(axis=1, keepdims=True)
    # top_k slows with every rival that it meets, so hide those that are well inside the first bin.
    floor = (first + temperature * jnp.minimum(jnp.log(total / (2 * count)), 0)).astype(logits.dtype)
    classes = jax.lax.top_k(jnp.where(logits >= floor, logits, -jnp.inf), count)[1]
    top = jnp.take_along_axis(logits, classes, axis=1)
    true = scaled(jnp.take_along_axis(logits, labels[:, None], axis=1))
    brier = (weights**2).sum(axis=1, keepdims=True) / total**2 - 2 * jnp.exp(true) / total + 1
    nll = jnp.log(total) - true
    return Leading(classes, jnp.exp(scaled(top)) / total, classes == labels[:, None], nll[:, 0], brier[:, 0])


def leading(sample: Sample, temperature: float, count: int) -> Leading:
    """Each row's `count` largest probabilities, and its losses.

    With M bins of equal width, at most M of a row's probabilities lie past the first bin, so M are enough.
    """
    count = min(count, sample.logits.shape[1])
    return sample.map(partial(_leading, count=count), np.float64(temperature))


@jax.jit
def _softmax(logits: Float[Array, "n k"], labels: Int[Array, " n"], temperature: Any) -> Float[Array, "n k"]:
    return jax.nn.softmax((logits.astype(jnp.float64) - logits.max(axis=1, keepdims=True)) / temperature)


def probabilities(sample: Sample, temperature: float) -> Float[np.ndarray, "n k"]:
    return sample.map(_softmax, np.float64(temperature))
