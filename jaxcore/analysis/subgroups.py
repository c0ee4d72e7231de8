"""Coverage by the values of a column, such as hospital, and by class within each value."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.calibration.bins import binomial_interval
from jaxcore.columns import Column
from jaxcore.conformal import Cases, Predictor, tally
from jaxcore.display import Table
from jaxcore.reports.fields import SubgroupRow

SINGLE_ALARM_RATE = 0.025  # how often luck makes one given class or subgroup "low"
FAMILY_ALARM_RATE = 0.05  # how often luck makes any of those that are tried "too low" (Bonferroni)
READINGS = ("within chance", "low", "too low")
WITHIN_CHANCE, LOW, TOO_LOW = range(3)
ALL_CLASSES = -1


class Subgroups(NamedTuple):
    """An entry for each subgroup that has a test example. With units, the counts are of units."""

    column: list[str]
    value: list[str]
    label: Int[np.ndarray, " g"]  # or `ALL_CLASSES`
    tested: Int[np.ndarray, " g"]
    covered: Float[np.ndarray, "g e"]
    tails: Float[np.ndarray, "g e"]  # the chance of as many errors, were it covered as its groups are
    spare: Float[np.ndarray, "g e"]  # how many more were covered than its classes' targets come to
    readings: Int[np.ndarray, "g e"]

    @property
    def is_whole(self) -> Bool[np.ndarray, " g"]:
        """Which subgroups are a whole value, and not one class within it."""
        return self.label == ALL_CLASSES

    def key(self, place: int) -> tuple[str, str, int]:
        """The column, value and label that define a subgroup."""
        return self.column[place], self.value[place], int(self.label[place])

    def name(self, place: int, titles: Sequence[str]) -> str:
        """A subgroup in words, such as "hospital West" or "benign in hospital West"."""
        column, value, label = self.key(place)
        return f"{column} {value}" if label == ALL_CLASSES else f"{titles[label]} in {column} {value}"

    def coverage(self, place: int, step: int) -> float:
        return float(self.covered[place, step] / self.tested[place])

    def order(self, step: int) -> Int[np.ndarray, " g"]:
        """The worst first: by reading, and then by shortfall. Of those that are low, whole values lead."""
        readings = self.readings[:, step]
        later = ~self.is_whole & (readings != WITHIN_CHANCE)
        return np.lexsort([-self.tested, (self.spare[:, step] / self.tested).round(9), later, -readings])

    def without_repeats(self, places: list[int]) -> list[int]:
        """Leave out each class within a value, where `places` has that whole value too."""
        keys = {self.key(place): place for place in places}
        return [
            place
            for (column, value, label), place in keys.items()
            if label == ALL_CLASSES or (column, value, ALL_CLASSES) not in keys
        ]

    def table(self, step: int, titles: Sequence[str]) -> Table[SubgroupRow]:
        order = self.order(step)
        tested = self.tested[order]
        covered = self.covered[order, step]
        low, high = binomial_interval(np.rint(covered).astype(int), tested)
        return Table.of(
            column=[self.column[place] for place in order],
            value=[self.value[place] for place in order],
            label=[None if label == ALL_CLASSES else titles[label] for label in self.label[order]],
            test=tested,
            coverage=covered / tested,
            low=low,
            high=high,
            verdict=np.take(READINGS, self.readings[order, step]),
        )


def members(column: Column, labels: Int[np.ndarray, " n"], value: str, label: int) -> Bool[np.ndarray, " n"]:
    """Which examples have this `value` in the column, and this `label` unless it is `ALL_CLASSES`."""
    return (column.codes_among([value]) == 0) & ((labels == label) | (label == ALL_CLASSES))


def readings_of(
    tails: Float[np.ndarray, "g e"], tried: int, spare: Float[np.ndarray, "g e"]
) -> Int[np.ndarray, "g e"]:
    """Judge classes or subgroups by the chance of their errors, as places in `READINGS`.

    One is "low" if luck seldom explains it alone, and "too low" if that holds even among all those `tried`.
    `spare` is how many more were covered than promised: one that keeps its promise is never low.
    """
    return np.where(tails * tried < FAMILY_ALARM_RATE, TOO_LOW, tails < SINGLE_ALARM_RATE) * (spare < -1e-6)


def subgroups(
    fitted: Predictor,
    covered: Bool[np.ndarray, "n e"],
    cases: Cases,
    columns: dict[str, Column],
    epsilons: list[Fraction],
) -> Subgroups:
    """Coverage in every subgroup. Each column's values, and its classes, share the false alarms equally."""
    law = fitted.law(epsilons)
    classes = len(fitted.classes)
    promised = 1 - fitted.method.target.by_class(epsilons, classes)[cases.labels]
    families = []
    for name, (values, codes) in columns.items():
        for labels in (ALL_CLASSES, cases.labels):
            present, subgroup = np.unique(codes * (classes + 1) + labels - ALL_CLASSES, return_inverse=True)
            tested, hits = tally(covered, cases, subgroup, len(present))
            tails = law.tails(cases, classes, subgroup, np.rint(hits).astype(int))
            code, label = np.divmod(present, classes + 1)
            spare = hits - tally(promised, cases, subgroup, len(present))[1]
            readings = readings_of(tails, 2 * len(columns) * len(present), spare)
            named = np.array([name] * len(code), object), np.array(values, object)[code]
            families.append((*named, label + ALL_CLASSES, tested, hits, tails, spare, readings))
    column, value, *figures = map(np.concatenate, zip(*families, strict=True))
    return Subgroups(column.tolist(), value.tolist(), *figures)
