"""A two-sample test of whether new examples are like the calibration examples. It needs no labels."""

import warnings
from typing import Any, NamedTuple

from jaxcore.conformal import Predictor
from jaxcore.errors import InputError
from jaxcore.shift.levels import calibration_levels, new_levels, top_probability

LEVEL = 0.05
# Past this product of the sizes, where both are over 100, the exact law is slow and its limit is close.
EXACT_PAIRS = 2 * 10**8


class Exchangeability(NamedTuple):
    p_value: float
    distance: float  # the largest gap between the two distribution functions
    calibration_top: float  # the mean top probability
    new_top: float
    calibration_examples: int
    new_examples: int

    @property
    def differs(self) -> bool:
        """Whether the p-value is at most `LEVEL`."""
        return self.p_value <= LEVEL


def exchangeability_test(calibration_logits: Any, new_logits: Any) -> Exchangeability:
    """The two-sided Kolmogorov–Smirnov test on the top probability. A `Predictor` may stand for its logits.

    If all the examples are exchangeable, P(p_value ≤ α) ≤ α. The distance is measured between tied
    values and never inside them, so ties only make the test more cautious. Without labels it can miss
    a shift that costs coverage, and flag one that costs none.

    >>> import numpy as np
    >>> logits = np.random.default_rng(0).normal(size=(400, 5))
    >>> exchangeability_test(logits[:200], logits[200:]).p_value > 0.05
    True
    >>> exchangeability_test(logits[:200], 0.5 * logits[200:]).p_value < 1e-9
    True
    """
    from scipy.stats import ks_2samp  # slow to import

    calibration, classes = calibration_levels(calibration_logits)
    if isinstance(calibration_logits, Predictor):
        new_logits = calibration_logits.own_columns(new_logits)
    new = new_levels(new_logits, classes)
    n, m = len(calibration), len(new)
    if not m:
        raise InputError("There are no new examples to test.")
    with warnings.catch_warnings():
        # SciPy gives up when rounding takes a p-value of nearly 1 over 1; its limit is as good there.
        warnings.filterwarnings("ignore", "ks_2samp: Exact calculation unsuccessful")
        found = ks_2samp(calibration, new, method="exact" if n * m <= EXACT_PAIRS else "asymp")
    tops = [float(top_probability(levels).mean()) for levels in (calibration, new)]
    return Exchangeability(float(found.pvalue), float(found.statistic), tops[0], tops[1], n, m)
