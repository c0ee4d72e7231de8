"""Watching a stream for a shift, without labels, and with a bound on the chance of ever being wrong."""

import hashlib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxcore.arrays import as_numbers
from jaxcore.errors import InputError, checked_count
from jaxcore.shift import state_file
from jaxcore.shift.history import AFTER_ALARM, KEPT, Change, History
from jaxcore.shift.levels import LEVELS, Reference, new_outputs
from jaxcore.shift.martingale import Martingale, bet
from jaxcore.shift.state_file import State, Stored
from jaxcore.shift.streaks import Streak, longest_streak

WATCHES = ("confidence", "classes")
# Examples that are ranked at once, each against all before it.
BLOCK = 256


def smoothed_p_values(
    counts: Int[np.ndarray, " levels"], levels: Int[np.ndarray, " n"], tau: Float[np.ndarray, " n"]
) -> Float[np.ndarray, " n"]:
    """Each example's smoothed p-value: its level's rank from the top, among `counts` and earlier examples."""
    at_most = counts.cumsum()
    earlier = np.tri(len(levels), k=-1, dtype=bool)
    above = at_most[-1] - at_most[levels] + ((levels > levels[:, None]) & earlier).sum(axis=1)
    tied = counts[levels] + ((levels == levels[:, None]) & earlier).sum(axis=1) + 1
    return (above + tau * tied) / (at_most[-1] + np.arange(1, len(levels) + 1))


def class_p_values(
    counts: Int[np.ndarray, " k"], guesses: Int[np.ndarray, " n"], tau: Float[np.ndarray, " n"]
) -> Float[np.ndarray, " n"]:
    """Each example's smoothed p-value, where a top label is the stranger the less often it has occurred."""
    so_far = counts + (guesses[:, None] == np.arange(len(counts))).cumsum(axis=0)
    of_guess = np.take_along_axis(so_far, guesses[:, None], axis=1)
    rarer = (so_far * (so_far < of_guess)).sum(axis=1)
    tied = (so_far * (so_far == of_guess)).sum(axis=1)
    return (rarer + tau * tied) / (counts.sum() + np.arange(1, len(guesses) + 1))


class Monitor(Stored):
    """Conformal test martingales on the top probability and on the predicted class (Vovk et al. 2021).

    Each watch ranks a new example among the calibration examples and all earlier new ones, and bets half
    of a stake of 1 on the result. While the examples are exchangeable, a watch's p-values are independent
    and uniform, so its capital ever reaches 1/`false_alarm` with at most half that chance (Ville's
    inequality). The `evidence` is the larger capital.

    Args:
        calibration_logits: An (n, k) array of unrelated examples, or a `Predictor` that stands for its own.
        false_alarm: The chance of ever raising an alarm without a shift.
        seed: The seed of the draws that break ties.

    >>> logits = np.random.default_rng(0).normal(size=(1500, 5))
    >>> monitor = Monitor(logits[:500], false_alarm=0.01)
    >>> _ = monitor.update(logits[500:1000])
    >>> monitor.alarm is None
    True
    >>> _ = monitor.update(0.5 * logits[1000:])
    >>> 500 < monitor.alarm < 550
    True
    """

    added = 0  # examples since it was made or loaded

    def __init__(self, calibration_logits: Any, false_alarm: float = 0.01, *, seed: int = 0) -> None:
        if not 0 < false_alarm < 1:
            raise InputError(f"false_alarm must lie between 0 and 1, not {false_alarm!r}.")
        old = Reference.of(calibration_logits)
        counts = np.bincount(old.levels, minlength=LEVELS)
        watches = 1 if old.guess_counts is None else 2
        history = History.empty(watches, len(old.measures))
        state = State(counts, old.guess_counts, (Martingale(),) * watches, None, history, Streak())
        seed = checked_count("seed", seed, 0, 2**32 - 1)
        fingerprint = hashlib.sha256(counts.astype("<i8").tobytes()).hexdigest()[:16]
        super().__init__(state, old, [], float(false_alarm), seed, fingerprint, frozen=None)

    @property
    def classes(self) -> int:
        return len(self.reference.titles)

    @property
    def watches(self) -> tuple[str, ...]:
        """What is watched. A predictor of format 2 and a state of format 1 have only "confidence"."""
        return WATCHES[: len(self.state.martingales)]

    @property
    def examples(self) -> int:
        """How many new examples there have been."""
        return self.state.martingales[0].steps

    @property
    def alarm(self) -> int | None:
        """None, or how many examples it took. Once raised, it stays."""
        return self.state.alarm

    @property
    def status(self) -> str:
        """One of "alarm", "frozen" where the latest examples repeat one input, and "quiet"."""
        return "alarm" if self.alarm else "frozen" if self.frozen else "quiet"

    @property
    def change(self) -> Change | None:
        """After an alarm: when the change `began`, what moved, and the `names` of some examples."""
        return self.state.history.change(self.reference, self.alarm) if self.alarm else None

    @property
    def log10_evidence(self) -> float:
        largest = max(one.log_value for one in self.state.martingales) - np.log(len(self.watches))
        return float(largest / np.log(10)) if self.examples else 0.0

    @property
    def evidence(self) -> float:
        """The evidence of a shift now: 1 at the start, and 1/`false_alarm` for an alarm."""
        return 10**self.log10_evidence if self.log10_evidence < 308 else np.inf

    def update(
        self, logits: Any, *, names: Sequence[str] | None = None, measures: Mapping[str, Any] | None = None
    ) -> Float[np.ndarray, " n"]:
        """Take new examples, and give `log10_evidence` after each.

        Args:
            logits: An (n, k) array, in the order of arrival.
            names: One for each row, so that an alarm can name some examples.
            measures: The `measures` of a `Run` of pictures, so that an alarm can say which moved.
        """
        levels, guesses = new_outputs(logits, self.classes)
        count = len(levels)
        before = self.examples
        measured = [
            as_numbers(name, (measures or {}).get(name, np.full(count, np.nan)))
            for name in self.reference.measures
        ]
        if (names is not None and len(names) != count) or any(one.shape != (count,) for one in measured):
            raise InputError(f"names and measures must hold one value for each of the {count:,} rows.")
        if not count:
            return np.empty(0)

        def name_of(row: int) -> str:
            return f"example {before + row + 1}" if names is None else str(names[row])

        state, p_values, path = self._bet_on(levels, guesses)
        if state.alarm is None and (reached := path >= -np.log(self.false_alarm)).any():
            state = state._replace(alarm=before + int(reached.argmax()) + 1)
        end = min(count, state.alarm + AFTER_ALARM - before) if state.alarm else count
        rows = np.arange(max(end - KEPT, 0), end)
        columns = levels, guesses, p_values, np.reshape(measured, (-1, count)).T.astype(np.float32)
        row_names = np.array(list(map(name_of, rows.tolist())), str)
        latest = History(before + rows + 1, row_names, *(column[rows] for column in columns))
        streak, self.frozen = longest_streak(state.streak, self.reference.levels, levels, guesses, name_of)
        self.state = state._replace(history=state.history.extended(latest), streak=streak)
        self.added += count
        return path / np.log(10)

    def _bet_on(
        self, levels: Int[np.ndarray, " n"], guesses: Int[np.ndarray, " n"]
    ) -> tuple[State, Float[np.ndarray, "n watches"], Float[np.ndarray, " n"]]:
        """The state after these examples, their p-values by watch, and the log evidence after each."""
        counts = self.state.counts
        guess_counts = self.state.guess_counts
        martingales = list(self.state.martingales)
        tau = self._uniforms(len(levels))
        p_values, paths = np.empty((2, len(levels), len(martingales)))
        for start in range(0, len(levels), BLOCK):
            block = slice(start, start + BLOCK)
            p_values[block, 0] = smoothed_p_values(counts, levels[block], tau[block])
            counts = counts + np.bincount(levels[block], minlength=LEVELS)
            if guess_counts is not None:
                p_values[block, 1] = class_p_values(guess_counts, guesses[block], tau[block])
                guess_counts = guess_counts + np.bincount(guesses[block], minlength=self.classes)
            for watch, martingale in enumerate(martingales):
                martingales[watch], paths[block, watch] = bet(martingale, p_values[block, watch])
        state = self.state._replace(counts=counts, guess_counts=guess_counts, martingales=tuple(martingales))
        # Not the sum: the watches' p-values depend on each other, so that need not be a martingale.
        return state, p_values, paths.max(axis=1) - np.log(len(martingales))

    def _uniforms(self, count: int) -> Float[np.ndarray, " count"]:
        # By place in the stream, so that neither batches nor a restart change a draw.
        bits = np.random.PCG64([self.seed, int(self.fingerprint, 16)]).advance(self.examples)
        return (bits.random_raw(count) >> 11) * 2.0**-53

    def save(self, path: str | PathLike[str]) -> None:
        """Write one small `.npz` at `path`, which replaces the old one only when it is whole."""
        state_file.write(Path(path), self)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Monitor":
        """Go on from the state that `save` wrote at `path`."""
        monitor = cls.__new__(cls)
        vars(monitor).update(vars(state_file.read(Path(path))))
        return monitor

    def __repr__(self) -> str:
        return f"Monitor(examples={self.examples}, evidence={self.evidence:.3g}, alarm={self.alarm})"
