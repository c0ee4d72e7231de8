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

# Added to each class's estimated count, so that no share is 0.
PRIOR_FLOOR = 0.5


def _quantile(values: Float[np.ndarray, " n"], epsilon: Any) -> float:
    """The conformal threshold, or the largest value where there are too few for one."""
    place = len(values) - max(math.floor(exact(epsilon) * (len(values) + 1)), 1)
    return float(np.sort(values)[max(place, 0)])


def tuned(scoring: Scoring, part: Sample, epsilon: Any, seed: Any, fit_k_reg: bool) -> Scoring:
    """`scoring` with its class mix estimated on `part`, or with the λ whose marginal sets are smallest there.

    RAPS's k_reg is the fewest top labels that cover 1 − ε there (Angelopoulos et al. 2021).
    """
    logits = part.logits[part.rows]
    labels = part.labels[part.rows]
    if scoring.lacks_prior:
        # The model's mean probabilities show the mix that it learnt, even in classes that no row has.
        mass = special.softmax(logits.astype(float), axis=1).sum(axis=0)
        return scoring.with_counts(mass + PRIOR_FLOOR, len(mass))
    if not scoring.kind.lams:
        return scoring
    if fit_k_reg and "k_reg" in scoring.kind.settings:
        scoring = replace(scoring, k_reg=int(_quantile(true_ranks(logits, labels).astype(float), epsilon)))

    def scores(lam: float) -> Float[np.ndarray, "n k"]:
        def of_block(*block: Any) -> Any:
            return score_block([replace(scoring, lam=lam)], seed_words(seed), *block).keys[scoring.score].main

        return map_blocks(of_block, logits, row_words(logits, None, "calibration"))

    # The scores are linear in λ, so two passes serve every candidate.
    plain = scores(0)
    penalty = scores(1) - plain

    def labels_kept(lam: float) -> int:
        every = plain + np.float32(lam) * penalty
        return int(np.count_nonzero(every <= _quantile(every[np.arange(len(labels)), labels], epsilon)))

    return replace(scoring, lam=min(scoring.kind.lams, key=labels_kept))
