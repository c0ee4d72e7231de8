"""Watching a stream for a shift, without labels, and with a bound on the chance of ever being wrong."""

import hashlib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxcore.arrays import as_numbers
from jaxcore.columns import as_units, folded
from jaxcore.conformal import Cases
from jaxcore.errors import InputError, checked_count
from jaxcore.shift import state_file
from jaxcore.shift.bursts import Trail
from jaxcore.shift.history import Change, History, noted_rows
from jaxcore.shift.levels import LEVELS, Outputs, Reference, Ties, why_units_are_needed
from jaxcore.shift.martingale import Martingale, bet
from jaxcore.shift.ranks import class_p_values, smoothed_p_values
from jaxcore.shift.state_file import State, Stored
from jaxcore.shift.streaks import Streak, longest_streak
from jaxcore.split import lots

WATCHES = ("confidence", "classes")
# Examples that are ranked at once, each against all before it.
BLOCK = 256


class Monitor(Stored):
    """Conformal test martingales on the top probability and on the predicted class (Vovk et al. 2021).

    Each watch ranks a new example among the calibration examples and all earlier new ones, and bets half
    of a stake of 1 on the result. While the examples are exchangeable, a watch's p-values are independent
    and uniform, so its capital ever reaches 1/`false_alarm` with at most half that chance (Ville's
    inequality). The `evidence` is the larger capital. Rounded outputs are compared as far as they go, and
    of examples that clearly come in bursts, one in `stride` counts.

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
        return self.state.examples

    @property
    def counted(self) -> int:
        """How many of those were evidence: fewer, if they have units or come in bursts."""
        return self.state.martingales[0].steps

    @property
    def stride(self) -> int:
        """One in so many of the latest examples counts. It is 1 unless they come in bursts."""
        return self.state.trail.stride

    @property
    def rounding(self) -> float:
        """The step in which top probabilities are compared. It is 0 unless some outputs were rounded."""
        return self.state.step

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
        if not self.alarm:
            return None
        return self.state.history.change(self.reference, Ties.of(self.reference, self.rounding), self.alarm)

    @property
    def log10_evidence(self) -> float:
        largest = max(one.log_value for one in self.state.martingales) - np.log(len(self.watches))
        return float(largest / np.log(10)) if self.counted else 0.0

    @property
    def evidence(self) -> float:
        """The evidence of a shift now: 1 at the start, and 1/`false_alarm` for an alarm."""
        return 10**self.log10_evidence if self.log10_evidence < 308 else np.inf

    def update(
        self,
        logits: Any,
        *,
        names: Sequence[str] | None = None,
        measures: Mapping[str, Any] | None = None,
        units: Any = None,
        unrelated: bool = False,
    ) -> Float[np.ndarray, " n"]:
        """Take new examples, and give `log10_evidence` after each.

        Args:
            logits: An (n, k) array, in the order of arrival.
            names: One for each row, so that an alarm can name some examples.
            measures: The `measures` of a `Run` of pictures, so that an alarm can say which moved.
            units: Each row's patient or the like. One seeded example stands for each, when it first comes.
            unrelated: Whether the examples are known to be unrelated, so that bursts are not looked for.
        """
        old = self.reference
        if old.unit and units is None and not unrelated:
            raise InputError(f"{why_units_are_needed(old.unit)}, with units=.")
        new, step, precision, is_cut = old.read(logits, self.state.precision)
        count = len(new.levels)
        before = self.examples
        measured = [
            as_numbers(name, (measures or {}).get(name, np.full(count, np.nan))) for name in old.measures
        ]
        if (names is not None and len(names) != count) or any(one.shape != (count,) for one in measured):
            raise InputError(f"names and measures must hold one value for each of the {count:,} rows.")
        if not count:
            return np.empty(0)

        def name_of(row: int) -> str:
            return f"example {before + row + 1}" if names is None else str(names[row])

        ties = Ties.of(old, step)
        standing, seen_units = self._one_a_unit(units, count)
        levels, _, guesses = new.take(standing)
        trail, kept = (
            (Trail(), slice(None))
            if unrelated
            else self.state.trail.followed_by(new.take(standing), old.levels, ties)
        )
        rows = standing[kept]
        state, p_values, path = self._bet_on(new.take(rows), ties, self._uniforms(count)[rows])
        if state.alarm is None and (reached := path >= -np.log(self.false_alarm)).any():
            state = state._replace(alarm=before + int(rows[reached.argmax()]) + 1)

        noted = noted_rows(before + rows + 1, state.alarm)
        row_names = np.array(list(map(name_of, rows[noted].tolist())), str)
        figures = np.reshape(measured, (-1, count)).T[rows[noted]].astype(np.float32)
        latest = History(
            before + rows[noted] + 1, row_names, *new.take(rows[noted]), p_values[noted], figures
        )
        streak = state.streak
        if len(standing):
            streak, self.frozen = longest_streak(
                streak, old.levels, ties, levels, guesses, lambda place: name_of(int(standing[place]))
            )
        evidence = np.append(self.log10_evidence, path / np.log(10))
        self.state = state._replace(
            history=state.history.extended(latest, state.alarm),
            streak=streak,
            examples=before + count,
            precision=precision,
            step=step,
            is_cut=is_cut,
            trail=trail,
            units=seen_units,
        )
        self.added += count
        return evidence[rows.searchsorted(np.arange(count), "right")]

    def _one_a_unit(self, units: Any, count: int) -> tuple[Int[np.ndarray, " some"], frozenset[int]]:
        """The rows that stand for units that have not come before, and the digests of all units so far."""
        seen = self.state.units
        if units is None:
            return np.arange(count), seen
        values, codes = as_units("units", units, count)
        digests = lots(list(map(folded, values)), 0, "monitored unit").tolist()
        rows = Cases.of(codes, None, codes, None, self.seed + self.examples).one_a_unit()
        is_new = np.array([digest not in seen for digest in digests])
        return rows[is_new[codes[rows]]], seen.union(digests)

    def _bet_on(
        self, new: Outputs, ties: Ties, tau: Float[np.ndarray, " n"]
    ) -> tuple[State, Float[np.ndarray, "n watches"], Float[np.ndarray, " n"]]:
        """The state after these examples, their p-values by watch, and the log evidence after each."""
        counts = self.state.counts
        guess_counts = self.state.guess_counts
        martingales = list(self.state.martingales)
        p_values, paths = np.empty((2, len(tau), len(martingales)))
        for start in range(0, len(tau), BLOCK):
            rows = slice(start, start + BLOCK)
            block = new.take(rows)
            bounds = [smoothed_p_values(counts, block, ties, tau[rows])]
            counts = counts + np.bincount(block.levels, minlength=LEVELS)
            if guess_counts is not None:
                bounds.append(class_p_values(guess_counts, block.guesses, tau[rows]))
                guess_counts = guess_counts + np.bincount(block.guesses, minlength=self.classes)
            for watch, martingale in enumerate(martingales):
                p_values[rows, watch] = bounds[watch][0]
                martingales[watch], paths[rows, watch] = bet(martingale, *bounds[watch])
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
