"""The statistic that the test and the monitor watch: the top probability, on a fixed scale of levels.

Rounding to levels keeps equal rows tied when another machine changes their last bits, and lets the
monitor remember any number of examples as one count a level.
"""

from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from jaxcore.arrays import checked_logits, refuse_probabilities
from jaxcore.conformal import Predictor, top_log_odds
from jaxcore.errors import InputError

# The scale is asinh(log-odds): steps of 0.001 near even odds, and of 0.1% far from them.
STEPS = 1024
LOWEST, HIGHEST = -4, 16
LEVELS = (HIGHEST - LOWEST) * STEPS + 1
NO_REFERENCE = (
    "The predictor is of format 1, which lacks the calibration examples' top probabilities. "
    "Make it again, with the command or the call that made it."
)


def related(unit: str) -> str:
    """Why there is no test by unit, and what to do."""
    unit = "unit" if unit == "units" else unit  # as `conformalize` calls its column
    return (
        f"Examples of one {unit} are related, so counting them one by one would raise false alarms. In "
        f"Python, give jaxcore.shift one row of logits for each {unit}, old and new, and not the predictor."
    )


def pooled(fitted: Predictor) -> str:
    """What to add to a finding of shift, where the promise does not rest on the mix of groups."""
    group = "group" if fitted.method.within == "groups" else fitted.method.within
    return group and (
        f" Every {group} is pooled here, so another mix of them, or a single one, can be the whole cause. "
        "That would cost no coverage."
    )


def _levels(log_odds: Float[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
    scaled = np.arcsinh(log_odds, dtype=np.float64).clip(LOWEST, HIGHEST)
    return np.rint((scaled - LOWEST) * STEPS).astype(np.int32)


def top_probability(levels: Any) -> Any:
    """The top probability that a level stands for."""
    return special.expit(np.sinh(levels / STEPS + LOWEST))


def new_levels(logits: Any, classes: int) -> Int[np.ndarray, " n"]:
    logits = checked_logits(logits)
    if logits.shape[1] != classes:
        raise InputError(
            f"The new logits have {logits.shape[1]:,} columns, but the calibration logits have {classes:,}."
        )
    refuse_probabilities(logits)
    return _levels(top_log_odds(logits))


def calibration_levels(calibration: Any, by_unit: bool = False) -> tuple[Int[np.ndarray, " n"], int]:
    """The levels of calibration logits, or of those that a predictor saw; and the number of classes.

    A predictor with units keeps one example of each, so new examples must be taken `by_unit` too.
    """
    if isinstance(calibration, Predictor):
        if calibration.reference is None:
            raise InputError(NO_REFERENCE)
        if calibration.method.unit and not by_unit:
            raise InputError(related(calibration.method.unit))
        log_odds, classes = np.asarray(calibration.reference), len(calibration.classes)
    else:
        logits = checked_logits(calibration)
        refuse_probabilities(logits)
        log_odds, classes = top_log_odds(logits), logits.shape[1]
    if not len(log_odds):
        raise InputError("There are no calibration examples to compare with.")
    return _levels(log_odds), classes
