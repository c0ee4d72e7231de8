"""Examples that share a patient or the like, and fare alike. They are less evidence than their number."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.special import gammaincc

from jaxcore.columns import Column, folded
from jaxcore.data.run import Run
from jaxcore.data.schema.echoes import centred_ranks
from jaxcore.data.schema.further import columns_with
from jaxcore.data.schema.roles import Role

# A column is a candidate with so many repeated values; or with fewer, if each value has one label.
FEWEST_GROUPS = 20
FEWEST_PURE_GROUPS = 5
LEAST_EFFECT = 1.5
FALSE_ALARM = 0.01


class Relation(NamedTuple):
    unit: str  # what --unit would be given
    groups: int
    effect: float  # how many of these examples are worth one unrelated example


def _ease(run: Run) -> Float[np.ndarray, " n"]:
    """Each example's rank in its class by the true label's probability, from −0.5 to 0.5."""
    ease = np.zeros(run.count)
    by_class = np.argsort(run.labels, kind="stable")
    for rows in np.split(by_class, np.bincount(run.labels).cumsum()[:-1]):
        ease[rows] = centred_ranks(run.true_log_odds[rows]) / max(len(rows), 1)
    return ease


def effect_of(ease: Float[np.ndarray, " n"], groups: Int[np.ndarray, " n"]) -> tuple[float, float]:
    """The design effect, Σ_groups (Σ r)² / Σ r², and the chance of so large a one among unrelated examples.

    That chance is from the gamma distribution with the variance and skew of the sum over pairs.
    """
    squares = np.bincount(groups, ease**2)
    excess = np.sum(np.bincount(groups, ease) ** 2) - squares.sum()
    variance = 2 * (np.sum(squares**2) - np.sum(ease**4))
    if variance < 1e-12:
        return 1.0, 1.0
    scale = 4 * np.sum(squares[np.bincount(groups) > 1] ** 3) / variance
    shape = variance / scale**2
    return float(1 + excess / squares.sum()), float(gammaincc(shape, max(shape + excess / scale, 0)))


def _within_larger_groups(
    ease: Float[np.ndarray, " n"], groups: Int[np.ndarray, " n"], columns: Iterable[Column]
) -> Float[np.ndarray, " n"]:
    """Each example's `ease`, less the mean of any far larger group, such as a hospital, that its own lies in.

    Otherwise a hard hospital would make its patients' images seem related.
    """
    count = len(np.unique(groups))
    # In an order that no heading changes.
    for values, codes in sorted(columns, key=lambda column: (len(column.values), column.codes.tobytes())):
        if 10 * len(values) <= count and len(np.unique(groups * len(values) + codes)) == count:
            ease = ease - (np.bincount(codes, ease) / np.bincount(codes))[codes]
    return ease


def _is_gradual(ease: Float[np.ndarray, " n"], numbers: Float[np.ndarray, " n"]) -> bool:
    """Whether close values fare alike, as those of a measurement do and patients' numbers do not."""
    known = np.isfinite(numbers)
    _, places, counts = np.unique(numbers[known], return_inverse=True, return_counts=True)
    means = np.bincount(places, ease[known] - ease[known].mean()) / counts
    return bool(means[1:] @ means[:-1] > 0.4 * means @ means)


def _groups(column: Column, labels: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"] | None:
    """Each row's group, or None if too few values repeat. A row without a value is a group by itself."""
    missing = column.missing()
    groups = np.where(missing, len(column.values) + np.arange(len(labels)), column.codes)
    repeated = np.count_nonzero(np.bincount(groups) > 1)
    pure = len(np.unique(groups * (labels.max() + 1) + labels)) == len(np.unique(groups))
    return groups if repeated >= (FEWEST_PURE_GROUPS if pure else FEWEST_GROUPS) else None


def strongest_relation(run: Run, audited: Collection[str]) -> Relation | None:
    """The column whose examples fare most alike, if any do beyond luck. `audited` columns are no units."""
    columns = columns_with(run, Role.CATEGORY, Role.MEASURE)
    candidates = {
        name: groups
        for name, column in columns.items()
        if folded(name) not in map(folded, audited) and (groups := _groups(column, run.labels)) is not None
    }
    if not candidates:
        return None
    whole_ease = _ease(run)
    relations = []
    for name, groups in candidates.items():
        ease = _within_larger_groups(whole_ease, groups, columns.values())
        effect, chance = effect_of(ease, groups)
        numbers = columns[name].numbers()
        beyond_luck = effect >= LEAST_EFFECT and chance * len(candidates) < FALSE_ALARM
        if beyond_luck and (numbers is None or not _is_gradual(ease, numbers)):
            relations.append(Relation(name, len(np.unique(groups)), effect))
    return max(relations, key=lambda relation: relation.effect, default=None)
