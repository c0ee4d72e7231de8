"""What a rule accepts of labelled examples without review, and how much of that is wrong."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxcore.columns import Column
from jaxcore.conformal import Automation, Cases, Share, Sureness, Target
from jaxcore.conformal.chance import error_pmf
from jaxcore.errors import first_few
from jaxcore.reports.fields import Accepted, AcceptedInClass, AcceptedInValue

MAX_ERROR = 0.05  # unless the options say otherwise
CURVE_POINTS, LISTED = 400, 10
# The chance of a false alarm among all of a rule's promises, and among the values where it promises nothing.
PROMISED_LEVEL, OTHER_LEVEL = 0.025, 0.05


class RiskCurve(NamedTuple):
    """Accepting ever more of the test part, the surest first. Tied examples enter together."""

    log_odds: Float[np.ndarray, " points"]  # of the lowest top probability that is accepted
    share: Float[np.ndarray, " points"]
    error: Float[np.ndarray, " points"]


def risk_curve(sure: Sureness, cases: Cases) -> RiskCurve:
    order, weights = np.argsort(-sure.log_odds, kind="stable"), cases.weights()
    log_odds, weights = sure.log_odds[order], np.ones(len(order)) if weights is None else weights[order]
    accepted, wrong = weights.cumsum(), (weights * (sure.top != cases.labels)[order]).cumsum()
    ends = np.flatnonzero(np.append(log_odds[1:] != log_odds[:-1], True))
    ends = ends[np.unique(np.linspace(0, len(ends) - 1, CURVE_POINTS).round().astype(int))]
    return RiskCurve(log_odds[ends], accepted[ends] / accepted[-1], wrong[ends] / accepted[ends])


def weighed(hits: Bool[np.ndarray, " n"], among: Bool[np.ndarray, " n"], weights: Any) -> Share:
    """The share of hits among some examples, where each unit weighs 1."""
    return Share(*(float(np.sum(one if weights is None else weights[one])) for one in (hits & among, among)))


@dataclass(frozen=True, eq=False)
class Automated:
    """One rule on labelled examples. Of the audited columns, only `within` has the promise."""

    rule: Automation
    sure: Sureness
    cases: Cases
    columns: dict[str, Column]
    within: str
    target: Target
    classes: tuple[str, ...]

    @cached_property
    def _accepted(self) -> Bool[np.ndarray, " n"]:
        return self.rule.accepts_at(self.sure, self.cases.strata)

    @property
    def _level(self) -> float:
        """The share of the false alarms for each kind of promise: overall, in each group, and to classes."""
        return PROMISED_LEVEL / (1 + bool(self.within) + bool(self.target.class_epsilon))

    def _figures(self, rows: Any, level: float) -> Accepted:
        """With units there are two errors: one that weighs units equally, and one over all examples."""
        cases, accepted = self.cases.take(rows), self._accepted[rows]
        wrong, weights = self.sure.top[rows] != cases.labels, cases.weights()
        errors = [weighed(wrong, accepted, weights)]
        if cases.units is not None:
            errors.append(Share.of(wrong[accepted], cases.units[accepted]))
        return {
            "accepted": weighed(accepted, np.ones_like(accepted), weights).value,
            "error": errors[0].value,
            "examples_accepted": float(accepted.mean()),
            "examples_error": errors[-1].value,
            "error_high": max(one.interval()[1] for one in errors) if accepted.any() else None,
            "exceeded": any(one.at_least(self.rule.max_error) * len(errors) < level for one in errors),
        }

    @cached_property
    def overall(self) -> Accepted:
        return self._figures(slice(None), self._level)

    @cached_property
    def by_value(self) -> list[AcceptedInValue]:
        """The figures for each tested value of each column."""
        tested = {name: np.unique(one.codes).tolist() for name, one in self.columns.items()}
        others = sum(len(codes) for name, codes in tested.items() if name != self.within)
        rows: list[AcceptedInValue] = []
        for name, (values, codes) in self.columns.items():
            level = self._level / len(tested[name]) if name == self.within else OTHER_LEVEL / others
            for code in tested[name]:
                rows.append({"column": name, "value": values[code], **self._figures(codes == code, level)})
        return rows

    @property
    def fails(self) -> bool:
        """Whether the limit is exceeded where it is promised: overall, or in a value of `within`."""
        promised = [row for row in self.by_value if row["column"] == self.within]
        return any(row["exceeded"] for row in (self.overall, *promised))

    @cached_property
    def by_class(self) -> list[AcceptedInClass]:
        """For each class with its own ε, the share that is accepted as another class."""
        rows: list[AcceptedInClass] = []
        guards = {guard.label: guard for guard in self.rule.guards}
        lost = self._accepted & (self.sure.top != self.cases.labels)
        for label, epsilon in self.target.class_epsilon:
            share = weighed(lost, self.cases.labels == label, self.cases.weights(self.cases.labels))
            guarded, chance = label not in self.rule.unguarded(self.target), share.at_least(float(epsilon))
            if guarded and (
                sizes := [n for n, c in zip(guards[label].sizes, guards[label].cutoffs, strict=True) if c]
            ):
                # A guard keeps its promise on average, so the luck of its own examples counts too.
                pmf = error_pmf(
                    min(sizes), round(share.trials), np.array([float(epsilon) * (min(sizes) + 1)])
                )
                chance = float(pmf[0, round(share.hits) :].sum())
            exceeded = chance < self._level / len(self.target.class_epsilon)
            rows.append(
                {
                    "name": self.classes[label],
                    "epsilon": float(epsilon),
                    "guarded": guarded,
                    "lost": share.value,
                    "exceeded": exceeded,
                }
            )
        return rows

    @property
    def aim(self) -> str:
        each = f" in each {self.within}" if self.within else ""
        return (
            f"an error of at most {100 * self.rule.max_error:g}%{each}, "
            f"with {100 * (1 - self.rule.delta):g}% confidence"
        )

    def steps(self) -> list[str]:
        """The rule, in sentences."""
        rule = self.rule
        thresholds = rule.threshold if rule.strata else {"": rule.threshold}
        usable = [
            f"{threshold:.6g}{value and f' ({value})'}"
            for (value, threshold), odds in zip(thresholds.items(), rule.log_odds, strict=True)
            if odds < np.inf
        ]
        if not usable:
            return [
                "Accept nothing: no threshold passes. More calibration data, or a better model, may help."
            ]
        lines = [f"Accept the top label where its probability is above {first_few(usable, LISTED)}."]
        if len(usable) < len(thresholds):
            lines.append(f"Accept nothing from any other {self.within}.")
        return lines + self.guard_steps()

    def guard_steps(self) -> list[str]:
        lines = []
        for guard in self.rule.guards:
            name = self.classes[guard.label]
            if any(guard.cutoffs):
                lines.append(
                    f"Accept another class than {name} only where {name} is ruled out at ε = "
                    f"{guard.epsilon:g}."
                )
            else:
                lines.append(
                    f"Accept no other class than {name}, which has too few examples to be ruled out."
                )
        return lines

    def results(self, unit: str) -> list[str]:
        """What the rule did to these examples, in sentences."""
        whole = self.overall
        if whole["error"] is None:
            return ["That accepts none of the test cases."] if min(self.rule.log_odds) < np.inf else []
        lines = [
            f"That accepts {whole['examples_accepted']:.1%} of the test cases, "
            f"and {whole['examples_error']:.1%} of those are wrong."
        ]
        if unit:
            lines.append(
                f"With each {unit} weighed equally, it accepts {whole['accepted']:.1%}, "
                f"and {whole['error']:.1%} of those are wrong."
            )
        return lines + [
            f"Of the {row['name']} cases, {row['lost']:.1%} are accepted as another class."
            for row in self.by_class
            if row["lost"] is not None
        ]
