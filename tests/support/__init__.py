"""Data that several test files use."""

import base64
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

import jaxcore
from jaxcore.conformal.randomness import row_words, seed_words, uniforms

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared" / "data"
SCORES = ["negprob", "ratio", "margin", "aps", "raps", "saps"]
PREDICTORS = ["class-conditional", "marginal", "clustered"]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data in ../shared is absent")
slow = pytest.mark.slow
simulation = pytest.mark.usefixtures("unchecked")
small_groups = pytest.mark.filterwarnings("ignore::jaxcore.TooFewExamples")


def sweep(first, *others):
    """Cases for `parametrize`, of which the quick tier runs only the first."""
    return [first, *(pytest.param(*(one if isinstance(one, tuple) else [one]), marks=slow) for one in others)]


def quick_site(*arguments, plots=False, **options):
    """Drawing the PNGs takes a third of a small site's time."""
    return jaxcore.build_site(*arguments, plots=plots, **options)


def seeded(rows, classes, seed=0, signal=2.5, scale=1.5, balanced=False):
    """Logits of a fair, somewhat miscalibrated classifier whose later classes are harder."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(rows) % classes if balanced else rng.integers(classes, size=rows)
    logits = rng.standard_normal((rows, classes), np.float32)
    logits[np.arange(rows), labels] += signal * (1.2 - 0.5 * labels / classes)
    return logits * np.float32(scale), labels


def tied(rows, leaves, seed=0):
    """A decision tree's logits in four classes: few distinct rows, and labels drawn from them."""
    table, rng = np.random.default_rng(leaves).dirichlet([0.7] * 4, leaves), np.random.default_rng(seed)
    probabilities = table[rng.integers(leaves, size=rows)]
    labels = (rng.random((rows, 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return np.log(probabilities).astype(np.float32), labels


def draws(logits, names=None, seed=0, stream="new"):
    return np.array(uniforms(seed_words(seed), row_words(logits, names, stream)))


def cifar():
    folder = SHARED / "cifar100-repvgg"
    return np.load(folder / "scores.npy"), np.load(folder / "targets.npy")


def command(*arguments):
    return [sys.executable, "-m", "jaxcore", *map(str, arguments)]


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file()
    }


def read_shard(path):
    return zlib.decompress(base64.b64decode(path.read_bytes().split(b'"')[3]))


def patients(count, seed=0, each=8, harder=0.0, mixed=True):
    """Correlated images of patients in three hospitals and classes, with logits rounded so that they tie.

    The last hospital's signal is weaker by `harder`. With `mixed`, a patient's images differ in class.
    """
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(count), each)
    hospital, labels = rng.choice(3, count, p=[0.4, 0.4, 0.2])[patient], rng.integers(3, size=count)[patient]
    labels = np.where(mixed & (rng.random(len(patient)) < 0.3), rng.integers(3, size=len(patient)), labels)
    logits = 0.4 * rng.standard_normal((len(patient), 3))
    signal = 2 + 1.3 * rng.standard_normal(count)[patient] - harder * (hospital == 2)
    logits[np.arange(len(patient)), labels] += signal
    return logits.round(1).astype(np.float32), labels, patient, np.array(["North", "South", "West"])[hospital]


def write_patients(path, logits, labels, patient, hospital):
    classes = ["normal", "benign", "malignant"]
    rows = [
        f"scan{row}.png,P{patient[row]:03},{hospital[row]},{classes[labels[row]]},"
        + ",".join(map(str, values))
        for row, values in enumerate(logits)
    ]
    Path(path).write_text("\n".join([",".join(["file", "patient", "hospital", "label", *classes]), *rows]))
