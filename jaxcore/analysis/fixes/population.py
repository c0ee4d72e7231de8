"""The examples on which accuracy, classes, subgroups, slices and labels are judged."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from jaxcore.analysis.caching import cached_method
from jaxcore.analysis.exam import Exam
from jaxcore.analysis.fitting import Fitting
from jaxcore.analysis.fixes.labels import Confusions, Suspects, seem_noisy
from jaxcore.analysis.fixes.misses import Misses
from jaxcore.analysis.fixes.slices import Slice, slices_of
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import column
from jaxcore.analysis.subgroups import FAMILY_ALARM_RATE, members
from jaxcore.analysis.trial import Trial
from jaxcore.columns import find_heading
from jaxcore.conformal import Automation, Cases, Panel, Share, Sureness
from jaxcore.data.run import Run
from jaxcore.display import Table
from jaxcore.reports.fields import Estimate, SliceRow, UnknownFields
from jaxcore.screening.related import Relation, strongest_relation

MOST_RANKED = 5
FEWEST_RANKED = 10  # a class with fewer examples is never called one of the hardest


class SliceAccuracy(NamedTuple):
    inside: Share
    elsewhere: Share


@dataclass(frozen=True, eq=False)
class Population:
    """All the rows after a random split; otherwise the test rows, or those of a shifted set."""

    fitting: Fitting
    exam: Exam  # of the test part, or of a shifted set
    options: Options
    shown_columns: Collection[str] | None  # on a site, only these may have their values shown

    @property
    def panel(self) -> Panel | None:
        """Every example's scores, where a random split makes it fair to judge each against all the others."""
        return self.fitting.panel if self.exam.cohort.random_split else None

    @property
    def run(self) -> Run:
        return self.fitting.run if self.panel else self.exam.run

    @property
    def cases(self) -> Cases:
        return (self.panel or self.exam.cohort).cases

    @property
    def units(self) -> Int[np.ndarray, " n"] | None:
        return self.cases.units

    @cached_property
    def right(self) -> Bool[np.ndarray, " n"]:
        """Whether each example's top label is its own."""
        return self.run.guesses == self.run.labels

    def share(self, hits: Bool[np.ndarray, " n"], among: Any = ...) -> Share:
        """The share of some examples that are hits, counted so that it allows for units."""
        return Share.of(hits[among], None if self.units is None else self.units[among])

    def estimate(self, hits: Bool[np.ndarray, " n"], among: Any = ...) -> Estimate:
        share = self.share(hits, among)
        return {"value": share.value, "interval": share.interval()}

    @cached_property
    def class_accuracy(self) -> list[Share]:
        """How often the model is right on each class. Like its accuracy, that is over single examples."""
        return [self.share(self.right, rows) for rows in self.class_rows]

    @cached_property
    def hardest_classes(self) -> list[int]:
        """The few classes that are most surely poor, by their intervals, with the lowest accuracy first."""
        highest = {
            label: right.interval()[1]
            for label, right in enumerate(self.class_accuracy)
            if len(self.class_rows[label]) >= FEWEST_RANKED and right.misses > 1e-6
        }
        chosen = sorted(highest, key=highest.__getitem__)[:MOST_RANKED]
        return sorted(chosen, key=lambda label: self.class_accuracy[label].value or 0.0)

    @cached_property
    def hard_classes(self) -> list[int]:
        """The classes whose accuracy is under half the overall accuracy beyond luck, the clearest first."""
        shares = self.class_accuracy
        rate = FAMILY_ALARM_RATE / sum(right.trials > 0 for right in shares)
        half = 0.5 if len(shares) == 2 else self.run.top1 / 2  # Of two classes, a coin gets half right.
        hard = [label for label, right in enumerate(shares) if right.at_most(half) < rate]
        return sorted(hard, key=lambda label: shares[label].interval()[1])

    def audited_rows(self, rows: Int[np.ndarray, " some"]) -> Int[np.ndarray, " some"]:
        """Renumber some of these rows as rows of the study's whole run. A shifted set keeps its numbers."""
        return rows if self.panel or self.run.condition else self.fitting.parts.test[rows]

    @cached_property
    def class_rows(self) -> list[Int[np.ndarray, " _"]]:
        """The rows of each class."""
        counts = np.bincount(self.run.labels, minlength=len(self.run.classes.names))
        return np.split(np.argsort(self.run.labels, kind="stable"), counts.cumsum()[:-1])

    @cached_method
    def subgroup_rows(self, name: str, value: str, label: int) -> Int[np.ndarray, " some"]:
        """The rows with this `value` in a column, and this `label` unless it is `ALL_CLASSES`."""
        cells = column(self.run, name)
        assert cells is not None
        return np.flatnonzero(members(cells, self.run.labels, value, label))

    def may_show(self, name: str) -> bool:
        """Whether a column's values may be shown."""
        return self.shown_columns is None or bool(find_heading(self.shown_columns, name))

    @cached_property
    def slices(self) -> list[Slice]:
        """All the slices that are tried."""
        tried = slices_of(self.run)
        return [one if all(map(self.may_show, one.columns)) else one.without_values() for one in tried]

    @cached_property
    def suspects(self) -> Suspects:
        """The labels to check, among all the study's rows."""
        return Suspects.of([(self.fitting.run, self.fitting.best_temperature)])

    @cached_property
    def has_noisy_labels(self) -> bool:
        """Whether more of the study's labels are improbable than the model's own mistakes explain."""
        run = self.fitting.run
        rows = np.flatnonzero(~np.isin(run.labels, self.hard_classes))  # Those have a finding of their own.
        return bool(len(rows)) and seem_noisy(run, rows, self.fitting.best_temperature)

    @cached_property
    def confusions(self) -> Confusions:
        return Confusions.of(self.run)

    @cached_property
    def relation(self) -> Relation | None:
        """What the study's examples are related by, unless the user has settled their unit."""
        return None if self.options.unit else strongest_relation(self.fitting.run, self.options.no_units)

    @cached_method
    def found_once(self, find: Callable[[Run], Iterable[Any]]) -> list[Any]:
        """What a function finds in the study's whole run. It is not called again for each method and ε."""
        return list(find(self.fitting.run))

    @cached_method
    def misses(self, trial: Trial) -> Misses:
        return Misses.of(trial, self.panel, self.slices)

    @cached_method
    def lost_shares(self, rule: Automation) -> list[Share]:
        """The share of each class that a rule for automation accepts as another class."""
        sureness = Sureness.of(self.run.logits, (guard.label for guard in rule.guards))
        lost = rule.accepts_at(sureness, self.cases.strata) & ~self.right
        return [self.share(lost, rows) for rows in self.class_rows]

    @cached_property
    def _unknown_sets(self) -> Exam | None:
        """Every method's sets for the examples of no known class: all of them, unless the user split them."""
        if not (unknown := self.run.unknown_run) or self.run.corruption:
            return None
        if self.fitting.split == "given" and not self.run.condition:
            unknown = unknown.take(np.flatnonzero(unknown.tested).tolist())
        unlabelled = replace(unknown, labels=None, classes=self.run.classes)
        options = replace(self.options, unit="", by=())
        fitted = self.exam.batch.fitted
        return Exam.of(fitted, unlabelled, options, self.exam.cohort.epsilons, {}) if unknown.count else None

    def unknown_fields(self, trial: Trial, step: int) -> UnknownFields | None:
        """What a trial's sets, and any rule for automation, do with the examples of no known class."""
        if not self._unknown_sets:
            return None
        sizes = self._unknown_sets.trials[trial.name].outcomes.sizes[:, step]
        return {
            "examples": len(sizes),
            "empty": float(np.mean(sizes == 0)),
            "singletons": float(np.mean(sizes == 1)),
            "accepted": trial.automation.unknown_accepted if trial.automation else None,
        }

    @cached_method
    def slice_accuracy(self, place: int) -> SliceAccuracy:
        inside = np.zeros(self.run.count, bool)
        inside[self.slices[place].rows] = True
        return SliceAccuracy(self.share(self.right, inside), self.share(self.right, ~inside))

    def _slice_row(self, misses: Misses, place: int, step: int) -> SliceRow:
        weak = self.slices[place]
        shown = not weak.hidden
        covered = misses.slice_coverage(place, step)
        accuracy = self.slice_accuracy(place)
        return {
            "name": weak.name,
            "column": " and ".join(weak.columns) or None,
            "examples": len(weak.rows) if shown else None,
            "coverage": covered.value if shown else None,
            "coverage_interval": covered.interval() if shown else None,
            "accuracy": accuracy.inside.value if shown else None,
            "accuracy_interval": accuracy.inside.interval() if shown else None,
            "accuracy_elsewhere": accuracy.elsewhere.value if shown else None,
            "p_value": misses.slice_p_value(place, step) if shown else None,
        }

    def slice_table(self, trial: Trial, step: int, most: int | None = None) -> Table[SliceRow]:
        """The weak slices, or the `most` clearest, the clearest first."""
        misses = self.misses(trial)
        return Table(self._slice_row(misses, place, step) for place in misses.weak_slices(step)[:most])
