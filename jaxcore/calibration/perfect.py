"""The ECE that a perfectly calibrated model would show, by drawing labels from the model's own probabilities.

This is the consistency resampling of Bröcker and Smith (2007).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxcore.calibration.bins import Binned, nearly_normal, normal_draws

SIGNIFICANCE = 0.05


class IfPerfect(NamedTuple):
    mean: float  # of a perfect model's ECE
    high: float  # which that ECE stays under 19 times in 20
    p_value: float  # of the measured ECE

    @property
    def distinct(self) -> bool:
        """Whether the measured ECE can be told from a perfect model's."""
        return self.p_value <= SIGNIFICANCE


def _drawn_hits(binned: Binned, draws: int, rng: np.random.Generator) -> Iterator[Int[np.ndarray, " m"]]:
    """Each bin's hits in each draw. An example's label falls on an entry with the chance of its mass."""
    rows = len(binned.bins)
    bins = len(binned.edges)
    # The rows lie end to end, two apart. A last entry, in no bin, takes what mass is left.
    starts = 2.0 * np.arange(rows)
    ends = (starts[:, None] + np.column_stack([binned.mass.cumsum(axis=1), np.full(rows, 1.5)])).ravel()
    bin_of = np.column_stack([binned.bins, np.full(rows, bins)]).ravel()
    for _ in range(draws):
        yield np.bincount(bin_of[np.searchsorted(ends, starts + rng.random(rows))], minlength=bins + 1)[:bins]


def if_perfect(binned: Binned, draws: int, seed: int) -> IfPerfect:
    """The ECE under labels that are drawn from the model. With many examples, the bins' totals are drawn."""
    rng = np.random.default_rng(seed)
    mass = binned.by_example(binned.mass)
    expected = mass.sum(axis=1)
    if nearly_normal(expected.sum() - (mass**2).sum(), len(expected)):
        hits = normal_draws(expected, np.diag(expected) - (mass @ mass.T).toarray(), draws, rng)
    else:
        hits = _drawn_hits(binned, draws, rng)
    measured = np.bincount(binned.bins[binned.hits], minlength=len(expected))
    eces = np.array([np.abs(by_bin - expected).sum() for by_bin in (measured, *hits)]) / binned.counts.sum()
    p_value = np.mean(eces >= eces[0] - 1e-15)
    return IfPerfect(float(eces[1:].mean()), float(np.quantile(eces[1:], 1 - SIGNIFICANCE)), float(p_value))
