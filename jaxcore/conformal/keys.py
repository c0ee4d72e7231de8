"""The built-in scores' fast path: keys that have a score's order, but do not saturate in float32."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Float

from jaxcore.blocks import AnyArray
from jaxcore.conformal.arithmetic import exp, expm1, log, log1p, logaddexp, product, sigmoid
from jaxcore.conformal.standing import Standing

Uniform = Float[Array, "n 1"]
# Another runtime's scores differ in their last bits, which would move whole groups of tied rows.
TOLERANCE = 1e-5


class Key(NamedTuple):
    """Ordered by `main`, then by `tiebreak` where one float cannot hold the whole order."""

    main: Float[AnyArray, "*shape"]
    tiebreak: Float[AnyArray, "*shape"] | None = None

    def take(self, rows: Any) -> "Key":
        return jax.tree.map(lambda part: part[rows], self)


def precedes(first: Key, second: Key, or_equal: bool = False) -> Bool[Array, "..."]:
    """Whether `first` is the smaller key, element by element."""
    less = jnp.less_equal if or_equal else jnp.less
    if first.tiebreak is None or second.tiebreak is None:
        return less(first.main, second.main)
    return jnp.where(
        first.main == second.main, less(first.tiebreak, second.tiebreak), first.main < second.main
    )


def _crowd_term(label: Standing) -> Float[Array, "n l"]:
    """exp(z_y − z₂), which is the label's own term in `crowd`; 1 for the top label."""
    return exp(jnp.minimum(label.gap - label.behind, 0))


def _negprob(label: Standing, u: Uniform) -> Key:
    """logsumexp_{j≠y} z_j − z_y, which is log((1 − p_y) / p_y)."""
    trailing = label.behind + log1p(product(exp(-label.gap), label.crowd - _crowd_term(label)))
    return Key(jnp.where(label.behind == 0, log(label.crowd) - label.gap, trailing))


def _ratio(label: Standing, u: Uniform) -> Key:
    """max_{j≠y} z_j − z_y, the logarithm of the score."""
    return Key(jnp.where(label.behind == 0, -label.gap, label.behind))


def _margin(label: Standing, u: Uniform) -> Key:
    """log((1 + m) / (1 − m)) of the margin m. The top label's key is minus the second label's."""
    term = _crowd_term(label)
    others = product(exp(-label.gap), label.crowd - term)
    size = label.gap + (log(2 + others) - log(label.crowd + term))
    return Key(jnp.where(label.behind == 0, jnp.where(label.gap == 0, 0, -size), size))


def _aps(label: Standing, u: Uniform) -> Key:
    """−log(1 − score), where 1 − score is the mass ranked below y, plus (1 − u)·p_y."""
    log_total = logaddexp(0, log(label.crowd) - label.gap)
    return Key(log_total - logaddexp(label.log_below, log1p(-u) - label.behind))


def _raps(label: Standing, u: Uniform, lam: float, k_reg: int, by: float) -> Key:
    """The score itself, with ties broken by APS's key."""
    tail = nudged(_aps(label, u).main, by)
    return Key(product(jnp.maximum(label.rank - k_reg, 0), lam) - expm1(-tail), tail)


def _saps(label: Standing, u: Uniform, lam: float, by: float) -> Key:
    """The score itself, with ties broken by the log odds of p_max."""
    odds = nudged(label.gap - log(label.crowd), by)
    top = sigmoid(odds)
    penalty = product(label.rank - 2 + u, lam)
    return Key(jnp.where(label.rank == 1, u * top, top + penalty), jnp.broadcast_to(odds, label.rank.shape))


def _pas(label: Standing, u: Uniform, log_prior: Float[Array, "*rows l"], by: float) -> Key:
    """log π_y − log p_y, with ties broken by NegProb's key."""
    doubt = nudged(_negprob(label, u).main, by)
    return Key(log_prior + logaddexp(0, doubt), doubt)


def _topk(label: Standing, u: Uniform) -> Key:
    """The score itself."""
    return Key(label.rank - 1 + u)


KeyFunctions = dict[str, Callable[..., Key]]
_KEYS: KeyFunctions = {"negprob": _negprob, "ratio": _ratio, "margin": _margin, "aps": _aps, "topk": _topk}
_KEYS_WITH_TIEBREAK: KeyFunctions = {"raps": _raps, "saps": _saps, "pas": _pas}
# From a key to the score's defined value, with NumPy or JAX as `xp`. The page has an axis for each.
SCALES: dict[str, Callable[[Any, AnyArray], AnyArray]] = {
    "negative-logit": lambda xp, key: -1 / (1 + xp.exp(key)),
    "log": lambda xp, key: xp.exp(key),
    "negative-log": lambda xp, key: -xp.exp(-key),
    "signed-logit": lambda xp, key: xp.tanh(key / 2),
    "log-tail": lambda xp, key: -xp.expm1(-key),
    "linear": lambda xp, key: key,
}


@partial(jax.jit, static_argnames=("score", "settings", "by"))
def keys_of(
    standing: Standing,
    u: Float[Array, " n"],
    score: str,
    settings: tuple[float, ...],
    by: float = 0,
    of_labels: tuple[Float[Array, "*rows l"], ...] = (),
) -> Key:
    """The keys of the labels whose standing is given, `nudged` by the tolerance `by`.

    Scores with a tiebreak lie close together where a probability nears 1, so a nudge there would pass many
    others. Their tiebreak is nudged instead, and the score is made from that.
    `of_labels` holds the settings that have a value for each label.
    """
    given = lax.optimization_barrier((standing, u[:, None], *of_labels))
    if score in _KEYS_WITH_TIEBREAK:
        return _KEYS_WITH_TIEBREAK[score](*given, *settings, by)
    return Key(nudged(_KEYS[score](*given, *settings).main, by))


def nudged(values: Float[AnyArray, "*shape"], by: float) -> Float[AnyArray, "*shape"]:
    """Values moved by `by`·(1 + |value|). Keys from a value nudged down to it nudged up count as its ties."""
    return values * (1 + by * jnp.sign(values)) + by if by else values
