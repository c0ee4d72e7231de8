"""What the test and the monitor watch: the top label, and its probability on a fixed scale of levels.

Rounding to levels keeps equal rows tied when another machine changes their last bits, and lets the
monitor remember any number of examples as one count a level.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import special

from jaxcore.arrays import checked_logits, refuse_probabilities
from jaxcore.conformal import Predictor, top_log_odds
from jaxcore.conformal.logged import GRIDS, PERCENT, ZERO_GAP, Precision, as_stated, saturates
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
CUT = (
    " The outputs keep only their largest values, and nothing says how much the rest held. That overstates "
    "the confidence, so only a fall in it counts. Log the probabilities as they are."
)
# With fewer, the rate of false alarms depends much on which examples happened to calibrate.
SMALL_CALIBRATION = 1000
# A level is common if it has so many calibration examples, and this share of them, as a tree's leaf does.
COMMON = 5
COMMON_SHARE = 0.005
# Logits in bfloat16, or with two decimals, move a level by up to about so many.
NEAR = 12


def why_units_are_needed(unit: str) -> str:
    unit = "unit" if unit == "units" else unit  # as `conformalize` calls its column
    return (
        f"Examples of one {unit} are related, so counting them one by one would raise false alarms. "
        f"Say which {unit} each is from"
    )


def rounding_text(step: float) -> str:
    """A sentence on outputs that are compared in these steps, if they are."""
    if not step:
        return ""
    return (
        f" Some outputs are rounded or lack their small values, so all are compared in steps of {step:.2g}."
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


def log_odds_of(levels: Int[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
    """The log-odds of the top probabilities that these levels stand for."""
    return np.sinh(levels / STEPS + LOWEST)


def mean_top(levels: Int[np.ndarray, " n"]) -> float:
    """The mean of the top probabilities that these levels stand for."""
    return float(special.expit(log_odds_of(levels)).mean())


class Ties(NamedTuple):
    """For each level, the lowest and the highest that count as equal to it."""

    low: Int[np.ndarray, " levels"]
    high: Int[np.ndarray, " levels"]

    @staticmethod
    def of(reference: "Reference", step: float) -> "Ties":
        """Levels tie if they round to one multiple of `step`, or lie near one that is often among the old."""
        old = reference.levels
        every = np.arange(LEVELS)
        low = high = every
        counts = np.bincount(old, minlength=LEVELS)
        if len(common := np.flatnonzero(counts >= max(COMMON, COMMON_SHARE * len(old)))):
            nearest = common[np.searchsorted((common[1:] + common[:-1]) / 2, every)]
            cells = np.where(abs(every - nearest) <= reference.near, nearest, every)
            low = cells.searchsorted(cells)
            high = cells.searchsorted(cells, "right") - 1
        if step:
            # One level more on either side, as a value on the edge may have been rounded either way.
            cells = np.rint(special.expit(log_odds_of(every)) / step)
            low = np.minimum(low, cells.searchsorted(cells) - 1).clip(0)
            high = np.maximum(high, cells.searchsorted(cells, "right")).clip(None, LEVELS - 1)
        return Ties(low, high)

    def among(self, old: Int[np.ndarray, " old"], levels: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
        """How many of the sorted `old` levels each of these ties with."""
        return old.searchsorted(self.high[levels], "right") - old.searchsorted(self.low[levels])


class Outputs(NamedTuple):
    """What is watched of some examples."""

    levels: Int[np.ndarray, " n"]
    least: Int[np.ndarray, " n"]  # lower than `levels`, where those may overstate the confidence
    guesses: Int[np.ndarray, " n"]  # the top labels

    def take(self, rows: Any) -> "Outputs":
        return Outputs(*(column[rows] for column in self))


class Reading(NamedTuple):
    outputs: Outputs
    step: float  # the grid on which the top probabilities are compared, or 0
    precision: Precision  # what is known of the log after these rows
    is_cut: bool  # whether only the largest logits were kept, which overstates the confidence


def _is_cut(logits: Float[np.ndarray, "n k"], lacks_total: Bool[np.ndarray, " n"]) -> bool:
    """Whether each row keeps the same number of its largest logits, and not those of the same classes."""
    if not lacks_total.all() or not len(logits):
        return False
    kept = logits > logits.max(axis=1, keepdims=True) - ZERO_GAP
    counts = kept.sum(axis=1)
    return bool((counts == counts[0]).all() and counts[0] > 1 and (len(kept) == 1 or (kept != kept[0]).any()))


def inferred_step(log_odds: Float[np.ndarray, " n"]) -> float:
    """The grid of a reference that does not give it, from the top probability that comes closest to 1."""
    if not saturates(log_odds):
        return 0.0
    closest = special.expit(-log_odds[log_odds < ZERO_GAP]).min(initial=1)
    return float(GRIDS[min(1.1 * closest, PERCENT) >= GRIDS].max(initial=GRIDS[-1]))


def _checked(logits: Any, classes: int) -> Float[np.ndarray, "n k"]:
    logits = checked_logits(logits)
    if logits.shape[1] != classes:
        raise InputError(
            f"The new logits have {logits.shape[1]:,} columns, but the calibration logits have {classes:,}."
        )
    refuse_probabilities(logits)
    return logits.astype(np.float32, copy=False)


class Reference(NamedTuple):
    """What is known of the calibration examples."""

    levels: Int[np.ndarray, " n"]
    guess_counts: Int[np.ndarray, " k"] | None  # None where a format did not keep them
    titles: list[str]
    measures: dict[str, list[float]]  # quantiles of each measure of the pictures
    step: float = 0.0  # the grid that their top probabilities were rounded to, or 0
    is_stated: bool = False  # False if `levels` may come from a softmax of rounded probabilities
    unit: str = ""  # if each example stands for one
    near: int = NEAR  # how far from a common level another still ties with it

    @staticmethod
    def of(calibration: Any) -> "Reference":
        """From calibration logits, or from a predictor."""
        if not isinstance(calibration, Predictor):
            logits = checked_logits(calibration)
            classes = logits.shape[1]
            old = Reference(np.empty(0, int), None, numbered_titles(classes), {}, is_stated=True)
            new, step, _, _ = old.read(logits)
            counts = np.bincount(new.guesses, minlength=classes)
            old = old._replace(levels=np.sort(new.levels), guess_counts=counts, step=step)
        elif calibration.reference is None:
            raise InputError(NO_REFERENCE)
        else:
            log_odds = np.asarray(calibration.reference)
            known = calibration.reference_step
            old = Reference(
                _levels(log_odds),
                None if calibration.guess_counts is None else np.asarray(calibration.guess_counts, np.int64),
                list(calibration.classes),
                {name: np.asarray(quantiles).tolist() for name, quantiles in calibration.measures.items()},
                inferred_step(log_odds) if known is None else _exact_step(float(known)),
                known is not None,
                calibration.method.unit,
            )
        if not len(old.levels):
            raise InputError("There are no calibration examples to compare with.")
        return old

    def read(self, logits: Any, known: Precision = Precision()) -> Reading:  # noqa: B008
        """New examples in terms of this reference. They follow those that gave the `known` precision."""
        logits = _checked(logits, len(self.titles))
        stated = as_stated(logits, known)
        levels = least = _levels(stated.log_odds)
        if stated.step and not self.is_stated:
            # The calibration outputs may be exact, or logged like these, so both readings must agree.
            least, levels = np.sort([levels, _levels(top_log_odds(logits))], axis=0)
        if is_cut := _is_cut(logits, stated.lacks_total):
            least = np.zeros_like(levels)
        outputs = Outputs(levels, least, logits.argmax(axis=1))
        return Reading(outputs, max(stated.step, self.step), stated.precision, is_cut)


def _exact_step(stored: float) -> float:
    """The grid that a float32 stands for."""
    return float(GRIDS[abs(GRIDS - stored).argmin()]) if stored else 0.0


def numbered_titles(classes: int) -> list[str]:
    return [f"class {label}" for label in range(classes)]
