"""Watch new examples for a shift from call to call."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from jaxcore.conformal import Predictor
from jaxcore.data.run import Run
from jaxcore.errors import InputError
from jaxcore.screening.groups import COPIES
from jaxcore.settings.calls import FALSE_ALARM, MonitorSettings
from jaxcore.settings.keywords import takes
from jaxcore.shift import Monitor
from jaxcore.shift.bursts import BY_UNIT, batch_stride, bursts_text
from jaxcore.sources.classifier import Classifier
from jaxcore.sources.opening import holds_images
from jaxcore.threads import quietly
from jaxcore.workflows.arrivals import Arrivals, new_photos, new_rows
from jaxcore.workflows.entries import each_input, is_path, source_of
from jaxcore.workflows.options import unit_of
from jaxcore.workflows.predicting import as_predictor
from jaxcore.workflows.unused import note_unused_in_batch

log = logging.getLogger(__name__)


def _in_order(new: Arrivals, watcher: Monitor, thin: bool, path: Path) -> Run | None:
    """The new examples in the order in which they count.

    A shuffle would hide any bursts from the monitor, so with `thin` they are thinned before it.
    """
    if new.run is None or new.order is None:
        return new.run
    stride = batch_stride(watcher.reference.read(new.run.logits).outputs) if thin else 1
    if stride > 1:
        log.warning("%s: %s %s", path, bursts_text(stride), BY_UNIT)
    return new.run.take([row for row in new.order if row % stride == 0])


def _count(watcher: Monitor, runs: list[Run], unit: str, unrelated: bool) -> None:
    """Give the monitor each input by itself, as each may be rounded in its own way."""
    frozen = []
    for run in runs:
        units = run.column(unit) if unit else None
        if not (unit or unrelated) and watcher.reference.unit:
            units = [f"example {watcher.examples + row}" for row in range(run.count)]
        watcher.update(
            run.logits, names=run.row_names, measures=run.measures, units=units, unrelated=unrelated
        )
        frozen += [watcher.frozen] if watcher.frozen else []
    if frozen:  # A later input must not hide it.
        watcher.frozen = max(frozen, key=lambda streak: streak["examples"])


def _unit(settings: MonitorSettings, fitted: Predictor) -> tuple[str, bool]:
    """The column of units, if any, and whether the examples are said to be unrelated."""
    if settings.unit.casefold() == "none":
        return "", True
    unit = unit_of(settings.unit, settings.column) or fitted.method.unit
    # A copy is known by its bytes or its values, and counts once as it is.
    return "" if unit.casefold() == COPIES else unit, False


def _resumed(fitted: Predictor, state: Path, false_alarm: float | None) -> Monitor:
    """The monitor that the file `state` keeps, which must be this predictor's; or else a new one."""
    fresh = Monitor(fitted, FALSE_ALARM if false_alarm is None else false_alarm)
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
    unit, unrelated = _unit(settings, fitted)
    state.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(state.with_name(f".{state.name}.lock")).acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another run is using {state}. Nothing was counted; try again later.") from error
    with lock:
        watcher = _resumed(fitted, state, settings.false_alarm)
        seen = set(watcher.seen)
        runs = []
        repeated = []
        for source in sources:
            if holds_images(source):
                new = new_photos(
                    source, like, seen, settings.count_repeats, unit, settings.progress or quietly
                )
            else:
                new = new_rows(source, like, seen, settings.shuffle, settings.count_repeats, unit)
            if left_out := new.given - (new.run.count if new.run else 0):
                unreadable = " or cannot be read" if source.skip_unreadable else ""
                log.warning(
                    f"{source.path}: {left_out:,} of {new.given:,} examples were given before{unreadable}, "
                    "and do not count again (--count-repeats counts them)."
                )
            runs.append(_in_order(new, watcher, not (unit or unrelated), source.path))
            repeated.append(new.repeated)
        _count(watcher, [run for run in runs if run], unit, unrelated)
        if commonest := max(filter(None, repeated), key=lambda picture: picture.examples, default=None):
            watcher.frozen = {"examples": commonest.examples, "name": commonest.name}
        watcher.seen = sorted(seen)
        watcher.save(state)
    return watcher
