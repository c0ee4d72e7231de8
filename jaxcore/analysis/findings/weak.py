"""Findings on parts of the data that the sets miss too often, where nothing was promised."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from jaxcore.analysis.advice import TOO_MANY_LABELS
from jaxcore.analysis.findings.view import Covered, Problem, View, briefly, in_full
from jaxcore.analysis.subgroups import LOW
from jaxcore.columns import folded
from jaxcore.conformal import CLASS_CONDITIONAL, MACRO, MARGINAL, Promise
from jaxcore.errors import counted
from jaxcore.findings import Level, Use, Words

MOST_SLICES = 3


def _but_not(promise: Promise, place: str, text: str, remedy: str, *settings: Use) -> Words:
    """Words with the headline "Yes overall, but not …", where `place` is as in "for cat (74%)"."""
    return Words(text, remedy, settings, f"Yes {promise.overall}, but not {place}.", place)


class WeakSubgroups(Problem):
    """Subgroups are covered less than chance allows. If luck could explain it, this is only a note."""

    kind = "subgroup"
    on_shifted_sets = True
    covered: tuple[Covered, ...]  # of each subject
    tried: int
    column: str  # of the worst
    one_class: bool  # whether the worst is one class within a value
    within: str  # the column that was calibrated within
    promise: Promise

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        trial = view.trial
        if not (subgroups := trial.subgroups):
            return
        failed = trial.failed_subgroups(view.step, promised=False)
        low = np.flatnonzero((subgroups.readings[:, view.step] == LOW) & subgroups.is_whole).tolist()
        if places := failed or low:
            covered, row_sets = view.subgroups(places)
            yield cls(
                level=Level.WEAK if failed else Level.NOTE,
                subject=tuple(group.name for group in covered),
                row_sets=row_sets,
                covered=covered,
                tried=len(subgroups.label),
                column=subgroups.column[places[0]],
                one_class=not subgroups.is_whole[places[0]],
                within=trial.fitted.method.within,
                promise=trial.promise,
            )

    def words(self) -> Words:
        if self.level == Level.NOTE:
            luck = f"Among {self.tried:,} subgroups that could be luck."
            remedy = "Test more of those examples before you rely on them."
            return Words(f"Coverage is low in {in_full(self.covered)}. {luck}", remedy)
        settings = [] if self.column == self.within else [Use("within", self.column)]
        if not self.promise.holds_within(np.array([self.one_class])).all():
            settings.append(Use("predictor", (CLASS_CONDITIONAL if self.one_class else MARGINAL).name))
        return _but_not(
            self.promise,
            f"{'for' if self.one_class else 'in'} {briefly(self.covered)}",
            f"Covered less than chance allows: {in_full(self.covered)}.",
            "Nothing is promised there, unless each is calibrated by itself.",
            *settings,
        )


def _weak_slices(view: View) -> list[int]:
    """The few slices that are missed most clearly, as places among the population's slices."""
    population = view.population
    return population.misses(view.trial).weak_slices(view.step)[:MOST_SLICES] if population.slices else []


class WeakSlice(Problem):
    """A slice that the user did not ask about is missed too often."""

    kind = "slice"
    level: Level = Level.WEAK
    name: str
    where: str  # as in "camera = a", if it is of values
    coverage: float
    promised: float
    tested: int
    noun: str
    accuracy: float
    accuracy_elsewhere: float
    promise: Promise

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        population = view.population
        trial = view.trial
        reported = set()  # the values that the findings on subgroups name already
        if subgroups := trial.subgroups:
            failed = trial.failed_subgroups(view.step, True) + trial.failed_subgroups(view.step, False)
            whole = [place for place in failed if subgroups.is_whole[place]]
            reported = {(folded(subgroups.column[place]), subgroups.value[place]) for place in whole}
        for place in _weak_slices(view):
            weak = population.slices[place]
            if weak.hidden or (*map(folded, weak.columns), *weak.values) in reported:
                continue
            covered = population.misses(trial).slice_coverage(place, view.step)
            accuracy = population.slice_accuracy(place)
            yield cls(
                subject=weak.columns or (weak.measure,),
                row_sets=(population.audited_rows(weak.rows),),
                name=weak.name,
                where=weak.where,
                coverage=covered.value or 0.0,
                promised=1 - view.evidence.promised,
                tested=int(covered.trials),
                noun=view.evidence.method.noun,
                accuracy=accuracy.inside.value or 0.0,
                accuracy_elsewhere=accuracy.elsewhere.value or 0.0,
                promise=trial.promise,
            )

    def words(self) -> Words:
        place = f"where {self.where}" if self.where else f"in {self.name}"
        text = (
            f"{place[0].upper()}{place[1:]}, the sets hold the truth {self.coverage:.0%} of the time, not "
            f"{round(100 * self.promised, 1):g}% ({counted(self.tested, self.noun)}). "
            f"Accuracy there is {self.accuracy:.1%}, against {self.accuracy_elsewhere:.1%} elsewhere."
        )
        place += f" ({self.coverage:.0%})"
        if self.where and len(self.subject) == 1:
            (column,) = self.subject
            remedy = f"Train on more examples like those, or calibrate each value of {column} by itself."
            return _but_not(self.promise, place, text, remedy, Use("within", column))
        remedy = "Train on more examples like those, or send such cases for review."
        return _but_not(self.promise, place, text, remedy)


class HiddenSlice(Problem):
    """A weak slice on a site, in a column whose values it does not show."""

    kind = "slice"
    level: Level = Level.WEAK
    name: str
    promise: Promise

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        slices = (view.population.slices[place] for place in _weak_slices(view))
        # Without their values, the slices of one column have one name, and make one finding.
        for name, columns in {weak.name: weak.columns for weak in slices if weak.hidden}.items():
            yield cls(subject=columns, name=name, promise=view.trial.promise)

    def words(self) -> Words:
        return _but_not(
            self.promise,
            f"in {self.name}",
            f"The sets miss too often in {self.name}, whose values this site does not show.",
            "Run the evaluate command, or build the site with those values.",
            *(Use("show_columns", column) for column in self.subject),
        )


class WeakClasses(Problem):
    """Classes without a promise of their own are covered less than chance allows."""

    kind = "class"
    on_shifted_sets = True
    level: Level = Level.WEAK
    covered: tuple[Covered, ...]  # of each subject
    all_rows: bool  # whether every row was judged, and not just the test rows
    promise: Promise

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        trial = view.trial
        if not trial.promise.each_class and (weak := view.population.weak_classes(trial, view.step)):
            names = view.names(weak)
            shares = zip(names, weak.values(), strict=True)
            yield cls(
                subject=names,
                row_sets=view.class_rows(weak),
                covered=tuple(Covered(name, share.value or 0.0, int(share.trials)) for name, share in shares),
                all_rows=view.population.panel is not None,
                promise=trial.promise,
            )

    def words(self) -> Words:
        covered = "Over all the rows, covered" if self.all_rows else "Covered"
        return _but_not(
            self.promise,
            f"for {briefly(self.covered)}",
            f"{covered} less than chance allows: {in_full(self.covered)}.",
            f"The {self.promise.name} predictor promises nothing for a single class; "
            "the class-conditional one does.",
            Use("predictor", CLASS_CONDITIONAL.name),
        )


class LongTail(Problem):
    """Classes are unequal, and too small for a promise each. Other methods would serve the rare ones."""

    kind = "class"
    imbalance: float
    small: int
    classes: int
    rare_coverage: float
    mean_size: float
    better: tuple[Use, ...]

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        method = view.evidence.method
        epsilon = view.trial.cohort.epsilons[view.step]
        counts = view.population.fitting.class_counts
        if counts is None or not (view.thirds.unequal and 0 < epsilon < 1) or method.promise is MACRO:
            return
        better = [] if method.scoring.prior else [Use("score", "pas")]
        if not MACRO.objection(method.target, method.smoothed):
            better.append(Use("predictor", MACRO.name))
        elif method.promise.each_class:  # where PAS changes nothing
            return
        small = (counts < method.target.needed(epsilon)).any(axis=0)
        if small.mean() > TOO_MANY_LABELS and better:
            yield cls(
                imbalance=view.thirds.imbalance,
                small=int(small.sum()),
                classes=small.size,
                rare_coverage=view.thirds.at(view.trial.audit, view.step)["rare_coverage"],
                mean_size=float(view.trial.audit.mean_size[view.step]),
                better=tuple(better),
            )

    def words(self) -> Words:
        return Words(
            f"The classes have a long tail: the commonest third has {self.imbalance:,.0f} times the examples "
            f"of the rarest, and {self.small:,} of {self.classes:,} are too small for a promise of their "
            f"own. These sets cover the rarest third at {self.rare_coverage:.1%}, "
            f"with {self.mean_size:,.2f} labels on average.",
            "Try the methods that are made for rare classes and small sets.",
            self.better,
        )
