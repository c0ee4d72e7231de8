"""A second command on the same 1,300 photographs beside the first, which had to run the network.

`python -m benchmarks.second_command 40` tries it on so few made-up ones.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import SHARED
from benchmarks.seeded import write_photographs
from benchmarks.timing import Row, Times, interleaved, needing, ratios
from jaxcore.errors import InputError
from jaxcore.files import cache_dir
from jaxcore.model.weights import load_weights

PHOTOGRAPHS = SHARED / "imagenet-val-1300"
PICTURES = 1300
ROUNDS = 3
MOST = 0.2


def rows(count: int = PICTURES) -> Iterator[Row]:
    with needing("ResNet50's weights", InputError):
        load_weights()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        source = [PHOTOGRAPHS, "--labels", PHOTOGRAPHS / "dataset.txt"]
        if count != PICTURES or not PHOTOGRAPHS.is_dir():
            write_photographs(scratch / "photos", count)
            source = [scratch / "photos", "--classes", "imagenet"]
        (scratch / "cache").mkdir()
        (scratch / "cache" / "weights").symlink_to(cache_dir().resolve() / "weights")
        environment = os.environ | {
            "CONFORMAL_LENS_CACHE": str(scratch / "cache"),
            "CONFORMAL_LENS_CACHE_GB": "",
        }
        printed = set()

        def evaluate() -> None:
            # The store starts empty, as for another command, so that only the cache can save work.
            shutil.rmtree(store := scratch / "store", ignore_errors=True)
            command = [sys.executable, "-m", "jaxcore", "evaluate", *source, "--store", store, "--json"]
            printed.add(subprocess.run(command, env=environment, check=True, capture_output=True).stdout)

        def afresh() -> None:
            shutil.rmtree(scratch / "cache" / "results")
            evaluate()

        # Untimed, so that the first command does not compile.
        evaluate()
        first, second = interleaved({"first": afresh, "second": evaluate}, ROUNDS, warm_up=False).values()
    if len(printed) > 1:
        raise AssertionError("The second command printed something else than the first.")
    yield _row(count, first, second)


def _row(count: int, first: Times, second: Times) -> Row:
    wall, cpu = ratios(second, first)
    measured = f"{wall.text('×')} as long; CPU {cpu.text('×')}"
    note = f"{second.seconds:.1f} s against {first.seconds:.1f} s, {len(first.wall)} rounds; the same output."
    work = f"A second `evaluate` on {count:,} photographs"
    return Row(work, "The first", measured, f"under {MOST}×", wall.median < MOST, note)


if __name__ == "__main__":
    print(*rows(*map(int, sys.argv[1:])), sep="\n")
