"""Which slices and classes a predictor misses more often than luck can explain."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.special import gammaln, ndtri

from jaxcore.analysis.caching import cached_method
from jaxcore.analysis.fixes.slices import Slice
from jaxcore.analysis.subgroups import FAMILY_ALARM_RATE, SINGLE_ALARM_RATE, TOO_LOW, Coverages
from jaxcore.analysis.trial import Trial
from jaxcore.conformal import Panel, Share

MATERIAL = 1.5  # a slice is reported only if it misses so many times as often as was promised
PAIRS_SHARE = 0.2  # of the false alarms, for all the pairs of categories, so they hardly weaken the rest
PAIR_WEIGHT = 0.8  # so a pair must be clearly stronger than a category that it overlaps, to be named instead


def chance_of(
    misses: int, sizes: Int[np.ndarray, " g"], missed: Int[np.ndarray, " g"], drawn: Int[np.ndarray, " g"]
) -> float:
    """The chance of at least so many `misses` in a random sample: the tail of a sum of hypergeometrics.

    Each group has `sizes` examples, of which `missed` are misses, and `drawn` go into the sample.

    >>> round(chance_of(2, *np.array([[4], [2], [2]])), 4)
    0.1667
    """
    least = np.maximum(drawn + missed - sizes, 0)
    most = np.minimum(drawn, missed)
    first = least.sum()  # the number of misses that pmf[0] stands for
    pmf = np.ones(1)
    for group in np.flatnonzero(most > least):
        # The cells of the group's 2 × 2 table, for each number of misses that can be drawn.
        both = np.arange(least[group], most[group] + 1)
        neither = sizes[group] - missed[group] - drawn[group] + both
        logs = -gammaln(np.stack([both, missed[group] - both, drawn[group] - both, neither]) + 1).sum(axis=0)
        weights = np.exp(logs - logs.max())
        pmf = np.convolve(pmf, weights / weights.sum())
        kept = np.flatnonzero(pmf > 1e-30)
        first += kept[0]
        pmf = pmf[kept[0] : kept[-1] + 1]
    return float(min(pmf[max(misses - first, 0) :].sum(), 1))


def _counts(first: np.ndarray, second: np.ndarray, height: int, width: int) -> Int[np.ndarray, "h w"]:
    """A table of how often each pair of a `first` and a `second` number occurs."""
    return np.bincount(first * width + second, minlength=height * width).reshape(height, width)


class _Tally(NamedTuple):
    """The misses of some subsets, such as slices, against those of random subsets of the same groups."""

    drawn: sparse.csr_array  # subsets × groups: the examples from each of the predictor's groups
    examples: Int[np.ndarray, " subsets"]
    misses: Int[np.ndarray, "subsets e"]
    promised: Float[np.ndarray, "subsets e"]
    excess: Float[np.ndarray, "subsets e"]  # over the mean misses of a random subset
    variance: Float[np.ndarray, "subsets e"]  # of those

    def coverage(self, subset: int, step: int) -> Share:
        count = int(self.examples[subset])
        return Share(count - int(self.misses[subset, step]), count)

    def suspicious(self, step: int, times: float, weights: Any = 1) -> list[int]:
        """The subsets that miss `times` as often as promised, and more than the rest, the clearest first."""
        misses, promised, excess, variance = (figure[:, step] for figure in self[2:])
        strength = excess / np.sqrt(np.maximum(variance, 1e-12))
        too_many = (misses >= times * promised) & (misses > promised)
        subsets = np.flatnonzero(too_many & (excess > 1e-6) & (strength > 1.5))
        return subsets[np.argsort(-(weights * strength)[subsets].round(9), kind="stable")].tolist()


@dataclass(frozen=True, eq=False)
class Misses:
    """One example of each unit, and whether a predictor misses it at each ε."""

    trial: Trial
    slices: list[Slice]
    total: int  # the rows of the run
    rows: Int[np.ndarray, " n"]  # in that run
    labels: Int[np.ndarray, " n"]
    groups: Int[np.ndarray, " n"]  # the predictor's, numbered from 0
    steps: Int[np.ndarray, " n"]  # each is covered at so many of the first values of ε

    @staticmethod
    def of(trial: Trial, panel: Panel | None, slices: list[Slice]) -> "Misses":
        """Judge the test rows by their own sets; or with a `panel`, every row as if the others calibrated."""
        law = trial.law
        cases = panel.cases if panel else trial.cohort.cases
        rows = cases.one_a_unit()
        labels = cases.labels[rows]
        cells = cases.cells(len(trial.fitted.classes))[rows]
        groups = np.unique(np.asarray(law.cells.of_class)[cells], return_inverse=True)[1]
        if not panel:
            steps = trial.outcomes.steps[rows].astype(int)
            return Misses(trial, slices, len(cases.labels), rows, labels, groups, steps)
        p_values = panel.pooled(trial.name, rows, groups)
        if trial.promise.cuts_at_epsilon(trial.target):
            cuts = (rates[labels] for rates in trial.rates.T)
        else:
            by_cell = np.asarray(law.cutoffs, float) / (np.asarray(law.cells.size)[:, None] + 1)
            cuts = (rates[cells] for rates in by_cell.T)
        steps = sum((p_values > cut for cut in cuts), np.zeros(len(rows), int))
        if trial.target.never_empty:
            steps[panel.guesses[rows] == labels] = len(trial.cohort.epsilons)
        return Misses(trial, slices, len(cases.labels), rows, labels, groups, steps)

    def _misses(self, subset: np.ndarray, subsets: int, steps: np.ndarray) -> Int[np.ndarray, "subsets e"]:
        """Count the misses at each ε of some examples, given the `subset` and the `steps` of each."""
        return _counts(subset, steps, subsets, len(self.trial.cohort.epsilons) + 1).cumsum(axis=1)[:, :-1]

    @cached_property
    def _by_group(self) -> tuple[Int[np.ndarray, " g"], Int[np.ndarray, "g e"]]:
        """The examples and the misses of each of the predictor's groups."""
        sizes = np.bincount(self.groups)
        return sizes, self._misses(self.groups, len(sizes), self.steps)

    def _tally(self, places: Int[np.ndarray, " m"], subset: Int[np.ndarray, " m"], subsets: int) -> _Tally:
        """Tally so many `subsets`, given their examples' `places` among `rows` and the `subset` of each."""
        sizes, missed = self._by_group
        miss_rates = missed / sizes[:, None]
        cells = subset, self.groups[places]
        drawn = sparse.csr_array((np.ones(len(places), int), cells), (subsets, len(sizes)))
        spread = drawn.astype(float)
        spread.data *= (sizes[drawn.indices] - drawn.data) / np.maximum(sizes[drawn.indices] - 1, 1)
        misses = self._misses(subset, subsets, self.steps[places])
        variance = spread @ (miss_rates * (1 - miss_rates))
        # Most classes have the same target.
        targets, target_of = np.unique(self.trial.rates, axis=0, return_inverse=True)
        promised = _counts(subset, target_of.ravel()[self.labels[places]], subsets, len(targets)) @ targets
        examples = np.bincount(subset, minlength=subsets)
        return _Tally(drawn, examples, misses, promised, misses - drawn @ miss_rates, variance)

    @cached_property
    def _of_slices(self) -> _Tally:
        place_of_row = np.full(self.total, -1)
        place_of_row[self.rows] = np.arange(len(self.rows))
        places = place_of_row[np.concatenate([np.zeros(0, int), *(one.rows for one in self.slices)])]
        subset = np.repeat(np.arange(len(self.slices)), [len(one.rows) for one in self.slices])
        return self._tally(places[places >= 0], subset[places >= 0], len(self.slices))

    def _p_value(self, tally: _Tally, subset: int, step: int) -> float:
        sizes, missed = self._by_group
        entries = slice(*tally.drawn.indptr[subset : subset + 2])
        groups = tally.drawn.indices[entries]
        misses = int(tally.misses[subset, step])
        return chance_of(misses, sizes[groups], missed[groups, step], tally.drawn.data[entries])

    def _beyond_luck(self, tally: _Tally, subset: int, step: int, alarm_rate: float) -> bool:
        """Whether a subset's p-value is under `alarm_rate`. Bernstein's bound settles the clear cases."""
        excess = tally.excess[subset, step]
        # The bound holds because a hypergeometric count is a sum of independent trials.
        bound = np.exp(-(excess**2) / (2 * tally.variance[subset, step] + 2 * excess / 3))
        return bool(bound < alarm_rate or self._p_value(tally, subset, step) < alarm_rate)

    @cached_property
    def _is_pair(self) -> Bool[np.ndarray, " slices"]:
        return np.array([one.is_pair for one in self.slices], bool)

    def _alarm_rate(self, place: int) -> float:
        """One slice's share of the chance of a false alarm."""
        pairs = int(self._is_pair.sum())
        if self._is_pair[place]:
            return FAMILY_ALARM_RATE * PAIRS_SHARE / pairs
        return FAMILY_ALARM_RATE * (1 - PAIRS_SHARE if pairs else 1) / (len(self.slices) - pairs)

    @cached_method
    def weak_slices(self, step: int) -> list[int]:
        """The places of the slices that are missed too often, the clearest first. None repeats another."""
        weak: list[int] = []
        for place in self._of_slices.suspicious(step, MATERIAL, np.where(self._is_pair, PAIR_WEIGHT, 1)):
            is_new = not any(self.slices[place].repeats(self.slices[other], self.total) for other in weak)
            if is_new and self._beyond_luck(self._of_slices, place, step, self._alarm_rate(place)):
                weak.append(place)
        return weak

    def coverages(self, subset: Int[np.ndarray, " n"], subsets: int, alarm_rate: float) -> Coverages:
        """Judge so many classes or subgroups, given the `subset` of each of `rows`.

        "Too low" is exact, at this `alarm_rate` for each. "Low" only advises, so the normal law gives it.
        """
        tally = self._tally(np.arange(len(self.rows)), subset.astype(int), subsets)
        deviation = np.sqrt(tally.variance)
        spare = tally.promised - tally.misses
        short = spare < -1e-6
        readings = (short & (tally.excess - 0.5 > -ndtri(SINGLE_ALARM_RATE) * deviation)).astype(int)
        # The exact test is slow, and spent only where the normal law comes near.
        near = short & (tally.excess > np.maximum(-0.75 * ndtri(alarm_rate) * deviation, 1e-6))
        for place, step in np.argwhere(near).tolist():
            if self._beyond_luck(tally, place, step, alarm_rate):
                readings[place, step] = TOO_LOW
        return Coverages(
            tally.examples, (tally.examples[:, None] - tally.misses).astype(float), spare, readings
        )

    def slice_p_value(self, place: int, step: int) -> float:
        """The chance that one slice, taken alone, would miss so often by luck."""
        return self._p_value(self._of_slices, place, step)

    def slice_coverage(self, place: int, step: int) -> Share:
        return self._of_slices.coverage(place, step)
