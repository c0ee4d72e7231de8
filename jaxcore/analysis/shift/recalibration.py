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

    `ranks` are the p-values' numerators when all n examples calibrate, from which any choice's sets follow.
    """
    n = len(labels)
    rng = np.random.default_rng(seed)
    true_ranks = ranks[np.arange(n), labels]
    is_held = (true_ranks[:, None] >= np.arange(n + 3)).astype(float)
    # For each example, how many of its labels have at least each rank.
    counts = np.stack([np.bincount(row, minlength=n + 3) for row in ranks])
    at_least = counts[:, ::-1].cumsum(axis=1)[:, ::-1].astype(float)
    results = []
    for m in (m for m in LABELS if 2 * m <= n):
        cutoffs = [int(epsilon * (m + 1)) for epsilon in epsilons]
        chosen = np.stack([rng.choice(n, m, replace=False) for _ in range(DRAWS)])
        judged = np.ones((DRAWS, n))
        np.put_along_axis(judged, chosen, 0, axis=1)
        calibrating = np.pad(np.sort(true_ranks[chosen]), ((0, 0), (1, 1)), constant_values=(0, n + 2))
        least = calibrating[:, cutoffs]  # the least rank that a set holds
        coverage, size = (
            np.take_along_axis(judged @ held, least, axis=1) / (n - m) for held in (is_held, at_least)
        )
        low, high = np.quantile(coverage, [0.05, 0.95], axis=0)
        means = {"coverage": np.mean(coverage, axis=0), "mean_size": np.mean(size, axis=0)}
        results.append({"labelled": m, "judged": n - m, "low": low, "high": high, **means})
    return results


def recalibrations(exam: Exam, seed: int) -> dict[str, list[dict[str, Any]]]:
    """What calibrating again on a labelled set gives, by score. One example stands for each unit."""
    scorings = {trial.fitted.scoring.score: trial.fitted.scoring for trial in exam.trials.values()}
    if exam.run.labels is None:
        return {score: [] for score in scorings}
    rows = np.sort(np.random.default_rng(seed).permutation(exam.cohort.cases.one_a_unit())[:MOST_EXAMPLES])
    run = exam.run.take(rows.tolist())
    every = np.arange(len(rows))
    # Each row is ranked among these same rows, so it needs one draw for both roles.
    names = run.draw_names or list(map(str, every))
    methods = [Method(scoring, MARGINAL.name, False, Target()) for scoring in scorings.values()]
    panel = Panel(methods, run.logits, run.labels, run.classes.titles, every, every, names, seed)
    results = {}
    for fitted in panel.fitted.values():
        blocks = Batch({"": fitted}, run.logits, names).blocks(fitted.numerators_of)
        ranks = np.concatenate(list(blocks)).astype(np.int32)
        results[fitted.scoring.score] = recalibrated(ranks, run.labels, exam.cohort.epsilons, seed)
    return results
