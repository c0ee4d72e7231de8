"""A few examples of each shifted set, with the head of each list of labels."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy.special import softmax

from jaxcore.conformal import Outcomes
from jaxcore.data.shifted import Shifted

SPECIMENS = 12
LISTED = 5


def seeded_rows(one: Shifted, seed: int) -> Int[np.ndarray, " few"]:
    return np.random.default_rng(seed).permutation(len(one.logits))[:SPECIMENS]


def telling_rows(clean: Shifted, corrupted: list[Shifted], seed: int) -> Int[np.ndarray, " few"]:
    """First a test example that the model gets right until the damage is great; then random ones."""
    rows = seeded_rows(clean, seed)
    if not corrupted:
        return rows
    wrong = [one.logits.argmax(axis=1) != clean.labels for one in (clean, *corrupted)]
    weights = [
        -len(wrong),
        *(1 if one.corruption and one.corruption.severity > 1 else -1 for one in corrupted),
    ]
    first = int(np.dot(weights, wrong).argmax())
    return np.append(first, rows[rows != first])[:SPECIMENS]


def listed(
    one: Shifted, rows: Int[np.ndarray, " few"], p_values: Float[np.ndarray, "n k"] | None, outcomes: Outcomes
) -> list[dict[str, Any]]:
    """By p-value, or else by probability. The true label is always listed, if need be as the last."""
    found = []
    for row in rows:
        logits = one.logits[row].astype(np.float64)
        values = softmax(logits) if p_values is None else p_values[row]
        order = np.lexsort([-logits, -values])
        places = np.arange(min(LISTED, len(order)))
        if one.labels is not None:
            places[-1] = max(places[-1], np.argmax(order == one.labels[row]))
        lists = {"places": places, "labels": order[places], "values": values[order[places]]}
        holds = None if one.labels is None else outcomes.covered[row]
        found.append({**lists, "sizes": outcomes.sizes[row], "holds": holds})
    return found
