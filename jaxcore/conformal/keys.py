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
# From this tiebreak on, the probability in a main key has rounded to 1 in every runtime.
SATURATED = 18


class Key(NamedTuple):
    """Ordered by `main`, then by `tiebreak` where one float cannot hold the whole order."""

    main: Float[AnyArray, "*shape"]
    tiebreak: Float[AnyArray, "*shape"] | None = None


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


def _raps(s: Standing, u: Uniform, lam: float, k_reg: int) -> Key:
    """The score, then APS's key."""
    tail = _aps(s, u).main
    return Key(product(jnp.maximum(s.rank - k_reg, 0), lam) - jnp.expm1(-tail), tail)


def _saps(s: Standing, u: Uniform, lam: float) -> Key:
    """The score, then logit p_max."""
    odds = s.gap - jnp.log(s.crowd)
    top, penalty = jax.nn.sigmoid(odds), product(s.rank - 2 + u, lam)
    return Key(jnp.where(s.rank == 1, u * top, top + penalty), jnp.broadcast_to(odds, s.rank.shape))


_KEYS: dict[str, Any] = {one.__name__[1:]: one for one in (_negprob, _ratio, _margin, _aps, _raps, _saps)}
# From a key to the score's defined value, with NumPy or JAX as `xp`. The page has an axis for each.
SCALES: dict[str, Callable[[Any, AnyArray], AnyArray]] = {
    "negative-logit": lambda xp, key: -1 / (1 + xp.exp(key)),
    "log": lambda xp, key: xp.exp(key),
    "signed-logit": lambda xp, key: xp.tanh(key / 2),
    "log-tail": lambda xp, key: -xp.expm1(-key),
    "linear": lambda xp, key: key,
}


@partial(jax.jit, static_argnames=("score", "settings"))
def keys_of(s: Standing, u: Float[Array, " n"], score: str, settings: tuple[float, ...]) -> Key:
    """The keys of the labels whose standing is given."""
    return _KEYS[score](*lax.optimization_barrier((s, u[:, None])), *settings)


def nudged(keys: Key, by: float) -> Key:
    """Keys moved by `by`·(1 + |key|). Between those moved down and up lies all that counts as tied."""
    if not by:
        return keys
    main, tiebreak = jax.tree.map(lambda part: part * (1 + by * jnp.sign(part)) + by, keys)
    if keys.tiebreak is None:
        return Key(main)
    # Moving a saturated main key would tie all saturated rows, so there the tiebreak moves instead.
    saturated = keys.tiebreak > SATURATED
    return Key(jnp.where(saturated, keys.main, main), jnp.where(saturated, tiebreak, by * jnp.inf))
