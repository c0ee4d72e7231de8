"""Watch new examples for a shift from call to call."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from jaxcore.conformal import Predictor
from jaxcore.errors import InputError
from jaxcore.settings.calls import MonitorSettings
from jaxcore.settings.keywords import takes
from jaxcore.shift import Monitor
from jaxcore.sources.classifier import Classifier
from jaxcore.sources.opening import holds_images
from jaxcore.threads import quietly
from jaxcore.workflows.arrivals import Arrivals, new_photos, new_rows
from jaxcore.workflows.entries import is_path, source_of
from jaxcore.workflows.predicting import loaded

log = logging.getLogger(__name__)


def _count(watcher: Monitor, arrivals: list[Arrivals]) -> None:
    """In one update, so that a later input does not hide that an earlier one was frozen."""
    if runs := [one.run for one in arrivals if one.run]:
        names = [name for run in runs for name in run.row_names]
        measures = {
            name: np.concatenate([run.measures.get(name, np.full(run.count, np.nan)) for run in runs])
            for name in watcher.reference.measures
        }
        watcher.update(np.concatenate([run.logits for run in runs]), names=names, measures=measures)
    if frozen := [one.frozen for one in arrivals if one.frozen]:
        watcher.frozen = max(frozen, key=lambda one: one["examples"])


def _resumed(fitted: Predictor, state: Path, false_alarm: float | None) -> Monitor:
    fresh = Monitor(fitted, false_alarm or 0.01)
    if not state.exists():
        return fresh
    kept = Monitor.load(state)
    old, new = kept.reference.guess_counts, fresh.reference.guess_counts
    other_classes = old is not None and new is not None and not np.array_equal(old, new)
    if (kept.fingerprint, kept.classes) != (fresh.fingerprint, fresh.classes) or other_classes:
        raise InputError(
            f"{state} watches another calibration set than this predictor's. Choose another --state."
        )
    if false_alarm not in (None, kept.false_alarm):
        raise InputError(
            f"{state} began with --false-alarm {kept.false_alarm:g}, which cannot change on the way. "
            "Choose another --state."
        )
    return kept


def state_of(fitted: Any, state: Any) -> Path:
    """The monitor's file: as given, or else beside the predictor's."""
    if state is None and not is_path(fitted):
        raise InputError("Say which file keeps the monitor between calls, with --state.")
    return Path(state or Path(fitted).with_suffix(".monitor.npz"))


@takes(MonitorSettings)
def monitor(settings: MonitorSettings) -> Monitor:
    """Go on watching for a shift, without labels, as the `monitor` command does.

    Returns:
        The monitor, with its `status`, any `alarm` and `change`, and how many examples this call `added`.
    """
    fitted = loaded(settings.fitted)
    state = state_of(settings.fitted, settings.state)
    like = Classifier.of_predictor(fitted, settings.model)
    inputs = settings.inputs
    state.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(state.with_name(f".{state.name}.lock")).acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another run is using {state}. Nothing was counted; try again later.") from error
    with lock:
        watcher = _resumed(fitted, state, settings.false_alarm)
        seen, arrivals = set(watcher.seen), []
        for given in inputs if isinstance(inputs, list | tuple) and all(map(is_path, inputs)) else [inputs]:
            if holds_images(source := source_of(given, settings)):
                new = new_photos(source, like, seen, settings.count_repeats, settings.progress or quietly)
            else:
                new = new_rows(source, like, seen, settings.shuffle, settings.count_repeats)
            if left_out := new.given - (new.run.count if new.run else 0):
                unreadable = " or cannot be read" if source.skip_unreadable else ""
                log.warning(
                    f"{source.path}: {left_out:,} of {new.given:,} examples were given before{unreadable}, "
                    "and do not count again (--count-repeats counts them)."
                )
            arrivals.append(new)
        _count(watcher, arrivals)
        watcher.seen = sorted(seen)
        watcher.save(state)
    return watcher
