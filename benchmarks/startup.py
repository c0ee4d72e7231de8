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
from benchmarks.timing import Row, Spread, interleaved, ratios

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
            ("`evaluate` on 500 × 10, second run", ["evaluate", file], "import jax; jax.devices()", 3),
            ("`--help`", ["--help"], "import click", 0.3),
        )
        for work, arguments, floor, limit in cases:
            commands = {"ours": ["-m", "jaxcore", *arguments], "floor": ["-c", floor]}
            calls = {name: partial(run, [sys.executable, *rest]) for name, rest in commands.items()}
            ours, least = interleaved(calls, ROUNDS).values()
            measured = f"{ours.text()}, which is {ratios(ours, least)[1].as_ratio()} the peer's"
            met = Spread.of(ours.cpu).median <= limit
            yield Row(work, f"`{floor}`", measured, f"{limit:g} s of CPU", met, f"{ROUNDS} rounds.")
