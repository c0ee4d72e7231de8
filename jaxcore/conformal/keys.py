"""The built-in scores' fast path: keys that have a score's order, but do not saturate in float32."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Float

from jaxcore.blocks import AnyArray
from jaxcore.conformal.standing import Standing, product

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
    less = jnp.less_equal if or_equal else jnp.less
    if first.tiebreak is None or second.tiebreak is None:
        return less(first.main, second.main)
    return jnp.where(
        first.main == second.main, less(first.tiebreak, second.tiebreak), first.main < second.main
    )


def _own_share(s: Standing) -> Float[Array, "n l"]:
    """A label's term in `crowd`."""
    return jnp.exp(jnp.minimum(s.gap - s.behind, 0))


def _negprob(s: Standing, u: Uniform) -> Key:
    """logsumexp_{j≠y} z_j − z_y."""
    trailing = s.behind + jnp.log1p(product(jnp.exp(-s.gap), s.crowd - _own_share(s)))
    return Key(jnp.where(s.behind == 0, jnp.log(s.crowd) - s.gap, trailing))


def _ratio(s: Standing, u: Uniform) -> Key:
    """max_{j≠y} z_j − z_y."""
    return Key(jnp.where(s.behind == 0, -s.gap, s.behind))


def _margin(s: Standing, u: Uniform) -> Key:
    """log((1 + m) / (1 − m)) of the margin m, which is odd between the first two labels."""
    own = _own_share(s)
    size = s.gap + (jnp.log(2 + product(jnp.exp(-s.gap), s.crowd - own)) - jnp.log(s.crowd + own))
    return Key(jnp.where(s.behind == 0, jnp.where(s.gap == 0, 0, -size), size))


def _aps(s: Standing, u: Uniform) -> Key:
    """−log of the mass that remains."""
    log_total = jnp.logaddexp(0, jnp.log(s.crowd) - s.gap)
    return Key(log_total - jnp.logaddexp(s.log_below, jnp.log1p(-u) - s.behind))


def _raps(s: Standing, u: Uniform, lam: float, k_reg: int, by: float) -> Key:
    """The score, then APS's key."""
    tail = nudged(_aps(s, u).main, by)
    return Key(product(jnp.maximum(s.rank - k_reg, 0), lam) - jnp.expm1(-tail), tail)


def _saps(s: Standing, u: Uniform, lam: float, by: float) -> Key:
    """The score, then logit p_max."""
    odds = nudged(s.gap - jnp.log(s.crowd), by)
    top, penalty = jax.nn.sigmoid(odds), product(s.rank - 2 + u, lam)
    return Key(jnp.where(s.rank == 1, u * top, top + penalty), jnp.broadcast_to(odds, s.rank.shape))


def _pas(s: Standing, u: Uniform, log_prior: Float[Array, "*rows l"], by: float) -> Key:
    """log π_y − log p_y, then NegProb's key."""
    doubt = nudged(_negprob(s, u).main, by)
    return Key(log_prior + jnp.logaddexp(0, doubt), doubt)


def _topk(s: Standing, u: Uniform) -> Key:
    """The score."""
    return Key(s.rank - 1 + u)


_KEYS: dict[str, Any] = {"negprob": _negprob, "ratio": _ratio, "margin": _margin, "aps": _aps, "topk": _topk}
_KEYS_WITH_TIEBREAK: dict[str, Any] = {"raps": _raps, "saps": _saps, "pas": _pas}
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
    s: Standing,
    u: Float[Array, " n"],
    score: str,
    settings: tuple[float, ...],
    by: float = 0,
    of_labels: tuple[Float[Array, "*rows l"], ...] = (),
) -> Key:
    """The keys of the labels whose standing is given, `nudged` by a tolerance.

    RAPS, SAPS and PAS crowd where a probability nears 1, and a nudge there would pass many other scores. So
    their tiebreak is nudged, which does not crowd, and the score is made from that.
    `of_labels` holds the settings that have a value for each of those labels.
    """
    given = lax.optimization_barrier((s, u[:, None], *of_labels))
    if score in _KEYS_WITH_TIEBREAK:
        return _KEYS_WITH_TIEBREAK[score](*given, *settings, by)
    return Key(nudged(_KEYS[score](*given, *settings).main, by))


def nudged(values: Float[AnyArray, "*shape"], by: float) -> Float[AnyArray, "*shape"]:
    """Values moved by `by`·(1 + |value|). All between those moved down and up counts as tied."""
    return values * (1 + by * jnp.sign(values)) + by if by else values
