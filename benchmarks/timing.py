"""Timing that is fair on a noisy machine, and the row in which a result is reported."""

import statistics
import subprocess
import sys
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


def speedup(work: str, peer: str, ours: float, theirs: float, reach: float, note: str = "") -> Row:
    measured = f"{theirs / ours:,.3g}× ({ours:.3g} s against {theirs:.3g} s)"
    return Row(work, peer, measured, f"{reach:g}×", theirs >= reach * ours, note)


def peak_gigabytes(code: str) -> float:
    """The peak resident memory of a new Python process that runs `code`."""
    # The figure from getrusage would include this process's own peak, which a child inherits.
    report = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    result = subprocess.run(
        [sys.executable, "-c", code + report], stdout=subprocess.PIPE, text=True, check=True
    )
    return int(result.stdout.split()[-1]) * 1024 / 1e9


def command_gigabytes(*arguments: object) -> float:
    """The same, for the `conformal-lens` command."""
    return peak_gigabytes(
        f"from jaxcore.cli import main; main({list(map(str, arguments))}, standalone_mode=False)"
    )
