"""A second command on the same 1,300 photographs beside the first, which had to run the network."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import SHARED
from benchmarks.seeded import write_photographs
from benchmarks.timing import Row, Times, interleaved, ratios

ROUNDS = 3
MOST = 0.2


def rows(rounds: int = ROUNDS) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        source = [SHARED / "imagenet-val-1300", "--labels", SHARED / "imagenet-val-1300" / "dataset.txt"]
        if not SHARED.is_dir():
            write_photographs(scratch / "photos", 1300)
            source = [scratch / "photos"]
        environment = os.environ | {
            "CONFORMAL_LENS_CACHE": str(scratch / "cache"),
            "CONFORMAL_LENS_CACHE_GB": "",
        }
        printed = set()

        def evaluate() -> None:
            command = [sys.executable, "-m", "jaxcore", "evaluate", *source, "--json"]
            printed.add(subprocess.run(command, env=environment, check=True, capture_output=True).stdout)

        def afresh() -> None:
            shutil.rmtree(scratch / "cache" / "results")
            evaluate()

        # Untimed, so that the first command neither converts the weights nor compiles.
        evaluate()
        first, second = interleaved({"first": afresh, "second": evaluate}, rounds, warm_up=False).values()
    if len(printed) > 1:
        raise AssertionError("The second command printed something else than the first.")
    yield _row(first, second)


def _row(first: Times, second: Times) -> Row:
    wall, cpu = ratios(second, first)
    measured = f"{wall.text('×')} as long; CPU {cpu.text('×')}"
    note = f"{second.seconds:.1f} s against {first.seconds:.1f} s, {len(first.wall)} rounds; the same output."
    work = "A second `evaluate` on 1,300 photographs"
    return Row(work, "The first", measured, f"under {MOST}×", wall.median < MOST, note)
