"""What chance alone allows a valid predictor.

A group with n calibration and m test examples makes BetaBinomial(m, l, n + 1 − l) errors, l = ⌊ε(n + 1)⌋.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import fft, special

from jaxcore.conformal.cases import Cases
from jaxcore.conformal.groups import Groups
from jaxcore.display import Table, shown_as_table

THEORY_BARS = 40
# So many chances are worked on at once, which bounds the memory for a large test part.
CELLS_AT_ONCE = 2**20


@shown_as_table
class Chance(NamedTuple):
    """One entry per ε."""

    pmf: Float[np.ndarray, "e counts"]  # of the number of errors, from 0 to all the test examples
    error: Float[np.ndarray, " e"]  # the expected error rate
    covgap: Float[np.ndarray, " e"]  # the expected CovGap, if every class behaves as its group does
    low: Float[np.ndarray, " e"]  # the error rate is from `low` to `high` with probability 0.95 or more
    high: Float[np.ndarray, " e"]

    def table(self) -> Table:
        return Table.of(error=self.error, low=self.low, high=self.high, covgap=self.covgap)


def central_counts(
    pmf: Float[np.ndarray, "e counts"], level: float
) -> tuple[Int[np.ndarray, " e"], Int[np.ndarray, " e"]]:
    """The fewest and the most errors of a central band with at least this probability."""
    cdf = pmf.cumsum(axis=1)
    tail = (1 - level) / 2
    return (cdf < tail).sum(axis=1), (cdf[:, :-1] < 1 - tail).sum(axis=1)


def theory_bars(pmf: Float[np.ndarray, "e counts"]) -> list[dict[str, Any]]:
    """A page's histogram of the errors at each ε: bars `width` counts wide, from the count `first` on."""
    bars = []
    for row in pmf:
        (first,), (last,) = central_counts(row[None], 0.9999)
        width = (last - first) // THEORY_BARS + 1
        mass = np.add.reduceat(row[first : last + 1], np.arange(0, last + 1 - first, width))
        bars.append({"first": first, "width": width, "mass": mass.round(5).tolist()})
    return bars


def error_pmf(n: int, m: int, cutoffs: Float[np.ndarray, " e"]) -> Float[np.ndarray, "e counts"]:
    """The chance of each number of errors among m test examples, in a group of n calibration examples.

    It is beta-binomial. A fractional cutoff mixes its two neighbours: right in mean, and a little wide.
    """
    log_factorial = special.gammaln(np.arange(n + m + 2) + 1)
    log_total = log_factorial[n + m] - log_factorial[m] - log_factorial[n]
    runs = np.lib.stride_tricks.sliding_window_view(log_factorial, m + 1)

    def log_ways(gaps: Int[np.ndarray, " e"]) -> Float[np.ndarray, "e counts"]:
        # Exchangeability makes every way of dropping test scores between calibration scores equally likely.
        ways = runs[gaps - 1] - runs[0] - log_factorial[gaps - 1, None]
        ways[gaps == 0] = np.where(np.arange(m + 1), -np.inf, 0)
        return ways

    def at(floor: np.ndarray) -> np.ndarray:
        gaps = floor.astype(int)
        return np.exp(log_ways(gaps) + log_ways(n + 1 - gaps)[:, ::-1] - log_total)

    weight = (cutoffs.astype(float) % 1)[:, None]
    if not weight.any():
        return at(cutoffs)
    return (1 - weight) * at(np.floor(cutoffs)) + weight * at(np.ceil(cutoffs))


def _sum_of(terms: list[tuple[Float[np.ndarray, "e _"], int]]) -> Float[np.ndarray, "e counts"]:
    """The distribution of a sum of independent counts, given as (pmf, copies)."""
    if [copies for _, copies in terms] == [1]:
        return terms[0][0]
    if len(terms) > 2:
        terms = [(_sum_of(terms[::2]), 1), (_sum_of(terms[1::2]), 1)]
    length = sum((pmf.shape[1] - 1) * copies for pmf, copies in terms) + 1
    size = fft.next_fast_len(length, real=True)
    spectrum = np.prod([fft.rfft(pmf, size) ** copies for pmf, copies in terms], axis=0)
    return np.maximum(fft.irfft(spectrum, size)[:, :length], 0)


class Law(NamedTuple):
    """The distribution of a valid predictor's errors. A cell is a class, or a class within a stratum."""

    cells: Groups
    cutoffs: Float[np.ndarray, "cells e"]
    units: int = 0  # how many calibrated, if examples come in units

    @property
    def key(self) -> tuple[bytes, ...]:
        """Bytes that are equal for two equal laws of one study, so that they can share their figures."""
        # Each group goes by its first cell, so that their numbering does not matter.
        _, first, group = np.unique(self.cells.of_class, return_index=True, return_inverse=True)
        return first[group].tobytes(), np.asarray(self.cells.size).tobytes()

    def moves_with(self, other: object) -> bool:
        """Whether the other law's thresholds are set by the same groups, and so share this one's luck."""
        return isinstance(other, Law) and np.array_equal(self.cells.of_class, other.cells.of_class)

    def judged_error(
        self, cases: Cases, covered: Bool[np.ndarray, "n e"], overall: Float[np.ndarray, " e"]
    ) -> Float[np.ndarray, " e"]:
        """The error rate that a verdict compares with this law. Here it is the `overall` error itself."""
        return overall

    def by_stratum(
        self, cases: Cases, covered: Bool[np.ndarray, "n e"], overall: Float[np.ndarray, "v e"]
    ) -> Float[np.ndarray, "3 v e"]:
        """Each stratum's `overall` error, and the lowest and highest that chance allows."""
        assert cases.strata is not None
        strata = len(overall)
        return np.stack([overall, *self.bands(cases, len(self.cutoffs) // strata, cases.strata, strata)])

    def highest_means(self, cases: Cases, level: float) -> float:
        """The highest mean of the classes' errors that a stratum may have: ∞, as no such mean is promised."""
        return np.inf

    def cutoff_range(self) -> Float[np.ndarray, "2 cells e"]:
        """The cutoffs one standard deviation down and up, over calibration sets.

        The rank of a threshold at cutoff c has the variance c(n + 1 − c) / (n + 2).
        """
        cutoffs = self.cutoffs.astype(float)
        top = np.asarray(self.cells.size)[:, None] + 1
        deviation = np.sqrt(cutoffs * (top - cutoffs) / (top + 1))
        return np.stack([cutoffs - deviation, cutoffs + deviation]).clip(0, top)

    def _pmfs(
        self, cases: Cases, classes: int, part: Int[np.ndarray, " n"]
    ) -> Iterator[tuple[list[int], Float[np.ndarray, "e counts"]]]:
        """Each distribution of the errors in a part of the examples, after the values of `part` that have it.

        A part's errors are a sum over the groups that it touches. A unit counts once.
        """
        sizes = np.asarray(self.cells.size)
        group = np.asarray(self.cells.of_class)
        rows = cases.one_a_unit(part)
        cell = cases.cells(classes)[rows]
        pairs = part[rows] * (group.max() + 1) + group[cell]
        _, firsts, tested = np.unique(pairs, return_index=True, return_counts=True)
        # For each part, how many of its groups have each size n, number tested m, and cutoffs.
        terms: dict[int, Counter[tuple[int, int, bytes]]] = defaultdict(Counter)
        for value, at, m in np.column_stack([part[rows[firsts]], cell[firsts], tested]).tolist():
            terms[value][int(sizes[at]), m, self.cutoffs[at].astype(float).tobytes()] += 1
        alike = defaultdict(list)
        for value, counts in terms.items():
            alike[tuple(sorted(counts.items()))].append(value)
        # A unit that calibrates in several groups makes their luck alike, as if each had fewer units.
        share = min(self.units / max(sizes[np.unique(group, return_index=True)[1]].sum(), 1), 1) or 1

        def pmf(n: int, m: int, cutoffs: bytes, alone: bool) -> Float[np.ndarray, "e counts"]:
            kept = n if alone else int(n * share)
            return error_pmf(kept, m, np.frombuffer(cutoffs) * (kept + 1) / (n + 1))

        for terms_of_sum, parts in alike.items():
            alone = [copies for _, copies in terms_of_sum] == [1]
            yield parts, _sum_of([(pmf(*term, alone), copies) for term, copies in terms_of_sum])

    def chance(self, cases: Cases, rates: Float[np.ndarray, "k e"]) -> Chance:
        """What a valid predictor would show on these test examples, whose classes were promised `rates`."""
        if len(self.cutoffs.T) > max(CELLS_AT_ONCE // len(cases.labels), 1):
            halves = zip(np.array_split(self.cutoffs, 2, 1), np.array_split(rates, 2, 1), strict=True)
            parts = [self._replace(cutoffs=cutoffs).chance(cases, half) for cutoffs, half in halves]
            return Chance(*map(np.concatenate, zip(*parts, strict=True)))
        ((_, pmf),) = self._pmfs(cases, len(rates), np.zeros(len(cases.labels), int))
        gaps = [
            (of_class * np.abs(np.linspace(0, 1, of_class.shape[1]) - rates[label, :, None])).sum(axis=1)
            for labels, of_class in self._pmfs(cases, len(rates), cases.labels.astype(int))
            for label in labels
        ]
        expected = self.cutoffs.astype(float) / (np.asarray(self.cells.size)[:, None] + 1)
        tested = np.bincount(cases.cells(len(rates)), cases.weights(), len(expected))
        low, high = np.divide(central_counts(pmf, 0.95), pmf.shape[1] - 1)
        return Chance(pmf, tested @ expected / tested.sum(), 100 * np.mean(gaps, axis=0), low, high)

    def bands(
        self, cases: Cases, classes: int, part: Int[np.ndarray, " n"], parts: int
    ) -> Float[np.ndarray, "2 parts e"]:
        """The lowest and highest error that chance allows each value of `part`; 0 and 1 if untested."""
        ends = np.stack([np.full((parts, self.cutoffs.shape[1]), end) for end in (0.0, 1.0)])
        for alike, pmf in self._pmfs(cases, classes, part.astype(int)):
            ends[:, alike] = np.divide(central_counts(pmf, 0.95), pmf.shape[1] - 1)[:, None]
        return ends

    def tails(
        self, cases: Cases, classes: int, part: Int[np.ndarray, " n"], covered: Int[np.ndarray, "parts e"]
    ) -> Float[np.ndarray, "parts e"]:
        """For each value of `part`, the chance that a valid predictor covers no more than `covered` of it."""
        tails = np.ones(covered.shape)
        for parts, pmf in self._pmfs(cases, classes, part.astype(int)):
            tails[parts] = pmf[:, ::-1].cumsum(axis=1)[np.arange(len(pmf)), covered[parts]]
        return tails
