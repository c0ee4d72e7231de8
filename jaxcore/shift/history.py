"""The examples around a monitor's alarm, and what they say of the change."""

from typing import NamedTuple, TypedDict

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxcore.shift.changes import Moved, NamedMove, class_test, confidence_test, moved_measures
from jaxcore.shift.levels import Reference, mean_top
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


class History(NamedTuple):
    numbers: Int[np.ndarray, " t"]  # each example's place in the stream, from 1
    names: Shaped[np.ndarray, " t"]
    levels: Int[np.ndarray, " t"]
    guesses: Int[np.ndarray, " t"]
    p_values: Float[np.ndarray, "t watches"]
    measures: Float[np.ndarray, "t measures"]  # NaN without a picture

    @staticmethod
    def empty(watches: int, measures: int) -> "History":
        none = np.empty(0, int)
        figures = np.empty((0, watches)), np.empty((0, measures), np.float32)
        return History(none, np.empty(0, str), none, none, *figures)

    def extended(self, later: "History") -> "History":
        """The last `KEPT` examples of this history followed by a `later` one."""
        return History(*(np.concatenate(pair)[-KEPT:] for pair in zip(self, later, strict=True)))

    def change(self, old: Reference, alarm: int) -> Change | None:
        """Compare `old` with the stretch around the alarm over which one bet gained most.

        None if the alarm is older than the history, as in a state of format 1.
        """
        if alarm not in self.numbers:
            return None
        at = int(alarm - self.numbers[0])
        gains = np.hstack([log_gains(of_watch) for of_watch in self.p_values.T])
        totals = np.pad(gains.cumsum(axis=0), [(1, 0), (0, 0)])
        best = int((totals[at + 1 :].max(axis=0) - totals[: at + 1].min(axis=0)).argmax())
        rows = np.arange(totals[: at + 1, best].argmin(), at + 1 + totals[at + 1 :, best].argmax())
        levels = self.levels[rows]
        # The first watch's bets are on the confidence.
        moved = best < BETS or confidence_test(old.levels, levels)[0] <= SIGNIFICANCE
        return {
            "began": int(self.numbers[rows[0]]),
            "examples": len(rows),
            "confidence": {"before": mean_top(old.levels), "after": mean_top(levels)} if moved else None,
            "classes": class_test(old, self.guesses[rows], SIGNIFICANCE)[1],
            "measures": moved_measures(old, self.measures[rows], SIGNIFICANCE),
            "names": self.names[rows[np.argsort(-gains[rows, best], kind="stable")[:NAMED]]].tolist(),
        }
