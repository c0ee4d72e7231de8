"""What `predict` streams, and that no command loses its output or a Ctrl-C."""

import csv
import io
import json
import logging
import os
import signal
import subprocess
import sys
import time
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import jaxcore
from jaxcore.commands import console, predictions
from jaxcore.commands.messages import Messages, progress
from tests.support import ROOT, command, patients, seeded, slow, small_groups

CLASSES = ["=sum(A1)", 'a,"b"|c', "é\n"]
posix = pytest.mark.skipif(sys.platform != "linux", reason="needs signals, limits and /dev/full")


@slow
@small_groups
@pytest.mark.parametrize("rows", [3, 2500])
@pytest.mark.parametrize("how", [{}, {"smoothed": True}, {"never_empty": True, "predictor": "marginal"}])
def test_streamed_rows_are_the_predictors_own_answers(how, rows, run):
    logits, labels, _, hospital = patients(900, each=1)
    how = {"predictor": "class-conditional"} | how
    fitted = jaxcore.conformalize(logits, labels, "aps", class_names=CLASSES, groups=hospital, **how)
    fitted.save("p.npz")
    fitted = jaxcore.Predictor.load("p.npz")
    # Equal rows lie in different blocks, and one hospital is new.
    new, groups = np.resize(logits[:40], (rows, 3)), np.resize(["North", "West", "East"], rows)
    np.savez("new", logits=new, groups=groups)
    sets, p_values = np.asarray(fitted.sets(new, groups=groups)), fitted.p_values(new, groups=groups)
    table = jaxcore.predict("p.npz", "new.npz")
    np.testing.assert_allclose([one["p_values"] for one in table], p_values, rtol=1e-6)
    members = [[label["class"] for label in one["set"]] for one in table]
    for labels, inside, one, z in zip(members, sets, table, new, strict=True):
        assert labels == sorted(np.flatnonzero(inside), key=lambda y: (-one["p_values"][y], -z[y]))
    printed = run("predict", "p.npz", "new.npz", "--json").stdout
    assert printed == json.dumps(table.about | {"predictions": table}) + "\n"
    header, *lines = csv.reader(io.StringIO(run("predict", "p.npz", "new.npz", "--format", "csv").stdout))
    assert header[7:] == [f"p {title}" for title in CLASSES]
    assert [line[7:] for line in lines] == [list(map(repr, one["p_values"])) for one in table]
    assert [line[3] for line in lines] == [" ".join(map(str, labels)) for labels in members]
    assert not [line for line in lines if line[2].startswith("=")]


@slow
@pytest.mark.parametrize("form", predictions.FORMATS)
def test_printing_holds_no_more_for_more_rows(form, monkeypatch):
    monkeypatch.setattr("jaxcore.blocks.BLOCK_CELLS", 2**13)
    fitted, peaks = jaxcore.conformalize(*seeded(300, 200, signal=6), "negprob", "marginal"), []
    for rows in (400, 400, 1600):
        answers = jaxcore.predict(fitted, seeded(rows, 200, signal=6)[0], lazy=True)
        tracemalloc.start()
        assert sum(map(len, predictions.FORMATS[form](answers))) > 30 * rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 1200 * 200 * 2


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


class Swallows:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)


def as_import_error():
    with suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
    raise ImportError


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
