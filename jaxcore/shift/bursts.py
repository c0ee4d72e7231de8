"""Neighbours in a stream that are alike, as a camera's frames of one trigger are.

They are less evidence than their number. Counting one in so many, whatever their values, leaves examples
that are unrelated and favours none.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

FEWEST = 16
# Standard errors by which neighbours must be more alike than examples that are further apart.
CLEARLY = 4
# Examples count as unrelated at the distance where this share of the neighbours' likeness is left.
LEFT = 0.05
# In a batch, neighbours' ranks must differ by less than this share of the usual difference.
CLOSE = 2 / 3
# The stride is chosen anew after so many examples, from those and from the last `TRAIL`.
CHUNK = 1000
TRAIL = 2000
RECENT = 64
BY_UNIT = "--unit says which belong together, and --unit none that they are unrelated."


def bursts_text(stride: int) -> str:
    return f"The examples come in bursts of related ones, so one in {stride} counts."


def _ranks(levels: Int[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
    """Each level's rank from 0 to 1. Ties share their mean."""
    _, places, counts = np.unique(levels, return_inverse=True, return_counts=True)
    return ((counts.cumsum() - counts / 2) / len(levels))[places]


def _gaps(ranks: Float[np.ndarray, " n"], guesses: Int[np.ndarray, " n"]) -> Float[np.ndarray, "lags t"]:
    """How unlike each example is to those that come 1, 2, … √n places later.

    No further, so that one change in the stream, which parts few such pairs, does not pass for bursts.
    """
    lags = np.arange(1, int(np.sqrt(len(ranks))) + 1)
    first = np.arange(len(ranks) - len(lags))
    later = first + lags[:, None]
    return abs(ranks[later] - ranks[first]) + (guesses[later] != guesses[first]) / 2


def stride_of(levels: Int[np.ndarray, " n"], guesses: Int[np.ndarray, " n"]) -> int:
    """How far apart these examples must be to be unrelated: 1, unless they clearly come in bursts.

    >>> levels = np.random.default_rng(0).integers(1000, size=300)
    >>> stride_of(levels, levels % 2), stride_of(levels.repeat(3), levels.repeat(3) % 2)
    (1, 3)
    """
    if len(levels) < FEWEST:
        return 1
    ranks = _ranks(levels)
    gaps = _gaps(ranks, guesses)
    usual = gaps[len(gaps) // 2 :].mean(axis=0)
    closer = usual - gaps[0]
    # In a file that is sorted by confidence, the far examples are close as well.
    is_sorted = usual.mean() < ranks.std() / 2
    if is_sorted or closer.mean() <= CLEARLY * closer.std() / np.sqrt(len(closer)):
        return 1
    likeness = usual.mean() - gaps.mean(axis=1)
    return int(np.argmax(likeness <= LEFT * likeness[0])) + 1


def batch_stride(levels: Int[np.ndarray, " n"]) -> int:
    """`stride_of` for a batch that may be sorted by class, so that only a close confidence tells."""
    ranks = _ranks(levels)
    if (
        len(levels) < FEWEST
        or abs(np.diff(ranks)).mean() >= CLOSE * abs(ranks - np.roll(ranks, len(ranks) // 3)).mean()
    ):
        return 1
    return stride_of(levels, np.zeros_like(levels))


class Trail(NamedTuple):
    """The latest examples, whether or not they counted."""

    levels: Int[np.ndarray, " t"] = np.empty(0, int)
    guesses: Int[np.ndarray, " t"] = np.empty(0, int)
    stride: int = 1  # one in so many counts
    skipped: int = TRAIL  # since the last that counted

    def followed_by(
        self, levels: Int[np.ndarray, " n"], guesses: Int[np.ndarray, " n"]
    ) -> tuple["Trail", Int[np.ndarray, " counted"]]:
        """The trail after these examples, and those of them that count."""
        trail = self
        counted = [np.empty(0, int)]
        for rows in np.array_split(np.arange(len(levels)), len(levels) // CHUNK + 1) if len(levels) else ():
            latest = (
                np.append(trail.levels, levels[rows])[-TRAIL:],
                np.append(trail.guesses, guesses[rows])[-TRAIL:],
            )
            recent = (column[-max(len(rows), RECENT) :] for column in latest)
            stride = max(stride_of(*latest), stride_of(*recent))
            counted.append(taken := rows[max(stride - 1 - trail.skipped, 0) :: stride])
            trail = Trail(
                *latest, stride, int(rows[-1] - taken[-1]) if len(taken) else trail.skipped + len(rows)
            )
        return trail, np.concatenate(counted)
