"""What a command costs before it has any work to speak of."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.seeded import logits_and_labels
from benchmarks.timing import Row, Spread, interleaved

ROUNDS = 7


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "logits.npz")
        logits, labels = logits_and_labels(500, 10)
        np.savez(file, logits=logits, labels=labels)
        # A user's second run finds what the first one compiled: Python's modules, and JAX's programs.
        unset = "JAX_COMPILATION_CACHE_DIR", "PYTHONDONTWRITEBYTECODE"
        environment = {name: value for name, value in os.environ.items() if name not in unset}
        run = partial(
            subprocess.run,
            env=environment | {"CONFORMAL_LENS_CACHE": folder},
            check=True,
            capture_output=True,
        )
        cases = (
            ("`evaluate` on 500 × 10, second run", ["evaluate", file], "import jax; jax.devices()", 0.5),
            ("`--help`", ["--help"], "import click", 0.2),
        )
        for work, arguments, floor, limit in cases:
            commands = {"ours": ["-m", "jaxcore", *arguments], "floor": ["-c", floor]}
            calls = {name: partial(run, [sys.executable, *rest]) for name, rest in commands.items()}
            ours, least = interleaved(calls, ROUNDS).values()
            beyond = Spread.of([whole - part for whole, part in zip(ours.wall, least.wall, strict=True)])
            measured = f"{ours.text()}, which is {beyond.text(' s')} more than the peer"
            target = f"within {limit:g} s"
            yield Row(work, f"`{floor}`", measured, target, beyond.median <= limit, f"{ROUNDS} rounds.")
