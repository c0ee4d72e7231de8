"""Findings on subgroups and slices that the sets miss too often, where nothing was promised."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from jaxcore.analysis.findings.view import Covered, Problem, View, gravity, in_full, too_seldom
from jaxcore.analysis.subgroups import LOW
from jaxcore.columns import folded
from jaxcore.conformal import CLASS_CONDITIONAL, MARGINAL, Promise, Share
from jaxcore.errors import counted, percent
from jaxcore.findings import Level, Use, Words

MOST_SLICES = 3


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
        if not (subgroups := view.breakdown.subgroups):
            return
        failed = subgroups.failed(view.step, promised=False)
        low_classes = view.breakdown.low_classes(view.step)
        # A class that is low everywhere is low in each subgroup too.
        fresh = [place for place in failed if subgroups.label[place] not in low_classes]
        low = np.flatnonzero((subgroups.readings[:, view.step] == LOW) & subgroups.is_whole).tolist()
        if places := fresh or failed or low:
            covered, row_sets = view.subgroups(subgroups, places)
            worst = Share(covered[0].coverage * covered[0].tested, covered[0].tested)
            yield cls(
                level=Level.WEAK if failed else Level.NOTE,
                subject=tuple(group.name for group in covered),
                row_sets=row_sets,
                gravity=gravity(worst, 1 - view.evidence.promised),
                repeats=bool(failed and not fresh),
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
        where = "for" if self.one_class else "in"
        return Words(
            f"The sets hold the truth too seldom {where} {in_full(self.covered)}.",
            f"Calibrate each {self.column} by itself, as nothing is promised there now.",
            tuple(settings),
            too_seldom(where, self.covered),
        )


def _weak_slices(view: View) -> list[int]:
    """The few slices that are missed most clearly, as places among the population's slices."""
    population = view.population
    return population.misses(view.trial).weak_slices(view.step)[:MOST_SLICES] if population.slices else []


class WeakSlice(Problem):
    """A slice that the user did not ask about is missed too often."""

    kind = "slice"
    on_shifted_sets = True
    level: Level = Level.WEAK
    name: str
    where: str  # as in "camera = a", if it is of values
    coverage: float
    promised: float
    tested: int
    noun: str
    accuracy: float
    accuracy_elsewhere: float

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        population = view.population
        trial = view.trial
        reported = set()  # the values that the findings on subgroups name already
        if subgroups := view.breakdown.subgroups:
            failed = subgroups.failed(view.step, True) + subgroups.failed(view.step, False)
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
                gravity=gravity(covered, 1 - view.evidence.promised),
                name=weak.name,
                where=weak.where,
                coverage=covered.value or 0.0,
                promised=1 - view.evidence.promised,
                tested=int(covered.trials),
                noun=view.evidence.method.noun,
                accuracy=accuracy.inside.value or 0.0,
                accuracy_elsewhere=accuracy.elsewhere.value or 0.0,
            )

    def words(self) -> Words:
        place = f"where {self.where}" if self.where else f"in {self.name}"
        text = (
            f"{place[0].upper()}{place[1:]}, the sets hold the truth {percent(self.coverage)} of the time, "
            f"not {round(100 * self.promised, 1):g}% ({counted(self.tested, self.noun)}). "
            f"Accuracy there is {self.accuracy:.1%}, against {self.accuracy_elsewhere:.1%} elsewhere."
        )
        headline = f"Its sets hold the truth only {percent(self.coverage)} of the time {place}."
        if self.accuracy >= max(self.accuracy_elsewhere, self.promised):
            remedy = "The model is only less sure there, so let every set keep its first guess."
            return Words(text, remedy, (Use("never_empty"),), headline)
        if self.where and len(self.subject) == 1:
            (column,) = self.subject
            remedy = (
                f"Train on more examples where {self.where}, or calibrate each value of {column} by itself."
            )
            return Words(text, remedy, (Use("within", column),), headline)
        remedy = f"Train on more examples like those {place}, or send such cases for review."
        return Words(text, remedy, (), headline)


class HiddenSlice(Problem):
    """A weak slice on a site, in a column whose values it does not show."""

    kind = "slice"
    on_shifted_sets = True
    level: Level = Level.WEAK
    name: str

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        named = set()
        for place in _weak_slices(view):
            weak = view.population.slices[place]
            # Without their values, the slices of one column have one name, and make one finding.
            if weak.hidden and weak.name not in named:
                named.add(weak.name)
                covered = view.population.misses(view.trial).slice_coverage(place, view.step)
                yield cls(
                    subject=weak.columns, gravity=gravity(covered, 1 - view.evidence.promised), name=weak.name
                )

    def words(self) -> Words:
        return Words(
            f"The sets miss too often in {self.name}, whose values this site does not show.",
            "Find out which part that is, in an audit that may show those values.",
            tuple(Use("show_columns", column) for column in self.subject),
            f"Its sets hold the truth too seldom in {self.name}.",
        )
