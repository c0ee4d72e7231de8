"""Columns that only restate the model's outputs. A slice of one would fail by definition."""

from functools import cached_property

import numpy as np
from jaxtyping import Float, Int
from scipy.special import entr, log_softmax

from jaxcore.columns import Column
from jaxcore.data.run import Run

RESTATES = 0.99
# So many rows settle a correlation, and so many values an equality.
SAMPLE_ROWS, FEW_VALUES = 2000, 20


def centred_ranks(values: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
    """Ranks less their mean. Equal values share the mean of theirs.

    >>> centred_ranks(np.array([5.0, 1.0, 5.0])).tolist()
    [0.5, -1.0, 0.5]
    """
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[which] - len(values) / 2


def _one_to_one(first: Int[np.ndarray, " n"], second: Int[np.ndarray, " n"]) -> bool:
    pairs = len(np.unique(first.astype(np.int64) * (second.max() + 1) + second))
    return pairs == len(np.unique(first)) == len(np.unique(second))


def _correlation(column: Float[np.ndarray, " n"], statistic: Float[np.ndarray, " n"]) -> float:
    """Spearman's, without its sign. A column of many values may be the statistic rounded, and so have ties."""
    ours = centred_ranks(column)
    rivals = [centred_ranks(statistic)]
    if len(np.unique(column)) > FEW_VALUES:
        rivals += [np.sort(ours)[np.argsort(np.argsort(sign * statistic))] for sign in (1, -1)]
    return max(abs(ours @ one) / max(np.linalg.norm(ours) * np.linalg.norm(one), 1e-12) for one in rivals)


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

    def _is_an_output(self, numbers: Float[np.ndarray, " rows"]) -> bool:
        """Whether these are one class's logits or probabilities again, or the largest logits."""
        logits = self._run.logits[self._rows[:100]]
        outputs = np.column_stack([logits, logits.max(axis=1), np.exp(self._log_probabilities[:100])])
        return bool(np.isclose(outputs, numbers[:100, None], rtol=1e-3, atol=1e-4).all(axis=0).any())

    def restated_by(self, column: Column) -> str:
        """What the column restates, as in "the prediction"; or "" if it tells something of its own."""
        run = self._run
        right = run.guesses == run.labels
        # Of a model that is never wrong, the prediction is the label, and the label is no output.
        if not right.all() and _one_to_one(column.codes, run.guesses):
            return "the prediction"
        if _one_to_one(column.codes, right.astype(int)):
            return "whether the prediction is right"
        if (numbers := column.numbers()) is None:
            return ""
        numbers = numbers[self._rows]
        known = np.isfinite(numbers)
        if known.sum() < FEW_VALUES:
            return ""
        for name, statistic in self._statistics:
            if _correlation(numbers[known], statistic[known]) > RESTATES:
                return name
        return "one of the outputs" if np.ptp(numbers[:100]) > 0.01 and self._is_an_output(numbers) else ""
