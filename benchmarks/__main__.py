"""`python -m benchmarks [NAME ...]` prints the table of docs/performance.md."""

import argparse
import os
import subprocess
import sys
from importlib import import_module

from benchmarks.timing import HEADER, if_installed

NAMES = (
    "resnet",
    "vit",
    "precision",
    "pipeline",
    "second_command",
    "own_models",
    "data_sets",
    "conformal",
    "calibration",
    "predict",
    "screening",
    "rule",
    "shift",
    "false_alarms",
    "site",
    "compare",
    "growth",
    "resplits",
    "startup",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; by default all")
parser.add_argument("--rows-only", action="store_true", help=argparse.SUPPRESS)
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(NAMES):
    parser.error(f"unknown benchmark {unknown.pop()}")
# No earlier round may spare a timed network its work.
os.environ["CONFORMAL_LENS_CACHE_GB"] = "0"
if arguments.rows_only:
    name = arguments.names[0]
    for row in if_installed(f"The benchmark `{name}`", lambda: import_module(f"benchmarks.{name}").rows()):
        print(row, flush=True)
else:
    print(HEADER, flush=True)
    # A process each, so that one's idle threads and memory do not weigh on the next.
    runs = [
        subprocess.run([sys.executable, "-m", "benchmarks", "--rows-only", name])
        for name in arguments.names or NAMES
    ]
    sys.exit(any(run.returncode for run in runs))
