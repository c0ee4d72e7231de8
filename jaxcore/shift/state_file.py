"""A monitor's state, and its file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxcore.conformal.logged import Precision
from jaxcore.errors import check_version
from jaxcore.files import atomic_file, opened_npz
from jaxcore.shift.bursts import Trail
from jaxcore.shift.history import History
from jaxcore.shift.levels import LEVELS, Reference, inferred_step, log_odds_of, numbered_titles
from jaxcore.shift.martingale import BETS, Martingale
from jaxcore.shift.streaks import Frozen, Streak

FORMAT = "conformal-lens monitor"
VERSION = 3
PLAIN_FIELDS = ("false_alarm", "seed", "fingerprint", "frozen")
PLAIN_STATE = ("examples", "alarm", "step", "is_cut")
PLAIN_REFERENCE = ("step", "is_stated", "unit", "near")


class State(NamedTuple):
    counts: Int[np.ndarray, " levels"]  # of the calibration examples and all new ones
    guess_counts: Int[np.ndarray, " k"] | None  # likewise, if the classes are watched
    martingales: tuple[Martingale, ...]  # one for each watch
    alarm: int | None
    history: History
    streak: Streak
    examples: int = 0  # all that were given; the martingales' steps are those that counted
    precision: Precision = Precision()
    step: float = 0.0  # the grid on which the latest top probabilities were compared, or 0
    is_cut: bool = False  # whether the latest rows kept only their largest logits
    trail: Trail = Trail()
    units: frozenset[int] = frozenset()  # digests of those that have been counted


@dataclass(eq=False)
class Stored:
    """The attributes of a `Monitor` that its file keeps."""

    state: State
    reference: Reference
    seen: list[str]  # what the caller has fed, in its own terms
    false_alarm: float
    seed: int
    fingerprint: str  # of the reference
    frozen: Frozen | None  # set if the latest examples repeat one output


def write(path: Path, monitor: Stored) -> None:
    state = monitor.state
    old = monitor.reference
    settings = {name: getattr(monitor, name) for name in PLAIN_FIELDS} | {
        "format": FORMAT,
        "version": VERSION,
        "classes": len(old.titles),
        "titles": old.titles,
        "measures": old.measures,
        "reference": {name: getattr(old, name) for name in PLAIN_REFERENCE},
        **{name: getattr(state, name) for name in PLAIN_STATE},
        "counted": state.martingales[0].steps,
        "streak": state.streak,
        "precision": state.precision,
        "stride": state.trail.stride,
        "skipped": state.trail.skipped,
    }
    arrays = {
        "settings": json.dumps(settings),
        "counts": state.counts,
        "old_counts": np.bincount(old.levels, minlength=LEVELS),
        "log_capital": [martingale.log_capital for martingale in state.martingales],
        "seen": np.array(monitor.seen, "S"),
        "units": np.array(sorted(state.units), np.uint64),
        "trail": [state.trail.levels, state.trail.guesses],
        **{f"recent_{name}": column for name, column in state.history._asdict().items()},
    }
    if old.guess_counts is not None:
        arrays |= {"guess_counts": state.guess_counts, "old_guess_counts": old.guess_counts}
    with atomic_file(path) as file:
        np.savez_compressed(file, **arrays)


def _upgraded(saved: Any, settings: Any) -> tuple[Any, Any]:
    """The arrays and settings of an earlier version, with what that lacks."""
    if settings["version"] == 1:
        # It has no counts of the calibration examples alone, so a change is measured against all that it saw.
        history = {f"recent_{name}": column for name, column in History.empty(1, 0)._asdict().items()}
        saved = {**saved, **history, "old_counts": saved["counts"]}
        titles = numbered_titles(settings["classes"])
        settings |= {"titles": titles, "measures": {}, "streak": (), "frozen": None}
    if settings["version"] < 3:
        levels = saved["recent_levels"]
        trail = np.stack([levels, saved["recent_guesses"]])
        saved = {**saved, "recent_least": levels, "trail": trail, "units": np.empty(0, np.uint64)}
        step = inferred_step(log_odds_of(np.flatnonzero(saved["old_counts"])))
        settings |= {
            "counted": settings["examples"],
            "reference": {"step": step, "near": 0},
            "precision": (0.0, ()),
        }
        settings |= {"step": step, "is_cut": False, "stride": 1, "skipped": 0}
    return saved, settings


def _from_arrays(saved: Any, settings: Any) -> Stored:
    martingales = tuple(
        Martingale(settings["counted"], row) for row in saved["log_capital"].reshape(-1, BETS)
    )
    guesses, old = (saved["guess_counts"], saved["old_guess_counts"]) if martingales[1:] else (None, None)
    step, latest = settings["precision"]
    levels, trail_guesses = saved["trail"]
    state = State(
        counts=saved["counts"].reshape(LEVELS),
        guess_counts=guesses,
        martingales=martingales,
        history=History(*(saved[f"recent_{name}"] for name in History._fields)),
        streak=Streak(*settings["streak"]),
        precision=Precision(step, tuple(latest)),
        trail=Trail(levels, trail_guesses, settings["stride"], settings["skipped"]),
        units=frozenset(saved["units"].tolist()),
        **{name: settings[name] for name in PLAIN_STATE},
    )
    old_levels = np.repeat(np.arange(LEVELS), saved["old_counts"])
    return Stored(
        state,
        Reference(old_levels, old, settings["titles"], settings["measures"], **settings["reference"]),
        saved["seen"].astype(str).tolist(),
        **{name: settings[name] for name in PLAIN_FIELDS},
    )


def read(path: Path) -> Stored:
    """What `write` saved, in a file of any version."""
    if_damaged = (
        f"{path} is not a monitor's state, or is damaged. Restore it from a copy, or start again "
        "with another file, which forgets any alarm."
    )
    with opened_npz(path, if_damaged) as saved:
        settings = json.loads(saved["settings"].item())
        if settings["format"] != FORMAT:
            raise ValueError(settings["format"])
        check_version(path, settings["version"], VERSION)
        return _from_arrays(*_upgraded(saved, settings))
