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

LEVEL = 0.95
METHOD_FIELDS = ("method_difference", "method_difference_low", "method_difference_high")


class Difference(NamedTuple):
    """In mean set size, at each ε."""

    mean: Float[np.ndarray, " e"]
    low: Float[np.ndarray, " e"]
    high: Float[np.ndarray, " e"]

    def at(self, step: int) -> tuple[float, float, float]:
        return float(self.mean[step]), float(self.low[step]), float(self.high[step])


class NumeratorSlots(NamedTuple):
    """A slot for each numerator that each group can give, from 0 to n + 1, with the groups end to end."""

    cell: Int[np.ndarray, " groups"]  # one of each group's strata and classes
    size: Int[np.ndarray, " groups"]
    first: Int[np.ndarray, "strata k"]  # the first slot of each label's group

    @staticmethod
    def of(fitted: Predictor) -> "NumeratorSlots":
        cells = fitted.groups.cells()
        _, cell, group = np.unique(cells.of_class, return_index=True, return_inverse=True)
        size = np.asarray(cells.size)[cell]
        return NumeratorSlots(
            cell, size, ((size + 2).cumsum() - size - 2)[group].reshape(-1, len(fitted.classes))
        )


def _size_deviations(exam: Exam) -> dict[str, Float[np.ndarray, "groups e"]]:
    """For each method: how far one standard deviation of each group's threshold moves the mean size."""
    fitted, cases, done = exam.batch.fitted, exam.cohort.cases, 0
    slots = {name: NumeratorSlots.of(one) for name, one in fitted.items()}
    counts = {name: np.zeros((one.size + 2).sum()) for name, one in slots.items()}
    weights, count = cases.weights(), len(cases.one_a_unit())

    def numerators(block: Scored) -> dict[str, Any]:
        return {name: np.ceil(one.numerators_of(block)).astype(np.int32) for name, one in fitted.items()}

    for block in exam.batch.blocks(numerators):
        height, width = block[exam.lead.name].shape
        rows = slice(done, done := done + height)
        each = None if weights is None else np.repeat(weights[rows], width)
        for name, found in block.items():
            places = found + slots[name].first[0 if cases.strata is None else cases.strata[rows]]
            counts[name] += np.bincount(places.ravel(), each, len(counts[name]))
    deviations = {}
    for name, (cell, _, first) in slots.items():
        left_out = counts[name].cumsum() / count
        low, high = (
            np.interp(first.ravel()[cell, None] + rank[cell], np.arange(len(left_out)), left_out)
            for rank in exam.trials[name].law.cutoff_range()
        )
        deviations[name] = (high - low) / 2
    return deviations


def _likeness(first: Any, second: Any) -> Float[np.ndarray, " e"]:
    """The correlation of two models' misses, and so of their thresholds."""
    a, b = (np.asarray(covered) - np.mean(covered, axis=0) for covered in (first, second))
    scale = np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0))
    return (a * b).sum(axis=0) / np.maximum(scale, 1e-300)


def _by_unit(units: Any, values: Float[np.ndarray, "test e"]) -> Float[np.ndarray, "units e"]:
    if units is None:
        return values
    _, unit, counts = np.unique(units, return_inverse=True, return_counts=True)
    return np.add.reduceat(values[np.argsort(unit)], counts.cumsum() - counts) / counts[:, None]


def _difference(ours: Sets, theirs: Sets, our_deviations: Any, their_deviations: Any) -> Difference:
    paired = _by_unit(ours.cohort.cases.units, np.asarray(ours.outcomes.sizes, float) - theirs.outcomes.sizes)
    count, mean = len(paired), paired.mean(axis=0)
    if count == 1:
        return Difference(mean, *(np.full_like(mean, sign * len(ours.rates)) for sign in (-1, 1)))
    variance = paired.var(axis=0, ddof=1) / count
    variance += sum((one**2).sum(axis=0) for one in (our_deviations, their_deviations) if one is not None)
    # Other thresholds count as independent, which widens the interval.
    if isinstance(ours, Trial) and isinstance(theirs, Trial) and ours.law.moves_with(theirs.law):
        likeness = _likeness(ours.outcomes.covered, theirs.outcomes.covered)
        variance -= 2 * likeness * (our_deviations * their_deviations).sum(axis=0)
    margin = special.stdtrit(count - 1, (1 + LEVEL) / 2) * np.sqrt(np.maximum(variance, 0))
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
