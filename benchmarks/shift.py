"""The exchangeability test and the monitor: their false alarms, the monitor's delay, and its speed."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks import SHARED
from benchmarks.timing import Row
from jaxcore import conformalize, shift

CIFAR = SHARED / "cifar100-repvgg" / "scores.npy"
TRIALS = 2000


def _false_alarms(ties: bool) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    tests = 0
    monitors = 0
    for _ in range(TRIALS):
        logits = (
            rng.standard_normal((12, 3))[rng.integers(12, size=3300)] if ties else rng.normal(size=(3300, 3))
        )
        monitor = shift.Monitor(logits[:300])
        monitor.update(logits[300:])
        monitors += monitor.alarm is not None
        tests += shift.exchangeability_test(logits[:300], logits[300:500]).differs
    rows = "12 distinct rows" if ties else "no ties"
    for work, count, level in (("test, 300 + 200", tests, 0.05), ("monitor, 300 + 3,000", monitors, 0.01)):
        measured = f"{count / TRIALS:.2%} of {TRIALS:,}"
        # Two deviations of the simulation's own noise are allowed.
        met = bool(count / TRIALS <= level + 2 * np.sqrt(level / TRIALS))
        yield Row(f"False alarms of the {work}, {rows}", "", measured, f"{level:.0%}", met)


def _spread(delays: list[float]) -> str:
    low, median, high = np.percentile(delays, [25, 50, 75])
    return f"median {median:g} (quartiles {low:g} and {high:g})"


def _alarm(calibration: Any, quiet: np.ndarray, shifted: np.ndarray) -> float:
    monitor = shift.Monitor(calibration)
    monitor.update(np.vstack([quiet, shifted]))
    return (monitor.alarm or np.inf) - len(quiet)


def _delay(logits: np.ndarray, quiet: int, most: int) -> Row:
    rng = np.random.default_rng(0)
    both = []
    one = []
    for _ in range(200):
        rows = logits[rng.permutation(len(logits))]
        fitted = conformalize(rows[:5000], rows[:5000].argmax(axis=1), "negprob", "marginal")
        stream = rows[5000 : 5000 + quiet], 0.7 * rows[rng.permutation(5000)[:1000] + 5000]
        both.append(_alarm(fitted, *stream))
        one.append(_alarm(replace(fitted, guess_counts=None), *stream))
    met = bool(np.median(both) <= min(most, 1.5 * np.median(one)))
    work = f"The monitor's delay after {quiet:,} quiet examples"
    peer = f"One watch: {_spread(one)}"
    return Row(work, peer, _spread(both), f"{most}, and 1.5×", met)


def _reversal(quiet: int) -> Row:
    """The columns are reversed, so a rare class rises from 4% of the predictions to 40%."""
    rng = np.random.default_rng(0)
    delays = []
    for _ in range(200):
        logits = rng.normal(size=(count := 2500 + quiet, 3))
        logits[np.arange(count), rng.choice(3, count, p=[0.4, 0.565, 0.035])] += 3.5
        delays.append(_alarm(logits[:2000], logits[2000:-500], logits[-500:, ::-1]))
    work = f"The monitor's delay for reversed columns, after {quiet:,} quiet examples"
    return Row(work, "", _spread(delays), "100", bool(np.median(delays) <= 100))


def rows() -> Iterator[Row]:
    for ties in (False, True):
        yield from _false_alarms(ties)
    yield from map(_reversal, (0, 3000))
    if CIFAR.exists():
        yield from (_delay(np.load(CIFAR), *case) for case in ((0, 40), (5000, 150)))
    logits = np.random.default_rng(0).standard_normal((1_005_000, 100), np.float32)
    start = time.process_time()
    shift.Monitor(logits[:5000]).update(logits[5000:])
    seconds = time.process_time() - start
    yield Row("The monitor, 1,000,000 × 100", "", f"{seconds:.1f} CPU seconds", "60 s", seconds < 60)
