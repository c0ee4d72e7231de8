"""A monitor's state, and its file."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxcore.errors import InputError, check_version
from jaxcore.files import atomic_file
from jaxcore.shift.history import History
from jaxcore.shift.levels import LEVELS, Reference, numbered_titles
from jaxcore.shift.martingale import BETS, Martingale
from jaxcore.shift.streaks import Streak

FORMAT, VERSION = "conformal-lens monitor", 2
SETTINGS = ("false_alarm", "seed", "fingerprint", "frozen")


class State(NamedTuple):
    counts: Int[np.ndarray, " levels"]  # of the calibration examples and all new ones
    guess_counts: Int[np.ndarray, " k"] | None  # likewise, if the classes are watched
    martingales: tuple[Martingale, ...]  # one for each watch
    alarm: int | None
    history: History
    streak: Streak


def write(path: Path, fields: dict[str, Any]) -> None:
    """Save a monitor's attributes."""
    state, old = fields["state"], fields["reference"]
    settings = {name: fields[name] for name in SETTINGS} | {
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
        "log_capital": [one.log_capital for one in state.martingales],
        "seen": np.array(fields["seen"], "S"),
        **{f"recent_{name}": column for name, column in state.history._asdict().items()},
    }
    if old.guess_counts is not None:
        arrays |= {"guess_counts": state.guess_counts, "old_guess_counts": old.guess_counts}
    with atomic_file(path) as file:
        np.savez_compressed(file, **arrays)


def _fields(saved: Any, settings: dict[str, Any]) -> dict[str, Any]:
    counts, capitals = saved["counts"].reshape(LEVELS), saved["log_capital"].reshape(-1, BETS)
    if settings["version"] == 1:
        # It kept no more, so a later change is measured against all that it had seen.
        settings |= {"titles": numbered_titles(settings["classes"]), "measures": {}}
        settings |= {"streak": (), "frozen": None}
        old_counts, history = counts, History.empty(1, 0)
    else:
        old_counts, history = saved["old_counts"], History(*(saved[f"recent_{x}"] for x in History._fields))
    guesses, old = (saved["guess_counts"], saved["old_guess_counts"]) if len(capitals) > 1 else (None, None)
    martingales = tuple(Martingale(settings["examples"], one) for one in capitals)
    levels = np.repeat(np.arange(LEVELS), old_counts)
    return {name: settings[name] for name in SETTINGS} | {
        "state": State(counts, guesses, martingales, settings["alarm"], history, Streak(*settings["streak"])),
        "reference": Reference(levels, old, settings["titles"], settings["measures"]),
        "seen": saved["seen"].astype(str).tolist(),
    }


def read(path: Path) -> dict[str, Any]:
    """A monitor's attributes, from a file of any version."""
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as saved:
                # NumPy skips the checksum of an array whose damaged header makes it shorter.
                if saved.zip is None or saved.zip.testzip():
                    raise ValueError("A checksum is wrong.")
                settings = json.loads(saved["settings"].item())
                if settings["format"] != FORMAT:
                    raise ValueError(settings["format"])
                check_version(path, settings["version"], VERSION)
                return _fields(saved, settings)
        except InputError:
            raise
        except Exception as error:  # a changed bit can raise nearly anything
            raise InputError(
                f"{path} is not a monitor's state, or is damaged. Restore it from a copy, or start again "
                "with another file, which forgets any alarm."
            ) from error
