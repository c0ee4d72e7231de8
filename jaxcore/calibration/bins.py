"""Reliability: probabilities sorted into bins, and how far each bin is from its accuracy."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse, special

from jaxcore.calibration.softmax import Leading
from jaxcore.display import Table, shown_as_table
from jaxcore.errors import checked_count

READINGS = ("top-label", "all-class")
BINNINGS = ("width", "mass")
MAX_BINS = 100_000
# Past 1, so that a probability of exactly 1 falls in the last bin.
LAST_EDGE = 1 + 1e-8


@shown_as_table
class Reliability(NamedTuple):
    """The bins of a reliability diagram. An empty bin's accuracy and confidence are 0."""

    edges: Float[np.ndarray, " m"]  # each bin's right edge, which it does not include
    counts: Int[np.ndarray, " m"]
    accuracy: Float[np.ndarray, " m"]
    confidence: Float[np.ndarray, " m"]

    @property
    def ece(self) -> float:
        """Σ (bin's share) · |accuracy − confidence|."""
        return float(self.counts @ np.abs(self.accuracy - self.confidence) / self.counts.sum())

    @property
    def mce(self) -> float:
        """The largest |accuracy − confidence|."""
        return float(np.abs(self.accuracy - self.confidence).max())

    def intervals(self, level: float = 0.95) -> tuple[Float[np.ndarray, " m"], Float[np.ndarray, " m"]]:
        return binomial_interval(np.rint(self.accuracy * self.counts).astype(int), self.counts, level)

    def table(self) -> Table:
        return Table.of(**self._asdict())


def binomial_interval(
    hits: Int[np.ndarray, "*shape"], trials: Int[np.ndarray, "*shape"], level: float = 0.95
) -> tuple[Float[np.ndarray, "*shape"], Float[np.ndarray, "*shape"]]:
    """The exact interval of Clopper and Pearson (1934)."""
    misses = trials - hits
    tail = (1 - level) / 2
    low = np.where(hits > 0, special.betaincinv(np.maximum(hits, 1), misses + 1, tail), 0.0)
    return low, np.where(misses > 0, special.betaincinv(hits + 1, np.maximum(misses, 1), 1 - tail), 1.0)


def width_edges(num_bins: int) -> Float[np.ndarray, " m"]:
    return np.linspace(0, LAST_EDGE, checked_count("num_bins", num_bins, most=MAX_BINS) + 1)[1:]


def mass_edges(values: Float[np.ndarray, "n l"], num_bins: int) -> Float[np.ndarray, " m"]:
    """The right edges of bins with equal counts, except that equal values stay together."""
    starts = values.size * np.arange(1, checked_count("num_bins", num_bins, most=MAX_BINS)) // num_bins
    return np.append(np.sort(values, axis=None)[starts], LAST_EDGE)


def nearly_normal(variance: float, bins: int) -> bool:
    """Whether the bins' totals may be drawn from a normal distribution, given the sum of their variances.

    That misjudges a thin bin's mean gap by under 0.1 examples. Above this variance, such errors in every bin
    together are a small part of the spread of ECE.
    """
    return bool(variance >= max(2 * bins, 30) ** 2)


def normal_draws(
    mean: Float[np.ndarray, " m"], covariance: Float[np.ndarray, "m m"], count: int, rng: np.random.Generator
) -> Iterable[Float[np.ndarray, " m"]]:
    return rng.multivariate_normal(mean, covariance, count, check_valid="ignore", method="eigh")


class Binned(NamedTuple):
    """Each example's forecasts in their bins. An entry stands for `counts` forecasts that total `mass`."""

    edges: Float[np.ndarray, " m"]
    bins: Int[np.ndarray, "n l"]
    counts: Int[np.ndarray, "n l"]
    mass: Float[np.ndarray, "n l"]
    hits: Bool[np.ndarray, "n l"]

    def reliability(self) -> Reliability:
        counts, mass, hits = (
            np.bincount(self.bins.ravel(), values.ravel(), len(self.edges))
            for values in (self.counts, self.mass, self.hits)
        )
        divisor = np.maximum(counts, 1)
        return Reliability(self.edges, counts.astype(np.int64), hits / divisor, mass / divisor)

    def by_example(self, values: Float[np.ndarray, "n l"]) -> sparse.csr_array:
        """Each example's total of `values` in each bin, with a row for each bin."""
        n, width = self.bins.shape
        places = self.bins.ravel(), np.repeat(np.arange(n), width)
        return sparse.csr_array((values.ravel(), places), shape=(len(self.edges), n))

    def ece_interval(self, level: float, resamples: int, seed: int) -> tuple[float, float]:
        """A percentile bootstrap over examples, with the bins held fixed."""
        n = len(self.bins)
        rng = np.random.default_rng(seed)
        gaps = self.by_example(self.hits - self.mass)
        total = gaps.sum(axis=1)
        sums: Iterable[np.ndarray]
        if nearly_normal((gaps**2).sum() - total @ total / n, len(total)):
            sums = normal_draws(total, (gaps @ gaps.T).toarray() - np.outer(total, total) / n, resamples, rng)
        else:
            sums = (gaps @ np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(resamples))
        eces = np.array([np.abs(by_bin).sum() for by_bin in sums]) / self.counts.sum()
        low, high = np.quantile(eces, [(1 - level) / 2, (1 + level) / 2])
        return float(low), float(high)


def bin_forecasts(
    values: Float[np.ndarray, "n l"], hits: Bool[np.ndarray, "n l"], edges: Float[np.ndarray, " m"]
) -> Binned:
    return Binned(edges, np.digitize(values, edges), np.broadcast_to(1, values.shape), values, hits)


def bin_leading(lead: Leading, reading: str, classes: int, edges: Float[np.ndarray, " m"]) -> Binned:
    """Bin each row's top probability, or all of them. Those not in `lead` are one entry in bin 0."""
    values = np.asarray(lead.probabilities)
    hits = np.asarray(lead.hits)
    if reading == "top-label":
        return bin_forecasts(values[:, :1], hits[:, :1], edges)
    binned = bin_forecasts(values, hits, edges)
    if not (omitted := classes - values.shape[1]):
        return binned
    entry = np.broadcast_arrays(0, omitted, np.maximum(1 - values.sum(axis=1), 0), ~hits.any(axis=1))
    return Binned(edges, *map(np.column_stack, zip(binned[1:], entry, strict=True)))
