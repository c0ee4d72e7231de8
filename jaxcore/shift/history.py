"""The examples around a monitor's alarm, and what they say of the change."""

from typing import NamedTuple, TypedDict

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxcore.shift.changes import Moved, NamedMove, class_test, confidence_test, moved_measures
from jaxcore.shift.levels import Outputs, Reference, Ties, mean_top
from jaxcore.shift.martingale import BETS, log_gains

KEPT = 2000
# The few examples that raise an alarm seldom show all that moved, so some later ones are kept too.
AFTER_ALARM = 200
# Strict, as these examples were picked for being unusual.
SIGNIFICANCE = 0.001
NAMED = 3


class Change(TypedDict):
    """What moved in the stretch of examples around an alarm."""

    began: int  # the first example's place in the stream
    examples: int
    confidence: Moved | None
    classes: list[NamedMove]
    measures: list[NamedMove]
    names: list[str]  # of the most telling examples


def noted_rows(numbers: Int[np.ndarray, " t"], alarm: int | None) -> slice:
    """Which of the examples at these places to keep: the last `KEPT`, up to `AFTER_ALARM` after an alarm."""
    end = (
        min(int(numbers.searchsorted(alarm, "right")) + AFTER_ALARM, len(numbers)) if alarm else len(numbers)
    )
    return slice(max(end - KEPT, 0), end)


class History(NamedTuple):
    """The latest examples that counted."""

    numbers: Int[np.ndarray, " t"]  # each example's place in the stream, from 1
    names: Shaped[np.ndarray, " t"]
    levels: Int[np.ndarray, " t"]
    least: Int[np.ndarray, " t"]
    guesses: Int[np.ndarray, " t"]
    p_values: Float[np.ndarray, "t watches"]
    measures: Float[np.ndarray, "t measures"]  # NaN without a picture

    @staticmethod
    def empty(watches: int, measures: int) -> "History":
        none = np.empty(0, int)
        figures = np.empty((0, watches)), np.empty((0, measures), np.float32)
        return History(none, np.empty(0, str), none, none, none, *figures)

    def extended(self, later: "History", alarm: int | None) -> "History":
        """What is kept of this history followed by a `later` one."""
        joined = History(*map(np.concatenate, zip(self, later, strict=True)))
        return History(*(column[noted_rows(joined.numbers, alarm)] for column in joined))

    def change(self, old: Reference, ties: Ties, alarm: int) -> Change | None:
        """Compare `old` with the stretch around the alarm over which one bet gained most.

        None if the alarm is older than the history, as in a state of format 1.
        """
        if alarm not in self.numbers:
            return None
        at = int(self.numbers.searchsorted(alarm))
        gains = np.hstack([log_gains(of_watch) for of_watch in self.p_values.T])
        totals = np.pad(gains.cumsum(axis=0), [(1, 0), (0, 0)])
        best = int((totals[at + 1 :].max(axis=0) - totals[: at + 1].min(axis=0)).argmax())
        rows = np.arange(totals[: at + 1, best].argmin(), at + 1 + totals[at + 1 :, best].argmax())
        levels = self.levels[rows]
        outputs = Outputs(levels, self.least[rows], self.guesses[rows])
        # The first watch's bets are on the confidence.
        moved = best < BETS or confidence_test(old.levels, outputs, ties)[0] <= SIGNIFICANCE
        return {
            "began": int(self.numbers[rows[0]]),
            "examples": len(rows),
            "confidence": {"before": mean_top(old.levels), "after": mean_top(levels)} if moved else None,
            "classes": class_test(old, self.guesses[rows], SIGNIFICANCE)[1],
            "measures": moved_measures(old, self.measures[rows], SIGNIFICANCE),
            "names": self.names[rows[np.argsort(-gains[rows, best], kind="stable")[:NAMED]]].tolist(),
        }
