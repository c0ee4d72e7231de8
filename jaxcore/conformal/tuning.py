"""Choosing the penalty of RAPS or SAPS, or the class mix of PAS, on examples that then do not calibrate."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import special

from jaxcore.arrays import true_ranks
from jaxcore.blocks import map_blocks
from jaxcore.calibration.softmax import Sample
from jaxcore.conformal.epsilon import exact
from jaxcore.conformal.randomness import row_words, seed_words
from jaxcore.conformal.scoring import Scoring, score_block

LAMBDAS = {
    "raps": (0.001, 0.01, 0.1, 0.2, 0.5),
    "saps": (0.02, *(step / 20 for step in range(1, 13))),
}
# Added to each class's estimated count, so that no share is 0.
PRIOR_FLOOR = 0.5


def _quantile(values: Float[np.ndarray, " n"], epsilon: Any) -> float:
    """The conformal threshold, or the largest value where there are too few for one."""
    place = len(values) - max(math.floor(exact(epsilon) * (len(values) + 1)), 1)
    return float(np.sort(values)[max(place, 0)])


def tuned(scoring: Scoring, part: Sample, epsilon: Any, seed: Any, fit_k_reg: bool) -> Scoring:
    """With the λ of `LAMBDAS` whose marginal sets are smallest on `part`; or with PAS's class mix.

    RAPS's k_reg is the fewest top labels that cover 1 − ε there (Angelopoulos et al. 2021).
    """
    logits, labels = part.logits[part.rows], part.labels[part.rows]
    if scoring.lacks_prior:
        # The model's mean probabilities show the mix that it learnt, even in classes that no row has.
        mass = special.softmax(logits.astype(float), axis=1).sum(axis=0)
        return scoring.with_counts(mass + PRIOR_FLOOR, len(mass))
    if scoring.score not in LAMBDAS:
        return scoring
    if fit_k_reg and "k_reg" in scoring.kind.settings:
        scoring = replace(scoring, k_reg=int(_quantile(true_ranks(logits, labels).astype(float), epsilon)))

    def scores(lam: float) -> Float[np.ndarray, "n k"]:
        def of_block(*block: Any) -> Any:
            return score_block([replace(scoring, lam=lam)], seed_words(seed), *block).keys[scoring.score].main

        return map_blocks(of_block, logits, row_words(logits, None, "calibration"))

    # Both scores are linear in λ, so two passes serve every candidate.
    plain = scores(0)
    penalty = scores(1) - plain

    def labels_kept(lam: float) -> int:
        every = plain + np.float32(lam) * penalty
        return int(np.count_nonzero(every <= _quantile(every[np.arange(len(labels)), labels], epsilon)))

    return replace(scoring, lam=min(LAMBDAS[scoring.score], key=labels_kept))
