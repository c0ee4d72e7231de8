"""A few examples of each shifted set, with the head of each list of labels."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy.special import softmax

from jaxcore.conformal import Nested
from jaxcore.data.run import Run

SPECIMENS = 12
LISTED = 5


def seeded_rows(one: Run, seed: int) -> Int[np.ndarray, " few"]:
    return np.random.default_rng(seed).permutation(len(one.logits))[:SPECIMENS]


def telling_rows(clean: Run, corrupted: list[Run], seed: int) -> Int[np.ndarray, " few"]:
    """First a test example that the model gets right until the damage is great; then random ones."""
    rows = seeded_rows(clean, seed)
    if not corrupted:
        return rows
    wrong = [one.guesses != clean.labels for one in (clean, *corrupted)]
    weights = [
        -len(wrong),
        *(1 if one.corruption and one.corruption.severity > 1 else -1 for one in corrupted),
    ]
    first = int(np.dot(weights, wrong).argmax())
    return np.append(first, rows[rows != first])[:SPECIMENS]


def listed(
    one: Run, rows: Int[np.ndarray, " few"], p_values: Float[np.ndarray, "few k"] | None, outcomes: Nested
) -> list[dict[str, Any]]:
    """By p-value, or else by probability. The true label is always listed, if need be as the last."""
    found = []
    for place, row in enumerate(rows):
        logits = one.logits[row].astype(np.float64)
        values = softmax(logits) if p_values is None else p_values[place]
        order = np.lexsort([-logits, -values])
        places = np.arange(min(LISTED, len(order)))
        if one.labels is not None:
            places[-1] = max(places[-1], np.argmax(order == one.labels[row]))
        lists = {"places": places, "labels": order[places], "values": values[order[places]]}
        holds = None if one.labels is None else np.arange(outcomes.sizes.shape[1]) < outcomes.steps[row]
        found.append({**lists, "sizes": outcomes.sizes[row], "holds": holds})
    return found
