"""Seeded logits for the tests of shift."""

import numpy as np

import jaxcore

CLASSES = ["normal", "benign", "malignant"]


def drawn(rng, rows, values=None):
    """Two-class logits; with `values`, only that many distinct rows, as a small tree gives."""
    odds = rng.exponential(2, rows) if values is None else rng.integers(values, size=rows) * 0.7
    return np.stack([odds, np.zeros(rows) - 1.5], axis=1).astype(np.float32)


def scans(rows, seed=0, mix=(0.4, 0.57, 0.03), digits=6):
    rng = np.random.default_rng(seed)
    labels, logits = rng.choice(3, rows, p=mix), rng.normal(size=(rows, 3))
    logits[np.arange(rows), labels] += 3
    return logits.round(digits).astype(np.float32), labels


def fitted(rows=2000, **more):
    return jaxcore.conformalize(*scans(rows), "negprob", "marginal", class_names=CLASSES, **more)
