"""What a rule accepts of labelled examples without review, and how much of that is wrong."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jaxcore.columns import Column
from jaxcore.conformal import Automation, Cases, Share, Sureness, Target
from jaxcore.conformal.chance import error_pmf
from jaxcore.errors import first_few
from jaxcore.reports.fields import Accepted, AcceptedInClass, AcceptedInValue

MAX_ERROR = 0.05  # unless the options say otherwise
CURVE_POINTS = 400
LISTED = 10
PROMISED_ALARM_RATE = 0.025  # the chance of a false alarm among all of a rule's promises
OTHER_ALARM_RATE = 0.05  # and among the values where it promises nothing


class RiskCurve(NamedTuple):
    """Accepting ever more of the test part, the surest first. Tied examples enter together."""

    log_odds: Float[np.ndarray, " points"]  # of the lowest top probability that is accepted
    share: Float[np.ndarray, " points"]
    error: Float[np.ndarray, " points"]


def risk_curve(sureness: Sureness, cases: Cases) -> RiskCurve:
    order = np.argsort(-sureness.log_odds, kind="stable")
    log_odds = sureness.log_odds[order]
    weights = cases.weights()
    weights = np.ones(len(order)) if weights is None else weights[order]
    accepted = weights.cumsum()
    wrong = (weights * (sureness.top != cases.labels)[order]).cumsum()
    ends = np.flatnonzero(np.append(log_odds[1:] != log_odds[:-1], True))
    ends = ends[np.unique(np.linspace(0, len(ends) - 1, CURVE_POINTS).round().astype(int))]
    return RiskCurve(log_odds[ends], accepted[ends] / accepted[-1], wrong[ends] / accepted[ends])


def weighed(hits: Bool[np.ndarray, " n"], among: Bool[np.ndarray, " n"], weights: Any) -> Share:
    """The share of `hits` `among` some examples, which count by their `weights` if they have any."""
    totals = (np.sum(mask if weights is None else weights[mask]) for mask in (hits & among, among))
    return Share(*map(float, totals))


@dataclass(frozen=True, eq=False)
class Automated:
    """One rule on labelled examples. Of the audited columns, only `within` has the promise."""

    rule: Automation
    sureness: Sureness
    cases: Cases
    columns: dict[str, Column]
    within: str
    target: Target
    classes: tuple[str, ...]

    @cached_property
    def _accepted(self) -> Bool[np.ndarray, " n"]:
        return self.rule.accepts_at(self.sureness, self.cases.strata)

    @property
    def _alarm_rate(self) -> float:
        """The share of the false alarms for each kind of promise: overall, in each group, and to classes."""
        return PROMISED_ALARM_RATE / (1 + bool(self.within) + bool(self.target.class_epsilon))

    def _figures(self, rows: Any, alarm_rate: float) -> Accepted:
        """What the rule accepts of some `rows`, and whether their error exceeds the limit beyond luck.

        With units, both errors must keep the limit: that with units weighed equally, and that over examples.
        """
        limit = self.rule.max_error
        cases = self.cases.take(rows)
        weights = cases.weights()
        accepted = self._accepted[rows]
        wrong = self.sureness.top[rows] != cases.labels
        errors = [weighed(wrong, accepted, weights)]
        if cases.units is not None:
            errors.append(Share.of(wrong[accepted], cases.units[accepted]))
        return {
            "accepted": weighed(accepted, np.ones_like(accepted), weights).value,
            "error": errors[0].value,
            "examples_accepted": float(accepted.mean()),
            "examples_error": errors[-1].value,
            "error_high": max(error.interval()[1] for error in errors) if accepted.any() else None,
            "exceeded": any(error.at_least(limit) * len(errors) < alarm_rate for error in errors),
        }

    @cached_property
    def overall(self) -> Accepted:
        return self._figures(slice(None), self._alarm_rate)

    @cached_property
    def by_value(self) -> list[AcceptedInValue]:
        """The figures for each tested value of each column."""
        tested = {name: np.unique(column.codes).tolist() for name, column in self.columns.items()}
        rest = sum(len(codes) for name, codes in tested.items() if name != self.within)
        rows: list[AcceptedInValue] = []
        for name, (values, codes) in self.columns.items():
            rate = self._alarm_rate / len(tested[name]) if name == self.within else OTHER_ALARM_RATE / rest
            for code in tested[name]:
                rows.append({"column": name, "value": values[code], **self._figures(codes == code, rate)})
        return rows

    @property
    def fails(self) -> bool:
        """Whether the limit is exceeded where it is promised: overall, or in a value of `within`."""
        promised = [row for row in self.by_value if row["column"] == self.within]
        return any(row["exceeded"] for row in (self.overall, *promised))

    def _in_class(self, label: int, epsilon: float) -> AcceptedInClass:
        labels = self.cases.labels
        accepted_wrongly = self._accepted & (self.sureness.top != labels)
        lost = weighed(accepted_wrongly, labels == label, self.cases.weights(labels))
        guarded = label not in self.rule.unguarded(self.target)
        guards = [guard for guard in self.rule.guards if guarded and guard.label == label]
        chance = lost.at_least(epsilon)
        if sizes := [size for guard in guards for size in compress(guard.sizes, guard.cutoffs)]:
            # A guard keeps its promise on average, so the luck of its own examples counts too.
            pmf = error_pmf(min(sizes), round(lost.trials), np.array([epsilon * (min(sizes) + 1)]))
            chance = float(pmf[0, round(lost.hits) :].sum())
        return {
            "name": self.classes[label],
            "epsilon": epsilon,
            "guarded": guarded,
            "lost": lost.value,
            "exceeded": chance < self._alarm_rate / len(self.target.class_epsilon),
        }

    @cached_property
    def by_class(self) -> list[AcceptedInClass]:
        """For each class with its own ε, the share that is accepted as another class."""
        return [self._in_class(label, float(epsilon)) for label, epsilon in self.target.class_epsilon]

    @property
    def aim(self) -> str:
        """What the rule promises, as in "an error of at most 5%, with 95% confidence"."""
        each = f" in each {self.within}" if self.within else ""
        confidence = f"{100 * (1 - self.rule.delta):g}% confidence"
        return f"an error of at most {100 * self.rule.max_error:g}%{each}, with {confidence}"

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
        """A sentence for each class that the rule guards."""
        lines = []
        for guard in self.rule.guards:
            name = self.classes[guard.label]
            if any(guard.cutoffs):
                ruled_out = f"{name} is ruled out at ε = {guard.epsilon:g}"
                lines.append(f"Accept another class than {name} only where {ruled_out}.")
            else:
                lines.append(
                    f"Accept no other class than {name}, which has too few examples to be ruled out."
                )
        return lines

    def results(self, unit: str) -> list[str]:
        """What the rule did to these examples, in sentences."""
        overall = self.overall
        if overall["error"] is None:
            return ["That accepts none of the test cases."] if min(self.rule.log_odds) < np.inf else []
        lines = [
            f"That accepts {overall['examples_accepted']:.1%} of the test cases, "
            f"and {overall['examples_error']:.1%} of those are wrong."
        ]
        if unit:
            lines.append(
                f"With each {unit} weighed equally, it accepts {overall['accepted']:.1%}, "
                f"and {overall['error']:.1%} of those are wrong."
            )
        return lines + [
            f"Of the {row['name']} cases, {row['lost']:.1%} are accepted as another class."
            for row in self.by_class
            if row["lost"] is not None
        ]
