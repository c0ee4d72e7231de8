"""Watch new examples for a shift from call to call, and count each of them once."""

import hashlib
import logging
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from jaxtyping import Float

from jaxcore.conformal import Predictor
from jaxcore.data.source import Source
from jaxcore.errors import InputError
from jaxcore.shift import Monitor
from jaxcore.sources.classifier import Classifier
from jaxcore.sources.opening import holds_images, open_run
from jaxcore.sources.photos import list_photos, run_photos
from jaxcore.threads import Progress, quietly
from jaxcore.workflows.keywords import takes
from jaxcore.workflows.predicting import NEW_INPUTS, loaded
from jaxcore.workflows.request import is_path, source_of

log = logging.getLogger(__name__)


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


def _new_logits(
    source: Source, like: Classifier, seen: set[str], shuffle: bool, count_repeats: bool, progress: Progress
) -> Float[np.ndarray, "n k"]:
    """An input's logits, less those of the examples that are `seen`, which gains the rest."""
    if holds_images(source):
        listing = list_photos(source, like.known, labelled=False)
        run = run_photos(listing, like, source, progress, seen=None if count_repeats else seen)
        seen.update(run.digests or ())
        # The order of the digests is random, while that of the names may be class by class.
        given, rows = listing.count, np.argsort(run.digests or [], kind="stable")
    else:
        run = open_run(source, like=like, labelled=False)
        unseen = np.array(_unseen_rows(run.names, run.logits, seen), int)
        given, rows = run.count, np.arange(run.count) if count_repeats else unseen
        rows = np.random.default_rng(0).permutation(rows) if shuffle else rows
    if left_out := given - len(rows):
        unreadable = " or cannot be read" if source.skip_unreadable else ""
        log.warning(
            f"{source.path}: {left_out:,} of {given:,} examples were given before{unreadable}, and do not "
            "count again (--count-repeats counts them)."
        )
    return run.logits[rows]


def _resumed(fitted: Predictor, state: Path, false_alarm: float | None) -> Monitor:
    fresh = Monitor(fitted, false_alarm or 0.01)
    if not state.exists():
        return fresh
    kept = Monitor.load(state)
    if (kept.fingerprint, kept.classes) != (fresh.fingerprint, fresh.classes):
        raise InputError(
            f"{state} watches another calibration set than this predictor's. Choose another --state."
        )
    if false_alarm not in (None, kept.false_alarm):
        raise InputError(
            f"{state} began with --false-alarm {kept.false_alarm:g}, which cannot change on the way. "
            "Choose another --state."
        )
    return kept


@takes(NEW_INPUTS)
def monitor(
    fitted: Predictor | str | PathLike[str],
    inputs: Any,
    state: str | PathLike[str],
    *,
    false_alarm: float | None = None,
    shuffle: bool = False,
    count_repeats: bool = False,
    model: Any = None,
    **keywords: Any,
) -> Monitor:
    """Go on watching for a shift, without labels, as the `monitor` command does.

    Args:
        fitted: A predictor, or its file.
        inputs: Images, a folder, a file of outputs, an array or a `Run`; or a list of paths.
        state: The file that keeps the monitor between calls. A call that fails leaves it unchanged.
        false_alarm: The chance of ever raising an alarm without a shift. By default 0.01.
        shuffle: Whether to shuffle each file's rows, if they are not in their order of arrival.
        count_repeats: Whether to count even the examples that were given before.
        model: The predictor's model, if it has moved or is code.

    Returns:
        The monitor, with its `alarm`, and the number of examples that this call `added`.
    """
    fitted, state = loaded(fitted), Path(state)
    like, progress = Classifier.of_predictor(fitted, model), keywords.get("progress", quietly)
    state.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(state.with_name(f".{state.name}.lock")).acquire(timeout=0)
    except Timeout as error:
        raise InputError(f"Another run is using {state}. Nothing was counted; try again later.") from error
    with lock:
        watcher = _resumed(fitted, state, false_alarm)
        seen = set(watcher.seen)
        for given in inputs if isinstance(inputs, list | tuple) and all(map(is_path, inputs)) else [inputs]:
            if len(
                logits := _new_logits(
                    source_of(given, keywords), like, seen, shuffle, count_repeats, progress
                )
            ):
                watcher.update(logits)
        watcher.seen = sorted(seen)
        watcher.save(state)
    return watcher
