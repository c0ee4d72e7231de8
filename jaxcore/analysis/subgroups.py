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

# How unlikely a subgroup's errors must be: alone, and among all that are tried (Bonferroni).
SINGLE_LEVEL, FAMILY_LEVEL = 0.025, 0.05
READINGS = ("within chance", "low", "too low")
WITHIN_CHANCE, LOW, TOO_LOW = range(3)
ALL_CLASSES = -1


class Subgroups(NamedTuple):
    """An entry for each subgroup that has a test example. With units, the counts are of units."""

    column: list[str]
    value: list[str]
    label: Int[np.ndarray, " parts"]  # or `ALL_CLASSES`
    tested: Int[np.ndarray, " parts"]
    covered: Float[np.ndarray, "parts e"]
    tails: Float[np.ndarray, "parts e"]  # the chance of as many errors, were it covered as its groups are
    spare: Float[np.ndarray, "parts e"]  # how many more were covered than its classes' targets come to
    readings: Int[np.ndarray, "parts e"]

    def order(self, step: int) -> Int[np.ndarray, " parts"]:
        """The worst first: by reading, and then by shortfall. Of those that are low, whole values lead."""
        readings = self.readings[:, step]
        later = (self.label != ALL_CLASSES) & (readings != WITHIN_CHANCE)
        return np.lexsort([-self.tested, (self.spare[:, step] / self.tested).round(9), later, -readings])

    def name(self, part: int, titles: Sequence[str]) -> str:
        """A subgroup in words, such as "hospital West" or "benign in hospital West"."""
        whole = f"{self.column[part]} {self.value[part]}"
        return whole if self.label[part] == ALL_CLASSES else f"{titles[self.label[part]]} in {whole}"

    def holds(
        self, part: int, columns: dict[str, Column], labels: Int[np.ndarray, " n"]
    ) -> Bool[np.ndarray, " n"]:
        """Which examples belong to one subgroup."""
        (values, codes), label = columns[self.column[part]], self.label[part]
        return (codes == values.index(self.value[part])) & ((labels == label) | (label == ALL_CLASSES))

    def table(self, step: int, titles: Sequence[str]) -> Table[SubgroupRow]:
        rows = self.order(step)
        tested, covered = self.tested[rows], self.covered[rows, step]
        low, high = binomial_interval(np.rint(covered).astype(int), tested)
        return Table.of(
            column=[self.column[row] for row in rows],
            value=[self.value[row] for row in rows],
            label=[None if label == ALL_CLASSES else titles[label] for label in self.label[rows]],
            test=tested,
            coverage=covered / tested,
            low=low,
            high=high,
            verdict=np.take(READINGS, self.readings[rows, step]),
        )


def readings_of(
    tails: Float[np.ndarray, "parts e"], parts: int, spare: Float[np.ndarray, "parts e"]
) -> Int[np.ndarray, "parts e"]:
    """Places in `READINGS`: low for one part, or too low even among this many.

    `spare` is how many more were covered than was promised. Cautious sets can keep the promise unluckily.
    """
    return np.where(tails * parts < FAMILY_LEVEL, TOO_LOW, tails < SINGLE_LEVEL) * (spare < -1e-6)


def subgroups(
    fitted: Predictor,
    covered: Bool[np.ndarray, "n e"],
    cases: Cases,
    columns: dict[str, Column],
    epsilons: list[Fraction],
) -> Subgroups:
    """Coverage in every subgroup. Each column's values, and its classes, share the false alarms equally."""
    law, classes, families = fitted.law(epsilons), len(fitted.classes), []
    due = 1 - fitted.method.target.by_class(epsilons, classes)[cases.labels]
    for name, (values, codes) in columns.items():
        for labels in (ALL_CLASSES, cases.labels):
            present, part = np.unique(codes * (classes + 1) + labels - ALL_CLASSES, return_inverse=True)
            tested, hits = tally(covered, cases, part, len(present))
            tails = law.tails(cases, classes, part, np.rint(hits).astype(int))
            code, label = np.divmod(present, classes + 1)
            spare = hits - tally(due, cases, part, len(present))[1]
            readings = readings_of(tails, 2 * len(columns) * len(present), spare)
            named = np.array([name] * len(code), object), np.array(values, object)[code]
            families.append((*named, label + ALL_CLASSES, tested, hits, tails, spare, readings))
    column, value, *figures = map(np.concatenate, zip(*families, strict=True))
    return Subgroups(column.tolist(), value.tolist(), *figures)
