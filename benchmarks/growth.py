"""The whole `build` command at ten times the usual size."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.seeded import logits_and_labels
from benchmarks.timing import Row, command_gigabytes, interleaved, slowdown

USUAL = 50_000, 1000, False
CASES = {
    "500,000 × 1,000": (500_000, 1000, False),
    "50,000 × 10,000": (50_000, 10_000, False),
    "50,000 × 1,000, half in one class": (50_000, 1000, True),
}


def _build(rows: int, classes: int, crowded: bool) -> tuple[float, float]:
    """Seconds, and peak gigabytes beyond the logits themselves."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / name for name in ("logits.npy", "labels.npy")]
        for file, values in zip(files, logits_and_labels(rows, classes, crowded), strict=True):
            np.save(file, values)
        start = time.perf_counter()
        peak = command_gigabytes(
            "build", files[0], "--labels", files[1], "--test-fraction", 0.04, "--out", f"{folder}/site"
        )
        return time.perf_counter() - start, peak - rows * classes * 4 / 1e9


def _against_evaluate() -> Iterator[Row]:
    """With few classes, the work for each example at each ε is all that counts."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "logits.npz")
        peaks = {"build": 0.0, "evaluate": 0.0}

        def run(command: str, *more: str) -> None:
            peaks[command] = max(peaks[command], command_gigabytes(command, file, *more))

        def save(rows: int) -> None:
            logits, labels = logits_and_labels(rows, 10)
            np.savez(file, logits=logits, labels=labels)

        calls = {
            "build": partial(run, "build", "--out", f"{folder}/site"),
            "evaluate": partial(run, "evaluate"),
        }
        # Most of what they compile is the same for a small file.
        save(5000)
        interleaved(calls, 1, warm_up=False)
        save(500_000)
        times = interleaved(calls, 2, warm_up=False)
    yield slowdown("`build`, 500,000 × 10", "`evaluate`", *times.values(), 2)
    note = f"`evaluate` takes {peaks['evaluate']:.2f} GB."
    yield Row("Its memory", "", f"{peaks['build']:.2f} GB", "under 1 GB", peaks["build"] < 1, note)


def rows() -> Iterator[Row]:
    yield from _against_evaluate()
    _build(*USUAL)
    usual, base = _build(*USUAL)
    for name, case in CASES.items():
        seconds, extra = _build(*case)
        scale = case[0] * case[1] / (USUAL[0] * USUAL[1])
        measured = f"{seconds / usual:.1f}× as long ({seconds:.0f} s against {usual:.0f} s)"
        note = f"{extra:.1f} GB beyond the logits, against {base:.1f} GB."
        yield Row(
            f"`build`, {name}",
            "The same at 50,000 × 1,000",
            measured,
            f"about {scale:g}×",
            seconds < 1.3 * scale * usual,
            note,
        )
