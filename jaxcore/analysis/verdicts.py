"""Whether coverage is lower than luck can explain."""

from fractions import Fraction

import numpy as np
from jaxtyping import Int

from jaxcore.conformal import Audit, Predictor, class_tails

# How unlikely a class's errors must be: alone, and among all classes (Bonferroni).
CLASS_LEVEL, FAMILY_LEVEL = 0.025, 0.05
CLASS_VERDICTS = ("within chance", "low", "too low")


def class_verdicts(fitted: Predictor, audit: Audit, epsilons: list[Fraction]) -> Int[np.ndarray, "k e"]:
    """Each class's place in `CLASS_VERDICTS`: low for one class, or too low even among this many."""
    cutoffs = np.asarray(fitted.cutoffs(epsilons))
    tails = class_tails(np.asarray(fitted.group_sizes), audit.class_tested, cutoffs, audit.class_covered)
    return np.where(tails * np.count_nonzero(audit.class_tested) < FAMILY_LEVEL, 2, tails < CLASS_LEVEL)
