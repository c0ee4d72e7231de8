"""How much larger one model's or method's sets are than another's, on the same split.

Two draws move that difference: of the test examples, and of the calibration examples, which set the
thresholds. An interval from the first alone would often tell equally good models apart.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from jaxcore.analysis.exam import Exam
from jaxcore.analysis.trial import Sets, Trial
from jaxcore.conformal import Predictor, Scored

CONFIDENCE = 0.95


class Difference(NamedTuple):
    """A difference in mean set size at each ε, with its interval."""

    mean: Float[np.ndarray, " e"]
    low: Float[np.ndarray, " e"]
    high: Float[np.ndarray, " e"]

    def at(self, step: int) -> tuple[float, float, float]:
        return float(self.mean[step]), float(self.low[step]), float(self.high[step])


class NumeratorSlots(NamedTuple):
    """The layout of one histogram of p-values' numerators: 0 to n + 1 for each group, end to end."""

    cell: Int[np.ndarray, " groups"]  # a stratum and class that belongs to each group
    size: Int[np.ndarray, " groups"]
    first: Int[np.ndarray, "strata k"]  # the first slot of each label's group

    @staticmethod
    def of(fitted: Predictor) -> "NumeratorSlots":
        cells = fitted.groups.cells()
        _, cell, group = np.unique(cells.of_class, return_index=True, return_inverse=True)
        size = np.asarray(cells.size)[cell]
        starts = (size + 2).cumsum() - size - 2
        return NumeratorSlots(cell, size, starts[group].reshape(-1, len(fitted.classes)))


def _size_deviations(exam: Exam) -> dict[str, Float[np.ndarray, "groups e"]]:
    """For each method: how far one standard deviation of each group's threshold moves the mean size."""
    fitted = exam.batch.fitted
    cases = exam.cohort.cases
    weights = cases.weights()
    slots = {name: NumeratorSlots.of(predictor) for name, predictor in fitted.items()}
    counts = {name: np.zeros((layout.size + 2).sum()) for name, layout in slots.items()}

    def numerators_in(block: Scored) -> dict[str, np.ndarray]:
        return {name: np.ceil(one.numerators_of(block)).astype(np.int32) for name, one in fitted.items()}

    rows = slice(0, 0)
    for block in exam.batch.blocks(numerators_in):
        height, width = block[exam.lead.name].shape
        rows = slice(rows.stop, rows.stop + height)
        label_weights = None if weights is None else np.repeat(weights[rows], width)
        for name, numerators in block.items():
            places = numerators + slots[name].first[0 if cases.strata is None else cases.strata[rows]]
            counts[name] += np.bincount(places.ravel(), label_weights, len(counts[name]))
    tested = len(cases.one_a_unit())
    deviations = {}
    for name, (cell, _, first) in slots.items():
        left_out = counts[name].cumsum() / tested  # rises by the labels that each cut takes from a set
        low, high = (
            np.interp(first.ravel()[cell, None] + rank[cell], np.arange(len(left_out)), left_out)
            for rank in exam.trials[name].law.cutoff_range()
        )
        deviations[name] = (high - low) / 2
    return deviations


def _likeness(first: Sets, second: Sets) -> Float[np.ndarray, " e"]:
    """The correlation of the misses of two kinds of set, and so of their thresholds."""
    a, b = (sets.outcomes.covered - np.mean(sets.outcomes.covered, axis=0) for sets in (first, second))
    scale = np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0))
    return (a * b).sum(axis=0) / np.maximum(scale, 1e-300)


def _unit_means(units: Any, values: Float[np.ndarray, "test e"]) -> Float[np.ndarray, "units e"]:
    if units is None:
        return values
    _, unit, counts = np.unique(units, return_inverse=True, return_counts=True)
    return np.add.reduceat(values[np.argsort(unit)], counts.cumsum() - counts) / counts[:, None]


def _difference(ours: Sets, theirs: Sets, our_deviations: Any, their_deviations: Any) -> Difference:
    """Our mean set size less theirs. The deviations are from `_size_deviations`, or None for model sets."""
    larger = np.asarray(ours.outcomes.sizes, float) - theirs.outcomes.sizes
    paired = _unit_means(ours.cohort.cases.units, larger)
    count = len(paired)
    mean = paired.mean(axis=0)
    if count == 1:  # Nothing is known but that a set has at most every label.
        return Difference(mean, *(np.full_like(mean, sign * len(ours.rates)) for sign in (-1, 1)))
    variance = paired.var(axis=0, ddof=1) / count
    variance += sum((one**2).sum(axis=0) for one in (our_deviations, their_deviations) if one is not None)
    # Other thresholds count as independent, which widens the interval.
    if isinstance(ours, Trial) and isinstance(theirs, Trial) and ours.law.moves_with(theirs.law):
        variance -= 2 * _likeness(ours, theirs) * (our_deviations * their_deviations).sum(axis=0)
    margin = special.stdtrit(count - 1, (1 + CONFIDENCE) / 2) * np.sqrt(np.maximum(variance, 0))
    return Difference(mean, mean - margin, mean + margin)


def against_lead(exam: Exam) -> dict[str, Difference]:
    """For each other kind of set, how much larger it is than the leading method's. Empty if that is alone."""
    if len(exam.trials) < 2:
        return {}
    deviations = _size_deviations(exam)
    lead = exam.lead
    return {
        name: _difference(sets, lead, deviations.get(name), deviations[lead.name])
        for name, sets in exam.sets.items()
        if sets is not lead
    }


def size_differences(exams: Sequence[Exam]) -> list[list[dict[str, Difference]]]:
    """For each model and each one before it, by method: how much larger its sets are, with an interval."""
    deviations = list(map(_size_deviations, exams))

    def between(later: int, earlier: int) -> dict[str, Difference]:
        return {
            name: _difference(
                sets, exams[earlier].sets[name], deviations[later].get(name), deviations[earlier].get(name)
            )
            for name, sets in exams[later].sets.items()
        }

    return [[between(later, earlier) for earlier in range(later)] for later in range(len(exams))]
