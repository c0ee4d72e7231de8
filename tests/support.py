"""Data that several test files use."""

import base64
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

from jaxcore.conformal.randomness import row_words, seed_words, uniforms

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared" / "data"
SCORES = ["negprob", "ratio", "margin", "aps", "raps", "saps"]
PREDICTORS = ["class-conditional", "marginal", "clustered"]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data in ../shared is absent")
small_groups = pytest.mark.filterwarnings("ignore::jaxcore.TooFewExamples")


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
