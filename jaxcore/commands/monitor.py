"""The `monitor` command."""

import hashlib
import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from jaxtyping import Float

from jaxcore.analysis.predictions import no_model_for
from jaxcore.commands.messages import Outcome, progress
from jaxcore.conformal import Predictor
from jaxcore.data.files import check_file
from jaxcore.data.source import Source
from jaxcore.data.tables.outputs import is_outputs_file, read_new_outputs
from jaxcore.errors import InputError
from jaxcore.model.loading import model_of
from jaxcore.model.new_images import run_unseen_images
from jaxcore.shift import Monitor
from jaxcore.shift.levels import pooled

log = logging.getLogger(__name__)
ALARM_STATUS = 4


@dataclass(frozen=True)
class Watch:
    state: Path | None = None
    false_alarm: float | None = None
    shuffle: bool = False
    count_repeats: bool = False


def _short(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _unseen_rows(names: list[str] | None, logits: Float[np.ndarray, "n k"], seen: set[str]) -> list[int]:
    """A named row is known by its name and values. A file without names is known by how it begins."""
    logits = np.ascontiguousarray(logits, "<f4")
    if names:
        keys = [_short(name.encode() + row.tobytes()) for name, row in zip(names, logits, strict=True)]
        rows = [row for row, key in enumerate(keys) if key not in seen]
        seen.update(keys)
        return rows
    lengths = {int(key.partition(":")[0]) for key in seen if ":" in key}
    so_far, start, known = hashlib.sha256(), 0, 0
    for length in sorted({one for one in lengths if one < len(logits)} | {len(logits)}):
        so_far.update(logits[start:length].data)
        key, start = f"{length}:{so_far.hexdigest()[:16]}", length
        known = length if key in seen else known
    seen.add(key)
    return list(range(known, len(logits)))


def _batches(
    fitted: Predictor, inputs: tuple[Path, ...], source: Source, model: Any, watch: Watch, seen: set[str]
) -> Iterator[Float[np.ndarray, "n k"]]:
    """Each input's logits, less those of the examples that are `seen`, which gains the rest."""

    @cache
    def loaded() -> Any:
        return fitted.recipe and model_of(fitted.recipe, model)

    for path in inputs:
        if is_outputs_file(path):
            names, logits = read_new_outputs(replace(source, path=path), list(fitted.classes))
            unseen = _unseen_rows(names, logits, seen)
            rows = np.arange(len(logits)) if watch.count_repeats else np.array(unseen, int)
            repeats = len(logits) - len(rows)
            logits = logits[np.random.default_rng(0).permutation(rows) if watch.shuffle else rows]
        elif fitted.recipe is None:
            raise no_model_for(path)
        else:
            known = None if watch.count_repeats else seen
            repeats, digests, values = run_unseen_images(
                loaded(), path, known, source.skip_unreadable, progress
            )
            seen.update(digests)
            logits = fitted.head.logits(np.stack(values)) if fitted.head and values else np.array(values)
        if repeats:
            log.warning(
                f"{path}: {repeats:,} of {repeats + len(logits):,} examples were given before, and do not "
                "count again (--count-repeats counts them)."
            )
        try:
            if len(logits):
                yield np.asarray(fitted.own_columns(logits))
        except InputError as error:
            raise InputError(f"{path}: {error}") from error


def _resume(fitted: Predictor, path: Path, state: Path, false_alarm: float | None) -> Monitor:
    try:
        fresh = Monitor(fitted, false_alarm or 0.01)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if not state.exists() or not state.stat().st_size:
        return fresh
    kept = Monitor.load(state)
    if (kept.fingerprint, kept.classes) != (fresh.fingerprint, fresh.classes):
        raise InputError(
            f"{state} watches another calibration set than that of {path}. Choose another --state."
        )
    if false_alarm not in (None, kept.false_alarm):
        raise InputError(
            f"{state} began with --false-alarm {kept.false_alarm:g}, which cannot change on the way. "
            "Choose another --state."
        )
    return kept


def _report(watcher: Monitor, fitted: Predictor, added: int, state: Path) -> str:
    size = f"{watcher.evidence:,.3g}" if watcher.log10_evidence < 3 else f"10^{watcher.log10_evidence:.0f}"
    figures = (
        f"{watcher.examples:,} examples so far, {added:,} of them in this run. The evidence of a shift is "
        f"{size}; an alarm takes {1 / watcher.false_alarm:,.4g}."
    )
    if watcher.alarm is None:
        return f"No alarm. {figures}\nThe monitor sees no labels, so it can miss a shift that costs coverage."
    return (
        f"ALARM, raised at example {watcher.alarm:,}. {figures}\n"
        "The model's confidence is not what it was in calibration, so the sets' promise may not hold. Label "
        f"some new examples to see whether it does. The alarm stays until you delete {state}.{pooled(fitted)}"
    )


def monitor(
    path: Path, inputs: tuple[Path, ...], source: Source, model: Any, watch: Watch, as_json: bool
) -> Outcome:
    """The state is written once, after every input was read, so a run that fails changes nothing."""
    check_file(path, 2**31)
    fitted, state = Predictor.load(path), watch.state or path.with_suffix(".monitor.npz")
    state.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(state.with_name(f".{state.name}.lock")).acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another run is using {state}. Nothing was counted; try again later.") from error
    with lock:
        watcher = _resume(fitted, path, state, watch.false_alarm)
        seen, before = set(watcher.seen), watcher.examples
        for logits in _batches(fitted, inputs, source, model, watch, seen):
            watcher.update(logits)
        watcher.seen = sorted(seen)
        watcher.save(state)
    fields = ("alarm", "examples", "log10_evidence", "false_alarm")
    answer = {field: getattr(watcher, field) for field in fields} | {"added": watcher.examples - before}
    text = json.dumps(answer) if as_json else _report(watcher, fitted, answer["added"], state)
    return Outcome(text, 0 if watcher.alarm is None else ALARM_STATUS)
