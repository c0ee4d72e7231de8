"""A monitor's state, and its file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxcore.errors import check_version
from jaxcore.files import atomic_file, opened_npz
from jaxcore.shift.history import History
from jaxcore.shift.levels import LEVELS, Reference, numbered_titles
from jaxcore.shift.martingale import BETS, Martingale
from jaxcore.shift.streaks import Frozen, Streak

FORMAT = "conformal-lens monitor"
VERSION = 2
PLAIN_FIELDS = ("false_alarm", "seed", "fingerprint", "frozen")


class State(NamedTuple):
    counts: Int[np.ndarray, " levels"]  # of the calibration examples and all new ones
    guess_counts: Int[np.ndarray, " k"] | None  # likewise, if the classes are watched
    martingales: tuple[Martingale, ...]  # one for each watch
    alarm: int | None
    history: History
    streak: Streak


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
        "examples": state.martingales[0].steps,
        "alarm": state.alarm,
        "streak": state.streak,
    }
    arrays = {
        "settings": json.dumps(settings),
        "counts": state.counts,
        "old_counts": np.bincount(old.levels, minlength=LEVELS),
        "log_capital": [martingale.log_capital for martingale in state.martingales],
        "seen": np.array(monitor.seen, "S"),
        **{f"recent_{name}": column for name, column in state.history._asdict().items()},
    }
    if old.guess_counts is not None:
        arrays |= {"guess_counts": state.guess_counts, "old_guess_counts": old.guess_counts}
    with atomic_file(path) as file:
        np.savez_compressed(file, **arrays)


def _from_arrays(saved: Any, settings: Any) -> Stored:
    counts = saved["counts"].reshape(LEVELS)
    if settings["version"] == 1:
        # It has no counts of the calibration examples alone, so a change is measured against all that it saw.
        settings |= {
            "titles": numbered_titles(settings["classes"]),
            "measures": {},
            "streak": (),
            "frozen": None,
        }
        old_counts = counts
        history = History.empty(1, 0)
    else:
        old_counts = saved["old_counts"]
        history = History(*(saved[f"recent_{name}"] for name in History._fields))
    martingales = tuple(
        Martingale(settings["examples"], row) for row in saved["log_capital"].reshape(-1, BETS)
    )
    guesses, old = (saved["guess_counts"], saved["old_guess_counts"]) if martingales[1:] else (None, None)
    return Stored(
        State(counts, guesses, martingales, settings["alarm"], history, Streak(*settings["streak"])),
        Reference(np.repeat(np.arange(LEVELS), old_counts), old, settings["titles"], settings["measures"]),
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
        return _from_arrays(saved, settings)
