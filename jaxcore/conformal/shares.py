"""Shares of examples, such as an accuracy, with intervals and tests that allow for units."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int
from scipy import special


class Share(NamedTuple):
    """`hits` in so many independent trials. Where examples come in units, both are effective numbers."""

    hits: float
    trials: float

    @staticmethod
    def of(hits: Bool[np.ndarray, " n"], units: Int[np.ndarray, " n"] | None = None) -> "Share":
        """The share of examples that are hits, counted as so many trials as its variance over units allows.

        That is Korn and Graubard's (1998) count, but never above Kish's, which takes a unit's examples
        to be alike: a few large units that happen to agree would otherwise hide their variance.

        >>> Share.of(np.arange(6) < 3, units=np.array([0, 0, 0, 1, 2, 3]))
        Share(hits=1.125, trials=2.25)
        """
        if units is None or not len(hits):
            return Share(float(hits.sum()), len(hits))
        unit = np.unique(units, return_inverse=True)[1]
        sizes = np.bincount(unit)
        share = hits.mean()
        count = len(hits) ** 2 / (sizes**2).sum()
        if len(sizes) > 1 and (spread := ((np.bincount(unit, hits) - share * sizes) ** 2).sum()):
            count = min(count, share * (1 - share) * len(hits) ** 2 / spread * (1 - 1 / len(sizes)))
        return Share(float(share * count), float(count))

    @property
    def misses(self) -> float:
        return self.trials - self.hits

    @property
    def value(self) -> float | None:
        return self.hits / self.trials if self.trials else None

    def at_most(self, rate: float) -> float:
        """The binomial chance of this many hits or fewer, if each trial hits with probability `rate`."""
        return float(special.betaincc(self.hits + 1, self.misses, rate)) if self.misses > 1e-9 else 1.0

    def at_least(self, rate: float) -> float:
        """The binomial chance of this many hits or more, if each trial hits with probability `rate`."""
        return Share(self.misses, self.trials).at_most(1 - rate)

    def interval(self) -> list[float]:
        """The 95% interval of Clopper and Pearson (1934)."""
        low = special.betaincinv(self.hits, self.misses + 1, 0.025) if self.hits > 1e-9 else 0
        high = special.betaincinv(self.hits + 1, self.misses, 0.975) if self.misses > 1e-9 else 1
        return [float(low), float(high)]
