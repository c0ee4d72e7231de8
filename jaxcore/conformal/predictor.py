"""The fitted conformal predictor: a pytree of sorted calibration scores, and what it answers."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int, UInt32

from jaxcore.arrays import as_matrix, as_numbers, check_shape, checked_labels, warn_of_probabilities
from jaxcore.blocks import AnyArray, is_traced, map_blocks
from jaxcore.conformal import saving
from jaxcore.conformal.audit import Audit, audit_outcomes
from jaxcore.conformal.chance import Chance, chance
from jaxcore.conformal.epsilon import ascending, cutoffs, either, exact, examples_needed
from jaxcore.conformal.groups import Groups, largest_admitted, numerators
from jaxcore.conformal.method import Method
from jaxcore.conformal.outcomes import Outcomes, best_label, credibility_and_confidence, divide, outcomes_of
from jaxcore.conformal.randomness import row_words
from jaxcore.conformal.scoring import Scored, Scoring, score_block
from jaxcore.errors import InputError
from jaxcore.recipe import Head, Recipe

_STATIC = {"static": True}


class TooFewExamples(UserWarning):
    """Some labels are in every set, because their groups are too small for this ε."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Predictor:
    """Made by `conformalize`. It can be passed into `jit`, and its methods called there.

    Every method takes (n, k) logits. `names`, one a row, key the randomness of randomized scores
    and smoothed p-values. Give them if equal rows can come in separate calls.
    """

    groups: Groups
    seed: UInt32[AnyArray, "2"]
    method: Method = field(metadata=_STATIC)
    classes: tuple[str, ...] = field(default=(), metadata=_STATIC)
    columns: tuple[int, ...] | None = field(default=None, metadata=_STATIC)  # of the model, if not all
    recipe: Recipe | None = field(default=None, metadata=_STATIC)
    head: Head | None = None
    tolerance: float = field(default=0.0, metadata=_STATIC)  # scores this close count as tied
    stream: str = field(default="new", metadata=_STATIC)  # of `row_words`

    @property
    def scoring(self) -> Scoring:
        return self.method.scoring

    @property
    def predictor(self) -> str:
        return self.method.predictor

    @property
    def smoothed(self) -> bool:
        return self.method.smoothed

    @property
    def group_sizes(self) -> Int[AnyArray, " k"]:
        """The number n of calibration scores that each label is compared with."""
        return self.groups.size

    def __repr__(self) -> str:
        sizes = [] if is_traced(self.group_sizes) else np.unique(self.group_sizes).tolist()
        span = " to ".join(f"{size:,}" for size in sizes[:1] + sizes[1:][-1:]) or "some"
        head = f"{self.method.title}{', smoothed' * self.smoothed}, ε = {self.method.target.epsilon}"
        return f"Predictor({head}: {len(self.classes):,} classes, in groups of {span} calibration examples)"

    def scores(self, logits: Any, *, names: Any = None, u: Any = None) -> Float[Array, "n k"]:
        """Every label's score, as defined. `u`, one a row, replaces the seeded uniforms."""

        def routine(block: Scored) -> AnyArray:
            values = self.scoring.values(block.keys[self.scoring.score].main)
            if not is_traced(block.logits):
                return values
            # Keys are summed in integers, so the gradient comes from the definition.
            plain = self.scoring.defined(block.logits, block.u if self.scoring.uses_u else block.u**0)
            return jax.lax.stop_gradient(values) + jnp.nan_to_num(plain - jax.lax.stop_gradient(plain))

        return jnp.asarray(self._map(routine, logits, names, u=u))

    def numerators(self, logits: Any, *, names: Any = None, u: Any = None) -> Float[Array, "n k"]:
        """p·(n + 1): whole numbers, unless smoothed."""
        return jnp.asarray(self._map(self.numerators_of, logits, names, u=u))

    def p_values(self, logits: Any, *, names: Any = None) -> Float[Array, "n k"]:
        """(#{α_i ≥ α} + 1) / (n + 1) for every label, or its smoothed form."""
        return jnp.asarray(self._map(self._p_values_of, logits, names))

    def sets(
        self,
        logits: Any,
        epsilon: Any = ...,
        *,
        alpha: Any = ...,
        never_empty: bool | None = None,
        names: Any = None,
        as_names: bool = False,
    ) -> Any:
        """{y : p_y > ε} as (n, k) booleans, or with `as_names` as lists of class names.

        `never_empty` always keeps the label with the largest p. It and ε default to the predictor's own.
        """
        epsilon = either(epsilon, alpha, self.method.target.epsilon)
        cutoff, keep_best = self.cutoffs([epsilon])[:, 0], self._never_empty(never_empty)
        if not is_traced((epsilon, self.groups)) and (shortfall := self.shortfall(epsilon)):
            warnings.warn(shortfall, TooFewExamples, stacklevel=2)

        def routine(block: Scored) -> Bool[Array, "n k"]:
            counts = self.numerators_of(block)
            sets = counts > cutoff
            return sets | best_label(divide(counts, self.group_sizes), block.logits) if keep_best else sets

        sets = self._map(routine, logits, names)
        return (
            [[self.classes[y] for y in np.flatnonzero(row)] for row in sets]
            if as_names
            else jnp.asarray(sets)
        )

    def credibility(self, logits: Any, *, names: Any = None) -> Float[Array, " n"]:
        """The largest p-value: low when no label fits."""
        return jnp.asarray(self._map(self._trust_of, logits, names)[0])

    def confidence(self, logits: Any, *, names: Any = None) -> Float[Array, " n"]:
        """One minus the second largest p-value: high when one label stands alone."""
        return jnp.asarray(self._map(self._trust_of, logits, names)[1])

    def cutoffs(self, epsilons: list[Any]) -> Float[AnyArray, "k e"]:
        """What each label's numerator must exceed at each ε."""
        return cutoffs(epsilons, self.group_sizes, len(self.groups.keys.main), self.smoothed)

    def thresholds(self, epsilon: Any = ..., *, alpha: Any = ...) -> Float[Array, " k"]:
        """The largest score that plain p-values admit for each label: ∞ if any, −∞ if none."""
        floors = jnp.floor(self.cutoffs([either(epsilon, alpha, self.method.target.epsilon)]))
        keys = largest_admitted(self.groups, floors).main[:, 0]
        return jnp.where(jnp.isinf(keys), keys, self.scoring.values(keys))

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
        self,
        logits: Any,
        labels: Any,
        epsilons: Any = None,
        *,
        never_empty: bool | None = None,
        names: Any = None,
    ) -> Outcomes:
        """Each example's set size, and whether it is covered, at each ε (by default 0 to 1 by 0.01)."""
        limits, labels = self.cutoffs(ascending(epsilons)), self._labels(labels, len(logits))
        return self._map(partial(self.outcomes_of, limits, never_empty=never_empty), logits, names, labels)

    def audit(
        self,
        logits: Any,
        labels: Any,
        epsilons: Any = None,
        *,
        alpha: Any = None,
        never_empty: bool | None = None,
        names: Any = None,
    ) -> Audit:
        """Error, set size, CovGap and SSCV on labelled test examples, at each ε."""
        epsilons, labels = either(epsilons, alpha, None, None), self._labels(labels, len(logits))
        outcomes = self.outcomes(logits, labels, epsilons, never_empty=never_empty, names=names)
        return audit_outcomes(outcomes, labels, len(self.classes), epsilons)

    def chance(self, labels: Any, epsilons: Any = None) -> Chance:
        """What a valid predictor with these groups would show on test examples with these labels."""
        tested = np.bincount(self._labels(labels, len(labels)), minlength=len(self.classes))
        return chance(self.groups, tested, np.asarray(self.cutoffs(ascending(epsilons))), ascending(epsilons))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one `.npz` file, without pickle or code."""
        with open(path, "wb") as file:
            np.savez(file, **self.to_arrays())

    def to_arrays(self) -> dict[str, Any]:
        return saving.to_arrays(self)

    @staticmethod
    def load(path: str | PathLike[str], score: Callable[..., Any] | None = None) -> "Predictor":
        """`score` is your own function, if the predictor was calibrated with one."""
        return Predictor(**saving.read(path, score))

    def numerators_of(self, block: Scored) -> Float[Array, "n k"]:
        tau = block.tau if self.smoothed else None
        return numerators(self.groups, block.keys[self.scoring.score], tau, self.tolerance)

    def outcomes_of(
        self, limits: AnyArray, block: Scored, labels: AnyArray, never_empty: bool | None = None
    ) -> Outcomes:
        keys, tau = block.keys[self.scoring.score], block.tau if self.smoothed else None
        logits = block.logits if self._never_empty(never_empty) else None
        return outcomes_of(self.groups, limits, keys, labels, tau, logits, self.tolerance)

    def own_columns(self, logits: Any) -> Float[AnyArray, "n k"]:
        """Logits of the right shape. Their values are checked later, block by block."""
        logits = logits if isinstance(logits, jax.core.Tracer) else as_matrix(logits)
        check_shape(logits.shape)
        if self.columns and logits.shape[1] > self.columns[-1]:
            logits = logits[:, list(self.columns)]
        if logits.shape[1] != len(self.classes):
            raise InputError(
                f"logits have {logits.shape[1]} columns, but there are {len(self.classes)} classes."
            )
        return logits

    def _p_values_of(self, block: Scored) -> Float[Array, "n k"]:
        return divide(self.numerators_of(block), self.group_sizes)

    def _trust_of(self, block: Scored) -> tuple[AnyArray, AnyArray]:
        return credibility_and_confidence(self._p_values_of(block))

    def _never_empty(self, given: bool | None) -> bool:
        return self.method.target.never_empty if given is None else given

    def _labels(self, labels: Any, rows: int) -> Int[np.ndarray, " n"]:
        return checked_labels(labels, rows, len(self.classes), self.classes)

    def _map(self, routine: Callable[..., Any], logits: Any, names: Any, *per_row: Any, u: Any = None) -> Any:
        """Join `routine(scored block, *rows of per_row)` over the blocks."""
        logits = self.own_columns(logits)
        if not is_traced(logits):
            warn_of_probabilities(np.asarray(logits))
        if u is not None and not is_traced(u):
            u = as_numbers("u", u).astype(np.float32)
            if u.shape != logits.shape[:1] or not ((u >= 0) & (u <= 1)).all():
                raise InputError("u must hold one number from 0 to 1 for each row.")
        words = row_words(logits, names, self.stream) if self.method.random or names is not None else None

        def of_block(block: AnyArray, words: AnyArray | None, u: AnyArray | None, *rest: AnyArray) -> Any:
            return routine(score_block([self.scoring], self.seed, block, words, u=u), *rest)

        return map_blocks(of_block, logits, words, u, *per_row, check=True)
