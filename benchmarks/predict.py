"""The `predict` command on 50,000 × 1,000 logits: its memory, and its CSV against PyArrow's writer."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.csv

import jaxcore
from benchmarks.timing import Row, interleaved, peak_gigabytes, ratios

ROWS = 50_000
CLASSES = 1000
ROUNDS = 3


def _drawn(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    logits = np.random.default_rng(seed).standard_normal((rows, CLASSES), np.float32)
    logits[np.arange(rows), labels := np.arange(rows) % CLASSES] += 4
    return logits, labels


def _speed(predictor: Path, new: Path, title: str) -> Row:
    command = [sys.executable, "-m", "jaxcore", "predict", predictor, new, "--format", "csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        table = pyarrow.csv.read_csv(run.stdout, pyarrow.csv.ReadOptions(block_size=2**26))
    assert table.shape == (ROWS, CLASSES + 7)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "check": True}
    contenders = {
        "ours": lambda: subprocess.run(command, **quiet),
        "theirs": lambda: pyarrow.csv.write_csv(table, os.devnull),
    }
    times = interleaved(contenders, ROUNDS, warm_up=False)
    cpu = ratios(times["ours"], times["theirs"])[1]
    seconds = " against ".join(f"{np.median(one.cpu):.1f} s" for one in times.values())
    note = f"{seconds}, {ROUNDS} rounds. Ours includes starting, reading and the p-values."
    work = f"`predict --format csv`, {ROWS:,} × {CLASSES:,}, {title}"
    return Row(work, "PyArrow's `write_csv`", f"CPU {cpu.as_ratio()} as long", "2×", cpu.median <= 2, note)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        new = Path(scratch, "new.npy")
        predictor = Path(scratch, "predictor.npz")
        np.save(new, _drawn(ROWS, 1)[0])
        jaxcore.conformalize(*_drawn(25_000, 0), "negprob", "marginal").save(predictor)
        for form in ("csv", "json", "text"):
            arguments = ["predict", str(predictor), str(new), "--format", form]
            size = peak_gigabytes(
                "import contextlib, os; from jaxcore.cli import main\n"
                "with contextlib.redirect_stdout(open(os.devnull, 'w')):\n"
                f"    main({arguments}, standalone_mode=False)"
            )
            yield Row(f"Memory of `predict --format {form}`", "", f"{size:.2f} GB", "1 GB", size < 1)
        yield _speed(predictor, new, "NegProb")
