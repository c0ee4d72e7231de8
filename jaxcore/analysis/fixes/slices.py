"""The slices that are tried. No label or output has a say in them, so that trying them is a fair test."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxcore.columns import Column
from jaxcore.data.images.measures import MEASURES
from jaxcore.data.run import Run
from jaxcore.data.schema.further import columns_with
from jaxcore.data.schema.roles import BY_THE_USER, Role

SHARES = {0.1: "tenth", 0.05: "5%", 0.25: "quarter"}
NUMBER_ENDS = (("lowest", "less"), ("highest", "more"))
DATE_ENDS = (("earliest", "before"), ("latest", "after"))
FEWEST_EXAMPLES = 5
# Every value of a column with so few is tried. Of a column with more, only the common ones are.
FEW_VALUES = 50
FEW_FRACTIONS = 20  # where the values are numbers, and not all whole
COMMON = 0.01  # as a share of the rows
MOST_PAIRED = 12  # so many columns, those with the fewest values, are tried in pairs
MOST_COMBINATIONS = 400  # of the values of two columns


class Slice(NamedTuple):
    name: str  # as it stands in a sentence, such as "the darkest tenth"
    rows: Int[np.ndarray, " some"]  # ascending
    columns: tuple[str, ...] = ()
    values: tuple[str, ...] = ()  # where it is one value of each column
    measure: str = ""  # of the pictures, in place of a column
    hidden: bool = False  # whether a site leaves out its values and figures

    @property
    def is_pair(self) -> bool:
        return len(self.columns) > 1

    @property
    def where(self) -> str:
        """As in "camera = a and lamp = v"; empty unless it is of values."""
        return " and ".join(map("{} = {}".format, self.columns, self.values))

    def repeats(self, clearer: "Slice", total: int) -> bool:
        """Whether a `clearer` weak slice, among `total` rows, explains why this one is weak."""
        # If camera a is weak under lamp v, it also looks weak at every desk, where some lamps are v.
        if self.is_pair and set(self.columns) & set(clearer.columns):
            return bool(np.isin(self.rows, clearer.rows).any())
        return overlap(self.rows, clearer.rows, total)

    def without_values(self) -> "Slice":
        """The slice as a site may show it, if no flag names its columns."""
        noun = "columns" if self.is_pair else "column"
        return self._replace(name=f"part of the {noun} {' and '.join(self.columns)}", values=(), hidden=True)


class _End(NamedTuple):
    """The lowest or highest share of some values."""

    high: bool
    share: str  # in words
    edge: float  # the value nearest the middle
    rows: Int[np.ndarray, " some"]


def _ends(values: Float[np.ndarray, " n"]) -> Iterator[_End]:
    """Yield the lowest and the highest rows of the finite values, for each of `SHARES`."""
    known = np.isfinite(values)
    for high in (False, True) if known.any() else ():
        signed = -values if high else values
        for share, words in SHARES.items():
            edge = np.quantile(signed[known], share, method="inverted_cdf")
            # Ties stay together: inside, unless they would make it the larger part.
            inside = signed <= edge if np.mean(signed[known] <= edge) <= 0.5 else signed < edge
            if len(rows := np.flatnonzero(known & inside)):
                held = len(rows) / known.sum()
                words = words if abs(held - share) < 0.15 * share else f"{100 * held:.2g}%"
                yield _End(high, words, float(values[rows[signed[rows].argmax()]]), rows)


def _of_values(columns: dict[str, Column], fewest: float) -> Iterator[Slice]:
    """A slice for each value of one column, or combination of several, that has at least `fewest` rows."""
    shape = [len(column.values) for column in columns.values()]
    cells = np.ravel_multi_index([column.codes for column in columns.values()], shape)
    order = np.argsort(cells, kind="stable")
    counts = np.bincount(cells)
    ends = counts.cumsum()
    for cell in np.flatnonzero(counts >= max(fewest, 1)):
        codes = np.unravel_index(cell, shape)
        values = tuple(column.values[code] for column, code in zip(columns.values(), codes, strict=True))
        unnamed = Slice("", order[ends[cell] - counts[cell] : ends[cell]], tuple(columns), values)
        yield unnamed._replace(name=f"the rows where {unnamed.where}")


def _of_numbers(name: str, column: Column, numbers: Float[np.ndarray, " n"]) -> Iterator[Slice]:
    """The rows without a number, and those at either end."""
    yield Slice(f"the rows without {name}", np.flatnonzero(~np.isfinite(numbers)), (name,))
    for end in _ends(numbers):
        which, bound = (DATE_ENDS if column.holds_dates else NUMBER_ENDS)[end.high]
        yield Slice(
            f"the {which} {end.share} by {name} ({column.spelt(end.edge)} or {bound})", end.rows, (name,)
        )


def _of_columns(run: Run) -> Iterator[Slice]:
    """Yield the slices of each column, and then those of each pair of categorical columns.

    A few whole numbers may be codes or amounts, so they are tried as both, unless the user has said which.
    """
    said = {heading: role for heading, role, why in run.schema if why == BY_THE_USER}
    categories = {}
    for name, column in sorted(columns_with(run, Role.CATEGORY, Role.MEASURE, Role.SPLIT).items()):
        numbers = None if said.get(name) == Role.CATEGORY else column.numbers()
        few = FEW_VALUES if numbers is None or not (np.nan_to_num(numbers) % 1).any() else FEW_FRACTIONS
        if numbers is None or (len(column.values) <= few and said.get(name) != Role.MEASURE):
            categories[name] = column
            yield from _of_values({name: column}, COMMON * run.count if len(column.values) > few else 0)
        if numbers is not None and len(column.values) > 2:
            yield from _of_numbers(name, column, numbers)
    # Ties are broken by the values, so that renaming a column changes nothing.
    ranks = {name: (len(values), codes.tobytes()) for name, (values, codes) in categories.items()}
    paired = sorted(ranks, key=ranks.__getitem__)[:MOST_PAIRED]
    for first, second in combinations(sorted(paired), 2):
        if len(categories[first].values) * len(categories[second].values) <= MOST_COMBINATIONS:
            yield from _of_values({first: categories[first], second: categories[second]}, FEWEST_EXAMPLES)


def slices_of(run: Run) -> list[Slice]:
    """All the slices: the ends of each measure or numeric column, each category, and pairs of categories."""
    of_pictures = [
        Slice(f"the {MEASURES[name][end.high].format(end.share)}", end.rows, measure=name)
        for name, values in run.measures.items()
        for end in _ends(values)
    ]
    distinct: dict[bytes, Slice] = {}
    for candidate in (*of_pictures, *_of_columns(run)):
        if FEWEST_EXAMPLES <= len(candidate.rows) <= run.count - FEWEST_EXAMPLES:
            distinct.setdefault(candidate.rows.tobytes(), candidate)
    return list(distinct.values())


def overlap(first: Int[np.ndarray, " a"], second: Int[np.ndarray, " b"], total: int) -> bool:
    """Whether two sets among `total` rows share half of the smaller, and more than unrelated sets would."""
    shared = len(np.intersect1d(first, second, assume_unique=True))
    fewer, more = sorted((len(first), len(second)))
    return shared >= fewer * max(0.5, (1 + 2 * more / total) / 3)
