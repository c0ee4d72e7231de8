"""A rare finding that a rule for automation would clear without review."""

import numpy as np

CLASSES = ["clear", "pneumothorax"]


def rare_finding(rows, seed, share=0.02):
    """A calibrated model with an AUC of 0.90. Its logits are rounded, so that many tie."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(rows) < share).astype(int)
    odds = 1.8 * (rng.normal(size=rows) + 1.8 * labels) - 1.8**2 / 2 + np.log(share / (1 - share))
    return np.column_stack([np.zeros(rows), odds.round(1)]).astype(np.float32), labels


def lost_by_class(accepted, logits, labels):
    """The share of each class that is accepted as another."""
    lost = accepted & (logits.argmax(axis=1) != labels)
    return np.array([lost[labels == label].mean() for label in range(logits.shape[1])])
