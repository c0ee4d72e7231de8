"""The monitor's p-values: each new example's rank among the calibration examples and all earlier ones.

Each comes with a second bound, and a bet gets whichever of the two suits it less.
"""

import numpy as np
from jaxtyping import Float, Int

from jaxcore.shift.levels import Outputs, Ties


def smoothed_p_values(
    counts: Int[np.ndarray, " levels"], new: Outputs, ties: Ties, tau: Float[np.ndarray, " n"]
) -> Float[np.ndarray, "2 n"]:
    """Each example's rank from the top among `counts` and earlier ones: by its level, and by its least."""
    below = np.append(0, counts.cumsum())
    earlier = np.tri(len(tau), k=-1, dtype=bool)

    def from_level(levels: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
        return below[-1] - below[levels] + ((new.levels >= levels[:, None]) & earlier).sum(axis=1)

    def p_values(levels: Int[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
        above = from_level(ties.high[levels] + 1)
        tied = from_level(ties.low[levels]) - above + 1
        return (above + tau * tied) / (below[-1] + np.arange(1, len(tau) + 1))

    first = p_values(new.levels)
    return np.stack([first, first if (new.least == new.levels).all() else p_values(new.least)])


def class_p_values(
    counts: Int[np.ndarray, " k"], guesses: Int[np.ndarray, " n"], tau: Float[np.ndarray, " n"]
) -> Float[np.ndarray, "2 n"]:
    """Each example's rank by how seldom its top label has occurred: with that example counted, and without.

    The first is uniform if the classes' counts are as uneven as chance makes them. A balanced set or a
    split by class makes them more even, and then a new example's class seems common by its own count of
    one. The second leaves that one out, so the truth lies between the two.
    """
    so_far = counts + (guesses[:, None] == np.arange(len(counts))).cumsum(axis=0)
    own = np.take_along_axis(so_far, guesses[:, None], axis=1)
    rarer, one_less, tied = (
        (so_far * which).sum(axis=1) for which in (so_far < own - 1, so_far == own - 1, so_far == own)
    )
    ranks = [rarer + one_less + tau * tied, rarer + tau * (one_less + own[:, 0])]
    return np.stack(ranks) / (counts.sum() + np.arange(1, len(guesses) + 1))
