"""The examples around a monitor's alarm, and what they say of the change."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxcore.shift.changes import class_test, confidence_test, mean_top, moved_measures
from jaxcore.shift.levels import Reference
from jaxcore.shift.martingale import BETS, log_gains

# The few examples that raise an alarm seldom show all that moved, so some later ones are kept too.
KEPT, AFTER_ALARM = 2000, 200
# Strict, as these examples were picked for being unusual.
LEVEL = 0.001
NAMED = 3


class History(NamedTuple):
    numbers: Int[np.ndarray, " t"]  # each example's place in the stream, from 1
    names: Shaped[np.ndarray, " t"]
    levels: Int[np.ndarray, " t"]
    guesses: Int[np.ndarray, " t"]
    p_values: Float[np.ndarray, "t watches"]
    measures: Float[np.ndarray, "t measures"]  # NaN without a picture

    @staticmethod
    def empty(watches: int, measures: int) -> "History":
        none, figures = np.empty(0, int), (np.empty((0, watches)), np.empty((0, measures), np.float32))
        return History(none, np.empty(0, str), none, none, *figures)

    def extended(self, before: int, end: int, name_of: Callable[[int], str], *columns: Any) -> "History":
        """With a batch's rows up to `end`. It follows `before` examples, and has the last four columns."""
        rows = np.arange(max(end - KEPT, 0), end)
        names = np.array(list(map(name_of, rows.tolist())), str)
        new = before + rows + 1, names, *(one[rows] for one in columns[:-1]), np.float32(columns[-1][rows])
        return History(*(np.concatenate(pair)[-KEPT:] for pair in zip(self, new, strict=True)))

    def change(self, old: Reference, alarm: int) -> dict[str, Any] | None:
        """Compare `old` with the stretch around the alarm over which one bet gained most.

        None if the alarm is older than the history, as in a state of format 1.
        """
        if alarm not in self.numbers:
            return None
        at = int(alarm - self.numbers[0])
        gains = np.hstack([log_gains(one) for one in self.p_values.T])
        totals = np.pad(gains.cumsum(axis=0), [(1, 0), (0, 0)])
        best = int((totals[at + 1 :].max(axis=0) - totals[: at + 1].min(axis=0)).argmax())
        rows = np.arange(totals[: at + 1, best].argmin(), at + 1 + totals[at + 1 :, best].argmax())
        levels = self.levels[rows]
        moved = best < BETS or confidence_test(old.levels, levels)[0] <= LEVEL
        return {
            "began": int(self.numbers[rows[0]]),
            "examples": len(rows),
            "confidence": {"before": mean_top(old.levels), "after": mean_top(levels)} if moved else None,
            "classes": class_test(old, self.guesses[rows], LEVEL)[1],
            "measures": moved_measures(old, self.measures[rows], LEVEL),
            "names": self.names[rows[np.argsort(-gains[rows, best], kind="stable")[:NAMED]]].tolist(),
        }
