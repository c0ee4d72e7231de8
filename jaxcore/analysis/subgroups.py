"""Coverage by the values of a column, such as hospital, and by class within each value."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.calibration.bins import binomial_interval
from jaxcore.columns import Column
from jaxcore.conformal import Cases, Method, Predictor, tally
from jaxcore.display import Table
from jaxcore.reports.fields import SubgroupRow

SINGLE_ALARM_RATE = 0.025  # how often luck makes one given class or subgroup "low"
FAMILY_ALARM_RATE = 0.05  # how often luck makes any of those that are tried "too low" (Bonferroni)
READINGS = ("within chance", "low", "too low")
WITHIN_CHANCE, LOW, TOO_LOW = range(3)
ALL_CLASSES = -1


class Coverages(NamedTuple):
    """How some classes or subgroups are covered at each ε. With units, the counts are of units."""

    tested: Int[np.ndarray, " g"]
    covered: Float[np.ndarray, "g e"]
    spare: Float[np.ndarray, "g e"]  # how many more were covered than their classes' targets come to
    readings: Int[np.ndarray, "g e"]  # places in `READINGS`


class Family(NamedTuple):
    """One column's values, or the classes within them."""

    column: str
    value: list[str]  # of each subgroup
    label: Int[np.ndarray, " g"]
    subgroup: Int[np.ndarray, " n"]  # of each example
    alarm_rate: float  # each subgroup's share of the chance of a false alarm


def families(columns: dict[str, Column], labels: Int[np.ndarray, " n"], classes: int) -> Iterator[Family]:
    """The subgroups that have an example. Every family has an equal share of the false alarms."""
    for name, (values, codes) in columns.items():
        for within in (ALL_CLASSES, labels):
            present, subgroup = np.unique(codes * (classes + 1) + within - ALL_CLASSES, return_inverse=True)
            code, label = np.divmod(present, classes + 1)
            rate = FAMILY_ALARM_RATE / (2 * len(columns) * len(present))
            yield Family(name, [values[place] for place in code], label + ALL_CLASSES, subgroup, rate)


class Subgroups(NamedTuple):
    """Each subgroup's definition, and then its `Coverages`."""

    column: list[str]
    value: list[str]
    label: Int[np.ndarray, " g"]  # or `ALL_CLASSES`
    has_promise: Bool[np.ndarray, " g"]  # whether it was calibrated by itself
    tested: Int[np.ndarray, " g"]
    covered: Float[np.ndarray, "g e"]
    spare: Float[np.ndarray, "g e"]
    readings: Int[np.ndarray, "g e"]

    @staticmethod
    def of(parts: Sequence[tuple[Family, Coverages]], method: Method) -> "Subgroups":
        column = [family.column for family, _ in parts for _ in family.value]
        value = [value for family, _ in parts for value in family.value]
        label = np.concatenate([family.label for family, _ in parts])
        has_promise = np.equal(column, method.within) & method.promise.holds_within(label != ALL_CLASSES)
        figures = map(np.concatenate, zip(*(coverages for _, coverages in parts), strict=True))
        return Subgroups(column, value, label, has_promise, *figures)

    def with_promised(self, tested: "Subgroups") -> "Subgroups":
        """Take from `tested` the subgroups that have a promise, and any that these lack."""
        places = {self.key(place): place for place in range(len(self.label))}
        for place in range(len(tested.label)):
            if tested.has_promise[place] or tested.key(place) not in places:
                places[tested.key(place)] = len(self.label) + place
        chosen = list(places.values())
        arrays = (np.concatenate(pair)[chosen] for pair in zip(self[2:], tested[2:], strict=True))
        return Subgroups([key[0] for key in places], [key[1] for key in places], *arrays)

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

    def failed(self, step: int, promised: bool) -> list[int]:
        """The subgroups that are too low, the worst first: those that have the promise, or the others."""
        failed = (self.readings[:, step] == TOO_LOW) & (self.has_promise == promised)
        order = self.order(step)
        return order[failed[order]].tolist()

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
    tails: Float[np.ndarray, "g e"], alarm_rate: Any, spare: Float[np.ndarray, "g e"]
) -> Int[np.ndarray, "g e"]:
    """Judge classes or subgroups by the chance of their errors, as places in `READINGS`.

    One is "low" if luck seldom explains it alone, and "too low" if that chance is under `alarm_rate`.
    `spare` is how many more were covered than promised: one that keeps its promise is never low.
    """
    return np.where(tails < alarm_rate, TOO_LOW, tails < SINGLE_ALARM_RATE) * (spare < -1e-6)


def subgroups(
    fitted: Predictor,
    covered: Bool[np.ndarray, "n e"],
    cases: Cases,
    columns: dict[str, Column],
    epsilons: list[Fraction],
) -> Subgroups:
    """Coverage in every subgroup of the tested examples."""
    law = fitted.law(epsilons)
    classes = len(fitted.classes)
    promised = 1 - fitted.method.target.by_class(epsilons, classes)[cases.labels]
    parts = []
    for family in families(columns, cases.labels, classes):
        count = len(family.label)
        tested, hits = tally(covered, cases, family.subgroup, count)
        tails = law.tails(cases, classes, family.subgroup, np.rint(hits).astype(int))
        spare = hits - tally(promised, cases, family.subgroup, count)[1]
        parts.append((family, Coverages(tested, hits, spare, readings_of(tails, family.alarm_rate, spare))))
    return Subgroups.of(parts, fitted.method)
