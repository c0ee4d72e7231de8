"""One predictor on one labelled run. A study, a saved predictor and a shifted set are all audited here."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.analysis.automation import Automated, weighed
from jaxcore.analysis.cohort import Cohort
from jaxcore.analysis.subgroups import (
    FAMILY_ALARM_RATE,
    TOO_LOW,
    Coverages,
    Subgroups,
    readings_of,
    subgroups,
)
from jaxcore.analysis.verdicts import SLACK, Evidence, Verdict, judge
from jaxcore.conformal import (
    CLUSTERED,
    Audit,
    Automation,
    Chance,
    Law,
    MacroLaw,
    Nested,
    Predictor,
    Promise,
    Target,
    audit_cases,
    tally,
    theory_bars,
)
from jaxcore.reports.fields import SetFigures


class Strata(NamedTuple):
    """The test results of each value that was calibrated by itself, such as each hospital."""

    tested: Int[np.ndarray, " strata"]
    error: Float[np.ndarray, "strata e"]
    low: Float[np.ndarray, "strata e"]  # the errors that chance allows
    high: Float[np.ndarray, "strata e"]
    promised: Float[np.ndarray, "strata e"]


class Singletons(NamedTuple):
    """The sets of one label."""

    share: float
    error: float | None  # which nothing bounds


@dataclass(frozen=True, eq=False)
class Sets:
    """One kind of set on tested examples, at each ε: the model's own sets, or those of a `Trial`."""

    name: str
    title: str
    cohort: Cohort
    outcomes: Nested

    @property
    def target(self) -> Target:
        return Target()

    @cached_property
    def rates(self) -> Float[np.ndarray, "k e"]:
        """The error rate that each class aims at."""
        return self.target.by_class(self.cohort.epsilons, len(self.cohort.run.classes.names))

    @cached_property
    def audit(self) -> Audit:
        return audit_cases(self.outcomes, self.cohort.cases, self.cohort.epsilons, self.rates)

    def figures(self, step: int, judged: bool = True) -> SetFigures:
        """The audit at one ε, as plain values. A trial that is `judged` adds what chance allows."""
        audit = self.audit
        return {
            "method": self.title,
            "score": self.name,
            "predictor": None,
            "lam": None,
            "epsilon": float(audit.epsilon[step]),
            "coverage": float(audit.coverage[step]),
            "error": float(audit.error[step]),
            "mean_size": float(audit.mean_size[step]),
            "empty": float(audit.empty[step]),
            "singletons": float(audit.singletons[step]),
            "covgap": float(audit.covgap[step]),
            "sscv": float(audit.sscv[step]),
            "judged_error": None,
            "expected_error": None,
            "error_low": None,
            "error_high": None,
            "covgap_by_chance": None,
            "verdict": None,
        }


@dataclass(frozen=True, eq=False)
class Trial(Sets):
    """One predictor on labelled examples: coverage, classes, subgroups and automation."""

    fitted: Predictor

    @property
    def target(self) -> Target:
        return self.fitted.method.target

    @property
    def promise(self) -> Promise:
        return self.fitted.method.promise

    @cached_property
    def law(self) -> Law | MacroLaw:
        return self.fitted.law(self.cohort.epsilons)

    @cached_property
    def _by_chance(self) -> tuple[Chance, list[Any]]:
        """`chance` and `theory`, which are computed once for all the methods that have the same law."""
        chances = self.cohort.chances
        if (key := self.law.key) not in chances:
            chance = self.law.chance(self.cohort.cases, self.rates)
            # The whole distribution is too large to keep.
            chances[key] = chance._replace(pmf=np.empty((len(chance.pmf), 0))), theory_bars(chance.pmf)
        return chances[key]

    @property
    def chance(self) -> Chance:
        """The errors that a valid predictor would make on these examples."""
        return self._by_chance[0]

    @property
    def theory(self) -> list[Any]:
        """At each ε, the distribution of a valid predictor's errors, as bars for a page to draw."""
        return self._by_chance[1]

    @cached_property
    def judged_error(self) -> Float[np.ndarray, " e"]:
        """The error that the promise and `chance` are about: over all examples, or the mean over classes."""
        return self.law.judged_error(self.cohort.cases, self.outcomes.covered, self.audit.error)

    @cached_property
    def classes(self) -> Coverages:
        """Each class's coverage. Those with their own ε share half of the false alarms."""
        audit = self.audit
        cases = self.cohort.cases
        tails = self.law.tails(cases, len(self.rates), cases.labels, audit.class_covered)
        tested = audit.class_tested
        covered = tested[:, None] * audit.class_coverage
        spare = covered - tested[:, None] * (1 - self.rates)
        family = np.isin(np.arange(len(tested)), list(dict(self.target.class_epsilon))).astype(int)
        sizes = np.bincount(family, tested > 0, 2)
        rates = FAMILY_ALARM_RATE / np.count_nonzero(sizes) / np.maximum(sizes, 1)[family]
        return Coverages(tested, covered, spare, readings_of(tails, rates[:, None], spare))

    @property
    def readings(self) -> Int[np.ndarray, "k e"]:
        """Each class's place in `READINGS`."""
        return self.classes.readings

    def low_classes(self, step: int) -> list[int]:
        """The classes that these examples show to be too low, the furthest under their target first."""
        low = np.flatnonzero(self.readings[:, step] == TOO_LOW)
        against_target = self.audit.class_coverage[low, step] + self.rates[low, step]
        return low[np.argsort(against_target, kind="stable")].tolist()

    @cached_property
    def class_sizes(self) -> Float[np.ndarray, "k e"]:
        """The mean set size in each class."""
        return self.cohort.by_class(self.outcomes.sizes)

    @cached_property
    def class_bands(self) -> Float[np.ndarray, "2 k e"]:
        """The lowest and highest error rate that chance allows each class."""
        cases = self.cohort.cases
        return self.law.bands(cases, len(self.rates), cases.labels, len(self.rates))

    @cached_property
    def strata(self) -> Strata:
        cases = self.cohort.cases
        assert cases.strata is not None
        count = len(self.fitted.strata) + 1  # the last stands for the values that calibration never saw
        tested, missed = tally(~self.outcomes.covered, cases, cases.strata, count)
        promised = tally(self.rates[cases.labels], cases, cases.strata, count)[1]
        totals = np.maximum(tested, 1)[:, None]
        error, low, high = self.law.by_stratum(cases, self.outcomes.covered, missed / totals)
        return Strata(*(figure[:-1] for figure in (tested, error, low, high, promised / totals)))

    @cached_property
    def failed_means(self) -> Bool[np.ndarray, "strata e"]:
        """The strata whose promised mean over the classes fails by more than luck can explain."""
        if not (count := len(self.fitted.strata)):
            return np.zeros((0, len(self.cohort.epsilons)), bool)
        highest = self.law.highest_means(self.cohort.cases, FAMILY_ALARM_RATE / count)
        return self.strata.error > np.atleast_1d(highest)[:count] + SLACK

    @cached_property
    def subgroups(self) -> Subgroups | None:
        """Coverage by the audited columns, if there are any."""
        cohort = self.cohort
        if not cohort.columns:
            return None
        return subgroups(self.fitted, self.outcomes.covered, cohort.cases, cohort.columns, cohort.epsilons)

    def failed_subgroups(self, step: int) -> list[int]:
        """The subgroups that have the promise and are too low, the worst first."""
        return self.subgroups.failed(step, promised=True) if self.subgroups else []

    @cached_property
    def evidence(self) -> list[Evidence]:
        """What the verdict rests on, at each ε."""
        fitted = self.fitted
        audit = self.audit
        cohort = self.cohort
        cutoffs = np.asarray(fitted.cutoffs(cohort.epsilons))[: len(fitted.strata) or None]
        calibrated = fitted.compared
        total = len(cohort.cases.one_a_unit())
        unclustered = self.promise is CLUSTERED and len(np.unique(fitted.groups.of_class)) == 1
        return [
            Evidence(
                method=fitted.method,
                classes=fitted.classes,
                epsilon=float(epsilon),
                calibrated=calibrated,
                total=total,
                error=float(self.judged_error[step]),
                overall_error=float(audit.error[step]),
                low=float(self.chance.low[step]),
                high=float(self.chance.high[step]),
                tested=audit.class_tested,
                coverage=audit.class_coverage[:, step],
                readings=self.readings[:, step],
                all_full=not cutoffs[..., step].any(),
                shortfall=fitted.shortfall(epsilon) if (cutoffs[..., step] < 1).any() else None,
                failed_within=bool(self.failed_subgroups(step) or self.failed_means[:, step].any()),
                random_split=cohort.random_split,
                unclustered=unclustered,
            )
            for step, epsilon in enumerate(cohort.epsilons)
        ]

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """Whether the sets keep their promise, at each ε."""
        return list(map(judge, self.evidence))

    def under(self, rule: Automation) -> Automated:
        """What a rule for automation does to these examples."""
        return self.cohort.everyone.automated(
            rule, self.fitted.method.within, self.target, self.fitted.classes
        )

    @property
    def automation(self) -> Automated | None:
        """The audit of the rule that ships with the predictor, if one does."""
        return self.under(self.fitted.automation) if self.fitted.automation else None

    def singletons(self, step: int) -> Singletons:
        sizes, covered = self.outcomes.at(step)
        error = weighed(~covered, sizes == 1, self.cohort.cases.weights()).value
        return Singletons(float(self.audit.singletons[step]), error)

    def figures(self, step: int, judged: bool = True) -> SetFigures:
        scoring = self.fitted.scoring
        row = super().figures(step)
        row["score"] = scoring.score
        row["predictor"] = self.fitted.predictor
        row["lam"] = scoring.lam if "lam" in scoring.kind.settings else None
        if judged:
            row["judged_error"] = float(self.judged_error[step])
            row["expected_error"] = float(self.chance.error[step])
            row["error_low"] = float(self.chance.low[step])
            row["error_high"] = float(self.chance.high[step])
            row["covgap_by_chance"] = float(self.chance.covgap[step])
            row["verdict"] = str(self.verdicts[step].answer)
        return row
