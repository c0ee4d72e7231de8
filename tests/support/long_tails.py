"""Seeded logits whose classes have a long tail."""

import numpy as np

K = 12
MIX = 40.0 ** -np.linspace(0, 1, K) / (40.0 ** -np.linspace(0, 1, K)).sum()


def long_tail(rows, seed=0, labels=None):
    """The logits of a model that has learnt `MIX`, rounded so that scores tie."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(K, rows, p=MIX) if labels is None else labels
    logits = 2 * (rng.standard_normal((len(labels), K)) + 2 * np.eye(K)[labels]) + np.log(MIX)
    return logits.round().astype(np.float32), labels
