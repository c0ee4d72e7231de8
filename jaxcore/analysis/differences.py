"""How much larger one model's sets are than another's, on the same split.

Two draws move that difference: of the test examples, and of the calibration examples, which set the
thresholds. An interval from the first alone would often tell equally good models apart.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from jaxcore.analysis.study import Study
from jaxcore.conformal import Predictor, Scored

LEVEL = 0.95


class Difference(NamedTuple):
    """In mean set size, at each ε."""

    mean: Float[np.ndarray, " e"]
    low: Float[np.ndarray, " e"]
    high: Float[np.ndarray, " e"]


class Ladder(NamedTuple):
    """A rung for each numerator that each group can give, from 0 to n + 1, with the groups end to end."""

    cell: Int[np.ndarray, " groups"]  # one of each group's strata and classes
    size: Int[np.ndarray, " groups"]
    foot: Int[np.ndarray, "strata k"]  # the first rung of each label's group

    @staticmethod
    def of(fitted: Predictor) -> "Ladder":
        cells = fitted.groups.cells()
        _, cell, group = np.unique(cells.of_class, return_index=True, return_inverse=True)
        size = np.asarray(cells.size)[cell]
        return Ladder(cell, size, ((size + 2).cumsum() - size - 2)[group].reshape(-1, len(fitted.classes)))


def _threshold_sway(study: Study) -> dict[str, Float[np.ndarray, "groups e"]]:
    """For each method: how far one deviation of each group's threshold moves the mean size.

    Over calibration sets, the rank of a threshold at cutoff c has the variance c(n + 1 − c) / (n + 2).
    """
    fitted, cases, done = study.panel.fitted, study.cases, 0
    ladders = {name: Ladder.of(one) for name, one in fitted.items()}
    counts = {name: np.zeros((one.size + 2).sum()) for name, one in ladders.items()}
    weights, count = cases.weights(), len(cases.one_a_unit())

    def numerators(block: Scored) -> dict[str, Any]:
        return {name: np.ceil(one.numerators_of(block)).astype(np.int32) for name, one in fitted.items()}

    for block in study.panel.blocks(numerators, study.parts.test):
        rows = slice(done, done := done + len(block[study.lead]))
        each = None if weights is None else np.repeat(weights[rows], block[study.lead].shape[1])
        for name, found in block.items():
            rungs = found + ladders[name].foot[0 if cases.strata is None else cases.strata[rows]]
            counts[name] += np.bincount(rungs.ravel(), each, len(counts[name]))
    sways = {}
    for name, (cell, size, foot) in ladders.items():
        cutoffs = np.asarray(fitted[name].cutoffs(study.epsilons), float).reshape(foot.size, -1)[cell]
        top, left_out = size[:, None] + 1, counts[name].cumsum() / count
        reach = np.sqrt(cutoffs * (top - cutoffs) / (top + 1))
        low, high = (
            np.interp(foot.ravel()[cell, None] + rank.clip(0, top), np.arange(len(left_out)), left_out)
            for rank in (cutoffs - reach, cutoffs + reach)
        )
        sways[name] = (high - low) / 2
    return sways


def _likeness(first: Any, second: Any) -> Float[np.ndarray, " e"]:
    """The correlation of two models' misses, and so of their thresholds."""
    a, b = (np.asarray(covered) - np.mean(covered, axis=0) for covered in (first, second))
    scale = np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0))
    return (a * b).sum(axis=0) / np.maximum(scale, 1e-300)


def _by_unit(study: Study, values: Float[np.ndarray, "test e"]) -> Float[np.ndarray, "units e"]:
    if study.cases.units is None:
        return values
    _, unit, counts = np.unique(study.cases.units, return_inverse=True, return_counts=True)
    return np.add.reduceat(values[np.argsort(unit)], counts.cumsum() - counts) / counts[:, None]


def size_differences(first: Study, others: Sequence[Study]) -> list[dict[str, Difference]]:
    """For each of `others`, by method: its mean size less that of `first`, with a paired interval."""
    baseline = _threshold_sway(first) if others else {}

    def difference(study: Study, name: str, sway: Any) -> Difference:
        ours, theirs = study.results[name].outcomes, first.results[name].outcomes
        paired = _by_unit(study, np.asarray(ours.sizes, float) - theirs.sizes)
        count, mean = len(paired), paired.mean(axis=0)
        if count == 1:
            return Difference(
                mean, *(np.full_like(mean, sign * study.run.logits.shape[1]) for sign in (-1, 1))
            )
        variance = paired.var(axis=0, ddof=1) / count
        if sway is not None:
            variance += (sway**2).sum(axis=0) + (baseline[name] ** 2).sum(axis=0)
            # Thresholds of different clusters count as independent, which widens the interval.
            if study.panel.grouping(name) == first.panel.grouping(name):
                variance -= 2 * _likeness(ours.covered, theirs.covered) * (sway * baseline[name]).sum(axis=0)
        reach = special.stdtrit(count - 1, (1 + LEVEL) / 2) * np.sqrt(np.maximum(variance, 0))
        return Difference(mean, mean - reach, mean + reach)

    return [
        {name: difference(study, name, sways.get(name)) for name in study.results}
        for study, sways in zip(others, map(_threshold_sway, others), strict=True)
    ]
