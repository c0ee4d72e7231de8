"""Top probabilities as a log states them, which may have rounded them or dropped the small ones.

A softmax of such a row overstates its top probability: 0.9999 beside zeros becomes 1. The stated one is
right to within half a step of the log's grid, so the test and the monitor compare those, step by step.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import special

from jaxcore.arrays import ZERO_LOGIT
from jaxcore.conformal.predictor import Predictor
from jaxcore.conformal.standing import top_log_odds

# The steps of probabilities from ½ to 1, coarsest first: decimals, with bfloat16's and float16's among them.
GRIDS = np.array([0.1, 0.01, 2**-8, 1e-3, 2**-11, 1e-4, 1e-5, 1e-6])
# A log of nothing but 0 and 1 fits every grid, and is taken to be in whole percent.
PERCENT = 0.01
FLOAT32_ERROR = 1.5e-7
# So many top probabilities in a row settle a grid. Exact ones fit the finest with a chance of 0.3²⁴.
SETTLING = 24
# A logit this far below its row's largest stands for a probability of zero.
ZERO_GAP = -0.9 * ZERO_LOGIT
# No log that rounds holds a probability with larger odds against it than these.
FINEST_LOG_ODDS = 28
# As logarithms: how far a few rounded probabilities may add up from 1, and what percentages add up to.
FULL = np.log(1.1)
HUNDRED = np.log(100)


class Precision(NamedTuple):
    """What the rows so far have shown of a log's rounding."""

    step: float = 0.0  # the coarsest grid that is settled, or 0
    latest: tuple[float, ...] = ()  # the last top probabilities that say something of the grid


class Stated(NamedTuple):
    log_odds: Float[np.ndarray, " n"]  # of the top probabilities
    step: float  # the grid on which to compare them, or 0 if they are exact
    precision: Precision  # after these rows
    lacks_total: Bool[np.ndarray, " n"]  # rows with zeros, where nothing says how much those stand for


def _fits(tops: Float[np.ndarray, " n"]) -> Bool[np.ndarray, "n grids"]:
    return abs(tops[:, None] - np.rint(tops[:, None] / GRIDS) * GRIDS) <= FLOAT32_ERROR


def _settled_step(tops: Float[np.ndarray, " n"]) -> float:
    """The coarsest grid that `SETTLING` of the `tops` in a row fit, or 0."""
    so_far = np.pad(_fits(tops).cumsum(axis=0), [(1, 0), (0, 0)])
    return float(GRIDS[(so_far[SETTLING:] - so_far[:-SETTLING] == SETTLING).any(axis=0)].max(initial=0))


def saturates(log_odds: Float[np.ndarray, " n"]) -> bool:
    """Whether some top probability is 1 because of rounding, and not by underflow."""
    certain = log_odds > ZERO_GAP
    return bool(certain.any() and (log_odds[~certain] < FINEST_LOG_ODDS).all())


def as_stated(logits: Float[np.ndarray, "n k"], known: Precision = Precision()) -> Stated:  # noqa: B008
    """The top probabilities of these rows, which follow those that gave the `known` precision.

    >>> with np.errstate(divide="ignore"):
    ...     stated = as_stated(np.log([[0.9991, 0, 0], [0.6127, 0.3873, 0]]))
    >>> stated.step, special.expit(stated.log_odds).round(4).tolist()
    (0.0001, [0.9991, 0.6127])
    """
    log_odds = np.asarray(top_log_odds(logits), np.float64)
    largest = logits.max(axis=1).astype(np.float64)
    has_zeros = logits.min(axis=1) < largest - ZERO_GAP
    log_total = largest - special.log_expit(log_odds)
    # The fullest row with zeros says whether those are probabilities, percentages or logits.
    fullest = log_total[has_zeros].max(initial=-np.inf)
    most = np.log(min(np.exp(FULL) + logits.shape[1] * PERCENT / 2, 2))  # each class may be rounded up
    in_percent = np.where(has_zeros, -FULL <= fullest - HUNDRED <= most, abs(log_total - HUNDRED) <= FULL)
    log_total -= HUNDRED * in_percent
    are_shares = np.where(has_zeros, in_percent | (fullest <= most), abs(log_total) <= FULL)
    tops = np.exp(np.minimum(largest - HUNDRED * in_percent, 0))

    new = tops[are_shares & (tops >= 0.5) & (tops < 1 - GRIDS[-1] / 2)]
    telling = np.append(known.latest, new)
    telling = telling[np.diff(telling, prepend=-1) != 0]  # a repeat says nothing new
    step = max(known.step, _settled_step(telling))
    falls_short = bool((has_zeros & are_shares & (log_total < -1e-5)).any())
    if is_lossy := falls_short or saturates(log_odds):
        step = max(step, float(GRIDS[-1]))
    precision = Precision(step, tuple(telling[-SETTLING:].tolist()))
    if (is_lossy or has_zeros.any()) and step <= GRIDS[-1] and are_shares.any():
        # Too few rows have come to settle a grid, so the latest ones decide for now.
        latest = telling[-max(len(new), 3) :]
        fitting = GRIDS[_fits(latest).all(axis=0)].max(initial=0) if len(latest) else PERCENT * is_lossy
        step = max(step, float(fitting))
    if step:
        log_odds = np.where(are_shares, special.logit(tops).clip(ZERO_LOGIT, -ZERO_LOGIT), log_odds)
    is_rescaled = not falls_short and step <= GRIDS[-1]
    return Stated(log_odds, step, precision, has_zeros & (~are_shares | is_rescaled))


def with_stated_reference(
    predictors: Iterable[Predictor], logits: Any, rows: Int[np.ndarray, " n"], columns: Any
) -> list[Predictor]:
    """The predictors, with the top probabilities that these `rows` of the logits state, and their grid.

    Some `columns` of a model's probabilities do not add up to 1, so then nothing is known of either.
    """
    fields: dict[str, Any] = {} if columns else {"reference_step": np.zeros((), np.float32)}
    if (
        fields
        and logits.size
        and logits.max() <= HUNDRED + FULL
        and (stated := as_stated(np.asarray(logits)[rows])).step
    ):
        fields["reference"] = np.sort(stated.log_odds).astype(np.float32)
        fields["reference_step"] = np.array(stated.step, np.float32)
    return [replace(fitted, **fields) for fitted in predictors]
