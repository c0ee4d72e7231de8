"""The examples on which slices, classes and labels are judged."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.caching import cached_method
from jaxcore.analysis.exam import Exam
from jaxcore.analysis.fitting import Fitting
from jaxcore.analysis.fixes.labels import Confusions, Suspects
from jaxcore.analysis.fixes.misses import Misses
from jaxcore.analysis.fixes.slices import Slice, slices_of
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import column
from jaxcore.analysis.subgroups import members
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
    def units(self) -> Int[np.ndarray, " n"] | None:
        return (self.panel or self.exam.cohort).cases.units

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

    def weak_classes(self, trial: Trial, step: int) -> dict[int, Share]:
        """The coverage of each class that is covered less than chance allows, the lowest first."""
        if self.panel:
            weak = self.misses(trial).weak_classes(step)
            return dict(sorted(weak.items(), key=lambda pair: pair[1].hits / pair[1].trials))
        tested = trial.audit.class_tested
        covered = trial.audit.class_coverage[:, step] * tested
        return {label: Share(float(covered[label]), int(tested[label])) for label in trial.low_classes(step)}

    @cached_method
    def slice_accuracy(self, place: int) -> SliceAccuracy:
        inside = np.zeros(self.run.count, bool)
        inside[self.slices[place].rows] = True
        right = self.run.guesses == self.run.labels
        units = self.units
        shares = (Share.of(right[rows], None if units is None else units[rows]) for rows in (inside, ~inside))
        return SliceAccuracy(*shares)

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

    def slice_table(self, trial: Trial, step: int) -> Table[SliceRow]:
        """The weak slices, the clearest first."""
        misses = self.misses(trial)
        return Table(self._slice_row(misses, place, step) for place in misses.weak_slices(step))
