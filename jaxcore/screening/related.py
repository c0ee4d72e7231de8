"""Examples that share a patient or the like, and fare alike. They are less evidence than their number."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import gammaincc

from jaxcore.columns import Column, as_column, find_heading, folded
from jaxcore.data.examples import EVERY_COLUMN, Examples
from jaxcore.data.run import Run
from jaxcore.data.schema.echoes import centred_ranks
from jaxcore.data.schema.further import columns_with
from jaxcore.data.schema.roles import Role
from jaxcore.screening.groups import (
    COPIES,
    DERIVED,
    Groups,
    derived_units,
    distinct,
    end_to_end,
    is_derived,
    may_relate,
    numbered,
    parted,
    with_unit,
)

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


def _columns(examples: Examples) -> dict[str, Column]:
    return columns_with(examples, Role.CATEGORY, Role.MEASURE)


def candidates(examples: Examples, no_units: Collection[str]) -> dict[str, Groups]:
    """The groups by which examples may be related, under the names that --unit would be given.

    A row without a value is a group by itself. So is one whose group is just its class, which says nothing.
    """
    if EVERY_COLUMN in no_units:
        return {}
    labels = examples.labels
    found = {name: parted(column.codes, column.missing()) for name, column in _columns(examples).items()}
    for unit in DERIVED:
        if is_derived(examples, unit) and (examples.copies is not None if unit == COPIES else examples.names):
            found[unit] = numbered(derived_units(examples, unit))
    found = {
        name: parted(groups, (distinct(labels, groups) == 1) & (distinct(groups, labels) == 1))
        for name, groups in found.items()
        if folded(name) not in map(folded, no_units) and may_relate(groups, labels)
    }
    return {name: groups for name, groups in found.items() if may_relate(groups, labels)}


def strongest_relation(run: Run, no_units: Collection[str]) -> Relation | None:
    """The candidate whose examples fare most alike, if any do beyond luck."""
    if not (tried := candidates(run, no_units)):
        return None
    columns = _columns(run)
    whole_ease = _ease(run)
    relations = []
    for name, groups in tried.items():
        ease = _within_larger_groups(whole_ease, groups, columns.values())
        effect, chance = effect_of(ease, groups)
        numbers = columns[name].numbers() if name in columns else None
        beyond_luck = effect >= LEAST_EFFECT and chance * len(tried) < FALSE_ALARM
        if beyond_luck and (numbers is None or not _is_gradual(ease, numbers)):
            relations.append(Relation(name, len(np.unique(groups)), effect))
    return max(relations, key=lambda relation: relation.effect, default=None)


def relatives(examples: Examples, others: Examples, unit: str) -> Bool[np.ndarray, " n"]:
    """The `examples` that share a value of the `unit` with one of the `others`."""
    both = with_unit(end_to_end([examples, others]), unit)
    if not find_heading(both.meta, unit):
        return np.zeros(examples.count, bool)
    column = as_column(unit, both.column(unit), both.count)
    groups = parted(column.codes, column.missing())
    return np.isin(groups[: examples.count], groups[examples.count :])
