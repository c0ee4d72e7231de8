"""The examples on which weak parts are judged: all of them after a random split, and otherwise the test rows."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.exam import Exam
from jaxcore.analysis.fitting import Fitting
from jaxcore.analysis.fixes.labels import Confusions, Suspects
from jaxcore.analysis.fixes.misses import Misses
from jaxcore.analysis.fixes.slices import Slice, slices_of
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import column
from jaxcore.analysis.subgroups import ALL_CLASSES, Subgroups
from jaxcore.analysis.trial import Trial
from jaxcore.columns import find_heading
from jaxcore.conformal import Panel, Share
from jaxcore.data.run import Run
from jaxcore.display import Table
from jaxcore.reports.fields import SliceRow
from jaxcore.screening.related import Relation, strongest_relation


class SliceAccuracy(NamedTuple):
    inside: Share
    elsewhere: Share


@dataclass(frozen=True, eq=False)
class Population:
    fitting: Fitting
    exam: Exam  # of the test part, or of a shifted set
    options: Options
    shown: Collection[str] | None  # for a site, the columns whose values may be told
    shared: dict[Any, Any] = field(default_factory=dict, init=False)  # results that several trials need

    @property
    def panel(self) -> Panel | None:
        """Every example's scores, where a random split makes it fair to judge each against all the others."""
        return self.fitting.panel if self.exam.cohort.random_split else None

    @property
    def run(self) -> Run:
        return self.fitting.run if self.panel else self.exam.run

    @property
    def units(self) -> Int[np.ndarray, " n"] | None:
        return (self.panel or self.exam.cohort).cases.units

    def audited_rows(self, rows: Int[np.ndarray, " some"]) -> Int[np.ndarray, " some"]:
        """Some of these rows, as rows of the study's whole run or of the shifted set."""
        return rows if self.panel or self.run.condition else self.fitting.parts.test[rows]

    @cached_property
    def class_rows(self) -> list[Int[np.ndarray, " _"]]:
        """The rows of each class."""
        counts = np.bincount(self.run.labels, minlength=len(self.run.classes.names))
        return np.split(np.argsort(self.run.labels, kind="stable"), counts.cumsum()[:-1])

    def subgroup_rows(self, subgroups: Subgroups, part: int) -> Int[np.ndarray, " some"]:
        """The rows of one of the `subgroups`."""
        name, value, label = key = subgroups.column[part], subgroups.value[part], subgroups.label[part]
        if key not in self.shared:
            values, codes = column(self.run, name) or ((), None)
            inside = codes == values.index(value) if value in values else np.zeros(self.run.count, bool)
            self.shared[key] = np.flatnonzero(inside & ((self.run.labels == label) | (label == ALL_CLASSES)))
        return self.shared[key]

    @cached_property
    def slices(self) -> list[Slice]:
        """All that are tried."""

        def may_tell(one: Slice) -> bool:
            return self.shown is None or all(find_heading(self.shown, name) for name in one.columns)

        return [one if may_tell(one) else one.without_values() for one in slices_of(self.run)]

    @cached_property
    def suspects(self) -> Suspects:
        """Among all the study's rows."""
        return Suspects.of([(self.fitting.run, self.fitting.best_temperature)])

    @cached_property
    def confusions(self) -> Confusions:
        return Confusions.of(self.run)

    @cached_property
    def relation(self) -> Relation | None:
        """The column by which the study's examples are related, unless the user has settled their unit."""
        options = self.options
        if options.unit or options.no_unit:
            return None
        return strongest_relation(self.fitting.run, [options.within, *options.by])

    def misses(self, trial: Trial) -> Misses:
        if trial.name not in self.shared:
            self.shared[trial.name] = Misses.of(trial, self.panel, self.slices)
        return self.shared[trial.name]

    def weak_classes(self, trial: Trial, step: int) -> dict[int, Share]:
        """The coverage of each class that is covered less than chance allows, the lowest first."""
        if self.panel:
            misses = self.misses(trial)
            found = {label: misses.class_coverage(label, step) for label in misses.weak_classes(step)}
            return dict(sorted(found.items(), key=lambda pair: pair[1].hits / pair[1].trials))
        tested = trial.audit.class_tested
        coverage = trial.audit.class_coverage[:, step]
        return {y: Share(float(coverage[y] * tested[y]), int(tested[y])) for y in trial.low_classes(step)}

    def slice_accuracy(self, part: int) -> SliceAccuracy:
        if (key := (SliceAccuracy, part)) not in self.shared:
            inside = np.zeros(self.run.count, bool)
            inside[self.slices[part].rows] = True
            right = self.run.guesses == self.run.labels
            units = self.units
            shares = (
                Share.of(right[rows], None if units is None else units[rows]) for rows in (inside, ~inside)
            )
            self.shared[key] = SliceAccuracy(*shares)
        return self.shared[key]

    def slice_table(self, trial: Trial, step: int) -> Table[SliceRow]:
        """The weak slices, the strongest first."""
        misses = self.misses(trial)
        table: Table[SliceRow] = Table()
        for part in misses.weak_slices(step):
            one = self.slices[part]
            told = not one.hidden
            covered = misses.slice_coverage(part, step)
            accuracy = self.slice_accuracy(part)
            table.append(
                {
                    "name": one.name,
                    "column": " and ".join(one.columns) or None,
                    "examples": len(one.rows) if told else None,
                    "coverage": covered.value if told else None,
                    "coverage_interval": covered.interval() if told else None,
                    "accuracy": accuracy.inside.value if told else None,
                    "accuracy_interval": accuracy.inside.interval() if told else None,
                    "accuracy_elsewhere": accuracy.elsewhere.value if told else None,
                    "p_value": misses.p_value(part, step) if told else None,
                }
            )
        return table
