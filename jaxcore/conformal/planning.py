"""How many labels a calibration needs."""

import math
from typing import Any

import numpy as np
from scipy import special

from jaxcore.conformal.epsilon import exact
from jaxcore.conformal.target import checked_delta
from jaxcore.errors import InputError

MOST_EXAMPLES = 2_000_000


def calibration_size(epsilon: Any = 0.1, delta: Any = 0.05, tolerance: Any = 0.02) -> int:
    """The size of a group from which on its true coverage is within `tolerance` of 1 − ε, with chance 1 − δ.

    Given n calibration examples, the error rate is Beta(c, n + 1 − c) with c = ⌊ε(n + 1)⌋ (Vovk 2012).
    The chance does not rise steadily with n, so this is the first size after the last that falls short.

    Args:
        epsilon: The error rate.
        delta: The chance of lying further off than `tolerance`.
        tolerance: How far the true coverage may lie from 1 − ε.

    >>> calibration_size(0.1, 0.05, 0.02)
    854
    """
    rate = exact(epsilon)
    delta = checked_delta(delta)
    if not 0 < rate < 1 or not isinstance(tolerance, float | np.floating) or not 0 < tolerance < 1:
        raise InputError(
            f"epsilon and tolerance must lie between 0 and 1, not {epsilon!r} and {tolerance!r}."
        )
    variance = float(rate * (1 - rate)) / tolerance**2
    # The normal approximation, with ample room for skew and for the floor.
    enough = 1.2 * special.ndtri(delta / 2) ** 2 * variance + (4 - 2 * math.log(delta)) / tolerance
    if enough > 1.2 * MOST_EXAMPLES:
        raise InputError(f"A tolerance of {tolerance} needs about {MOST_EXAMPLES:,} examples, or more.")
    low, high = np.clip([float(rate) - tolerance, float(rate) + tolerance], 0, 1)
    for end in range(math.ceil(enough), 0, -4096):
        n = np.arange(max(end - 4096, 0), end)
        c = ((n + 1).astype(object) * rate.numerator // rate.denominator).astype(int)
        # With a cutoff of 0 nothing is ever missed.
        within = np.diff(special.betainc(np.maximum(c, 1), n + 1 - c, [[low], [high]]), axis=0)[0]
        if (short := np.where(c > 0, within, low == 0) < 1 - delta).any():
            return int(n[short][-1]) + 1
    return 0
