"""Watching a stream for a shift, without labels, and with a bound on the chance of ever being wrong."""

import hashlib
import json
import zipfile
import zlib
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxcore.errors import InputError, check_version, checked_count
from jaxcore.files import atomic_file
from jaxcore.shift.levels import LEVELS, calibration_levels, new_levels
from jaxcore.shift.martingale import BETS, Martingale, bet

FORMAT = "conformal-lens monitor"
FORMAT_VERSION = 1
# Examples that are ranked at once, each against all before it.
BLOCK = 256


class State(NamedTuple):
    counts: Int[np.ndarray, " levels"]  # of the calibration examples and all new ones
    martingale: Martingale
    alarm: int | None


def smoothed_p_values(
    counts: Int[np.ndarray, " levels"], levels: Int[np.ndarray, " n"], tau: Float[np.ndarray, " n"]
) -> Float[np.ndarray, " n"]:
    """Each level's place from the top, among those counted and those before it, with τ to break ties."""
    at_most = counts.cumsum()
    earlier = np.tri(len(levels), k=-1, dtype=bool)
    above = at_most[-1] - at_most[levels] + ((levels > levels[:, None]) & earlier).sum(axis=1)
    tied = counts[levels] + ((levels == levels[:, None]) & earlier).sum(axis=1) + 1
    return (above + tau * tied) / (at_most[-1] + np.arange(1, len(levels) + 1))


class Monitor:
    """A conformal test martingale on the top probability (Vovk et al. 2021).

    Each new example is ranked among the calibration examples and all earlier new ones. While they are
    exchangeable those p-values are independent and uniform, so the `evidence` ever reaches
    1/`false_alarm` with at most that chance (Ville's inequality).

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

    def __init__(self, calibration_logits: Any, false_alarm: float = 0.01, *, seed: int = 0) -> None:
        if not 0 < false_alarm < 1:
            raise InputError(f"false_alarm must lie between 0 and 1, not {false_alarm!r}.")
        levels, self.classes = calibration_levels(calibration_logits)
        counts = np.bincount(levels, minlength=LEVELS)
        self.false_alarm, self.seed = float(false_alarm), checked_count("seed", seed, 0, 2**32 - 1)
        self.fingerprint = hashlib.sha256(counts.astype("<i8").tobytes()).hexdigest()[:16]
        self.seen: list[str] = []  # what the caller has fed, in its own terms; kept with the state
        self.state = State(counts, Martingale(), None)
        self.added = 0  # examples since it was made or loaded

    @property
    def examples(self) -> int:
        """How many new examples there have been."""
        return self.state.martingale.steps

    @property
    def alarm(self) -> int | None:
        """None, or how many examples it took. Once raised, it stays."""
        return self.state.alarm

    @property
    def log10_evidence(self) -> float:
        return self.state.martingale.log_value / float(np.log(10))

    @property
    def evidence(self) -> float:
        """The martingale's value now: 1 at the start, and 1/`false_alarm` for an alarm."""
        return 10**self.log10_evidence if self.log10_evidence < 308 else np.inf

    def update(self, logits: Any) -> Float[np.ndarray, " n"]:
        """Take (n, k) logits in their order of arrival, and give `log10_evidence` after each row."""
        levels = new_levels(logits, self.classes)
        counts, martingale, alarm = self.state
        tau, path = self._uniforms(len(levels)), np.empty(len(levels))
        for start in range(0, len(levels), BLOCK):
            block = slice(start, start + BLOCK)
            martingale, path[block] = bet(martingale, smoothed_p_values(counts, levels[block], tau[block]))
            counts = counts + np.bincount(levels[block], minlength=LEVELS)
        if alarm is None and (reached := path >= -np.log(self.false_alarm)).any():
            alarm = self.examples + int(reached.argmax()) + 1
        self.state, self.added = State(counts, martingale, alarm), self.added + len(levels)
        return path / np.log(10)

    def _uniforms(self, count: int) -> Float[np.ndarray, " count"]:
        # By place in the stream, so that neither batches nor a restart change a draw.
        bits = np.random.PCG64([self.seed, int(self.fingerprint, 16)]).advance(self.examples)
        return (bits.random_raw(count) >> 11) * 2.0**-53

    def save(self, path: str | PathLike[str]) -> None:
        """Write one small `.npz` at `path`, which replaces the old one only when it is whole."""
        settings = {
            name: value for name, value in vars(self).items() if name not in ("state", "seen", "added")
        }
        settings |= {"format": FORMAT, "version": FORMAT_VERSION}
        with atomic_file(Path(path)) as file:
            np.savez_compressed(
                file,
                settings=json.dumps(settings | {"examples": self.examples, "alarm": self.alarm}),
                counts=self.state.counts,
                log_capital=self.state.martingale.log_capital,
                seen=np.array(self.seen, "S"),
            )

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Monitor":
        """Go on from the state that `save` wrote at `path`."""
        monitor = cls.__new__(cls)
        try:
            with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as saved:
                settings = json.loads(saved["settings"].item())
                if settings["format"] != FORMAT:
                    raise ValueError(settings["format"])
                check_version(path, settings["version"], FORMAT_VERSION)
                for name in ("classes", "false_alarm", "seed", "fingerprint"):
                    setattr(monitor, name, settings[name])
                martingale = Martingale(settings["examples"], saved["log_capital"].reshape(BETS))
                monitor.state = State(saved["counts"].reshape(LEVELS), martingale, settings["alarm"])
                monitor.seen, monitor.added = saved["seen"].astype(str).tolist(), 0
        except InputError:
            raise
        except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path} is not a monitor's state, or is damaged.") from error
        return monitor

    def __repr__(self) -> str:
        return f"Monitor(examples={self.examples}, evidence={self.evidence:.3g}, alarm={self.alarm})"
