"""Which of confidence, the predicted classes and the pictures' measures moved, and the words for it."""

import warnings
from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from jaxcore.shift.levels import Outputs, Reference, Ties

# Past this product of the sizes, where both are over 100, the exact law is slow and its limit is close.
EXACT_PAIRS = 2 * 10**8
LISTED_CLASSES = 4


class Moved(TypedDict):
    """A figure in calibration, and among the new examples."""

    before: float
    after: float


class NamedMove(Moved):
    name: str  # of the class or the measure


def confidence_test(old: Int[np.ndarray, " n"], outputs: Outputs, ties: Ties) -> tuple[float, float]:
    """The two-sided Kolmogorov–Smirnov p-value of sorted `old` levels and new ones, and their distance.

    Each new level is taken as close to the old one of its rank as its `ties` allow.
    """
    from scipy.stats import ks_2samp  # slow to import

    count = len(outputs.levels)
    matching = old[(2 * np.arange(count) + 1) * len(old) // (2 * count)]
    new = matching.clip(np.sort(ties.low[outputs.least]), np.sort(ties.high[outputs.levels]))
    with warnings.catch_warnings():
        # SciPy gives up when rounding takes a p-value of nearly 1 over 1; its limit is as good there.
        warnings.filterwarnings("ignore", "ks_2samp: Exact calculation unsuccessful")
        test = ks_2samp(old, new, method="exact" if len(old) * len(new) <= EXACT_PAIRS else "asymp")
    return float(test.pvalue), float(test.statistic)


def _smaller_tails(old: Int[np.ndarray, " k"], new: Int[np.ndarray, " k"]) -> Float[np.ndarray, " k"]:
    """Each class's smaller tail in Fisher's test of old and new counts. SciPy takes up to 1 ms a class."""
    both = old + new
    # Every count that each class could have among the new examples, end to end.
    owner = np.repeat(np.arange(len(both)), both + 1)
    starts = np.cumsum(both + 1) - both - 1
    drawn = np.arange(len(owner)) - starts[owner]
    left = both[owner] - drawn
    # Where a count is impossible, gammaln is infinite and the mass is 0.
    log_mass = -special.gammaln(np.stack([drawn, new.sum() - drawn, left, old.sum() - left]) + 1).sum(axis=0)
    mass = np.exp(log_mass - np.maximum.reduceat(log_mass, starts)[owner])
    low, high = (np.bincount(owner, mass * side) for side in (drawn <= new[owner], drawn >= new[owner]))
    return np.minimum(low, high) / np.bincount(owner, mass)


def class_test(
    old: Reference, guesses: Int[np.ndarray, " m"], alpha: float
) -> tuple[float | None, list[NamedMove]]:
    """Fisher's two-sided exact test of each class's share of the top labels, with Bonferroni's correction.

    Gives the least p-value, or None without old counts; and the classes with p ≤ `alpha`, largest move first.
    """
    if (counts := old.guess_counts) is None:
        return None, []
    new = np.bincount(guesses, minlength=len(counts))
    present = np.count_nonzero(counts + new)
    # The tests of two classes are one and the same.
    p_values = np.minimum(2 * _smaller_tails(counts, new) * (present if present > 2 else 1), 1)
    before = counts / counts.sum()
    after = new / new.sum()
    return float(p_values.min()), [
        {"name": old.titles[y], "before": float(before[y]), "after": float(after[y])}
        for y in np.argsort(-abs(after - before), kind="stable")
        if p_values[y] <= alpha
    ]


def moved_measures(old: Reference, values: Float[np.ndarray, "m measures"], alpha: float) -> list[NamedMove]:
    """The medians of the pictures' measures that fail a Kolmogorov–Smirnov test, the furthest moved first."""
    moves: list[tuple[float, NamedMove]] = []
    for (name, quantiles), column in zip(old.measures.items(), values.T, strict=True):
        if not len(new := np.sort(column[~np.isnan(column)])):
            continue
        known = np.array(quantiles, new.dtype)
        points = np.append(known, new)
        gaps = np.subtract(*(one.searchsorted(points, "right") / len(one) for one in (known, new)))
        limit = np.sqrt(np.log(2 * len(old.measures) / alpha) / 2 * (1 / len(old.levels) + 1 / len(new)))
        # The quantiles give the old distribution only to within one step.
        if (distance := abs(gaps).max()) > limit + 1 / (len(known) - 1):
            moved = NamedMove(name=name, before=float(np.median(known)), after=float(np.median(new)))
            moves.append((distance, moved))
    return [moved for _, moved in sorted(moves, key=lambda pair: -pair[0])]


def _move(moved: Moved, form: str) -> str:
    before = format(moved["before"], form)
    after = format(moved["after"], form)
    if before == after:
        return f"is still {after}, but the spread has changed"
    return f"{'rose' if moved['after'] > moved['before'] else 'fell'} from {before} to {after}"


def moves_text(
    confidence: Moved | None, classes: Sequence[NamedMove], measures: Sequence[NamedMove] = ()
) -> str:
    """Clauses that say what moved.

    >>> moves_text(None, [{"name": "cat", "before": 0.04, "after": 0.4}])
    '“cat” rose from 4.0% to 40.0% of the predictions'
    """
    parts = [f"the mean top probability {_move(confidence, '.1%')}"] if confidence else []
    parts += [f"“{one['name']}” {_move(one, '.1%')} of the predictions" for one in classes[:LISTED_CLASSES]]
    if rest := classes[LISTED_CLASSES:]:
        parts.append(f"{len(rest):,} more of the classes moved")
    parts += [f"the pictures' median {one['name']} {_move(one, '.3g')}" for one in measures]
    return "; ".join(parts)
