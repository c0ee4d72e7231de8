"""Watch new examples for a shift from call to call."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from jaxcore.conformal import Predictor
from jaxcore.errors import InputError
from jaxcore.settings.calls import FALSE_ALARM, MonitorSettings
from jaxcore.settings.keywords import takes
from jaxcore.shift import Monitor
from jaxcore.sources.classifier import Classifier
from jaxcore.sources.opening import holds_images
from jaxcore.threads import quietly
from jaxcore.workflows.arrivals import Arrivals, new_photos, new_rows
from jaxcore.workflows.entries import each_input, is_path, source_of
from jaxcore.workflows.predicting import as_predictor
from jaxcore.workflows.unused import note_unused_in_batch

log = logging.getLogger(__name__)


def _count(watcher: Monitor, arrivals: list[Arrivals]) -> None:
    """Give the monitor all the new examples at once, so that a later input cannot hide a frozen one."""
    if runs := [new.run for new in arrivals if new.run]:
        names = [name for run in runs for name in run.row_names]
        measures = {
            name: np.concatenate([run.measures.get(name, np.full(run.count, np.nan)) for run in runs])
            for name in watcher.reference.measures
        }
        watcher.update(np.concatenate([run.logits for run in runs]), names=names, measures=measures)
    if repeated := [new.repeated for new in arrivals if new.repeated]:
        commonest = max(repeated, key=lambda picture: picture.examples)
        watcher.frozen = {"examples": commonest.examples, "name": commonest.name}


def _resumed(fitted: Predictor, state: Path, false_alarm: float | None) -> Monitor:
    """The monitor that the file `state` keeps, which must be this predictor's; or else a new one."""
    fresh = Monitor(fitted, false_alarm or FALSE_ALARM)
    if not state.exists():
        return fresh
    kept = Monitor.load(state)
    old = kept.reference.guess_counts
    new = fresh.reference.guess_counts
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


def state_file(fitted: Any, state: Any) -> Path:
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
    fitted = as_predictor(settings.fitted)
    state = state_file(settings.fitted, settings.state)
    like = Classifier.of_predictor(fitted, settings.model)
    sources = [source_of(given, settings) for given in each_input(settings.inputs)]
    note_unused_in_batch(settings, sources)
    state.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(state.with_name(f".{state.name}.lock")).acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another run is using {state}. Nothing was counted; try again later.") from error
    with lock:
        watcher = _resumed(fitted, state, settings.false_alarm)
        seen = set(watcher.seen)
        arrivals = []
        for source in sources:
            if holds_images(source):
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
