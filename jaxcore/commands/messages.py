"""What a command says on standard error while it works."""

import logging
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from tqdm import tqdm


class Outcome(NamedTuple):
    """What a command returns in place of its text alone, when it has an exit status of its own."""

    text: str
    status: int


class Messages(logging.Handler):
    """Says each thing once, above any progress bar."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()
        if text not in self.said:
            self.said.add(text)
            write = tqdm.write if sys.stderr.isatty() else print
            write(text, file=sys.stderr)
            sys.stderr.flush()


def progress(items: Iterable[Any], total: int, task: str) -> Iterable[Any]:
    """A bar on a terminal. A log gets a line every ten seconds."""
    pause, form = (
        (0.2, None) if sys.stderr.isatty() else (10, "{desc}: {n}/{total} [{elapsed}<{remaining}]\n")
    )
    return tqdm(items, task, total, unit="", delay=1, smoothing=0.02, mininterval=pause, bar_format=form)
