"""`analyze` and the temperature at 50,000 × 1,000, beside plain NumPy and SciPy."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import optimize, special

from benchmarks.seeded import logits_and_labels
from benchmarks.timing import Row, interleaved, peak_gigabytes, speedup
from jaxcore.calibration import analyze, find_optimal_temperature

PEER = "NumPy and SciPy"
BINS = 15


def plain_analyze(labels: np.ndarray, logits: np.ndarray) -> tuple[float, float, float]:
    """A float64 softmax and one mask per bin. It draws no plot."""
    p = special.softmax(logits.astype(np.float64), axis=1)
    hot = labels[:, None] == np.arange(p.shape[1])
    binned = np.digitize(p, np.linspace(0, 1 + 1e-8, BINS + 1)[1:])
    masks = (binned == index for index in range(BINS))
    sizes, gaps = np.transpose([(m.sum(), abs(hot[m].mean() - p[m].mean())) for m in masks if m.any()])
    return sizes @ gaps / p.size, gaps.max(), -np.log(p[hot]).mean()


def plain_temperature(labels: np.ndarray, logits: np.ndarray) -> float:
    wide = logits.astype(np.float64)

    def nll(temperature: np.ndarray) -> float:
        return -special.log_softmax(wide / temperature, axis=1)[np.arange(len(labels)), labels].mean()

    return optimize.minimize(nll, [1.0], bounds=[(0.05, 20)]).x[0]


def rows() -> Iterator[Row]:
    logits, labels = logits_and_labels()
    with tempfile.TemporaryDirectory() as folder:
        plot, found = str(Path(folder) / "plot.png"), {}
        setup = (
            "from benchmarks.seeded import *; from jaxcore.calibration import *; z, y = logits_and_labels()"
        )
        cases = [
            (
                "`analyze`",
                lambda: analyze(labels, logits, BINS, plot),
                plain_analyze,
                5,
                1e-9,
                f"analyze(y, z, 15, {plot!r})",
            ),
            (
                "The temperature",
                lambda: find_optimal_temperature(labels, logits, plot)[0],
                plain_temperature,
                10,
                1e-4,
                f"find_optimal_temperature(y, z, {plot!r})",
            ),
        ]
        for work, ours, plain, reach, tolerance, call in cases:
            contenders = {
                "ours": lambda ours=ours: found.update(ours=ours()),
                "plain": lambda plain=plain: found.update(plain=plain(labels, logits)),
            }
            seconds = interleaved(contenders, 3)
            np.testing.assert_allclose(found["ours"], found["plain"], rtol=0, atol=tolerance)
            yield speedup(
                f"{work}, 50,000 × 1,000", PEER, *seconds.values(), reach, "Ours includes saving the plot."
            )
            peak = peak_gigabytes(f"{setup}; {call}")
            yield Row(
                f"{work}, memory",
                "",
                f"{peak:.2f} GB",
                "under 1 GB",
                peak < 1,
                "The whole process, logits included.",
            )
