"""No command loses its output, a message or a Ctrl-C."""

import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import jaxcore
from jaxcore.commands import console
from jaxcore.commands.messages import Messages, progress
from tests.support import ROOT, command, seeded, slow

posix = pytest.mark.skipif(sys.platform != "linux", reason="needs signals, limits and /dev/full")


class Swallows:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)


def as_import_error():
    with suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
    raise ImportError


@slow
@posix
@pytest.mark.parametrize(
    ("arguments", "unbuffered"), [("--help", "1"), ("--help", ""), ("predict p new.npy", "1")]
)
def test_output_that_is_cut_short_is_an_error(arguments, unbuffered, run):
    jaxcore.conformalize(*seeded(100, 3), "negprob", "marginal").save("p")
    np.save("new", seeded(500, 3)[0])
    Path("out").write_bytes(bytes(2**20 - 100))
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONPATH": str(ROOT)}
    limited = ["bash", "-c", 'ulimit -f 1024; exec "$@" >> out', "-", *command(*arguments.split())]
    done = subprocess.run(limited, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        1,
        "Error: The output is cut short: File too large.",
    )
    assert "Traceback" not in done.stderr


@posix
@pytest.mark.parametrize("press", [Swallows, as_import_error, lambda: signal.raise_signal(signal.SIGINT)])
def test_ctrl_c_stops_the_work_wherever_it_lands_and_lets_it_clear_up(press):
    steps, before = [], signal.signal(signal.SIGINT, signal.default_int_handler)

    @console.interruptible()
    def work():
        try:
            press()
            for _ in range(500):
                time.sleep(0.01)
            steps.append("finished")
        finally:
            if press is not as_import_error:
                time.sleep(5 * console.REPEAT_SECONDS)
            steps.append("cleared up")

    with pytest.raises(KeyboardInterrupt):
        work()
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert steps == ["cleared up"]


def test_a_message_in_a_log_has_its_line_to_itself(capsys):
    messages = Messages()
    for _ in progress(range(2), 2, "Running"):
        messages.emit(logging.makeLogRecord({"msg": "During.", "levelno": logging.INFO}))
    messages.emit(logging.makeLogRecord({"msg": "After.", "levelno": logging.INFO}))
    assert capsys.readouterr().err == "During.\nAfter.\n"


def test_standard_error_is_readable_in_a_pipe_on_windows():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command("ε猫"), env=environment, capture_output=True, cwd=ROOT)
    assert "No such command 'ε猫'" in done.stderr.decode()
