"""The built-in scores as they are defined, each `(logits[n, k], u[n]) -> scores[n, k]`. Larger is stranger.

They can be differentiated, and built on. Sets are decided by `keys`, which do not saturate.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.nn import softmax
from jaxtyping import Float

from jaxcore.blocks import AnyArray

Logits = Float[AnyArray, "n k"]
Uniform = Float[AnyArray, " n"]
Scores = Float[Array, "n k"]


def _best_other(values: Logits) -> Scores:
    """For each label, the largest value among the other labels of its row."""
    leads = _ranks(values) == 1
    return jnp.where(leads, jnp.where(leads, -jnp.inf, values).max(1)[:, None], values.max(1)[:, None])


def _ranks(logits: Logits) -> Array:
    return jnp.argsort(jnp.argsort(-logits, axis=1), axis=1) + 1


def negprob(logits: Logits, u: Uniform) -> Scores:
    """−p_y, which gives the sets of LAC (Sadinle et al. 2019)."""
    return -softmax(logits)


def ratio(logits: Logits, u: Uniform) -> Scores:
    """max_{j≠y} p_j / p_y."""
    return jnp.exp(_best_other(logits) - logits)


def margin(logits: Logits, u: Uniform) -> Scores:
    """max_{j≠y} p_j − p_y."""
    return _best_other(softmax(logits)) - softmax(logits)


def aps(logits: Logits, u: Uniform) -> Scores:
    """The mass ranked above y, plus u·p_y (Romano et al. 2020)."""
    p = softmax(logits)
    down_to_label = jnp.take_along_axis(-jnp.sort(-p).cumsum(axis=1), _ranks(logits) - 1, axis=1)
    return down_to_label - (1 - u[:, None]) * p


def raps(logits: Logits, u: Uniform, lam: float = 0.01, k_reg: int = 5) -> Scores:
    """APS + λ·max(0, rank − k_reg) (Angelopoulos et al. 2021)."""
    return aps(logits, u) + lam * jnp.maximum(_ranks(logits) - k_reg, 0)


def saps(logits: Logits, u: Uniform, lam: float = 0.2) -> Scores:
    """u·p_max at rank 1, else p_max + λ·(rank − 2 + u) (Huang et al. 2024)."""
    top = softmax(logits).max(axis=1, keepdims=True)
    ranks = _ranks(logits)
    return jnp.where(ranks == 1, u[:, None] * top, top + lam * (ranks - 2 + u[:, None]))


def pas(logits: Logits, u: Uniform, prior: Any) -> Scores:
    """−p_y / π_y, where `prior` is π, the class mix in training (Ding, Fermanian and Salmon 2025)."""
    return -softmax(logits) / jnp.asarray(prior)


def topk(logits: Logits, u: Uniform) -> Scores:
    """The number of labels ranked above y, plus u. With u = 1, every set is the k most probable labels."""
    return _ranks(logits) - 1 + u[:, None]
