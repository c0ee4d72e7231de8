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
from jaxcore.conformal.guards import LARGER_SETS, SetGuards
from jaxcore.errors import first_few
from jaxcore.reports.fields import Accepted, AcceptedInClass, AcceptedInValue

MAX_ERROR = 0.05  # unless the options say otherwise
CURVE_POINTS = 400
LISTED = 10
PROMISED_ALARM_RATE = 0.025  # the chance of a false alarm among all of a rule's promises
OTHER_ALARM_RATE = 0.05  # and among the values where it promises nothing
MOST = 0.5  # no rule may accept more of a class than this as another
UNSAFE = 1.5  # a subgroup with so many times the limit is named, even where luck could explain it
RANKED_FROM = 10  # the fewest test examples with which a class is named as the worst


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


def _lost(row: AcceptedInClass) -> float:
    return row["lost"] or 0.0


@dataclass(frozen=True, eq=False)
class Automated:
    """One rule on labelled examples. Of the audited columns, only `within` has the promise.

    An example with the label −1 is of no known class. It is wrong wherever it is accepted.
    """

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
        return PROMISED_ALARM_RATE / (2 + bool(self.within))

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
                figures = self._figures(codes == code, rate)
                unsafe = (
                    figures["exceeded"] or (figures["examples_error"] or 0) > UNSAFE * self.rule.max_error
                )
                rows.append({"column": name, "value": values[code], **figures, "unsafe": unsafe})
        return rows

    @property
    def unknown_accepted(self) -> float | None:
        """The share of the examples of no known class that is accepted, if any was tested."""
        return Share.of(self._accepted[self.cases.labels < 0]).value

    @property
    def fails(self) -> bool:
        """Whether the limit is exceeded where it is promised: overall, or in a value of `within`."""
        promised = [row for row in self.by_value if row["column"] == self.within]
        return any(row["exceeded"] for row in (self.overall, *promised))

    @cached_property
    def _guard_sizes(self) -> dict[int, int]:
        """For each class whose ε the rule keeps, the fewest examples behind a threshold, or 0 for none."""
        if guards := self.rule.set_guards:
            sizes = np.ma.array(guards.sizes, mask=guards.cutoffs == 0).min(axis=0).filled(0)
            return {label: int(sizes[label]) for label in np.flatnonzero(guards.keep(self.target)).tolist()}
        kept = dict(self.target.class_epsilon).keys() - self.rule.unguarded(self.target)
        singles = (guard for guard in self.rule.guards if guard.label in kept)
        return {guard.label: min(compress(guard.sizes, guard.cutoffs), default=0) for guard in singles}

    def _exceeds(self, lost: Share, limit: float, guard_size: int, alarm_rate: float) -> bool:
        """Whether more of a class is lost than `limit` and luck can explain."""
        if lost.hits <= limit * lost.trials:
            return False
        if not guard_size:
            return lost.at_least(limit) < alarm_rate
        # A guard keeps its promise on average, so the luck of its own examples counts too.
        pmf = error_pmf(guard_size, round(lost.trials), np.array([limit * (guard_size + 1)]))
        return bool(pmf[0, round(lost.hits) :].sum() < alarm_rate)

    @cached_property
    def by_class(self) -> list[AcceptedInClass]:
        """What the rule does to each class. Those with their own ε come first."""
        labels = self.cases.labels
        weights = self.cases.weights(labels)
        weights = np.ones(len(labels)) if weights is None else weights
        count = len(self.classes)
        tested, accepted, wrong = (
            np.bincount(labels + 1, weights * mask, count + 1)[1:].round(9).tolist()
            for mask in (True, self._accepted, self._accepted & (self.sureness.top != labels))
        )
        rates = self.target.by_class([self.target.epsilon], count)[:, 0].tolist()
        own = dict(self.target.class_epsilon)
        promised = own.keys() | self._guard_sizes.keys()
        tests = sum(1 + (label in promised) for label in range(count) if tested[label])
        alarm_rate = self._alarm_rate / max(tests, 1)

        def row(label: int) -> AcceptedInClass:
            lost = Share(wrong[label], tested[label])
            limits = [(rates[label], self._guard_sizes.get(label, 0))] if label in promised else []
            limits.append((MOST, 0))
            exceeded = [limit for limit, size in limits if self._exceeds(lost, limit, size, alarm_rate)]
            return {
                "name": self.classes[label],
                "epsilon": rates[label],
                "guarded": label in self._guard_sizes,
                "test": round(lost.trials),
                "accepted": Share(accepted[label], tested[label]).value,
                "error": Share(wrong[label], accepted[label]).value,
                "lost": lost.value,
                "limit": exceeded[0] if exceeded else limits[0][0],
                "exceeded": bool(exceeded),
            }

        return [row(label) for label in dict.fromkeys([*own, *range(count)])]

    @property
    def costly_classes(self) -> list[AcceptedInClass]:
        """The classes with their own ε."""
        return self.by_class[: len(self.target.class_epsilon)]

    @cached_property
    def lost_classes(self) -> list[AcceptedInClass]:
        """The classes of which too much is accepted as another, the worst first."""
        return sorted((row for row in self.by_class if row["exceeded"]), key=_lost, reverse=True)

    @cached_property
    def told_classes(self) -> list[AcceptedInClass]:
        """The classes that a reader is told of: the costly ones, and the worst of those tested enough."""
        others = self.by_class[len(self.costly_classes) :]
        ranked = [row for row in others if row["lost"] and (row["test"] >= RANKED_FROM or row["exceeded"])]
        return self.costly_classes + sorted(ranked, key=_lost)[-1:]

    @cached_property
    def too_small(self) -> tuple[str, ...]:
        """The classes that were to be guarded like the rest, but have too few calibration examples."""
        guards = self.rule.set_guards
        return tuple(self.classes[label] for label in guards.too_small) if guards else ()

    @cached_property
    def usable(self) -> bool:
        """Whether `predict` would apply the rule beside these sets."""
        return self.rule.suits(self.target)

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

    def _set_steps(self, guards: SetGuards) -> list[str]:
        """Sentences on the guards of every class."""
        stands = "its set holds it and no other label" if guards.in_below else "no other label is in its set"
        draw = ", whatever the random draw" if guards.scoring.uses_u else ""
        lines = [f"Accept it only where {stands} at ε = {float(guards.target.epsilon):g}{draw}."]
        if self.too_small:
            lines.append(f"That leaves out {first_few(self.too_small, LISTED)}, with too few examples.")
        if not self.usable:
            lines.append(f"{LARGER_SETS}, so beside them every case goes for review.")
        return lines

    def guard_steps(self) -> list[str]:
        """Sentences on the guards: those of every class, and then each class with its own ε."""
        lines = []
        costly = [(guard.label, guard.epsilon, any(guard.cutoffs)) for guard in self.rule.guards]
        if guards := self.rule.set_guards:
            lines = self._set_steps(guards)
            costly = [(y, rate, any(guards.cutoffs[:, y])) for y, rate in guards.target.class_epsilon]
        for label, epsilon, has_threshold in costly:
            name = self.classes[label]
            if has_threshold:
                ruled_out = f"{name} is ruled out at ε = {float(epsilon):g}"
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
        if unsafe := [row for row in self.by_value if row["unsafe"]]:
            places = [f"{row['column']} {row['value']} ({row['examples_error']:.1%} wrong)" for row in unsafe]
            lines.append(f"It is not shown to be safe in {first_few(places, LISTED)}.")
        for row in self.told_classes:
            if row["lost"] is not None:
                worst = "" if row in self.costly_classes else ", the class that fares worst"
                lost = f"{row['lost']:.1%} are accepted as another class"
                lines.append(f"Of the {row['name']} cases{worst}, {lost}.")
        return lines
