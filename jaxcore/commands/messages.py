"""What a command says on standard error while it works."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


class Messages(logging.Handler):
    """Prints each distinct log message once, above any progress bar."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = ("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()
        first, *details = text.split("\n")
        if text not in self.said:
            self.said.add(text)
            # Files that are read alike are said to be so once.
            text = "\n".join(
                [first, *(line for line in details if line not in self.said or not first.startswith("Read "))]
            )
            self.said.update(details)
            write = tqdm.write if sys.stderr.isatty() else print
            write(text, file=sys.stderr)
            sys.stderr.flush()


def progress(items: Iterable[Any], total: int, task: str) -> Iterable[Any]:
    """Show the progress through `items`: a bar on a terminal, and otherwise a line every ten seconds."""
    pause = 0.2 if sys.stderr.isatty() else 10
    form = None if sys.stderr.isatty() else "{desc}: {n}/{total} [{elapsed}<{remaining}]\n"
    return tqdm(items, task, total, unit="", delay=1, smoothing=0.02, mininterval=pause, bar_format=form)
