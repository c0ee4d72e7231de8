"""Calibrating again on a few labelled shifted examples, and judging on the others."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.exam import Exam
from jaxcore.conformal import MARGINAL, Batch, Method, Panel, Target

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
            ordered = np.sort(own[chosen])
            least = np.concatenate([[0], ordered, [n + 2]])[cutoffs]
            coverage.append(1 - (sorted_own.searchsorted(least) - ordered.searchsorted(least)) / (n - m))
            size.append((in_all[least] - at_least[chosen[:, None], least].sum(axis=0)) / (n - m))
        low, high = np.quantile(coverage, [0.05, 0.95], axis=0)
        means = {"coverage": np.mean(coverage, axis=0), "mean_size": np.mean(size, axis=0)}
        found.append({"labelled": m, "judged": n - m, "low": low, "high": high, **means})
    return found


def recalibrations(exam: Exam, seed: int) -> dict[str, list[dict[str, Any]]]:
    """What calibrating again on a labelled set gives, by score. One example stands for each unit."""
    methods = {
        one.fitted.scoring.score: Method(one.fitted.scoring, MARGINAL.name, False, Target())
        for one in exam.trials.values()
    }
    if exam.run.labels is None:
        return {score: [] for score in methods}
    rows = np.sort(np.random.default_rng(seed).permutation(exam.cohort.cases.one_a_unit())[:MOST_EXAMPLES])
    run, every = exam.run.take(rows.tolist()), np.arange(len(rows))
    # Each row is ranked among these same rows, so it needs one draw for both roles.
    names = run.draw_names or list(map(str, every))
    panel = Panel(
        list(methods.values()), run.logits, run.labels, run.classes.titles, every, every, names, seed
    )
    fitted = {score: panel.fitted[method.id] for score, method in methods.items()}
    blocks = list(
        Batch(fitted, run.logits, names).blocks(
            lambda block: {s: one.numerators_of(block) for s, one in fitted.items()}
        )
    )
    ranks = {score: np.concatenate([block[score] for block in blocks]).astype(np.int32) for score in fitted}
    return {score: recalibrated(ranks[score], run.labels, exam.cohort.epsilons, seed) for score in fitted}
