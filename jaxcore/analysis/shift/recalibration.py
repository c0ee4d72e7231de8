"""Calibrating again on a few labelled shifted examples, and judging on the others."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.study import Study
from jaxcore.conformal import Panel, Target
from jaxcore.data.shifted import Shifted

LABELS = (10, 25, 50, 100, 200, 400)
DRAWS = 100
MOST_EXAMPLES = 2000


def recalibrated(
    ranks: Int[np.ndarray, "n k"], labels: Int[np.ndarray, " n"], epsilons: Sequence[Fraction], seed: int
) -> list[dict[str, Any]]:
    """Plain marginal sets at each ε, over `DRAWS` choices of the examples that calibrate.

    `ranks` are the numerators among all n true scores. They hold all that any choice needs of the order.
    """
    n, rng, found = len(labels), np.random.default_rng(seed), []
    rows, own = np.arange(n), ranks[np.arange(n), labels]
    counts = np.bincount((rows[:, None] * (n + 3) + ranks).ravel(), minlength=n * (n + 3)).reshape(n, n + 3)
    at_least = counts[:, ::-1].cumsum(axis=1)[:, ::-1]
    in_all, sorted_own = at_least.sum(axis=0), np.sort(own)
    for m in (m for m in LABELS if 2 * m <= n):
        cutoffs, coverage, size = [int(epsilon * (m + 1)) for epsilon in epsilons], [], []
        for _ in range(DRAWS):
            chosen = rng.choice(n, m, replace=False)
            ladder = np.sort(own[chosen])
            least = np.concatenate([[0], ladder, [n + 2]])[cutoffs]
            coverage.append(1 - (sorted_own.searchsorted(least) - ladder.searchsorted(least)) / (n - m))
            size.append((in_all[least] - at_least[chosen[:, None], least].sum(axis=0)) / (n - m))
        low, high = np.quantile(coverage, [0.05, 0.95], axis=0)
        means = {"coverage": np.mean(coverage, axis=0), "mean_size": np.mean(size, axis=0)}
        found.append({"labelled": m, "judged": n - m, "low": low, "high": high, **means})
    return found


def recalibrations(study: Study, one: Shifted) -> dict[str, list[dict[str, Any]]]:
    """By score."""
    if one.labels is None:
        return {score: [] for score in study.panel.scorings}
    seed = study.options.seed
    rows = np.sort(np.random.default_rng(seed).permutation(len(one.logits))[:MOST_EXAMPLES])
    methods = {
        fitted.scoring.score: replace(fitted.method, predictor="marginal", smoothed=False, target=Target())
        for fitted in study.panel.fitted.values()
    }
    labels, every, keys = one.labels[rows], np.arange(len(rows)), one.keys and [one.keys[row] for row in rows]
    titles = study.run.classes.titles
    panel = Panel(list(methods.values()), one.logits[rows], labels, titles, every, every, keys, seed)
    fitted = {score: panel.fitted[method.id] for score, method in methods.items()}
    blocks = list(
        panel.blocks(lambda block: {s: one.numerators_of(block) for s, one in fitted.items()}, every)
    )
    ranks = {score: np.concatenate([block[score] for block in blocks]).astype(np.int32) for score in fitted}
    return {score: recalibrated(ranks[score], labels, study.epsilons, seed) for score in fitted}
