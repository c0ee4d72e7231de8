"""What chance alone allows a valid predictor.

A group with n calibration and m test examples makes BetaBinomial(m, l, n + 1 − l) errors, l = ⌊ε(n + 1)⌋.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import fft, special

from jaxcore.conformal.groups import Groups
from jaxcore.display import Table, as_data_frame, as_text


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


def error_pmf(n: int, m: int, cutoffs: Float[np.ndarray, " e"]) -> Float[np.ndarray, "e counts"]:
    """One group's errors. A fractional cutoff mixes its two neighbours: right in mean, a little wide."""
    log_factorial = special.gammaln(np.arange(n + m + 2) + 1)

    def log_ways(examples: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        # Exchangeability makes every way of dropping test scores between calibration scores equally likely.
        ways = log_factorial[examples + gaps - 1] - log_factorial[examples] - log_factorial[gaps - 1]
        return np.where(gaps > 0, ways, np.where(examples == 0, 0, -np.inf))

    def at(floor: np.ndarray) -> np.ndarray:
        errors, gaps = np.arange(m + 1), floor.astype(int)[:, None]
        total = log_ways(np.array(m), np.array(n + 1))
        return np.exp(log_ways(errors, gaps) + log_ways(m - errors, n + 1 - gaps) - total)

    weight = (cutoffs.astype(float) % 1)[:, None]
    if not weight.any():
        return at(cutoffs)
    return (1 - weight) * at(np.floor(cutoffs)) + weight * at(np.ceil(cutoffs))


def _alike(
    n: Int[np.ndarray, " g"], m: Int[np.ndarray, " g"], cutoffs: Float[np.ndarray, "g e"]
) -> Iterator[tuple[Int[np.ndarray, " alike"], Float[np.ndarray, "e counts"]]]:
    """The members of each distinct (n, m) with m > 0, and their distribution of errors."""
    for size, tested in np.unique(np.stack([n, m], axis=1)[m > 0], axis=0).tolist():
        members = np.flatnonzero((n == size) & (m == tested))
        yield members, error_pmf(size, tested, cutoffs[members[0]])


def _sum_of(terms: list[tuple[Float[np.ndarray, "e _"], int]]) -> Float[np.ndarray, "e counts"]:
    """The distribution of a sum of independent counts, given as (pmf, copies)."""
    if len(terms) > 2:
        terms = [(_sum_of(terms[::2]), 1), (_sum_of(terms[1::2]), 1)]
    length = sum((pmf.shape[1] - 1) * copies for pmf, copies in terms) + 1
    size = fft.next_fast_len(length, real=True)
    spectrum = np.prod([fft.rfft(pmf, size) ** copies for pmf, copies in terms], axis=0)
    return np.maximum(fft.irfft(spectrum, size)[:, :length], 0)


def chance(
    groups: Groups, tested: Int[np.ndarray, " k"], cutoffs: Float[np.ndarray, "k e"], epsilons: list[Fraction]
) -> Chance:
    """For test examples that number `tested` in each class."""
    sizes = np.asarray(groups.size)
    _, firsts, group = np.unique(np.asarray(groups.of_class), return_index=True, return_inverse=True)
    in_group = np.bincount(group, tested).astype(int)
    pmf = _sum_of([(one, len(members)) for members, one in _alike(sizes[firsts], in_group, cutoffs[firsts])])
    target = np.array([float(epsilon) for epsilon in epsilons])[:, None]
    gaps = sum(
        len(members) * (one * np.abs(np.linspace(0, 1, one.shape[1]) - target)).sum(axis=1)
        for members, one in _alike(sizes, tested, cutoffs)
    )
    error = tested @ (cutoffs.astype(float) / (sizes[:, None] + 1)) / tested.sum()
    low, high = np.divide(central_counts(pmf, 0.95), tested.sum())
    return Chance(pmf, error, 100 * np.asarray(gaps) / np.count_nonzero(tested), low, high)


def class_tails(
    sizes: Int[np.ndarray, " k"],
    tested: Int[np.ndarray, " k"],
    cutoffs: Float[np.ndarray, "k e"],
    covered: Int[np.ndarray, "k e"],
) -> Float[np.ndarray, "k e"]:
    """The chance of at least as many errors as each class made, were it covered as its group is."""
    tails = np.ones(covered.shape)
    for members, pmf in _alike(sizes, tested, cutoffs):
        tails[members] = pmf[:, ::-1].cumsum(axis=1)[np.arange(len(pmf)), covered[members]]
    return tails
