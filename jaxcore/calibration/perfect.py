"""The ECE that a perfectly calibrated model would show, by drawing labels from the model's own probabilities.

This is the consistency resampling of Bröcker and Smith (2007).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxcore.calibration.bins import Binned, nearly_normal, normal_draws

LEVEL = 0.05


class IfPerfect(NamedTuple):
    mean: float
    high: float  # which it stays under 19 times in 20
    p_value: float  # of the measured ECE

    @property
    def distinct(self) -> bool:
        """Whether the measured ECE can be told from a perfect model's."""
        return self.p_value <= LEVEL


def _drawn_hits(binned: Binned, draws: int, rng: np.random.Generator) -> Iterator[Int[np.ndarray, " m"]]:
    """In each draw, an example's label falls on one of its entries, with that entry's mass as the chance."""
    rows, bins = len(binned.bins), len(binned.edges)
    # The rows lie end to end, two apart. A last entry, in no bin, takes what mass is left.
    starts = 2.0 * np.arange(rows)
    ends = (starts[:, None] + np.column_stack([binned.mass.cumsum(axis=1), np.full(rows, 1.5)])).ravel()
    bin_of = np.column_stack([binned.bins, np.full(rows, bins)]).ravel()
    firsts, first_ends = binned.bins[:, 0].copy(), ends[:: len(ends) // rows].copy()

    def count(hit_bins: Int[np.ndarray, " hits"]) -> Int[np.ndarray, " m"]:
        return np.bincount(hit_bins, minlength=bins + 1)[:bins]

    all_first = count(firsts)
    for _ in range(draws):
        # Most labels fall on their first entry, so only the others are searched for.
        lots = starts + rng.random(rows)
        others = np.flatnonzero(lots > first_ends)
        yield all_first + count(bin_of[np.searchsorted(ends, lots[others])]) - count(firsts[others])


def if_perfect(binned: Binned, draws: int, seed: int) -> IfPerfect:
    """The ECE under labels that are drawn from the model. With many examples, the bins' totals are drawn."""
    mass, rng, total = binned.by_example(binned.mass), np.random.default_rng(seed), binned.counts.sum()
    expected = mass.sum(axis=1)
    if nearly_normal(expected.sum() - (mass**2).sum(), len(expected)):
        hits = normal_draws(expected, np.diag(expected) - (mass @ mass.T).toarray(), draws, rng)
    else:
        hits = _drawn_hits(binned, draws, rng)
    found = np.bincount(binned.bins[binned.hits], minlength=len(expected))
    eces = np.array([np.abs(one - expected).sum() for one in hits]) / total
    p_value = (1 + np.count_nonzero(eces >= np.abs(found - expected).sum() / total - 1e-15)) / (1 + draws)
    return IfPerfect(float(eces.mean()), float(np.quantile(eces, 1 - LEVEL)), float(p_value))
