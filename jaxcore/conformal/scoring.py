"""A score with its settings, and the one way from a block of logits to its keys."""

import inspect
import math
import numbers
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int, UInt32

from jaxcore.arrays import as_numbers, checked_temperature
from jaxcore.blocks import AnyArray, is_traced
from jaxcore.conformal import definitions
from jaxcore.conformal.keys import SCALES, Key, keys_of, nudged
from jaxcore.conformal.own_scores import own_scores
from jaxcore.conformal.randomness import uniforms
from jaxcore.conformal.standing import Standing, log_odds_of, standing_of
from jaxcore.devices import on_device
from jaxcore.errors import InputError, checked_count
from jaxcore.scores import SCORES, Needs, Score, score_name


@dataclass(frozen=True)
class Scoring:
    """A score with its settings. `lam` is λ, or None for the default. A user's own score has a `function`."""

    score: str = "negprob"
    randomized: bool = True
    lam: float | None = None
    k_reg: int = 5
    temperature: float = 1.0
    fingerprint: Sequence[float] = ()  # what the function gave for fixed logits, to know it again
    function: Callable[..., Any] | None = field(default=None, hash=False)
    prior: Sequence[float] = ()  # PAS's π, the share of each class in training
    title: str = ""  # the name that a user gave a function, if that is more than letters and digits

    def __post_init__(self) -> None:
        lam = self.kind.default_lam if self.lam is None else self.lam
        if not isinstance(lam, numbers.Real) or not 0 <= float(lam) < math.inf:
            raise InputError(f"lam must be a finite number, 0 or more, not {lam!r}.")
        # Plain Python values, so that equal settings hash alike and can be saved.
        object.__setattr__(self, "randomized", bool(self.randomized))
        object.__setattr__(self, "lam", float(lam))
        object.__setattr__(self, "k_reg", checked_count("k_reg", self.k_reg, least=0))
        object.__setattr__(self, "temperature", checked_temperature(self.temperature))
        object.__setattr__(self, "fingerprint", tuple(self.fingerprint))
        object.__setattr__(self, "prior", tuple(map(float, self.prior)))

    @staticmethod
    def of(score: Any, name: str | None = None) -> "Scoring":
        """From a built-in score's name, or from any `(logits, u) -> scores`, which may be given a `name`."""
        if not callable(score):
            return score if isinstance(score, Scoring) else Scoring(score_name(score))
        given = name or getattr(getattr(score, "func", score), "__name__", "score")
        title = name or ""
        name = re.sub(r"\W+", "_", given).strip("_")
        if name in SCORES and score is getattr(definitions, name):
            return Scoring(name)
        if name.lower() in (*SCORES, "lac", "model", "scaled", "lambda", ""):
            return Scoring(f"own_{name}", function=score)
        return Scoring(name, function=score, title="" if title == name else title)

    def with_counts(self, counts: Any, classes: int) -> "Scoring":
        """With the class mix of these training counts, if the score reads one."""
        counts = as_numbers("class_counts", counts).astype(float)
        if counts.shape != (classes,):
            raise InputError(
                f"class_counts must hold {classes:,} counts, one a class, not shape {counts.shape}."
            )
        if len(wrong := np.flatnonzero(~((counts > 0) & (counts < np.inf)))):
            raise InputError(f"class_counts must be above 0, and class {wrong[0]} has {counts[wrong[0]]:g}.")
        prior = (counts / counts.sum()).tolist()
        return replace(self, prior=prior) if "prior" in self.kind.settings else self

    @property
    def lacks_prior(self) -> bool:
        return "prior" in self.kind.settings and not self.prior

    @property
    def log_prior(self) -> Float[np.ndarray, " k"]:
        return np.log(self.prior).astype(np.float32)

    @property
    def kind(self) -> Score:
        """The score's entry in `SCORES`, or one that is made up for a user's function."""
        function = getattr(self.function, "func", self.function)
        description = (inspect.getdoc(function) or "") if inspect.isfunction(function) else ""
        title = self.title or self.score
        return SCORES.get(self.score) or Score(title, Needs.LEADERS, "linear", description=description)

    @property
    def uses_u(self) -> bool:
        return self.randomized and (self.score not in SCORES or self.kind.needs == Needs.RANKS)

    @property
    def settings(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in self.kind.settings)

    def keys(self, standing: Standing, u: Float[AnyArray, " n"], labels: Any = None, by: float = 0) -> Key:
        """A built-in score's keys, for every label or for one a row, nudged by the tolerance `by`."""
        if not self.prior:
            return keys_of(standing, u, self.score, self.settings, by)
        # As an array, so that another class mix compiles nothing.
        xp: Any = jnp if is_traced(labels) else np
        log_prior = self.log_prior if labels is None else xp.take(self.log_prior, labels[:, None])
        return keys_of(standing, u, self.score, (), by, (log_prior,))

    def values(self, keys: Float[AnyArray, "*shape"]) -> Float[AnyArray, "*shape"]:
        """The score as defined, from the main part of its key."""
        scale = SCALES[self.kind.scale]
        if is_traced(keys) or on_device(keys):
            return scale(jnp, keys)
        # On a CPU, XLA's last bit depends on the shape, which would part a score from its equal threshold.
        with np.errstate(over="ignore"):
            return scale(np, np.asarray(keys, np.float64)).astype(np.float32)

    def defined(self, logits: Float[AnyArray, "n k"], u: Float[AnyArray, " n"]) -> Float[AnyArray, "n k"]:
        """Every label's score, straight from its function."""
        logits = logits / np.float32(self.temperature)
        if self.score in SCORES:
            return getattr(definitions, self.score)(logits, u, *self.settings)
        return own_scores(self.score, self.function, logits, u)


class Scored(NamedTuple):
    """A block of examples under one or more scores."""

    logits: Float[AnyArray, "n k"]
    keys: dict[str, Key]  # by score
    u: Float[AnyArray, " n"]
    tau: Float[AnyArray, " n"]
    strata: Int[AnyArray, " n"] | None
    log_odds: Float[AnyArray, " n"] | None  # of the top probability at temperature 1, where labels were given
    standing: Standing

    def keys_within(self, scoring: Scoring, tolerance: float) -> Key:
        """A score's keys, moved down or up by a tolerance."""
        if not tolerance:
            return self.keys[scoring.score]
        if scoring.score not in SCORES:
            return Key(nudged(self.keys[scoring.score].main, tolerance))
        u = self.u if scoring.uses_u else np.ones(len(self.u), np.float32)
        return scoring.keys(self.standing, u, by=tolerance)


def score_block(
    scorings: Sequence[Scoring],
    seed: UInt32[AnyArray, "2"],
    logits: Float[AnyArray, "n k"],
    words: UInt32[AnyArray, "n 2"] | None,
    strata: Int[AnyArray, " n"] | None = None,
    labels: Int[AnyArray, " n"] | None = None,
    standing: Standing | None = None,
    u: Float[AnyArray, " n"] | None = None,
) -> Scored:
    """The keys of every label, or of the given `labels`, under scorings of one temperature.

    `words` decide each row's draws of u and τ, which are 1 without them. An earlier call's `standing` may be
    given, as it is the slow part and the same for every seed.
    """
    logits = logits.astype(np.float32, copy=False)
    ones = np.ones(len(logits), np.float32)
    drawn, tau = (ones, ones) if words is None else uniforms(seed, words)
    u = drawn if u is None else u
    temperature = scorings[0].temperature
    needs = max(Needs.LEADERS if labels is None else Needs.MASS, *(one.kind.needs for one in scorings))
    standing = standing or standing_of(logits, labels, needs, temperature)
    log_odds = None
    if labels is not None:
        log_odds = log_odds_of(standing if temperature == 1 else standing_of(logits, labels, Needs.MASS))

    def keys(scoring: Scoring) -> Key:
        draws = u if scoring.uses_u else ones
        if scoring.score in SCORES:
            return scoring.keys(standing, draws, labels)
        scores = scoring.defined(logits, draws)
        xp: Any = jnp if is_traced(scores) else np
        return Key(scores if labels is None else xp.take_along_axis(scores, labels[:, None], axis=1))

    by_score = {scoring.score: keys(scoring) for scoring in scorings}
    return Scored(logits, by_score, u, tau, strata, log_odds, standing)
