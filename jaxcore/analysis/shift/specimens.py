"""A few examples of each shifted set, with the head of each list of labels."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy.special import softmax

from jaxcore.conformal import Nested
from jaxcore.data.run import Run

SPECIMENS = 12
LISTED = 5


def seeded_rows(run: Run, seed: int) -> Int[np.ndarray, " few"]:
    return np.random.default_rng(seed).permutation(run.count)[:SPECIMENS]


def telling_rows(clean: Run, corrupted: list[Run], seed: int) -> Int[np.ndarray, " few"]:
    """First a test example that the model gets right until the damage is great; then random ones."""
    rows = seeded_rows(clean, seed)
    if not corrupted:
        return rows
    wrong = [run.guesses != clean.labels for run in (clean, *corrupted)]
    severe = [1 if run.corruption and run.corruption.severity > 1 else -1 for run in corrupted]
    weights = [-len(wrong), *severe]
    first = int(np.dot(weights, wrong).argmax())
    return np.append(first, rows[rows != first])[:SPECIMENS]


def listed(
    run: Run,
    rows: Int[np.ndarray, " few"],
    outcomes: Nested,
    p_values: Float[np.ndarray, "few k"] | None = None,
    steps: Int[np.ndarray, "few k"] | None = None,
) -> list[dict[str, Any]]:
    """Each row's first few labels, by p-value or else by probability. The true label is always listed.

    `steps` says for how many steps of ε each label stays in its set. Where labels have different cuts, the
    largest p-values need not be the set's. Without it, a set holds the first labels.
    """
    specimens = []
    for place, row in enumerate(rows):
        logits = run.logits[row].astype(np.float64)
        values = softmax(logits) if p_values is None else p_values[place]
        order = np.lexsort([-logits, -values])
        places = np.arange(min(LISTED, len(order)))
        if run.labels is not None:
            places[-1] = max(places[-1], np.argmax(order == run.labels[row]))
        lists = {"places": places, "labels": order[places], "values": values[order[places]]}
        by_place = (places[:, None] < outcomes.sizes[row]).sum(axis=1)
        lists["steps"] = by_place if steps is None else steps[place, order[places]]
        holds = None if run.labels is None else np.arange(outcomes.sizes.shape[1]) < outcomes.steps[row]
        specimens.append({**lists, "sizes": outcomes.sizes[row], "holds": holds})
    return specimens
