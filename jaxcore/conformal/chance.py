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
from jaxcore.display import Table, as_data_frame, as_text

THEORY_BARS = 40
# So many chances are worked on at once, which bounds the memory for a large test part.
CELLS_AT_ONCE = 2**20


class Chance(NamedTuple):
    """One entry per ε."""

    pmf: Float[np.ndarray, "e counts"]  # of the number of errors, from 0 to all the test examples
    error: Float[np.ndarray, " e"]  # the expected error rate
    covgap: Float[np.ndarray, " e"]  # the expected CovGap, if every class behaves as its group does
    low: Float[np.ndarray, " e"]  # the error rate is from `low` to `high` with probability 0.95 or more
    high: Float[np.ndarray, " e"]

    def table(self) -> Table:
        return Table.of(error=self.error, low=self.low, high=self.high, covgap=self.covgap)

    __repr__, to_pandas = as_text, as_data_frame  # type: ignore[misc]


def central_counts(
    pmf: Float[np.ndarray, "e counts"], level: float
) -> tuple[Int[np.ndarray, " e"], Int[np.ndarray, " e"]]:
    """The fewest and the most errors of a central band with at least this probability."""
    cdf, tail = pmf.cumsum(axis=1), (1 - level) / 2
    return (cdf < tail).sum(axis=1), (cdf[:, :-1] < 1 - tail).sum(axis=1)


def theory_bars(pmf: Float[np.ndarray, "e counts"]) -> list[dict[str, Any]]:
    """At each ε, the chance of each run of `width` error counts, from `first` on."""
    bars = []
    for row in pmf:
        (first,), (last,) = central_counts(row[None], 0.9999)
        width = (last - first) // THEORY_BARS + 1
        mass = np.add.reduceat(row[first : last + 1], np.arange(0, last + 1 - first, width))
        bars.append({"first": first, "width": width, "mass": mass.round(5).tolist()})
    return bars


def error_pmf(n: int, m: int, cutoffs: Float[np.ndarray, " e"]) -> Float[np.ndarray, "e counts"]:
    """One group's errors. A fractional cutoff mixes its two neighbours: right in mean, a little wide."""
    log_factorial = special.gammaln(np.arange(n + m + 2) + 1)

    runs = np.lib.stride_tricks.sliding_window_view(log_factorial, m + 1)

    def log_ways(gaps: Int[np.ndarray, " e"]) -> Float[np.ndarray, "e counts"]:
        # Exchangeability makes every way of dropping test scores between calibration scores equally likely.
        ways = runs[gaps - 1] - runs[0] - log_factorial[gaps - 1, None]
        ways[gaps == 0] = np.where(np.arange(m + 1), -np.inf, 0)
        return ways

    def at(floor: np.ndarray) -> np.ndarray:
        gaps, total = floor.astype(int), log_factorial[n + m] - log_factorial[m] - log_factorial[n]
        return np.exp(log_ways(gaps) + log_ways(n + 1 - gaps)[:, ::-1] - total)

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
        """Equal for two laws of one study that are the same."""
        return self.cells.partition(), np.asarray(self.cells.size).tobytes()

    def moves_with(self, other: object) -> bool:
        """Whether the other law's thresholds are set by the same groups, and so share this one's luck."""
        return isinstance(other, Law) and np.array_equal(self.cells.of_class, other.cells.of_class)

    def judged_error(
        self, cases: Cases, covered: Bool[np.ndarray, "n e"], overall: Float[np.ndarray, " e"]
    ) -> Float[np.ndarray, " e"]:
        """The error that this law is about, which is the `overall` error."""
        return overall

    def by_stratum(
        self, cases: Cases, covered: Bool[np.ndarray, "n e"], overall: Float[np.ndarray, "v e"]
    ) -> Float[np.ndarray, "3 v e"]:
        """Each stratum's `overall` error, and the lowest and highest that chance allows."""
        assert cases.strata is not None
        strata = len(overall)
        return np.stack([overall, *self.bands(cases, len(self.cutoffs) // strata, cases.strata, strata)])

    def highest_means(self, cases: Cases, level: float) -> float:
        """No mean over the classes is promised, so none is too high. A stratum is tested as a subgroup."""
        return np.inf

    def cutoff_range(self) -> Float[np.ndarray, "2 cells e"]:
        """The cutoffs one standard deviation down and up, over calibration sets.

        The rank of a threshold at cutoff c has the variance c(n + 1 − c) / (n + 2).
        """
        cutoffs, top = self.cutoffs.astype(float), np.asarray(self.cells.size)[:, None] + 1
        deviation = np.sqrt(cutoffs * (top - cutoffs) / (top + 1))
        return np.stack([cutoffs - deviation, cutoffs + deviation]).clip(0, top)

    def _pmfs(
        self, cases: Cases, classes: int, part: Int[np.ndarray, " n"]
    ) -> Iterator[tuple[list[int], Float[np.ndarray, "e counts"]]]:
        """The values of `part` whose errors are distributed alike, and how. A unit counts once."""
        rows, (sizes, group) = cases.one_a_unit(part), map(np.asarray, self.cells[2:])
        cell, part = cases.cells(classes)[rows], part[rows]
        _, firsts, tested = np.unique(
            part * (group.max() + 1) + group[cell], return_index=True, return_counts=True
        )
        # A unit that calibrates in several groups makes their luck alike, as if each had fewer units.
        share = min(self.units / max(sizes[np.unique(group, return_index=True)[1]].sum(), 1), 1) or 1
        terms: dict[int, Counter[tuple[int, int, bytes]]] = defaultdict(Counter)
        for one, place, m in zip(part[firsts].tolist(), cell[firsts].tolist(), tested.tolist(), strict=True):
            terms[one][int(sizes[place]), m, self.cutoffs[place].astype(float).tobytes()] += 1
        alike = defaultdict(list)
        for one, counted in terms.items():
            alike[tuple(sorted(counted.items()))].append(one)

        def pmf(n: int, m: int, cutoffs: bytes, alone: bool) -> Float[np.ndarray, "e counts"]:
            kept = n if alone else int(n * share)
            return error_pmf(kept, m, np.frombuffer(cutoffs) * (kept + 1) / (n + 1))

        for terms_of_sum, parts in alike.items():
            alone = [copies for _, copies in terms_of_sum] == [1]
            yield parts, _sum_of([(pmf(*term, alone), copies) for term, copies in terms_of_sum])

    def chance(self, cases: Cases, rates: Float[np.ndarray, "k e"]) -> Chance:
        """For these test examples, whose classes were promised these error rates."""
        if len(self.cutoffs.T) > max(CELLS_AT_ONCE // len(cases.labels), 1):
            halves = zip(*(np.array_split(one, 2, axis=1) for one in (self.cutoffs, rates)), strict=True)
            parts = [self._replace(cutoffs=cutoffs).chance(cases, own) for cutoffs, own in halves]
            return Chance(*map(np.concatenate, zip(*parts, strict=True)))
        ((_, pmf),) = self._pmfs(cases, len(rates), np.zeros(len(cases.labels), int))
        gaps = [
            (one * np.abs(np.linspace(0, 1, one.shape[1]) - rates[label, :, None])).sum(axis=1)
            for labels, one in self._pmfs(cases, len(rates), cases.labels.astype(int))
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
        """For each value of `part`, the chance of as many errors, were it covered as its groups are."""
        tails = np.ones(covered.shape)
        for parts, pmf in self._pmfs(cases, classes, part.astype(int)):
            tails[parts] = pmf[:, ::-1].cumsum(axis=1)[np.arange(len(pmf)), covered[parts]]
        return tails
