"""Timing that is fair on a noisy machine, and the row in which a result is reported."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    """One line of the report. `met` is None where nothing was measured."""

    work: str
    peer: str
    measured: str
    reach: str
    met: bool | None
    note: str = ""


def interleaved(contenders: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each contender's median seconds after one warm-up. They take turns, so that noise falls on all."""
    for contender in contenders.values():
        contender()
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            start = time.perf_counter()
            contender()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}
