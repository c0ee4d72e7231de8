"""The ECE that a perfectly calibrated model would show, by drawing labels from the model's own probabilities.

This is the consistency resampling of Bröcker and Smith (2007).
"""

from typing import NamedTuple

import numpy as np

from jaxcore.calibration.bins import Binned

LEVEL = 0.05


class IfPerfect(NamedTuple):
    mean: float
    high: float  # which it stays under 19 times in 20
    p_value: float  # of the measured ECE

    @property
    def distinct(self) -> bool:
        """Whether the measured ECE can be told from a perfect model's."""
        return self.p_value <= LEVEL


def if_perfect(binned: Binned, draws: int, seed: int) -> IfPerfect:
    """In each draw, an example's label falls on one of its entries, with that entry's mass as the chance."""
    rows, bins = len(binned.bins), len(binned.edges)
    expected = np.bincount(binned.bins.ravel(), binned.mass.ravel(), bins)
    # The rows lie end to end, two apart. A last entry, in no bin, takes what mass is left.
    starts = 2.0 * np.arange(rows)
    ends = (starts[:, None] + np.column_stack([binned.mass.cumsum(axis=1), np.full(rows, 1.5)])).ravel()
    bin_of = np.column_stack([binned.bins, np.full(rows, bins)]).ravel()
    rng, total = np.random.default_rng(seed), binned.counts.sum()

    firsts, first_ends = binned.bins[:, 0].copy(), ends[:: len(ends) // rows].copy()

    def count(hit_bins: np.ndarray) -> np.ndarray:
        return np.bincount(hit_bins, minlength=bins + 1)[:bins]

    def moved() -> np.ndarray:
        """Most labels fall on their first entry, so only the others are searched for."""
        lots = starts + rng.random(rows)
        others = np.flatnonzero(lots > first_ends)
        return count(bin_of[np.searchsorted(ends, lots[others])]) - count(firsts[others])

    hits = np.array(
        [count(binned.bins[binned.hits]), *(count(firsts) + np.array([moved() for _ in range(draws)]))]
    )
    measured, *simulated = np.abs(hits - expected).sum(axis=1) / total
    eces = np.array(simulated)
    p_value = (1 + np.count_nonzero(eces >= measured - 1e-15)) / (1 + draws)
    return IfPerfect(float(eces.mean()), float(np.quantile(eces, 1 - LEVEL)), float(p_value))
