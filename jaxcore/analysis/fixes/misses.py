"""Which parts of the data a predictor misses more often than luck can explain, judged on all the rows."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import gammaln

from jaxcore.analysis.fixes.slices import Slice, overlap
from jaxcore.analysis.subgroups import FAMILY_LEVEL
from jaxcore.analysis.trial import Trial
from jaxcore.conformal import Panel, Share

# A slice is reported only if it misses so many times as often as was promised.
MATERIAL = 1.5
# The pairs of categories share this much of the false alarms. A pair must be clearly stronger than a single
# category that it overlaps, to be named in its place.
PAIRS_SHARE, PAIR_WEIGHT = 0.2, 0.8


def tail(
    misses: int, sizes: Int[np.ndarray, " g"], missed: Int[np.ndarray, " g"], drawn: Int[np.ndarray, " g"]
) -> float:
    """The chance of so many misses, when `drawn` come at random from each group: a sum of hypergeometrics.

    >>> round(tail(2, *np.array([[4], [2], [2]])), 4)
    0.1667
    """
    least, most = np.maximum(drawn + missed - sizes, 0), np.minimum(drawn, missed)
    misses, pmf = misses - least.sum(), np.ones(1)
    for size, bad, taken, low, high in np.stack([sizes, missed, drawn, least, most])[
        :, most > least
    ].T.tolist():
        count = np.arange(low, high + 1)
        logs = -gammaln(np.stack([count, bad - count, taken - count, size - bad - taken + count]) + 1).sum(
            axis=0
        )
        pmf = np.convolve(pmf, (own := np.exp(logs - logs.max())) / own.sum())
        kept = np.flatnonzero(pmf > 1e-30)
        misses, pmf = misses - kept[0], pmf[kept[0] : kept[-1] + 1]
    return float(min(pmf[max(misses, 0) :].sum(), 1))


def _levels_below(
    p_values: Float[np.ndarray, " n"], levels: Float[np.ndarray, "rows e"], places: Int[np.ndarray, " n"]
) -> Int[np.ndarray, " n"]:
    """For each p-value, how many levels of its own ascending row it exceeds: a binary search."""
    steps, width = np.zeros(len(places), int), levels.shape[1]
    before = places.astype(int) * width - 1
    for bit in reversed(range(width.bit_length())):
        probe = np.minimum(steps + 2**bit, width)
        np.copyto(steps, probe, where=p_values > levels.take(before + probe))
    return steps


class _Tally(NamedTuple):
    """For each part: its examples in each group, and its misses against those of a random part."""

    drawn: Int[np.ndarray, "parts g"]
    misses: Int[np.ndarray, "parts e"]
    promised: Float[np.ndarray, "parts e"]
    excess: Float[np.ndarray, "parts e"]
    variance: Float[np.ndarray, "parts e"]

    def coverage(self, part: int, step: int) -> Share:
        count = int(self.drawn[part].sum())
        return Share(count - int(self.misses[part, step]), count)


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
    _weak: dict[int, list[int]] = field(default_factory=dict, init=False)

    @staticmethod
    def of(trial: Trial, panel: Panel | None, slices: list[Slice]) -> "Misses":
        """With a `panel`, each example is set against all the others. Without, test rows keep their sets."""
        fitted, law = trial.fitted, trial.law
        rows = (cases := panel.cases if panel else trial.cohort.cases).one_a_unit()
        labels, cells = cases.labels[rows], cases.cells(len(fitted.classes))[rows]
        groups = np.asarray(law.cells.of_class)[cells]
        groups = (np.cumsum(np.bincount(groups) > 0) - 1)[groups]  # numbered from 0, without a sort
        if not panel:
            return Misses(
                trial, slices, len(cases.labels), rows, labels, groups, trial.outcomes.steps[rows].astype(int)
            )
        p_values, levels, places = panel.pooled(trial.name, rows, groups), trial.rates, labels
        if not trial.promise.cuts_at_epsilon(trial.target):
            levels, places = np.asarray(law.cutoffs, float) / (np.asarray(law.cells.size)[:, None] + 1), cells
        steps = _levels_below(p_values, levels, places)
        if fitted.method.target.never_empty:
            steps[panel.guesses[rows] == labels] = levels.shape[1]
        return Misses(trial, slices, len(cases.labels), rows, labels, groups, steps)

    def _misses(
        self, part: Int[np.ndarray, " some"], parts: int, steps: Int[np.ndarray, " some"]
    ) -> Int[np.ndarray, "parts e"]:
        width = self.trial.rates.shape[1] + 1
        return (
            np.bincount(part * width + steps, minlength=parts * width)
            .reshape(parts, width)
            .cumsum(axis=1)[:, :-1]
        )

    @cached_property
    def _by_group(self) -> tuple[Int[np.ndarray, " g"], Int[np.ndarray, "g e"]]:
        sizes = np.bincount(self.groups)
        return sizes, self._misses(self.groups, len(sizes), self.steps)

    def _tally(self, part: Int[np.ndarray, " some"], places: Int[np.ndarray, " some"], parts: int) -> _Tally:
        """Each of `places`, among `rows`, belongs to its `part`."""
        (sizes, missed), rates = self._by_group, self.trial.rates

        def counts(of: Int[np.ndarray, " n"], width: int) -> Int[np.ndarray, "parts width"]:
            return np.bincount(part * width + of[places], minlength=parts * width).reshape(parts, width)

        drawn, misses, share = (
            counts(self.groups, len(sizes)),
            self._misses(part, parts, self.steps[places]),
            missed / sizes[:, None],
        )
        variance = (drawn * (sizes - drawn) / np.maximum(sizes - 1, 1)) @ (share * (1 - share))
        # Most classes share one row of rates.
        distinct, kind = np.unique(rates, axis=0, return_inverse=True)
        promised = counts(kind.ravel()[self.labels], len(distinct)) @ distinct
        return _Tally(drawn, misses, promised, misses - drawn @ share, variance)

    @cached_property
    def _slices(self) -> _Tally:
        place_of_row = np.full(self.total, -1)
        place_of_row[self.rows] = np.arange(len(self.rows))
        places = place_of_row[np.concatenate([np.zeros(0, int), *(one.rows for one in self.slices)])]
        part = np.repeat(np.arange(len(self.slices)), [len(one.rows) for one in self.slices])
        return self._tally(part[places >= 0], places[places >= 0], len(self.slices))

    @cached_property
    def _classes(self) -> _Tally:
        return self._tally(self.labels.astype(int), np.arange(len(self.rows)), len(self.trial.rates))

    def _tail(self, found: _Tally, part: int, step: int) -> float:
        sizes, missed = self._by_group
        return tail(int(found.misses[part, step]), sizes, missed[:, step], found.drawn[part])

    def _unlucky(self, found: _Tally, part: int, step: int, level: float) -> bool:
        """Bernstein's bound settles the clear cases, as a hypergeometric is a sum of independent trials."""
        excess, variance = found.excess[part, step], found.variance[part, step]
        bound = np.exp(-(excess**2) / (2 * variance + 2 * excess / 3))
        return bool(bound < level or self._tail(found, part, step) < level)

    def _suspicious(self, found: _Tally, step: int, times: float, weights: Any = 1) -> list[int]:
        """The parts that miss `times` as often as promised, and more than the rest, the strongest first."""
        misses, promised, excess, variance = (one[:, step] for one in found[1:])
        strength = excess / np.sqrt(np.maximum(variance, 1e-12))
        parts = np.flatnonzero(
            (misses >= times * promised) & (misses > promised) & (excess > 1e-6) & (strength > 1.5)
        )
        return parts[np.argsort(-(weights * strength)[parts].round(9), kind="stable")].tolist()

    @cached_property
    def _is_pair(self) -> Bool[np.ndarray, " slices"]:
        return np.array([len(one.columns) > 1 for one in self.slices], bool)

    def _level(self, part: int) -> float:
        """One slice's chance of a false alarm. The many pairs share a fifth, and so hardly weaken the rest."""
        pairs = int(self._is_pair.sum())
        if self._is_pair[part]:
            return FAMILY_LEVEL * PAIRS_SHARE / pairs
        return FAMILY_LEVEL * (1 - PAIRS_SHARE if pairs else 1) / (len(self.slices) - pairs)

    def weak_slices(self, step: int) -> list[int]:
        """Places among the slices, the strongest first. Of overlapping slices, only the strongest."""
        if step not in self._weak:
            weak = self._weak[step] = []
            for part in self._suspicious(
                self._slices, step, MATERIAL, np.where(self._is_pair, PAIR_WEIGHT, 1)
            ):
                rows = self.slices[part].rows
                new = not any(overlap(rows, self.slices[stronger].rows, self.total) for stronger in weak)
                if new and self._unlucky(self._slices, part, step, self._level(part)):
                    weak.append(part)
        return self._weak[step]

    def weak_classes(self, step: int) -> list[int]:
        """The classes that are too low, the strongest first."""
        level = FAMILY_LEVEL / int(self._classes.drawn.any(axis=1).sum())
        suspicious = self._suspicious(self._classes, step, 1)
        return [label for label in suspicious if self._unlucky(self._classes, label, step, level)]

    def p_value(self, part: int, step: int) -> float:
        """The chance that one slice, taken alone, would miss so often by luck."""
        return self._tail(self._slices, part, step)

    def slice_coverage(self, part: int, step: int) -> Share:
        return self._slices.coverage(part, step)

    def class_coverage(self, label: int, step: int) -> Share:
        return self._classes.coverage(label, step)
