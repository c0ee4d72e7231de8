"""The model's own set: the fewest most probable labels whose total probability exceeds 1 − ε."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int, UInt16

from jaxcore.arrays import as_matrix, checked_labels, checked_temperature, refuse_probabilities, true_ranks
from jaxcore.blocks import in_float64, map_blocks
from jaxcore.conformal.epsilon import ascending, one_of
from jaxcore.conformal.outcomes import Outcomes
from jaxcore.conformal.standing import ranking


@jax.jit
def _sizes(
    rising: Float[Array, "n k"], epsilons: Float[Array, " e"], temperature: Float[Array, ""]
) -> UInt16[Array, "n e"]:
    """The sets' sizes, from sorted logits. A label is in if it and all below it have a mass of ε or more.

    Summing from the smallest up keeps the digits that 1 − ε would lose.
    """
    weights = jnp.exp((rising.astype(jnp.float64) - rising[:, -1:]) / temperature).T
    # On a CPU, a scan over the labels takes half the time of `cumsum`.
    _, tails = jax.lax.scan(lambda tail, weight: (tail + weight,) * 2, jnp.zeros_like(weights[0]), weights)
    left_out = jax.vmap(lambda tail: jnp.searchsorted(tail, epsilons * tail[-1]), 1)(tails)
    return (rising.shape[1] - left_out).astype(jnp.uint16)


def _block_sizes(
    rising: Float[np.ndarray, "n k"], epsilons: Any, temperature: Any
) -> UInt16[np.ndarray, "n e"]:
    # A total that equals 1 − ε, as far as the logits' own precision can tell, does not exceed it.
    slack = max(float(np.finfo(rising.dtype).eps), 1e-12)
    limits = np.array(epsilons, float) * (1 - slack)
    return in_float64(_sizes)(rising, limits, np.asarray(checked_temperature(temperature)))


def model_set_sizes(logits: Any, epsilons: Any = None, temperature: Any = 1.0) -> UInt16[np.ndarray, "n e"]:
    """The size of the model's set at each ε, computed in float64.

    >>> model_set_sizes(np.log([[0.5, 0.3, 0.2]]), [0, 0.2, 0.21, 0.5, 1]).tolist()
    [[3, 3, 2, 2, 1]]
    """
    settings = ascending(epsilons), temperature
    return map_blocks(lambda block: _block_sizes(np.sort(block), *settings), as_matrix(logits), check=True)


def model_sets(
    logits: Any, epsilon: Any = ..., temperature: Any = 1.0, *, alpha: Any = ...
) -> Bool[np.ndarray, "n k"]:
    """The model's own sets, as (n, k) booleans. They are never empty, and ties go to the lower class index.

    Args:
        logits: An (n, k) array.
        epsilon: A set holds the likeliest labels, until their total exceeds 1 − ε. By default 0.1.
        temperature: What the logits are divided by.
        alpha: Another name for `epsilon`.
    """
    logits = as_matrix(logits)
    refuse_probabilities(logits)
    sizes = model_set_sizes(logits, [one_of(0.1, epsilon=epsilon, alpha=alpha)], temperature)
    sets = np.empty(logits.shape, bool)
    np.put_along_axis(sets, ranking(logits), np.arange(logits.shape[1]) < sizes, axis=1)
    return sets


def block_outcomes(
    logits: Float[np.ndarray, "n k"],
    labels: Int[np.ndarray, " n"],
    epsilons: Any,
    temperatures: Iterable[Any],
) -> list[Outcomes]:
    """The outcomes of the model's sets at each temperature."""
    rising = np.sort(logits)
    ranks = true_ranks(logits, labels)[:, None]
    every = (_block_sizes(rising, epsilons, temperature) for temperature in temperatures)
    return [Outcomes(sizes, ranks <= sizes) for sizes in every]


def model_outcomes(logits: Any, labels: Any, epsilons: Any = None, temperature: Any = 1.0) -> Outcomes:
    """Each example's model set size, and whether it is covered, at each ε."""
    logits = as_matrix(logits)
    routine = partial(block_outcomes, epsilons=ascending(epsilons), temperatures=[temperature])
    return map_blocks(routine, logits, checked_labels(labels, *logits.shape), check=True)[0]
