"""One predictor on one labelled run. A study, a saved predictor and a shifted set are all audited here."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.analysis.automation import Automated, weighed
from jaxcore.analysis.subgroups import (
    ALL_CLASSES,
    FAMILY_LEVEL,
    READINGS,
    TOO_LOW,
    Subgroups,
    readings_of,
    subgroups,
)
from jaxcore.analysis.verdicts import SLACK, Evidence, Verdict, judge, subgroups_sentence
from jaxcore.columns import Column
from jaxcore.conformal import (
    Audit,
    Automation,
    Cases,
    Chance,
    Law,
    MacroLaw,
    Nested,
    Predictor,
    Share,
    Sureness,
    Target,
    audit_cases,
    tally,
    theory_bars,
)
from jaxcore.data.run import Run
from jaxcore.display import Table

FIGURES = ("epsilon", "coverage", "error", "mean_size", "empty", "singletons", "covgap", "sscv")
BY_CHANCE = {
    "expected_error": "error",
    "error_low": "low",
    "error_high": "high",
    "covgap_by_chance": "covgap",
}


@dataclass(frozen=True, eq=False)
class Tested:
    """A run's examples as every trial on it counts them, and what those trials can share."""

    run: Run
    cases: Cases
    columns: dict[str, Column]  # those whose subgroups are audited
    epsilons: list[Fraction]
    random_split: bool  # whether these were split off at random from the calibration examples
    shared: dict[Any, Any] = field(default_factory=dict, init=False)

    def share(self, hits: Bool[np.ndarray, " n"], among: Any = ...) -> dict[str, Any]:
        """The share of some examples that are hits, with a 95% interval that allows for units."""
        units = self.cases.units
        found = Share.of(hits[among], None if units is None else units[among])
        return {"value": found.value, "interval": found.interval()}

    @cached_property
    def accuracy(self) -> dict[str, Any]:
        interval = self.share(self.run.guesses == self.run.labels)["interval"]
        return {"top1": self.run.top1, "top1_interval": interval, "top5": self.run.top5}

    @cached_property
    def class_accuracy(self) -> Float[np.ndarray, " k"]:
        return self.by_class((self.run.guesses == self.run.labels)[:, None])[:, 0]

    def by_class(self, values: Any) -> Float[np.ndarray, "k e"]:
        """The mean of `values` in each class, where units weigh equally; 0 for an untested class."""
        tested, totals = tally(values, self.cases, self.cases.labels, len(self.run.classes.names))
        return totals / np.maximum(tested, 1)[:, None]

    def sureness(self, guarded: tuple[int, ...] = ()) -> Sureness:
        if guarded not in self.shared:
            self.shared[guarded] = Sureness.of(self.run.logits, guarded)
        return self.shared[guarded]


@dataclass(frozen=True, eq=False)
class Sets:
    """Any kind of set on tested examples, at each ε. The model's own sets are no more than this."""

    name: str
    title: str
    tested: Tested
    outcomes: Nested

    @property
    def target(self) -> Target:
        return Target()

    @cached_property
    def rates(self) -> Float[np.ndarray, "k e"]:
        """The error rate that each class aims at."""
        return self.target.by_class(self.tested.epsilons, len(self.tested.run.classes.names))

    @cached_property
    def audit(self) -> Audit:
        return audit_cases(self.outcomes, self.tested.cases, self.tested.epsilons, self.rates)

    def figures(self, step: int, judged: bool = True) -> dict[str, Any]:
        """The audit at one ε, as plain values. What is `judged` against chance takes longer."""
        row = {"method": self.title, "score": self.name, "predictor": None, "lam": None}
        row |= {name: float(getattr(self.audit, name)[step]) for name in FIGURES}  # type: ignore[misc]
        return row | (dict.fromkeys(["judged_error", *BY_CHANCE, "verdict"]) if judged else {})


@dataclass(frozen=True, eq=False)
class Trial(Sets):
    """One predictor on labelled examples: coverage, classes, subgroups, accuracy and automation."""

    fitted: Predictor

    @property
    def target(self) -> Target:
        return self.fitted.method.target

    @property
    def accuracy(self) -> dict[str, Any]:
        return self.tested.accuracy

    @cached_property
    def law(self) -> Law | MacroLaw:
        return self.fitted.law(self.tested.epsilons)

    @property
    def _by_chance(self) -> tuple[Chance, list[dict[str, Any]]]:
        """Chance depends on the groups alone, which most methods share. Its `pmf` is too large to keep."""
        groups, shared = self.fitted.groups, self.tested.shared
        own = self.name if self.fitted.method.grouping.macro else ""
        if (key := (groups.partition(), np.asarray(groups.size).tobytes(), own)) not in shared:
            chance = self.law.chance(self.tested.cases, self.rates)
            shared[key] = chance._replace(pmf=np.empty((len(chance.pmf), 0))), theory_bars(chance.pmf)
        return shared[key]

    @cached_property
    def chance(self) -> Chance:
        return self._by_chance[0]

    @property
    def theory(self) -> list[dict[str, Any]]:
        """At each ε, the distribution of a valid predictor's errors, as bars."""
        return self._by_chance[1]

    @cached_property
    def _macro_errors(self) -> tuple[Int[np.ndarray, " v"], Float[np.ndarray, "v e"]] | None:
        law = self.law
        return law.errors(self.tested.cases, self.outcomes.covered) if isinstance(law, MacroLaw) else None

    @cached_property
    def judged_error(self) -> Float[np.ndarray, " e"]:
        """The error that the promise and `chance` are about: over all examples, or the mean over classes."""
        if not self._macro_errors:
            return self.audit.error
        classes, errors = self._macro_errors
        return np.average(errors, axis=0, weights=classes).round(12)

    @cached_property
    def failed_means(self) -> Bool[np.ndarray, "strata e"]:
        """The calibrated values whose own macro promise fails by more than luck can explain."""
        if not (isinstance(self.law, MacroLaw) and (count := len(self.fitted.strata))):
            return np.zeros((0, len(self.tested.epsilons)), bool)
        return self.strata[1][0] > self.law.band(self.tested.cases, FAMILY_LEVEL / count)[1, :-1] + SLACK

    @cached_property
    def readings(self) -> Int[np.ndarray, "k e"]:
        """Each class's place in `READINGS`."""
        audit, cases = self.audit, self.tested.cases
        tails = self.law.tails(cases, len(self.rates), cases.labels, audit.class_covered)
        spare = audit.class_tested[:, None] * (audit.class_coverage - 1 + self.rates)
        return readings_of(tails, int(np.count_nonzero(audit.class_tested)), spare)

    @cached_property
    def class_sizes(self) -> Float[np.ndarray, "k e"]:
        """The mean set size in each class."""
        return self.tested.by_class(self.outcomes.sizes)

    @cached_property
    def class_bands(self) -> Float[np.ndarray, "2 k e"]:
        """The lowest and highest error rate that chance allows each class."""
        cases, classes = self.tested.cases, len(self.rates)
        return self.law.bands(cases, classes, cases.labels, classes)

    @cached_property
    def strata(self) -> tuple[Int[np.ndarray, " strata"], Float[np.ndarray, "4 strata e"]]:
        """For each calibrated value: how many are tested; the error, its band by chance, and its target."""
        cases, count = self.tested.cases, len(self.fitted.strata) + 1
        assert cases.strata is not None
        tested, missed = tally(~self.outcomes.covered, cases, cases.strata, count)
        due = tally(self.rates[cases.labels], cases, cases.strata, count)[1]
        error, promised = (one / np.maximum(tested, 1)[:, None] for one in (missed, due))
        if isinstance(self.law, MacroLaw) and self._macro_errors:
            error, (low, high) = self._macro_errors[1], self.law.band(cases)
        else:
            low, high = self.law.bands(cases, len(self.rates), cases.strata, count)
        return tested[:-1], np.stack([error, low, high, promised])[:, :-1]

    @cached_property
    def subgroups(self) -> Subgroups | None:
        """Coverage by the audited columns, if there are any."""
        tested = self.tested
        if not tested.columns:
            return None
        return subgroups(self.fitted, self.outcomes.covered, tested.cases, tested.columns, tested.epsilons)

    def failed_subgroups(self, step: int, promised: bool) -> list[int]:
        """The subgroups that are too low, the worst first: those that have the promise, or the others."""
        if not (found := self.subgroups):
            return []
        method = self.fitted.method
        has_promise = np.equal(found.column, method.within) & (
            (found.label == ALL_CLASSES) | method.grouping.each_class
        )
        has_promise &= not method.grouping.macro
        failed, order = (found.readings[:, step] == TOO_LOW) & (has_promise == promised), found.order(step)
        return order[failed[order]].tolist()

    def _why_full(self, step: int, cutoffs: Float[np.ndarray, "*strata k"]) -> str:
        lacking = self._macro_errors and not cutoffs.all()
        return (self.fitted.shortfall(self.tested.epsilons[step]) if lacking else None) or ""

    @cached_property
    def evidence(self) -> list[Evidence]:
        """What the verdict rests on, at each ε."""
        fitted, audit, chance, cases = self.fitted, self.audit, self.chance, self.tested.cases
        cutoffs = np.asarray(fitted.cutoffs(self.tested.epsilons), float)[: len(fitted.strata) or None]
        units = 0 if cases.units is None else len(np.unique(cases.units))
        about: dict[str, Any] = {
            "calibrated": fitted.compared,
            "grouping": fitted.method.grouping,
            "smoothed": fitted.smoothed,
            "given_test": not self.tested.random_split,
            "unclustered": fitted.method.grouping.learned and len(np.unique(fitted.groups.of_class)) == 1,
            "classes": fitted.classes,
            **{name: getattr(fitted.method, name) for name in ("target", "unit", "within")},
        }
        return [
            Evidence(
                float(epsilon),
                float(chance.low[step]),
                float(chance.high[step]),
                audit.class_tested,
                audit.class_covered[:, step],
                self.readings[:, step],
                cutoffs[..., step],
                units=(units, float(audit.error[step])) if units else None,
                shares=audit.class_coverage[:, step] if units else None,
                failed_within=len(self.failed_subgroups(step, promised=True))
                + int(self.failed_means[:, step].sum()),
                macro_error=float(self.judged_error[step]) if self._macro_errors else None,
                why_full=self._why_full(step, cutoffs[..., step]),
                **about,
            )
            for step, epsilon in enumerate(self.tested.epsilons)
        ]

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """Whether the sets keep their promise, at each ε."""
        found = self.subgroups
        return [
            judge(one)._replace(subgroups=subgroups_sentence(found, step, self.fitted) if found else "")
            for step, one in enumerate(self.evidence)
        ]

    def under(self, rule: Automation) -> Automated:
        """What a rule for automation does to these examples."""
        tested, method = self.tested, self.fitted.method
        if rule not in tested.shared:
            sure = tested.sureness(tuple(guard.label for guard in rule.guards))
            known = tested.cases, tested.columns, method.within, method.target, self.fitted.classes
            tested.shared[rule] = Automated(rule, sure, *known)
        return tested.shared[rule]

    @property
    def automation(self) -> Automated | None:
        """The audit of the rule that ships with the predictor, if one does."""
        return self.under(self.fitted.automation) if self.fitted.automation else None

    def singletons(self, step: int) -> dict[str, Any]:
        """The share of sets with one label, and the error among them, which nothing bounds."""
        sizes, covered = self.outcomes.at(step)
        error = weighed(~covered, sizes == 1, self.tested.cases.weights()).value
        return {"share": float(self.audit.singletons[step]), "error": error}

    def figures(self, step: int, judged: bool = True) -> dict[str, Any]:
        scoring = self.fitted.scoring
        row = super().figures(step, judged) | {"score": scoring.score, "predictor": self.fitted.predictor}
        row["lam"] = scoring.lam if "lam" in scoring.kind.settings else None
        if judged:
            row["judged_error"] = float(self.judged_error[step])
            row |= {key: float(getattr(self.chance, name)[step]) for key, name in BY_CHANCE.items()}
            row["verdict"] = str(self.verdicts[step].answer)
        return row

    def class_row(self, label: int, step: int) -> dict[str, Any]:
        audit = self.audit
        figures = {
            "coverage": audit.class_coverage[label, step],
            "accuracy": self.tested.class_accuracy[label],
            "mean_size": self.class_sizes[label, step],
        }
        tested = int(audit.class_tested[label])
        return {
            "name": self.fitted.classes[label],
            "test": tested,
            "covered": int(audit.class_covered[label, step]),
            **{name: float(value) if tested else None for name, value in figures.items()},
            "verdict": READINGS[self.readings[label, step]] if tested else "untested",
        }

    def subgroup_table(self, step: int) -> Table:
        """Coverage in each subgroup, the worst first."""
        return self.subgroups.table(step, self.fitted.classes) if self.subgroups else Table()
