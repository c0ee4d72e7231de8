"""The fitted conformal predictor: a pytree of sorted calibration scores, and what it answers."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxcore.arrays import checked_labels
from jaxcore.blocks import AnyArray, is_traced
from jaxcore.conformal import saving
from jaxcore.conformal.audit import Audit, audit_cases
from jaxcore.conformal.calibrated import Calibrated
from jaxcore.conformal.chance import Chance
from jaxcore.conformal.epsilon import ascending, one_of
from jaxcore.conformal.groups import largest_admitted
from jaxcore.conformal.outcomes import Outcomes, credibility_and_confidence
from jaxcore.conformal.scoring import Scored
from jaxcore.conformal.target import class_targets
from jaxcore.devices import placed_like
from jaxcore.docstrings import explaining
from jaxcore.errors import TooFewExamples
from jaxcore.files import atomic_file

_PARAMETERS = {
    "logits": "An (n, k) array, with a row for each example.",
    "labels": "Each row's true class, by index or by name.",
    "epsilon": "The error rate. By default it is the predictor's own.",
    "epsilons": "One error rate, or several in ascending order. By default 0 to 1 in steps of 0.01.",
    "alpha": "Another name for the error rate.",
    "never_empty": "Whether to always keep the label with the largest p-value.",
    "delta": "With it, each group's error is at most ε with probability 1 − δ. None asks for an average.",
    "class_epsilon": "Maps a class, by index or by name, to an ε of its own.",
    "names": "One for each row, which decides its draws. Give them if equal rows come in separate calls.",
    "groups": "Each row's hospital or the like, or one for all. Needed if calibration had groups.",
    "units": "Each row's patient or the like. Units then weigh equally.",
    "u": "One number from 0 to 1 for each row, in place of the seeded draws.",
    "as_names": "Whether to give lists of class names, in place of booleans.",
}


_with_parameters = explaining(_PARAMETERS)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Predictor(Calibrated):
    """A calibrated conformal predictor, from `conformalize` or a study. It can be passed into `jit`."""

    def __repr__(self) -> str:
        seen = self.group_sizes[:-1] if self.strata else self.group_sizes
        sizes = [] if is_traced(seen) else np.unique(seen).tolist()
        span = " to ".join(f"{size:,}" for size in sizes[:1] + sizes[1:][-1:]) or "some"
        target = self.method.target
        head = [self.method.title]
        if self.smoothed:
            head.append("smoothed")
        if self.strata:
            head.append(f"within {len(self.strata):,} values")
        head.append(f"ε = {target.epsilon}")
        if target.delta:
            head.append(f"δ = {target.delta}")
        head += [f"ε = {epsilon} for {self.classes[label]}" for label, epsilon in target.class_epsilon[:3]]
        groups = f"in groups of {span} calibration {'units' if self.method.unit else 'examples'}"
        return f"Predictor({', '.join(head)}: {len(self.classes):,} classes, {groups})"

    @_with_parameters
    def aimed(
        self,
        *,
        epsilon: Any = ...,
        never_empty: bool | None = None,
        delta: Any = ...,
        class_epsilon: Any = ...,
    ) -> "Predictor":
        """The same calibration with other defaults. What is not given stays."""
        changes = {
            "epsilon": epsilon,
            "never_empty": ... if never_empty is None else never_empty,
            "delta": delta,
            "class_epsilon": ... if class_epsilon is ... else class_targets(class_epsilon, self.classes),
        }
        target = replace(self.method.target, **{name: new for name, new in changes.items() if new is not ...})
        if target == self.method.target:
            return self
        return replace(self, method=replace(self.method, target=target))

    @_with_parameters
    def scores(self, logits: Any, *, names: Any = None, u: Any = None) -> Float[Array, "n k"]:
        """Every label's score, as an (n, k) array. Larger is stranger."""

        def routine(block: Scored) -> AnyArray:
            values = self.scoring.values(block.keys[self.scoring.score].main)
            if not is_traced(block.logits):
                return values
            # Keys are summed in integers, so the gradient comes from the definition.
            plain = self.scoring.defined(block.logits, block.u if self.scoring.uses_u else block.u**0)
            return jax.lax.stop_gradient(values) + jnp.nan_to_num(plain - jax.lax.stop_gradient(plain))

        return placed_like(self._map(routine, logits, names, ..., u=u), logits)

    @_with_parameters
    def numerators(
        self, logits: Any, *, names: Any = None, groups: Any = None, u: Any = None
    ) -> Float[Array, "n k"]:
        """Every label's p-value times n + 1, which is a whole number unless it is smoothed."""
        return placed_like(self._map(self.numerators_of, logits, names, groups, u=u), logits)

    @_with_parameters
    def p_values(self, logits: Any, *, names: Any = None, groups: Any = None) -> Float[Array, "n k"]:
        """Every label's p-value, (#{α_i ≥ α} + 1) / (n + 1) or its smoothed form, as an (n, k) array."""
        return placed_like(self._map(self.p_values_of, logits, names, groups), logits)

    @_with_parameters
    def sets(
        self,
        logits: Any,
        epsilon: Any = ...,
        *,
        alpha: Any = ...,
        never_empty: bool | None = None,
        delta: Any = ...,
        class_epsilon: Any = ...,
        names: Any = None,
        groups: Any = None,
        as_names: bool = False,
    ) -> Any:
        """Each row's conformal set, {y : p_y > ε}, as (n, k) booleans. δ and macro move that cut."""
        fitted = self.aimed(never_empty=never_empty, delta=delta, class_epsilon=class_epsilon)
        epsilon = one_of(self.method.target.epsilon, epsilon=epsilon, alpha=alpha)
        if not is_traced((epsilon, self.groups)) and (shortfall := fitted.shortfall(epsilon)):
            warnings.warn(str(shortfall), TooFewExamples, stacklevel=2)
        cutoffs = fitted.cutoffs([epsilon])
        sets = self._map(partial(fitted.sets_of, cutoffs), logits, names, groups)
        if as_names:
            return [[self.classes[y] for y in np.flatnonzero(row)] for row in np.asarray(sets)]
        return placed_like(sets, logits)

    @_with_parameters
    def credibility(self, logits: Any, *, names: Any = None, groups: Any = None) -> Float[Array, " n"]:
        """Each row's largest p-value, which is low when no label fits."""
        return placed_like(self._map(self._trust_of, logits, names, groups)[0], logits)

    @_with_parameters
    def confidence(self, logits: Any, *, names: Any = None, groups: Any = None) -> Float[Array, " n"]:
        """One minus each row's second largest p-value, which is high when one label stands alone."""
        return placed_like(self._map(self._trust_of, logits, names, groups)[1], logits)

    @_with_parameters
    def thresholds(
        self, epsilon: Any = ..., *, alpha: Any = ..., delta: Any = ..., class_epsilon: Any = ...
    ) -> Float[Array, "*v k"]:
        """The largest score that plain p-values admit for each label: ∞ if any, −∞ if none."""
        epsilon = one_of(self.method.target.epsilon, epsilon=epsilon, alpha=alpha)
        cutoffs = self.aimed(delta=delta, class_epsilon=class_epsilon).cutoffs([epsilon])
        keys = largest_admitted(self._padded_groups, jnp.floor(cutoffs)).main[..., 0]
        return jnp.where(jnp.isinf(keys), keys, self.scoring.values(keys))

    @_with_parameters
    def outcomes(
        self,
        logits: Any,
        labels: Any,
        epsilons: Any = ...,
        *,
        epsilon: Any = ...,
        alpha: Any = ...,
        delta: Any = ...,
        class_epsilon: Any = ...,
        groups: Any = None,
        never_empty: bool | None = None,
        names: Any = None,
    ) -> Outcomes:
        """Each example's set size, and whether its set holds the truth, at each ε."""
        fitted = self.aimed(never_empty=never_empty, delta=delta, class_epsilon=class_epsilon)
        values = ascending(one_of(None, epsilons=epsilons, epsilon=epsilon, alpha=alpha))
        labels = checked_labels(labels, len(logits), len(self.classes), self.classes)
        return self._map(partial(fitted.outcomes_of, fitted.cutoffs(values)), logits, names, groups, labels)

    @_with_parameters
    def audit(
        self,
        logits: Any,
        labels: Any,
        epsilons: Any = ...,
        *,
        epsilon: Any = ...,
        alpha: Any = ...,
        delta: Any = ...,
        class_epsilon: Any = ...,
        groups: Any = None,
        units: Any = None,
        never_empty: bool | None = None,
        names: Any = None,
    ) -> Audit:
        """Coverage, set size, CovGap and SSCV on labelled test examples, at each ε."""
        fitted = self.aimed(never_empty=never_empty, delta=delta, class_epsilon=class_epsilon)
        values = ascending(one_of(None, epsilons=epsilons, epsilon=epsilon, alpha=alpha))
        outcomes = fitted.outcomes(logits, labels, values, names=names, groups=groups)
        cases = self.cases(labels, len(logits), groups, units, names)
        return audit_cases(outcomes, cases, values, fitted.method.target.by_class(values, len(self.classes)))

    @_with_parameters
    def chance(
        self,
        labels: Any,
        epsilons: Any = ...,
        *,
        epsilon: Any = ...,
        alpha: Any = ...,
        delta: Any = ...,
        class_epsilon: Any = ...,
        groups: Any = None,
        units: Any = None,
    ) -> Chance:
        """The error rates that a valid predictor would show on test examples with these labels.

        For the macro predictor they are means over the classes.
        """
        fitted = self.aimed(delta=delta, class_epsilon=class_epsilon)
        values = ascending(one_of(None, epsilons=epsilons, epsilon=epsilon, alpha=alpha))
        cases = self.cases(labels, len(labels), groups, units)
        return fitted.law(values).chance(cases, fitted.method.target.by_class(values, len(self.classes)))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one `.npz` file at `path`, without pickle or code. It is written whole or not at all."""
        with atomic_file(Path(path)) as file:
            np.savez(file, **saving.to_arrays(self))

    @staticmethod
    def load(path: str | PathLike[str], score: Callable[..., Any] | None = None) -> "Predictor":
        """Read the predictor at `path`. `score` is your own function, if it was calibrated with one."""
        return Predictor(**vars(saving.read(path, score)))

    def export(self, out: str | PathLike[str], *, onnx: bool = False, model: Any = None) -> list[Path]:
        """Write the predictor as `rule.json`, with readers for NumPy and JavaScript, and return the files.

        Args:
            out: The folder to write.
            onnx: Whether to add the network and its head, as `model.onnx`.
            model: The predictor's model, if it has moved since calibration.
        """
        from jaxcore.export.handover import export_rule  # the one import that goes up a layer

        return export_rule(self, Path(out), onnx, model)

    def _trust_of(self, block: Scored) -> tuple[AnyArray, AnyArray]:
        return credibility_and_confidence(self.p_values_of(block))
