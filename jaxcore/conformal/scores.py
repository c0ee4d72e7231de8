"""Nonconformity scores; larger is stranger.

Only the order of scores matters, and float32 probabilities saturate. So each function returns a
`Key` that has the score's order without saturating, and the score's scale turns it into the value.
A new score is a function here and a line, under the same name, in `catalogue.SCORES`.
"""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from jaxcore.arrays import checked_temperature
from jaxcore.conformal.blocks import AnyArray
from jaxcore.conformal.catalogue import SCORES, Needs
from jaxcore.conformal.standing import Standing, product
from jaxcore.errors import InputError, check_choice, checked_count


class Key(NamedTuple):
    """Ordered by `main`, then by `tiebreak` where one float cannot hold the whole order."""

    main: Float[AnyArray, "*shape"]
    tiebreak: Float[AnyArray, "*shape"] | None = None


@dataclass(frozen=True)
class Scoring:
    """A score and its settings. `lam` is λ; None stands for the score's default."""

    score: str = "negprob"
    randomized: bool = True
    lam: float | None = None
    k_reg: int = 5
    temperature: float = 1.0

    def __post_init__(self) -> None:
        check_choice("score", self.score, SCORES)
        lam = SCORES[self.score].default_lam if self.lam is None else self.lam
        if not isinstance(lam, numbers.Real) or not 0 <= float(lam) < math.inf:
            raise InputError(f"lam must be a finite number, 0 or more, not {lam!r}.")
        # Plain Python values, so that equal settings hash alike and can be saved.
        object.__setattr__(self, "randomized", bool(self.randomized))
        object.__setattr__(self, "lam", float(lam))
        object.__setattr__(self, "k_reg", checked_count("k_reg", self.k_reg, least=0))
        object.__setattr__(self, "temperature", checked_temperature(self.temperature))

    @property
    def uses_u(self) -> bool:
        return self.randomized and SCORES[self.score].needs == Needs.RANKS


Uniform = Float[Array, "n 1"]


def _own_share(s: Standing) -> Float[Array, "n l"]:
    """A label's term in `crowd`."""
    return jnp.exp(jnp.minimum(s.gap - s.behind, 0))


def negprob(s: Standing, u: Uniform, settings: Scoring) -> Key:
    """−p_y, which gives the sets of LAC (Sadinle et al. 2019). Key: logsumexp_{j≠y} z_j − z_y."""
    trailing = s.behind + jnp.log1p(product(jnp.exp(-s.gap), s.crowd - _own_share(s)))
    return Key(jnp.where(s.behind == 0, jnp.log(s.crowd) - s.gap, trailing))


def ratio(s: Standing, u: Uniform, settings: Scoring) -> Key:
    """max_{j≠y} p_j / p_y. Key: max_{j≠y} z_j − z_y."""
    return Key(jnp.where(s.behind == 0, -s.gap, s.behind))


def margin(s: Standing, u: Uniform, settings: Scoring) -> Key:
    """m = max_{j≠y} p_j − p_y. Key: log((1 + m) / (1 − m)), which is odd between the first two labels."""
    own = _own_share(s)
    size = s.gap + (jnp.log(2 + product(jnp.exp(-s.gap), s.crowd - own)) - jnp.log(s.crowd + own))
    return Key(jnp.where(s.behind == 0, jnp.where(s.gap == 0, 0, -size), size))


def aps(s: Standing, u: Uniform, settings: Scoring) -> Key:
    """The mass ranked above y, plus u·p_y (Romano et al. 2020). Key: −log of the mass that remains."""
    log_total = jnp.logaddexp(0, jnp.log(s.crowd) - s.gap)
    return Key(log_total - jnp.logaddexp(s.log_below, jnp.log1p(-u) - s.behind))


def raps(s: Standing, u: Uniform, settings: Scoring) -> Key:
    """APS + λ·max(0, rank − k_reg) (Angelopoulos et al. 2021). Key: that value, then APS's key."""
    tail = aps(s, u, settings).main
    penalty = product(jnp.maximum(s.rank - settings.k_reg, 0), settings.lam)
    return Key(penalty - jnp.expm1(-tail), tail)


def saps(s: Standing, u: Uniform, settings: Scoring) -> Key:
    """u·p_max at rank 1, else p_max + λ·(rank − 2 + u) (Huang et al. 2024). Key: that, then logit p_max."""
    odds = s.gap - jnp.log(s.crowd)
    top = jax.nn.sigmoid(odds)
    penalty = product(s.rank - 2 + u, settings.lam)
    return Key(jnp.where(s.rank == 1, u * top, top + penalty), jnp.broadcast_to(odds, s.rank.shape))


# From a key to the score's defined value. The page has an axis for each.
SCALES: dict[str, Callable[[AnyArray], Array]] = {
    "negative-logit": lambda key: -jax.nn.sigmoid(-key),
    "log": jnp.exp,
    "signed-logit": lambda key: jnp.tanh(key / 2),
    "log-tail": lambda key: -jnp.expm1(-key),
    "linear": jnp.asarray,
}


@partial(jax.jit, static_argnames="scoring")
def keys_of(s: Standing, u: Float[Array, " n"] | None, scoring: Scoring) -> Key:
    """The keys of the labels whose standing is given."""
    column = u[:, None] if u is not None and scoring.uses_u else jnp.ones_like(s.gap)
    return globals()[scoring.score](*lax.optimization_barrier((s, column)), scoring)


def score_values(score: str, keys: Float[AnyArray, "*shape"]) -> Float[Array, "*shape"]:
    """The score as defined, from the main part of its key."""
    return SCALES[SCORES[score].scale](keys)
