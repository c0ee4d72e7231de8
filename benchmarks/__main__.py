"""`python -m benchmarks [NAME ...]` prints the table of docs/performance.md."""

import argparse
import subprocess
import sys
from importlib import import_module

NAMES = (
    "resnet",
    "vit",
    "precision",
    "pipeline",
    "own_models",
    "conformal",
    "calibration",
    "predict",
    "screening",
    "rule",
    "shift",
    "site",
    "compare",
    "growth",
    "resplits",
    "startup",
)
VERDICTS = {True: "met", False: "**short**", None: ""}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; by default all")
parser.add_argument("--rows-only", action="store_true", help=argparse.SUPPRESS)
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(NAMES):
    parser.error(f"unknown benchmark {unknown.pop()}")
if arguments.rows_only:
    for row in import_module(f"benchmarks.{arguments.names[0]}").rows():
        print(
            f"| {row.work} | {row.peer} | {row.measured} | {row.reach} | {VERDICTS[row.met]} | {row.note} |",
            flush=True,
        )
else:
    print("| Work | Peer | Measured | Target | | Notes |\n|---|---|---|---|---|---|", flush=True)
    # A process each, so that one's idle threads and memory do not weigh on the next.
    runs = [
        subprocess.run([sys.executable, "-m", "benchmarks", "--rows-only", name])
        for name in arguments.names or NAMES
    ]
    sys.exit(any(run.returncode for run in runs))
