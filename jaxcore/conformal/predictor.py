"""The fitted conformal predictor: a pytree of sorted calibration scores, and what it answers."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float

from jaxcore.arrays import checked_labels
from jaxcore.blocks import AnyArray, is_traced
from jaxcore.conformal import saving
from jaxcore.conformal.audit import Audit, audit_cases
from jaxcore.conformal.calibrated import Calibrated
from jaxcore.conformal.chance import Chance
from jaxcore.conformal.epsilon import ascending, either, exact
from jaxcore.conformal.groups import largest_admitted
from jaxcore.conformal.outcomes import Outcomes, best_label, credibility_and_confidence
from jaxcore.conformal.scoring import Scored, score_block
from jaxcore.conformal.target import class_targets
from jaxcore.devices import placed_like
from jaxcore.errors import TooFewExamples


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Predictor(Calibrated):
    """Made by `conformalize`. It can be passed into `jit`, and its methods called there.

    Every method takes (n, k) logits. `names`, one a row, key the randomness of randomized scores
    and smoothed p-values: give them if equal rows can come in separate calls. `groups` are needed if
    calibration had them. `**target` may hold the `delta` and `class_epsilon` of `aimed`.
    """

    def __repr__(self) -> str:
        seen = self.group_sizes[:-1] if self.strata else self.group_sizes
        sizes = [] if is_traced(seen) else np.unique(seen).tolist()
        span = " to ".join(f"{size:,}" for size in sizes[:1] + sizes[1:][-1:]) or "some"
        method, target = self.method, self.method.target
        head = [
            method.title,
            "smoothed" * self.smoothed,
            self.strata and f"within {len(self.strata):,} values",
        ]
        head += [f"ε = {target.epsilon}", target.delta and f"δ = {target.delta}"]
        head += [f"ε = {epsilon} for {self.classes[label]}" for label, epsilon in target.class_epsilon[:3]]
        groups = f"in groups of {span} calibration {'units' if method.unit else 'examples'}"
        return (
            f"Predictor({', '.join(map(str, filter(None, head)))}: {len(self.classes):,} classes, {groups})"
        )

    def aimed(self, never_empty: bool | None = None, **target: Any) -> "Predictor":
        """The same calibration with another default `epsilon`, `never_empty`, `delta` or `class_epsilon`.

        With `delta`, each group's error is at most ε with probability 1 − δ over calibration sets.
        `class_epsilon` maps a class, by index or by name, to an ε of its own.
        """
        if "class_epsilon" in target:
            target["class_epsilon"] = class_targets(target["class_epsilon"], self.classes)
        target |= {} if never_empty is None else {"never_empty": never_empty}
        changed = target and replace(self.method, target=replace(self.method.target, **target))
        return replace(self, method=changed) if changed else self

    def scores(self, logits: Any, *, names: Any = None, u: Any = None) -> Float[Array, "n k"]:
        """Every label's score, as defined. `u`, one a row, replaces the seeded uniforms."""

        def routine(block: Scored) -> AnyArray:
            values = self.scoring.values(block.keys[self.scoring.score].main)
            if not is_traced(block.logits):
                return values
            # Keys are summed in integers, so the gradient comes from the definition.
            plain = self.scoring.defined(block.logits, block.u if self.scoring.uses_u else block.u**0)
            return jax.lax.stop_gradient(values) + jnp.nan_to_num(plain - jax.lax.stop_gradient(plain))

        return placed_like(self._map(routine, logits, names, ..., u=u), logits)

    def numerators(
        self, logits: Any, *, names: Any = None, groups: Any = None, u: Any = None
    ) -> Float[Array, "n k"]:
        """p·(n + 1): whole numbers, unless smoothed."""
        return placed_like(self._map(self.numerators_of, logits, names, groups, u=u), logits)

    def p_values(self, logits: Any, *, names: Any = None, groups: Any = None) -> Float[Array, "n k"]:
        """(#{α_i ≥ α} + 1) / (n + 1) for every label, or its smoothed form."""
        return placed_like(self._map(self.p_values_of, logits, names, groups), logits)

    def sets(
        self,
        logits: Any,
        epsilon: Any = ...,
        *,
        alpha: Any = ...,
        never_empty: bool | None = None,
        names: Any = None,
        groups: Any = None,
        as_names: bool = False,
        **target: Any,
    ) -> Any:
        """{y : p_y > ε} as (n, k) booleans, or with `as_names` as lists of class names.

        `never_empty` always keeps the label with the largest p. It and ε default to the predictor's own.
        """
        fitted, epsilon = (
            self.aimed(never_empty, **target),
            either(epsilon, alpha, self.method.target.epsilon),
        )
        cutoff, shortfall = self._limit(fitted, epsilon)
        if shortfall:
            warnings.warn(shortfall, TooFewExamples, stacklevel=2)
        keep_best = fitted.method.target.never_empty
        whole = (
            None if is_traced((cutoff, self.groups)) else partial(_row_sets, self._bare, cutoff, keep_best)
        )
        sets = self._map(partial(self._sets_of, cutoff, keep_best), logits, names, groups, one_row=whole)
        if as_names:
            return [[self.classes[y] for y in np.flatnonzero(row)] for row in np.asarray(sets)]
        return placed_like(sets, logits)

    def credibility(self, logits: Any, *, names: Any = None, groups: Any = None) -> Float[Array, " n"]:
        """The largest p-value: low when no label fits."""
        return placed_like(self._map(self._trust_of, logits, names, groups)[0], logits)

    def confidence(self, logits: Any, *, names: Any = None, groups: Any = None) -> Float[Array, " n"]:
        """One minus the second largest p-value: high when one label stands alone."""
        return placed_like(self._map(self._trust_of, logits, names, groups)[1], logits)

    def thresholds(self, epsilon: Any = ..., *, alpha: Any = ..., **target: Any) -> Float[Array, "*v k"]:
        """The largest score that plain p-values admit for each label: ∞ if any, −∞ if none."""
        cutoffs = self.aimed(**target).cutoffs([either(epsilon, alpha, self.method.target.epsilon)])
        keys = largest_admitted(self._searched, jnp.floor(cutoffs)).main[..., 0]
        return jnp.where(jnp.isinf(keys), keys, self.scoring.values(keys))

    def shortfall(self, epsilon: Any) -> str | None:
        """Why some labels are in every set at this ε, if any are."""
        target, seen = self.method.target, slice(len(self.strata) or None)
        rates = target.by_class([exact(epsilon)], len(self.classes))[:, 0]
        short = (np.asarray(self.cutoffs([epsilon]))[seen, ..., 0] == 0) & (rates > 0)
        if self.smoothed or not short.any():
            return None
        sizes, labels = np.asarray(self.group_sizes)[seen][short], np.atleast_2d(short).any(axis=0)
        strictest = min(
            (dict(target.class_epsilon).get(y, epsilon) for y in np.flatnonzero(labels)), key=exact
        )
        return (
            f"At ε = {float(exact(strictest)):g}{f' and δ = {target.delta:g}' if target.delta else ''}, "
            f"{labels.sum():,} of {labels.size:,} labels are in every set"
            f"{' of some of the ' + self.method.within if self.strata else ''}: {target.needed(strictest):,} "
            f"calibration {'units' if self.method.unit else 'examples'} are needed to rule a label out, "
            f"and their groups have as few as {sizes.min():,}."
        )

    def outcomes(
        self,
        logits: Any,
        labels: Any,
        epsilons: Any = None,
        *,
        never_empty: bool | None = None,
        names: Any = None,
        groups: Any = None,
        **target: Any,
    ) -> Outcomes:
        """Each example's set size, and whether it is covered, at each ε (by default 0 to 1 by 0.01)."""
        fitted = self.aimed(never_empty, **target)
        routine = partial(fitted.outcomes_of, fitted.cutoffs(ascending(epsilons)))
        return self._map(
            routine,
            logits,
            names,
            groups,
            checked_labels(labels, len(logits), len(self.classes), self.classes),
        )

    def audit(
        self,
        logits: Any,
        labels: Any,
        epsilons: Any = None,
        *,
        alpha: Any = None,
        never_empty: bool | None = None,
        names: Any = None,
        groups: Any = None,
        units: Any = None,
        **target: Any,
    ) -> Audit:
        """Error, set size, CovGap and SSCV on labelled test examples, at each ε. `units` weigh equally."""
        fitted, values = self.aimed(never_empty, **target), ascending(either(epsilons, alpha, None, None))
        outcomes = fitted.outcomes(logits, labels, values, names=names, groups=groups)
        cases = self.cases(labels, len(logits), groups, units, names)
        return audit_cases(outcomes, cases, values, fitted.method.target.by_class(values, len(self.classes)))

    def chance(
        self, labels: Any, epsilons: Any = None, *, groups: Any = None, units: Any = None, **target: Any
    ) -> Chance:
        """What a valid predictor with these groups would show on test examples with these labels."""
        fitted, values = self.aimed(**target), ascending(epsilons)
        cases = self.cases(labels, len(labels), groups, units)
        return fitted.law(values).chance(cases, fitted.method.target.by_class(values, len(self.classes)))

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

    @cached_property
    def _last_limit(self) -> list[Any]:
        return [(None, None)]

    def _limit(self, aimed: "Predictor", epsilon: Any) -> tuple[AnyArray, str | None]:
        """The cutoffs at one ε, and any shortfall. The last are kept: they cost more than a row's set."""
        if is_traced((epsilon, self.groups)):
            return aimed.cutoffs([epsilon])[..., 0], None
        asked, (kept, limit) = (aimed.method.target, exact(epsilon)), self._last_limit[0]
        if asked != kept:
            limit = aimed.cutoffs([epsilon])[..., 0], aimed.shortfall(epsilon)
            self._last_limit[0] = asked, limit
        return limit

    def _sets_of(self, cutoff: AnyArray, keep_best: bool, block: Scored) -> Bool[Array, "n k"]:
        sets = self.numerators_of(block) > (cutoff if block.strata is None else cutoff[block.strata])
        return sets | best_label(self.p_values_of(block), block.logits) if keep_best else sets

    @cached_property
    def _bare(self) -> "Predictor":
        """Only what a set depends on, so that like predictors share one compilation."""
        return Predictor(self._searched, self.seed, self.method, tolerance=self.tolerance)

    def _trust_of(self, block: Scored) -> tuple[AnyArray, AnyArray]:
        return credibility_and_confidence(self.p_values_of(block))


@partial(jax.jit, static_argnums=2)
def _row_sets(fitted: Predictor, cutoff: Array, keep_best: bool, *row: Any) -> Bool[Array, "n k"]:
    """All the steps as one program: for a single row, starting each costs more than running it."""
    return fitted._sets_of(cutoff, keep_best, score_block([fitted.scoring], fitted.seed, *row))
