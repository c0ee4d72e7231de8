"""The temperature and `analyze` at 50,000 × 1,000, beside NumPy in blocks that stay in the cache."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.seeded import logits_and_labels
from benchmarks.timing import Row, interleaved, peak_gigabytes, speedup
from jaxcore.calibration import fit_temperature, reliability

BINS = 15
BLOCK = 128


def _blocks(labels: np.ndarray, logits: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each block's logits less their row's largest, and the true labels' among them."""
    for start in range(0, len(labels), BLOCK):
        block = logits[start : start + BLOCK]
        z = block - block.max(axis=1, keepdims=True)
        yield z, z[np.arange(len(z)), labels[start : start + BLOCK]]


def numpy_ece(labels: np.ndarray, logits: np.ndarray) -> float:
    """All-class ECE in float64. Only the few probabilities past the first bin are binned."""
    edges = np.linspace(0, 1 + 1e-8, BINS + 1)[1:]
    gaps = np.zeros(BINS)
    for z, true in _blocks(labels, logits):
        weights = np.exp(z, dtype=np.float64)
        totals = weights.sum(axis=1)
        rows, columns = np.nonzero(weights >= edges[0] * totals[:, None])
        large = weights[rows, columns] / totals[rows]
        gaps += np.bincount(np.digitize(np.exp(true, dtype=np.float64) / totals, edges), minlength=BINS)
        gaps -= np.bincount(np.digitize(large, edges), large, BINS)
        gaps[0] -= len(z) - large.sum()
    return np.abs(gaps).sum() / logits.size


def numpy_temperature(labels: np.ndarray, logits: np.ndarray, beta: float = 1.0) -> float:
    """Newton's method on 1/T, in float32. As ours does, it starts from a fit on a few of the rows."""
    if len(labels) > 10_000:
        beta = 1 / numpy_temperature(labels[::24], logits[::24])
    while True:
        slope = curvature = 0.0
        for z, true in _blocks(labels, logits):
            weights = np.exp(np.float32(beta) * z)
            total = weights.sum(axis=1)
            mean = np.multiply(weights, z, out=weights).sum(axis=1) / total
            slope += float((mean - true).sum())
            curvature += float((np.vecdot(weights, z) / total - mean**2).sum())
        step = slope / curvature
        beta = max(beta - step, beta / 8)
        if abs(step) <= 1e-4 * beta:
            return 1 / beta


def rows() -> Iterator[Row]:
    logits, labels = logits_and_labels()
    cases = [
        ("The temperature", lambda: fit_temperature(labels, logits).temperature, numpy_temperature, 1.5),
        ("All-class ECE", lambda: reliability(labels, logits, BINS, reading="all-class").ece, numpy_ece, 1),
    ]
    for work, ours, plain, reach in cases:
        np.testing.assert_allclose(ours(), plain(labels, logits), rtol=1e-5)
        times = interleaved({"ours": ours, "plain": partial(plain, labels, logits)}, 7, warm_up=False)
        yield speedup(work, "NumPy in blocks", *times.values(), reach, "Only ours checks its input.")
    with tempfile.TemporaryDirectory() as folder:
        plot = str(Path(folder) / "plot.png")
        peak = peak_gigabytes(
            "from benchmarks.seeded import *; from jaxcore.calibration import *; z, y = logits_and_labels();"
            f"analyze(y, z, 15, {plot!r}); find_optimal_temperature(y, z, {plot!r})"
        )
    note = "The whole process, with the logits and the plots."
    yield Row("Memory for both", "", f"{peak:.2f} GB", "under 1 GB", peak < 1, note)
