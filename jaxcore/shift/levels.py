"""What the test and the monitor watch: the top label, and its probability on a fixed scale of levels.

Rounding to levels keeps equal rows tied when another machine changes their last bits, and lets the
monitor remember any number of examples as one count a level.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from jaxcore.arrays import checked_logits, refuse_probabilities
from jaxcore.conformal import Predictor, top_log_odds
from jaxcore.errors import InputError

# The scale is asinh(log-odds): steps of 0.001 near even odds, and of 0.1% far from them.
STEPS = 1024
LOWEST = -4
HIGHEST = 16
LEVELS = (HIGHEST - LOWEST) * STEPS + 1
NO_REFERENCE = (
    "The predictor is of an early format, which lacks the calibration examples' top probabilities. "
    "Make it again, with the command or the call that made it."
)
ONE_WATCH = (
    "Only the model's confidence is watched, as the predictor's format lacks the predicted classes. "
    "Make it again to watch those too."
)
# With fewer, the rate of false alarms depends much on which examples happened to calibrate.
SMALL_CALIBRATION = 1000


def _why_units_are_refused(unit: str) -> str:
    unit = "unit" if unit == "units" else unit  # as `conformalize` calls its column
    return (
        f"Examples of one {unit} are related, so counting them one by one would raise false alarms. In "
        f"Python, give jaxcore.shift one row of logits for each {unit}, old and new, and not the predictor."
    )


def caveats(fitted: Predictor, examples: int) -> str:
    """Sentences on the harmless causes of a shift that was found against so many calibration `examples`."""
    text = ""
    if group := "group" if fitted.method.within == "groups" else fitted.method.within:
        text += (
            f" Every {group} is pooled here, so another mix of them, or a single one, can be the whole "
            "cause. That would cost no coverage."
        )
    if examples < SMALL_CALIBRATION:
        text += (
            f" The chance of a false alarm is an average over calibration sets. This one has only "
            f"{examples:,} examples, and if it is unusual by luck, most large clean batches are flagged."
        )
    return text


def _levels(log_odds: Float[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
    scaled = np.arcsinh(log_odds, dtype=np.float64).clip(LOWEST, HIGHEST)
    return np.rint((scaled - LOWEST) * STEPS).astype(np.int32)


def mean_top(levels: Int[np.ndarray, " n"]) -> float:
    """The mean of the top probabilities that these levels stand for."""
    return float(special.expit(np.sinh(levels / STEPS + LOWEST)).mean())


def new_outputs(logits: Any, classes: int) -> tuple[Int[np.ndarray, " n"], Int[np.ndarray, " n"]]:
    """Each row's level, and its top label."""
    logits = checked_logits(logits)
    if logits.shape[1] != classes:
        raise InputError(
            f"The new logits have {logits.shape[1]:,} columns, but the calibration logits have {classes:,}."
        )
    refuse_probabilities(logits)
    return _levels(top_log_odds(logits)), logits.astype(np.float32, copy=False).argmax(axis=1)


class Reference(NamedTuple):
    """What is known of the calibration examples."""

    levels: Int[np.ndarray, " n"]
    guess_counts: Int[np.ndarray, " k"] | None  # None where a format did not keep them
    titles: list[str]
    measures: dict[str, list[float]]  # quantiles of each measure of the pictures

    @staticmethod
    def of(calibration: Any, by_unit: bool = False) -> "Reference":
        """From calibration logits, or from a predictor.

        A predictor with units keeps one example of each, so new examples must be taken `by_unit` too.
        """
        if not isinstance(calibration, Predictor):
            logits = checked_logits(calibration)
            classes = logits.shape[1]
            levels, guesses = new_outputs(logits, classes)
            old = Reference(
                np.sort(levels), np.bincount(guesses, minlength=classes), numbered_titles(classes), {}
            )
        elif calibration.reference is None:
            raise InputError(NO_REFERENCE)
        elif calibration.method.unit and not by_unit:
            raise InputError(_why_units_are_refused(calibration.method.unit))
        else:
            old = Reference(
                _levels(np.asarray(calibration.reference)),
                None if calibration.guess_counts is None else np.asarray(calibration.guess_counts, np.int64),
                list(calibration.classes),
                {name: np.asarray(quantiles).tolist() for name, quantiles in calibration.measures.items()},
            )
        if not len(old.levels):
            raise InputError("There are no calibration examples to compare with.")
        return old


def numbered_titles(classes: int) -> list[str]:
    return [f"class {label}" for label in range(classes)]
