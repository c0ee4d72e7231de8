"""The whole `build` command at ten times the usual size."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.seeded import logits_and_labels
from benchmarks.timing import Row, command_gigabytes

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


def rows() -> Iterator[Row]:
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
