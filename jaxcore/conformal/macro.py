"""The macro predictor (Bhattacharyya, Ding and Barber 2026): its cutoff, and what chance allows it.

It promises that the mean of the K classes' coverages is at least 1 − ε, with one threshold for all.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import special

from jaxcore.conformal.cases import Cases
from jaxcore.conformal.chance import Chance, Law
from jaxcore.conformal.epsilon import exact
from jaxcore.conformal.groups import Groups

Labels = Int[np.ndarray, " _"]  # of one stratum's calibration examples, from the lowest score up


def macro_cutoffs(runs: Sequence[Labels], classes: int, epsilons: Sequence[Any]) -> Float[np.ndarray, "v e"]:
    """In each stratum, how many calibration scores are at or above the threshold; 0 if it is infinite.

    An example of class y weighs 1 / (K·n_y). The threshold is the least score at which the cumulative weight
    reaches 1 − ε plus the largest weight. A class with no example thus counts as always missed.

    >>> macro_cutoffs([np.array([0, 1, 0, 0, 1, 0])], 2, [0.2, 0.25, 0.5, 0.75]).tolist()
    [[0.0, 1.0, 2.0, 4.0]]
    """
    cutoffs = np.zeros((len(runs), len(epsilons)), np.float32)
    for row, labels in zip(cutoffs, runs, strict=True):
        if len(labels):
            # Python's integers, as the weights often add up to the level exactly.
            _, which, counts = np.unique(labels, return_inverse=True, return_counts=True)
            whole = math.lcm(*counts.tolist())
            weights = whole // counts.astype(object)
            levels = [math.ceil((1 - exact(one)) * classes * whole) + weights.max() for one in epsilons]
            row[:] = len(labels) - np.searchsorted(weights[which].cumsum(), np.array(levels, object))
    return cutoffs


def runs_of(labels: Any, start: Any, size: Any) -> list[Labels]:
    """Cut the labels of the sorted keys into a run for each stratum, by the groups' `start` and `size`."""
    starts, sizes = (np.atleast_2d(np.asarray(part))[:, 0] for part in (start, size))
    return [np.asarray(labels)[first : first + count] for first, count in zip(starts, sizes, strict=True)]


def smallest_epsilon(labels: Labels, classes: int) -> tuple[Fraction, int, int]:
    """The least ε with a finite threshold, how many classes are absent, and the smallest other's size."""
    counts = np.bincount(labels, minlength=classes)
    absent = int(np.count_nonzero(counts == 0))
    fewest = int(counts[counts > 0].min(initial=max(len(labels), 1)))
    return min((absent + Fraction(1, fewest)) / classes, Fraction(1)), absent, fewest


def _largest_variance(factors: Float[np.ndarray, " k"], total: Float[np.ndarray, " e"]) -> np.ndarray:
    """The most that Σ factor_y·p_y(1 − p_y) can be, if the classes' error rates p_y add up to `total`.

    The errors then lie in the classes with the fewest examples: p_y = max(0, 1 − level / factor_y) / 2.
    """
    total = np.minimum(total, len(factors) - total)
    falling = -np.sort(-factors[factors > 0])[:, None]
    levels = (np.arange(1, len(falling) + 1)[:, None] - 2 * total) / (1 / falling).cumsum(axis=0)
    return np.maximum(falling - levels.max(axis=0, initial=0) ** 2 / falling, 0).sum(axis=0) / 4


def _beta(mean: Any, variance: Any) -> tuple[Any, Any]:
    """The parameters of the beta distribution with these moments, or nearly so at the extremes."""
    mean = np.clip(mean, 1e-12, 1 - 1e-12)
    count = np.clip(mean * (1 - mean) / np.maximum(variance, 1e-20) - 1, 1, 1e8)
    return mean * count, (1 - mean) * count


@dataclass(frozen=True)
class MacroLaw:
    """The distribution of the mean of the tested classes' error rates. It has the methods of `Law`.

    How the errors are spread over the classes is unknown, so the band takes the spread that varies most.
    """

    plain: Law  # the marginal predictor's, which judges a class or a subgroup against ε itself
    cutoffs: Float[np.ndarray, "cells e"]
    runs: list[Labels]
    epsilons: Float[np.ndarray, " e"]

    @property
    def cells(self) -> Groups:
        return self.plain.cells

    @property
    def classes(self) -> int:
        return len(self.cutoffs) // len(self.runs)

    @property
    def key(self) -> tuple[bytes, ...]:
        return tuple(labels.tobytes() for labels in self.runs)

    def moves_with(self, other: "Law | MacroLaw") -> bool:
        """Never: a weighted threshold is taken to be independent of any other."""
        return False

    def bands(self, *asked: Any) -> Float[np.ndarray, "2 parts e"]:
        return self.plain.bands(*asked)

    def tails(self, *asked: Any) -> Float[np.ndarray, "parts e"]:
        return self.plain.tails(*asked)

    def cutoff_range(self) -> Float[np.ndarray, "2 cells e"]:
        """The cutoffs one standard deviation down and up, over calibration sets."""
        ends = []
        for labels in self.runs:
            counts = np.bincount(labels, minlength=self.classes)
            variance = _largest_variance((counts > 0) / counts.clip(1), self.epsilons * self.classes)
            moved = (self.epsilons + np.outer([-1, 1], np.sqrt(variance) / self.classes)).clip(0, 1)
            # An infinite threshold comes of the counts, not of the scores' luck.
            ends.append(macro_cutoffs([labels], self.classes, moved.ravel().tolist()).reshape(2, -1).clip(1))
        return np.repeat(np.stack(ends, axis=1), self.classes, axis=1) * (self.cutoffs > 0)

    def _totals(self, cases: Cases) -> Float[np.ndarray, "v k"]:
        """The test examples of each class in each stratum. A unit's examples weigh 1 together."""
        totals = np.bincount(cases.cells(self.classes), cases.weights(), len(self.cutoffs))
        return totals.reshape(-1, self.classes).astype(float)

    def _errors(
        self, cases: Cases, covered: Bool[np.ndarray, "n e"]
    ) -> tuple[Int[np.ndarray, " v"], Float[np.ndarray, "v e"]]:
        """In each stratum: how many classes are tested, and the mean of their error rates."""
        tested = self._totals(cases)
        classes = np.count_nonzero(tested, axis=1)
        cells = cases.cells(self.classes)
        weights = (1 if cases.units is None else cases.weights()) / tested.ravel()[cells]
        sums = [np.bincount(cells // self.classes, weights * missed, len(tested)) for missed in ~covered.T]
        return classes, np.column_stack(sums) / classes.clip(1)[:, None]

    def judged_error(
        self, cases: Cases, covered: Bool[np.ndarray, "n e"], overall: Float[np.ndarray, " e"]
    ) -> Float[np.ndarray, " e"]:
        """The mean of the tested classes' error rates, in place of the `overall` error."""
        classes, errors = self._errors(cases, covered)
        return np.average(errors, axis=0, weights=classes).round(12)

    def by_stratum(
        self, cases: Cases, covered: Bool[np.ndarray, "n e"], overall: Float[np.ndarray, "v e"]
    ) -> Float[np.ndarray, "3 v e"]:
        """Each stratum's mean error over its classes, and the lowest and highest that chance allows."""
        return np.stack([self._errors(cases, covered)[1], *self.band(cases)])

    def highest_means(self, cases: Cases, level: float) -> Float[np.ndarray, "v e"]:
        """The mean error that each stratum exceeds by chance with probability `level`."""
        return self.band(cases, level)[1]

    def _moments(self, stratum: int, tested: Float[np.ndarray, " k"]) -> Float[np.ndarray, "2 3 e"]:
        """The mean and variance of the sum of the tested classes' error rates: least, expected and most."""
        labels = self.runs[stratum]
        cutoffs = self.cutoffs[stratum * self.classes].astype(int)
        counts = np.bincount(labels, minlength=self.classes)
        seen = np.count_nonzero(tested)
        missed = np.append(0, (1 / counts[labels[::-1]]).cumsum())  # in calibration, at each cutoff
        most = self.epsilons * self.classes
        usual = np.minimum(missed[cutoffs] / max(np.count_nonzero(counts), 1) * self.classes, most)
        least = missed[(cutoffs - 1).clip(0)]
        factors = (counts > 0) / counts.clip(1) + (tested > 0) / tested.clip(1)
        # Untested classes may hold all of the errors, or none.
        means = (least - self.classes + seen).clip(0), usual * seen / self.classes, most.clip(0, seen)
        variances = [_largest_variance(factors, total) for total in (least, usual, most)]
        return np.array([means, variances]) * (cutoffs > 0) * (seen > 0)

    def band(self, cases: Cases, tail: float = 0.025, pooled: bool = False) -> Float[np.ndarray, "2 v e"]:
        """The lowest and highest mean error that chance allows each stratum, or all of them `pooled`."""
        tested = self._totals(cases)
        sums = np.stack([self._moments(*one) for one in enumerate(tested)], axis=2)
        if pooled:
            sums = sums.sum(axis=2, keepdims=True)
            tested = tested.reshape(1, -1)
        seen = np.count_nonzero(tested, axis=1).clip(1)[:, None]
        # One miss in the smallest class is a step that a smooth distribution lacks.
        step = ((tested > 0) / tested.clip(1)).max(axis=1, keepdims=True) / seen / 2 * (sums[0, 2] > 0)
        low, high = (
            special.betaincinv(*_beta(sums[0, end] / seen, sums[1, end] / seen**2), level)
            for end, level in ((0, tail), (2, 1 - tail))
        )
        return np.stack([low - step, high + step]).clip(0, 1).round(9)

    def chance(self, cases: Cases, rates: Float[np.ndarray, "k e"]) -> Chance:
        """As `Law.chance`. The `pmf` is of the mean error, in steps of 1 / the number of test examples."""
        tested = self._totals(cases)
        count = len(cases.one_a_unit())
        total, variance = np.sum([self._moments(*one)[:, 1] for one in enumerate(tested)], axis=0)
        seen = np.count_nonzero(tested)
        edges = ((np.arange(count + 2) - 0.5) / count).clip(0, 1)
        pmf = np.diff(special.betainc(*_beta(total[:, None] / seen, variance[:, None] / seen**2), edges))
        low, high = self.band(cases, pooled=True)[:, 0]
        return Chance(pmf, total / seen, self.plain.chance(cases, rates).covgap, low, high)
