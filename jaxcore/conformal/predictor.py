"""The fitted conformal predictor: a pytree of sorted calibration scores, and what it answers."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int, UInt32

from jaxcore.arrays import as_numbers, checked_labels, warn_of_probabilities
from jaxcore.conformal import saving
from jaxcore.conformal.audit import Audit, audit_outcomes
from jaxcore.conformal.blocks import AnyArray, as_logits, is_traced, map_rows
from jaxcore.conformal.catalogue import SCORES
from jaxcore.conformal.chance import Chance, chance
from jaxcore.conformal.epsilon import ascending, cutoffs, decimal_digits, exact, examples_needed
from jaxcore.conformal.groups import Groups, largest_admitted, numerators
from jaxcore.conformal.outcomes import Outcomes, best_label, divide, outcomes_of
from jaxcore.conformal.randomness import name_words, uniforms
from jaxcore.conformal.scores import Key, Scoring, keys_of, score_values
from jaxcore.conformal.standing import standing
from jaxcore.errors import InputError

_STATIC = {"static": True}


class TooFewExamples(UserWarning):
    """Some labels are in every set, because their groups are too small for this ε."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Predictor:
    """Made by `conformalize`. It can be passed into `jit`, and its methods called there.

    Every method takes (n, k) logits. `names`, one a row, key the randomness of randomized scores
    and smoothed p-values; without them the row's content does.
    """

    groups: Groups
    seed: UInt32[AnyArray, "2"]
    scoring: Scoring = field(metadata=_STATIC)
    predictor: str = field(metadata=_STATIC)
    smoothed: bool = field(metadata=_STATIC)

    @property
    def group_sizes(self) -> Int[AnyArray, " k"]:
        """The number n of calibration scores that each label is compared with."""
        return self.groups.size

    def scores(self, logits: Any, *, names: Any = None, u: Any = None) -> Float[Array, "n k"]:
        """Every label's score, as defined. `u`, one a row, replaces the seeded uniforms."""
        logits, words = self._checked(logits, names)
        if u is not None:
            u = as_numbers("u", u).astype(np.float32)
            if u.shape != logits.shape[:1] or not ((u >= 0) & (u <= 1)).all():
                raise InputError("u must hold one number from 0 to 1 for each row.")

        def routine(block: AnyArray, words: AnyArray | None, u: AnyArray | None) -> Array:
            return score_values(self.scoring.score, self._keys(block, words, u)[0].main)

        return jnp.asarray(map_rows(routine, logits, words, u))

    def numerators(self, logits: Any, *, names: Any = None) -> Float[Array, "n k"]:
        """p·(n + 1): whole numbers, unless smoothed."""
        return self._map(lambda counts, _: counts, logits, names)

    def p_values(self, logits: Any, *, names: Any = None) -> Float[Array, "n k"]:
        """(#{α_i ≥ α} + 1) / (n + 1) for every label, or its smoothed form."""
        return self._map(lambda counts, _: divide(counts, self.group_sizes), logits, names)

    def sets(
        self, logits: Any, epsilon: Any = 0.1, *, never_empty: bool = False, names: Any = None
    ) -> Bool[Array, "n k"]:
        """{y : p_y > ε}, decided in integers. `never_empty` always keeps the label with the largest p."""
        cutoff = self.cutoffs([epsilon])[:, 0]
        if not is_traced((epsilon, self.groups)) and (shortfall := self.shortfall(epsilon)):
            warnings.warn(shortfall, TooFewExamples, stacklevel=2)

        def routine(counts: Array, block: AnyArray) -> Array:
            sets = counts > cutoff
            return sets | best_label(divide(counts, self.group_sizes), block) if never_empty else sets

        return self._map(routine, logits, names)

    def credibility(self, logits: Any, *, names: Any = None) -> Float[Array, " n"]:
        """The largest p-value: low when no label fits."""
        return self._map(lambda counts, _: divide(counts, self.group_sizes).max(axis=1), logits, names)

    def confidence(self, logits: Any, *, names: Any = None) -> Float[Array, " n"]:
        """One minus the second largest p-value: high when one label stands alone."""
        return self._map(
            lambda counts, _: 1 - jax.lax.top_k(divide(counts, self.group_sizes), 2)[0][:, 1], logits, names
        )

    def cutoffs(self, epsilons: list[Any]) -> Float[Array, "k e"]:
        """What each label's numerator must exceed at each ε."""
        return cutoffs(decimal_digits(epsilons), self.group_sizes, self.smoothed)

    def thresholds(self, epsilon: Any = 0.1) -> Float[Array, " k"]:
        """The largest score that plain p-values admit for each label: ∞ if any, −∞ if none."""
        floors = cutoffs(decimal_digits([epsilon]), self.group_sizes, False)
        keys = largest_admitted(self.groups, floors).main[:, 0]
        return jnp.where(jnp.isinf(keys), keys, score_values(self.scoring.score, keys))

    def shortfall(self, epsilon: Any) -> str | None:
        """Why some labels are in every set at this ε, if any are."""
        if self.smoothed or exact(epsilon) == 0:
            return None
        sizes, needed = np.asarray(self.group_sizes), examples_needed(epsilon)
        if sizes.min() >= needed:
            return None
        return (
            f"At ε = {float(exact(epsilon)):g}, {(sizes < needed).sum():,} of {len(sizes):,} labels are in "
            f"every set: {needed:,} calibration examples are needed to rule a label out, and their "
            f"groups have as few as {sizes.min():,}."
        )

    def outcomes(
        self, logits: Any, labels: Any, epsilons: Any = None, *, never_empty: bool = False, names: Any = None
    ) -> Outcomes:
        """Each example's set size, and whether it is covered, at each ε (by default 0 to 1 by 0.01)."""
        logits, words = self._checked(logits, names)
        limits = self.cutoffs(ascending(epsilons))

        def routine(block: AnyArray, words: AnyArray | None, labels: AnyArray) -> Outcomes:
            keys, tau = self._keys(block, words)
            return outcomes_of(self.groups, limits, keys, labels, tau, block if never_empty else None)

        return map_rows(routine, logits, words, checked_labels(labels, *logits.shape))

    def audit(
        self, logits: Any, labels: Any, epsilons: Any = None, *, never_empty: bool = False, names: Any = None
    ) -> Audit:
        """Error, set size, CovGap and SSCV on labelled test examples, at each ε."""
        outcomes = self.outcomes(logits, labels, epsilons, never_empty=never_empty, names=names)
        return audit_outcomes(outcomes, labels, len(self.group_sizes), epsilons)

    def chance(self, labels: Any, epsilons: Any = None) -> Chance:
        """What a valid predictor with these groups would show on test examples with these labels."""
        classes, values = len(self.group_sizes), ascending(epsilons)
        tested = np.bincount(checked_labels(labels, len(labels), classes), minlength=classes)
        return chance(self.groups, tested, np.asarray(self.cutoffs(values)), values)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one `.npz` file, without pickle."""
        with open(path, "wb") as file:
            np.savez(file, **self.to_arrays())

    def to_arrays(self) -> dict[str, Any]:
        return saving.to_arrays(self.groups, self.seed, self.scoring, self.predictor, self.smoothed)

    @staticmethod
    def load(path: str | PathLike[str]) -> "Predictor":
        return Predictor(*saving.read(path))

    def _checked(self, logits: Any, names: Any) -> tuple[AnyArray, AnyArray | None]:
        logits = as_logits(logits)
        if logits.shape[1] != len(self.group_sizes):
            raise InputError(
                f"logits have {logits.shape[1]} columns, but there are {len(self.group_sizes)} classes."
            )
        if not is_traced(logits):
            warn_of_probabilities(np.asarray(logits))
        return logits, name_words(names, len(logits))

    def _keys(
        self, block: AnyArray, words: AnyArray | None, u: AnyArray | None = None
    ) -> tuple[Key, Array | None]:
        """Every label's key, and τ if the p-values are smoothed."""
        random = self.smoothed or self.scoring.uses_u
        drawn, tau = uniforms(self.seed, block, words) if random else (None, None)
        known = standing(block, None, SCORES[self.scoring.score].needs, self.scoring.temperature)
        return keys_of(known, drawn if u is None else u, self.scoring), tau if self.smoothed else None

    def _map(self, routine: Callable[[Array, AnyArray], Array], logits: Any, names: Any) -> Array:
        """Join `routine(numerators, logits)` over the blocks."""

        def of_block(block: AnyArray, words: AnyArray | None) -> Array:
            return routine(numerators(self.groups, *self._keys(block, words)), block)

        return jnp.asarray(map_rows(of_block, *self._checked(logits, names)))
