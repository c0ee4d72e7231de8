"""Reliability: probabilities sorted into bins, and how far each bin is from its accuracy."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse, special

from jaxcore.calibration.softmax import Leading
from jaxcore.display import Table, as_data_frame, as_text
from jaxcore.errors import checked_count

READINGS = ("top-label", "all-class")
BINNINGS = ("width", "mass")
MAX_BINS = 100_000
# Past 1, so that a probability of exactly 1 falls in the last bin.
LAST_EDGE = 1 + 1e-8


class Reliability(NamedTuple):
    """An empty bin has zeros."""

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

    __repr__, to_pandas = as_text, as_data_frame  # type: ignore[misc]


def binomial_interval(
    hits: Int[np.ndarray, "*shape"], trials: Int[np.ndarray, "*shape"], level: float = 0.95
) -> tuple[Float[np.ndarray, "*shape"], Float[np.ndarray, "*shape"]]:
    """The exact interval of Clopper and Pearson (1934)."""
    misses, tail = trials - hits, (1 - level) / 2
    low = np.where(hits > 0, special.betaincinv(np.maximum(hits, 1), misses + 1, tail), 0.0)
    return low, np.where(misses > 0, special.betaincinv(hits + 1, np.maximum(misses, 1), 1 - tail), 1.0)


def width_edges(num_bins: int) -> Float[np.ndarray, " m"]:
    return np.linspace(0, LAST_EDGE, checked_count("num_bins", num_bins, most=MAX_BINS) + 1)[1:]


def mass_edges(values: Float[np.ndarray, "n l"], num_bins: int) -> Float[np.ndarray, " m"]:
    """Bins with equal counts, except that equal values stay together."""
    starts = values.size * np.arange(1, checked_count("num_bins", num_bins, most=MAX_BINS)) // num_bins
    return np.append(np.sort(values, axis=None)[starts], LAST_EDGE)


def nearly_normal(variance: float, bins: int) -> bool:
    """Whether the bins' totals, with this variance between them, may be drawn from their normal limit.

    That limit misjudges a thin bin's mean gap by under 0.1 examples. From here on, such errors in every bin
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
        n, gaps = len(self.bins), self.by_example(self.hits - self.mass)
        rng, total = np.random.default_rng(seed), gaps.sum(axis=1)
        sums: Iterable[np.ndarray]
        if nearly_normal((gaps**2).sum() - total @ total / n, len(total)):
            sums = normal_draws(total, (gaps @ gaps.T).toarray() - np.outer(total, total) / n, resamples, rng)
        else:
            sums = (gaps @ np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(resamples))
        eces = np.array([np.abs(one).sum() for one in sums]) / self.counts.sum()
        low, high = np.quantile(eces, [(1 - level) / 2, (1 + level) / 2])
        return float(low), float(high)


def bin_forecasts(
    values: Float[np.ndarray, "n l"], hits: Bool[np.ndarray, "n l"], edges: Float[np.ndarray, " m"]
) -> Binned:
    return Binned(edges, np.digitize(values, edges), np.broadcast_to(1, values.shape), values, hits)


def bin_leading(lead: Leading, reading: str, classes: int, edges: Float[np.ndarray, " m"]) -> Binned:
    """For the all-class reading, the classes that `lead` leaves out make one entry in the first bin."""
    values, hits = np.asarray(lead.probabilities), np.asarray(lead.hits)
    if reading == "top-label":
        return bin_forecasts(values[:, :1], hits[:, :1], edges)
    binned, rest = bin_forecasts(values, hits, edges), classes - values.shape[1]
    if not rest:
        return binned
    lump = 0, rest, np.maximum(1 - values.sum(axis=1), 0), ~hits.any(axis=1)
    columns = zip(binned[1:], lump, strict=True)
    return Binned(
        edges, *(np.column_stack([part, np.broadcast_to(last, len(part))]) for part, last in columns)
    )
