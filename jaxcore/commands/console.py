"""A command's standard output and Ctrl-C, neither of which may be lost in silence."""

import _thread
import io
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

REPEAT_SECONDS = 0.02


@contextmanager
def whole_output() -> Iterator[None]:
    """Both streams in UTF-8. If the output cannot all be written, say so and exit with status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper) and isinstance(sys.stdout.buffer, io.RawIOBase):
        # With PYTHONUNBUFFERED, Python drops the rest of a write that the disk takes only in part.
        sys.stdout = open(sys.stdout.fileno(), "w", closefd=False)  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A pipe on Windows would otherwise refuse or escape "ε", and many class names.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        yield
    except OSError as error:
        click.ClickException(f"The output is cut short: {error.strerror or error}.").show()
        with suppress(AttributeError, OSError):  # Python would try the rest again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)


def show(text: str | Iterable[str]) -> None:
    """Print a text and a newline, or else pieces of text as they come."""
    if sys.stdout is None:
        raise OSError("standard output is closed")
    if isinstance(text, str):
        click.echo(text)
    else:
        sys.stdout.writelines(text)
        sys.stdout.flush()


def _stopping(error: BaseException | None) -> bool:
    """Whether `error` is a Ctrl-C, or was raised while one was being handled."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or _stopping(error.__context__))


@contextmanager
def interruptible() -> Iterator[None]:
    """Repeat a Ctrl-C until it is heeded. Python drops one that lands in a finalizer or a callback."""
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed = repeated = over = False
    finished = threading.Event()
    report = sys.unraisablehook

    def repeat() -> None:
        nonlocal repeated
        while not finished.wait(REPEAT_SECONDS):
            if pressed:
                repeated = True
                _thread.interrupt_main()

    def handle(*_: Any) -> None:
        nonlocal pressed, repeated
        # A repeat must not break into the clearing up, though the user's second press may.
        needless = repeated and _stopping(sys.exception())
        pressed = True
        repeated = False
        if not (needless or over):
            raise KeyboardInterrupt

    repeater = threading.Thread(target=repeat, daemon=True)
    repeater.start()
    sys.unraisablehook = lambda lost: None if _stopping(lost.exc_value) else report(lost)
    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        over = True
        finished.set()
        repeater.join()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.unraisablehook = report
        if pressed:  # It may have become another error on its way, as it does in an extension's import.
            raise KeyboardInterrupt
