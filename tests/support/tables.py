"""Outputs with further columns, and ways to write and check them as a table."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from jaxcore.data.classes import Classes, numbered
from jaxcore.data.in_memory import with_meta
from jaxcore.data.run import Run
from jaxcore.data.schema.further import with_schema
from jaxcore.data.source import Source
from jaxcore.data.tables.outputs import read_dataset, read_unlabelled

N = 120
RANDOM = np.random.default_rng(0)
NAMES = ["normal", "benign", "malignant"]


def model(classes):
    labels = RANDOM.permutation(np.arange(N) % classes)
    return RANDOM.normal(size=(N, classes)) + 2.5 * np.eye(classes)[labels], labels


Z, Y = model(3)
P, WORDS, FILES = softmax(Z, axis=1), np.take(NAMES, Y), [f"im{i:03}.png" for i in range(N)]
TRUTH = (Y == 2).astype(int)
LOGIT = Z[:, 2] - 1
ABOUT = {
    "idx": np.arange(N),
    "number": np.arange(N) + 1,
    "hospital": RANDOM.integers(1, 4, N),
    "sex": RANDOM.integers(0, 2, N),
    "age": RANDOM.uniform(20, 90, N).round(1),
    "weight": np.where(np.arange(N) % 7 == 0, np.nan, RANDOM.uniform(50, 90, N)),
    "entropy": -(P * np.log(P)).sum(axis=1),
    "max_prob": P.max(axis=1),
    "run": np.full(N, 42),
    "part": np.zeros(N, int),
    "date": [f"2024-01-{1 + i % 28:02}" for i in range(N)],
    "patient": [f"{i // 2:04}" for i in range(N)],
    "predicted_label": Z.argmax(axis=1),
}


def source(path, **flags):
    files = ("labels", "class_names", "test", "test_labels")
    return Source(Path(path), **{k: Path(v) if k in files else v for k, v in flags.items()})


def read(path="t.csv", **flags):
    return read_dataset(source(path, **flags))


def new_rows(path="t.csv", titles=NAMES):
    return read_unlabelled(source(path), Classes(titles))


def columns(values, titles):
    titles = [titles.format(c) for c in range(values.shape[1])] if isinstance(titles, str) else titles
    return dict(zip(titles, values.T, strict=True))


def save(table, path="t.csv", **options):
    pd.DataFrame(table).to_csv(path, **{"index": False, **options})
    return path


def write(path, text):
    Path(path).write_text(text, "utf-8")
    return path


def check(run, logits=Z, labels=Y, names=None):
    np.testing.assert_allclose(softmax(run.logits, axis=1), softmax(logits, axis=1), atol=1e-4)
    assert run.labels.tolist() == list(labels)
    assert names is None or run.classes.names == names


def drawn(clarity=2.5, rows=3000, classes=3, seed=0):
    """Logits and labels. `clarity`, which may differ by row, is the true class's lead."""
    rng = np.random.default_rng([seed, 7])
    labels = rng.integers(classes, size=rows)
    return rng.normal(size=(rows, classes)) + np.reshape(clarity, (-1, 1)) * np.eye(classes)[labels], labels


def with_columns(logits, labels, **meta):
    """A run with these further columns, each with its role."""
    classes = numbered(logits.shape[1])
    return with_schema(with_meta(Run(logits=np.float32(logits), labels=labels, classes=classes), meta))


def roles(run):
    return {column.heading: column.role for column in run.schema}


def findings(study, kind):
    """A study's findings of one class."""
    return [finding for finding in study.findings if isinstance(finding, kind)]
