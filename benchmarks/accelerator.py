"""`python -m benchmarks.accelerator`: a GPU's or TPU's tests, its answers beside the CPU's, and its speed.

Each step is a process of its own, and this one never starts JAX, as only one at a time can hold a TPU.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from benchmarks.timing import HEADER, Row, Spread

ROOT = Path(__file__).resolve().parents[1]
PYTHON = [sys.executable]
TESTS = [
    "tests/conformal/test_arithmetic.py",
    "tests/conformal/test_predictor.py",
    "tests/conformal/test_saved_sets.py",
    "tests/conformal/test_standing.py",
    "tests/export/test_rule.py",
    "tests/model/test_resnet.py",
]
BENCHMARKS = ["resnet", "pipeline", "conformal"]
NAME_THE_DEVICE = (
    "import jax; print(jax.default_backend(), len(jax.devices()), '×', jax.devices()[0].device_kind)"
)
TOLERANCE = 1e-3
# With fewer bits: as a share of the logits' deviation, on average.
ROUNDED_TOLERANCE = 0.05
# Two scores that are nearly tied may change places, which moves so many of the p-values by one step.
NEAR_TIES = 1e-3
EPSILON = 0.1
STEP = 1 / 50  # of a p-value, with the 49 examples to a class that `answers` has
Answers = Mapping[str, np.ndarray]


def _python(*arguments: object, on_cpu: bool = False, **how: object) -> subprocess.CompletedProcess:
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    if on_cpu:
        environment["JAX_PLATFORMS"] = "cpu"
    elif platforms := environment.get("JAX_PLATFORMS"):  # The float64 statistics run on the CPU.
        environment["JAX_PLATFORMS"] = ",".join(dict.fromkeys([*platforms.split(","), "cpu"]))
    return subprocess.run([*PYTHON, *map(str, arguments)], cwd=ROOT, env=environment, text=True, **how)


def _device() -> str:
    """The accelerator in words. Without one, say so and exit."""
    found = _python("-c", NAME_THE_DEVICE, stdout=subprocess.PIPE)
    backend, _, device = found.stdout.strip().partition(" ")
    if found.returncode or backend == "cpu":
        sys.exit(
            "JAX finds no GPU or TPU here, so nothing was run. Install the cuda or the tpu extra, and see "
            "that JAX_PLATFORMS and CUDA_VISIBLE_DEVICES do not hide the device."
        )
    return device


def _answers(on_cpu: bool) -> Answers | None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "answers.npz")
        if _python("-m", "benchmarks.answers", file, on_cpu=on_cpu).returncode:
            return None
        with np.load(file) as arrays:
            return dict(arrays)


def _of_kind(answers: Answers, kind: str) -> np.ndarray:
    return np.stack([answers[name] for name in sorted(answers) if name.startswith(f"{kind} ")])


def compared(there: Answers, cpu: Answers) -> Iterator[Row]:
    """The accelerator's answers beside the CPU's. A row that is not met is a fault."""
    expected = cpu["logits float32"]
    for precision in (name.split()[1] for name in there if name.startswith("logits ")):
        gaps = np.abs(there[f"logits {precision}"] - expected)
        share = gaps.mean() / expected.std()
        exact = precision == "float32"
        yield Row(
            f"ResNet50's logits in {precision}",
            "The CPU in float32",
            f"within {gaps.max():.1e}, and {share:.2%} of their deviation on average",
            f"{TOLERANCE:g}" if exact else f"{ROUNDED_TOLERANCE:.0%}",
            bool(gaps.max() < TOLERANCE if exact else share < ROUNDED_TOLERANCE),
            f"{Spread.of(there[f'speed {precision}']).text(' images a second')}; {there['weights']} weights.",
        )
    p_values = _of_kind(there, "p")
    sets = _of_kind(there, "sets")
    one_step = np.abs(p_values - _of_kind(cpu, "p")).max() < 1.5 * STEP
    checks = [
        ("p-values", "The CPU's", p_values != _of_kind(cpu, "p"), NEAR_TIES, one_step),
        ("Sets", "The CPU's", sets != _of_kind(cpu, "sets"), NEAR_TIES, True),
        ("Sets", "Its own p > ε", sets != (p_values > EPSILON), 0, True),
        (
            "p-values that an export lowers",
            "Its own",
            _of_kind(there, "exported") < p_values - STEP / 2,
            0,
            True,
        ),
    ]
    for work, peer, differs, most, is_close in checks:
        measured = f"{differs.sum():,} of {differs.size:,} differ"
        met = bool(differs.mean() <= most and is_close)
        yield Row(work, peer, measured, f"at most {most:.1%}", met, f"{len(differs)} scores, with ties.")


def main() -> int:
    device = _device()
    print(f"The tests, on {device}:", flush=True)
    failed = ["the tests"] if _python("-m", "pytest", "-q", "-m", "", *TESTS).returncode else []
    print(f"\nIts answers beside the CPU's:\n\n{HEADER}", flush=True)
    there = _answers(on_cpu=False)
    cpu = there and _answers(on_cpu=True)
    rows = list(compared(there, cpu)) if there and cpu else []
    print(*rows, sep="\n", flush=True)
    if not rows or not all(row.met for row in rows):
        failed.append("the comparison with the CPU")
    print("\nIts speed:\n", flush=True)
    if _python("-m", "benchmarks", *BENCHMARKS).returncode:
        failed.append("a benchmark")
    print(f"\nFailed on {device}: {', '.join(failed)}." if failed else f"\n{device} passed.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
