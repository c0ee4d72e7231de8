"""Timing that is fair on a noisy machine, and the row in which a result is reported."""

import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

HEADER = "| Work | Peer | Measured | Target | | Notes |\n|---|---|---|---|---|---|"
VERDICTS = {True: "met", False: "**short**", None: ""}


class Row(NamedTuple):
    """One line of the report. `met` is None where nothing was measured."""

    work: str
    peer: str
    measured: str
    reach: str
    met: bool | None
    note: str = ""

    def __str__(self) -> str:
        return f"| {' | '.join([*self[:4], VERDICTS[self.met], self.note])} |"


class Missing(Exception):
    """A program or a model that a benchmark needs is not there. The message is a sentence for its row."""


def not_measured(work: str, why: str) -> Row:
    return Row(work, "", "not measured", "", None, why)


@contextmanager
def needing(what: str, *errors: type[Exception]) -> Iterator[None]:
    """Take these `errors` to mean that a program or a model is `Missing`."""
    try:
        yield
    except errors as error:
        raise Missing(f"It needs {what}: {str(error).partition(chr(10))[0]}") from error


def if_installed(work: str, rows: Callable[[], Iterable[Row]]) -> Iterator[Row]:
    """The `rows` as far as they get. Where they need a peer that is missing, a row says so."""
    try:
        yield from rows()
    except ModuleNotFoundError as error:
        package = (error.name or "jaxcore").partition(".")[0]
        if package in ("jaxcore", "benchmarks", "tests"):
            raise
        yield not_measured(work, f"It needs {package}, which is not installed.")
    except Missing as error:
        yield not_measured(work, str(error))


class Spread(NamedTuple):
    """The median of the rounds, and the lowest and highest of them."""

    median: float
    low: float
    high: float

    @staticmethod
    def of(values: Sequence[float]) -> "Spread":
        return Spread(statistics.median(values), min(values), max(values))

    def text(self, unit: str) -> str:
        return f"{_figure(self.median)}{unit} ({_figure(self.low)} to {_figure(self.high)})"

    def as_ratio(self) -> str:
        """It is a tie unless one side won every round."""
        return "a tie, " * (self.low <= 1 <= self.high) + self.text("×")


class Times(NamedTuple):
    """Seconds in each round. CPU seconds are those of all threads, and of child processes that have ended."""

    wall: list[float]
    cpu: list[float]

    @property
    def seconds(self) -> float:
        return statistics.median(self.wall)

    def text(self) -> str:
        return f"{Spread.of(self.wall).text(' s')}; CPU {Spread.of(self.cpu).text(' s')}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def interleaved(
    contenders: dict[str, Callable[[], object]], rounds: int, warm_up: bool = True
) -> dict[str, Times]:
    """The contenders take turns, forwards and then backwards, so that noise and order fall on all alike."""
    for contender in contenders.values() if warm_up else ():
        contender()
    times = {name: Times([], []) for name in contenders}
    for number in range(rounds):
        for name in list(contenders)[:: -1 if number % 2 else 1]:
            wall = time.perf_counter()
            cpu = _cpu_seconds()
            contenders[name]()
            times[name].wall.append(time.perf_counter() - wall)
            times[name].cpu.append(_cpu_seconds() - cpu)
    return times


def ratios(above: Times, below: Times) -> tuple[Spread, Spread]:
    """`above / below` round by round, in wall time and in CPU seconds."""
    wall, cpu = (Spread.of(list(map(float.__truediv__, *pair))) for pair in zip(above, below, strict=True))
    return wall, cpu


def _medians(ours: Times, theirs: Times, note: str) -> str:
    medians = f"{_figure(ours.seconds)} s against {_figure(theirs.seconds)} s"
    return f"{medians}, {len(ours.wall)} rounds. {note}".strip()


def speedup(work: str, peer: str, ours: Times, theirs: Times, reach: float, note: str = "") -> Row:
    """How many times faster ours is. The target is for the median in wall time, and no tie is a lead."""
    wall, cpu = ratios(theirs, ours)
    met = wall.median >= reach and (reach <= 1 or wall.low > 1)
    measured = f"{wall.as_ratio()}; CPU {cpu.as_ratio()}"
    return Row(work, peer, measured, f"{reach:g}×", met, _medians(ours, theirs, note))


def slowdown(work: str, floor: str, ours: Times, least: Times, limit: float, note: str = "") -> Row:
    """How many times as long ours takes as some smaller job."""
    wall, cpu = ratios(ours, least)
    measured = f"{wall.as_ratio()} as long; CPU {cpu.as_ratio()}"
    return Row(work, floor, measured, f"within {limit:g}×", wall.median <= limit, _medians(ours, least, note))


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
