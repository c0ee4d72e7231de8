"""Columns that only restate the model's outputs. A slice of one would fail by definition."""

from functools import cached_property

import numpy as np
from jaxtyping import Float, Int
from scipy.special import entr, log_softmax

from jaxcore.columns import Column
from jaxcore.data.run import Run

LEAST_CORRELATION = 0.99
SAMPLE_ROWS = 2000  # enough to settle a correlation
# With fewer values, a column may follow the outputs closely just because it matters.
FEW_VALUES = 20


def centred_ranks(values: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
    """Ranks less their mean. Equal values share the mean of theirs.

    >>> centred_ranks(np.array([5.0, 1.0, 5.0])).tolist()
    [0.5, -1.0, 0.5]
    """
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[places] - len(values) / 2


def _one_to_one(first: Int[np.ndarray, " n"], second: Int[np.ndarray, " n"]) -> bool:
    """Whether two columns of codes divide the rows in the same way."""
    pairs = len(np.unique(first.astype(np.int64) * (second.max() + 1) + second))
    return pairs == len(np.unique(first)) == len(np.unique(second))


def _correlation(first: Float[np.ndarray, " n"], second: Float[np.ndarray, " n"]) -> float:
    """That of two vectors with a mean of 0."""
    return float(first @ second / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-12))


def _follows(column: Float[np.ndarray, " n"], statistic: Float[np.ndarray, " n"]) -> bool:
    """Whether a column, which may be rounded, puts the rows in the order of a statistic, or the reverse."""
    first_rows = np.unique(column, return_index=True)[1]
    ranks = centred_ranks(column)
    if len(first_rows) <= FEW_VALUES:
        return abs(_correlation(ranks, centred_ranks(statistic))) > LEAST_CORRELATION
    # Where most rows share one value, the correlation says nothing of the order of the others.
    among_values = _correlation(centred_ranks(column[first_rows]), centred_ranks(statistic[first_rows]))
    # The statistic's ranks, with the ties that rounding gave the column.
    tied = np.sort(ranks)[np.argsort(np.argsort(np.sign(among_values) * statistic))]
    return min(abs(among_values), _correlation(ranks, tied)) > LEAST_CORRELATION


class Echoes:
    """Tells which columns of one run restate its outputs."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._rows = np.arange(run.count)[:: run.count // SAMPLE_ROWS + 1]

    @cached_property
    def _log_probabilities(self) -> Float[np.ndarray, "rows k"]:
        return log_softmax(self._run.logits[self._rows].astype(float), axis=1)

    @cached_property
    def _statistics(self) -> list[tuple[str, Float[np.ndarray, " rows"]]]:
        """The figures that a column may restate, each with its name, on a scale that keeps their order."""
        logs = self._log_probabilities
        second, top = np.partition(logs, -2, axis=1)[:, -2:].T
        true = logs[np.arange(len(logs)), self._run.labels[self._rows]]
        return [
            ("the top probability", top),
            ("the true label's probability", true),
            ("the margin", top - second),
            ("the margin", np.exp(top) - np.exp(second)),
            ("the entropy", entr(np.exp(logs)).sum(axis=1)),
        ]

    @cached_property
    def _outputs(self) -> Float[np.ndarray, "rows outputs"]:
        """The logit and the probability of each class, of the top one and of the true one."""
        labels = self._run.labels[self._rows]
        columns = []
        for values in (self._run.logits[self._rows], np.exp(self._log_probabilities)):
            columns += [values, values.max(axis=1), values[np.arange(len(labels)), labels]]
        return np.column_stack(columns)

    def _is_an_output(self, numbers: Float[np.ndarray, " rows"]) -> bool:
        """Whether these fractions equal one of the outputs, but for rounding."""
        if not np.isfinite(numbers).all() or np.ptp(numbers) <= 0.01 or not (numbers % 1).any():
            return False
        decimals = next((count for count in (1, 2, 3) if np.allclose(numbers.round(count), numbers)), 4)
        outputs = self._outputs
        for rows in (slice(FEW_VALUES), slice(None)):  # The first rows rule out nearly all.
            close = np.isclose(outputs[rows], numbers[rows, None], 1e-3, 0.6 * 0.1**decimals)
            outputs = outputs[:, close.all(axis=0)]
        return bool(outputs.size)

    def restated_by(self, column: Column) -> str:
        """What the column restates, as in "the prediction"; or "" if it tells something of its own."""
        run = self._run
        filled = ~column.missing()
        codes = column.codes[filled]
        right = (run.guesses == run.labels)[filled]
        # Where the model is never wrong, the prediction is the label, and the label is no output.
        if right.any() and not right.all():
            if _one_to_one(codes, run.guesses[filled]):
                return "the prediction"
            if _one_to_one(codes, right.astype(int)):
                return "whether the prediction is right"
        if (numbers := column.numbers()) is None:
            return ""
        numbers = numbers[self._rows]
        known = np.isfinite(numbers)
        if known.sum() < FEW_VALUES:
            return ""
        for name, statistic in self._statistics:
            if _follows(numbers[known], statistic[known]):
                return name
        return "one of the outputs" if self._is_an_output(numbers) else ""
