"""A two-sample test of whether new examples are like the calibration examples. It needs no labels."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

from jaxcore.columns import as_units
from jaxcore.conformal import Cases, Predictor
from jaxcore.errors import InputError
from jaxcore.shift.levels import calibration_levels, new_levels, pooled, top_probability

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


def exchangeability_test(calibration_logits: Any, new_logits: Any, *, units: Any = None) -> Exchangeability:
    """The two-sided Kolmogorov–Smirnov test on the top probability.

    If all the examples are exchangeable, P(p_value ≤ α) ≤ α. The distance is measured between tied
    values and never inside them, so ties only make the test more cautious. Without labels it can miss
    a shift that costs coverage, and flag one that costs none.

    Args:
        calibration_logits: An (n, k) array of unrelated examples, or a `Predictor` that stands for its own.
        new_logits: An (m, k) array.
        units: Each new row's patient or the like. One seeded example then stands for each.

    >>> import numpy as np
    >>> logits = np.random.default_rng(0).normal(size=(400, 5))
    >>> exchangeability_test(logits[:200], logits[200:]).p_value > 0.05
    True
    >>> exchangeability_test(logits[:200], 0.5 * logits[200:]).p_value < 1e-9
    True
    """
    from scipy.stats import ks_2samp  # slow to import

    calibration, classes = calibration_levels(calibration_logits, by_unit=units is not None)
    if isinstance(calibration_logits, Predictor):
        new_logits = calibration_logits.own_columns(new_logits)
    new = new_levels(new_logits, classes)
    if units is not None:
        new = new[Cases.of(new, None, as_units("units", units, len(new)).codes, None, 0).one_a_unit()]
    n, m = len(calibration), len(new)
    if not m:
        raise InputError("There are no new examples to test.")
    with warnings.catch_warnings():
        # SciPy gives up when rounding takes a p-value of nearly 1 over 1; its limit is as good there.
        warnings.filterwarnings("ignore", "ks_2samp: Exact calculation unsuccessful")
        found = ks_2samp(calibration, new, method="exact" if n * m <= EXACT_PAIRS else "asymp")
    tops = [float(top_probability(levels).mean()) for levels in (calibration, new)]
    return Exchangeability(float(found.pvalue), float(found.statistic), tops[0], tops[1], n, m)


def batch_result(fitted: Predictor, logits: Any, units: Any = None) -> dict[str, Any]:
    """The test's figures, ready for JSON, with a message that gives the result or says why there is none."""
    try:
        test = exchangeability_test(replace(fitted, columns=None), logits, units=units)
    except InputError as error:
        return dict.fromkeys((*Exchangeability._fields, "differs")) | {
            "message": f"No exchangeability test. {error}"
        }
    p = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}"
    tops = f"mean top probability {test.new_top:.1%}, against {test.calibration_top:.1%}"
    if test.differs:
        message = (
            f"these examples differ from the calibration examples ({p}; {tops}). "
            "The promise may not hold for "
            f"them. The test uses no labels, so it can flag a shift that costs no coverage.{pooled(fitted)}"
        )
    else:
        few = ", and will miss most in so small a batch" if test.new_examples < 50 else ""
        message = (
            f"no difference from the calibration examples found at {LEVEL:.0%} ({p}; {tops}). "
            f"The test uses no labels, so it can miss a shift that costs coverage{few}."
        )
    return test._asdict() | {"differs": test.differs, "message": f"Exchangeability test: {message}"}
