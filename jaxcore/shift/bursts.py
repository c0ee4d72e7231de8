"""Neighbours in a stream that are alike, as a camera's frames of one trigger are.

They are less evidence than their number. Counting one in so many, whatever their values, leaves examples
that are unrelated and favours none.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxcore.shift.levels import Outputs, Ties

FEWEST = 16
# Standard errors by which neighbours must be more alike than examples that are further apart.
CLEARLY = 4
# Examples count as unrelated at the distance where this share of the neighbours' likeness is left.
LEFT = 0.05
# Neighbours' ranks must differ by less than this share of the usual difference.
CLOSE = 0.8
# With so many bursts for each top label, they are not the classes of a sorted file.
BURSTS_A_CLASS = 10
# The stride is chosen anew after so many examples, from those and from the last `TRAIL`.
CHUNK = 1000
TRAIL = 2000
RECENT = 64
# Neighbours of one top label are taken for one burst if at most this share of the calibration examples lies
# between them, and are plainly alike within half of that.
ONE_BURST = 0.3
# This share of the neighbours must be plainly alike. By chance, under 0.3 are.
MOSTLY = 0.55
# A level that ties with this share of the calibration examples repeats without any burst.
OFTEN = 0.05
BY_UNIT = "--unit says which belong together, and --unit none that they are unrelated."


def bursts_text(stride: int) -> str:
    return f"The examples come in bursts of related ones, so one in {stride} counts."


def _ranks(levels: Int[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
    """Each level's rank from 0 to 1. Ties share their mean."""
    _, places, counts = np.unique(levels, return_inverse=True, return_counts=True)
    return ((counts.cumsum() - counts / 2) / len(levels))[places]


def _gaps(
    ranks: Float[np.ndarray, " n"], guesses: Int[np.ndarray, " n"], reach: int
) -> Float[np.ndarray, "reach t"]:
    """How unlike each example is to those that come 1, 2, … `reach` places later."""
    first = np.arange(len(ranks) - reach)
    later = first + np.arange(1, reach + 1)[:, None]
    return abs(ranks[later] - ranks[first]) + (guesses[later] != guesses[first]) / 2


def _unrelated_from(gaps: Float[np.ndarray, " reach"]) -> int:
    """The first distance at which the mean gap is nearly that of the furthest examples."""
    likeness = gaps[len(gaps) // 2 :].mean() - gaps
    return int(np.argmax(likeness <= LEFT * likeness[0])) + 1


def stride_of(levels: Int[np.ndarray, " n"], guesses: Int[np.ndarray, " n"]) -> int:
    """How far apart these examples must be to be unrelated: 1, unless they clearly come in bursts.

    >>> levels = np.random.default_rng(0).integers(1000, size=300)
    >>> stride_of(levels, levels % 2), stride_of(levels.repeat(3), levels.repeat(3) % 2)
    (1, 3)
    """
    if len(levels) < FEWEST:
        return 1
    ranks = _ranks(levels)
    # No further, so that one change in the stream, which parts few such pairs, does not pass for bursts.
    reach = int(np.sqrt(len(levels)))
    gaps = _gaps(ranks, guesses, reach)
    usual = gaps[len(gaps) // 2 :].mean(axis=0)
    closer = usual - gaps[0]
    # In a file that is sorted by confidence, the far examples are close as well.
    is_sorted = usual.mean() < ranks.std() / 2
    if is_sorted or closer.mean() <= CLEARLY * closer.std() / np.sqrt(len(closer)):
        return 1
    stride = _unrelated_from(gaps.mean(axis=1))
    if stride <= reach // 2:
        return stride
    # Even the furthest were related, so the bursts are long.
    return _unrelated_from(_gaps(ranks, guesses, 2 * reach).mean(axis=1))


def _are_close(levels: Int[np.ndarray, " n"], guesses: Int[np.ndarray, " n"]) -> bool:
    """Whether neighbours are closer than examples that are far apart. A shift alone does not make them so."""
    ranks = _ranks(levels)
    near, far = (
        np.mean(abs(ranks - np.roll(ranks, by)) + (guesses != np.roll(guesses, by)) / 2)
        for by in (1, len(ranks) // 3)
    )
    return bool(near < CLOSE * far)


def batch_stride(new: Outputs) -> int:
    """`stride_of` for a batch, which may be sorted by class.

    Equal top labels tell of bursts only if those are far shorter than a class. Otherwise it takes a close
    confidence.
    """
    levels = new.levels
    stride = stride_of(levels, new.guesses)
    class_size = len(levels) / max(len(np.unique(new.guesses)), 1)
    if stride == 1 or stride <= min(np.sqrt(len(levels)) / 2, class_size / BURSTS_A_CLASS):
        return stride
    one_label = np.zeros_like(levels)
    return stride_of(levels, one_label) if _are_close(levels, one_label) else 1


def _early_stride(
    levels: Int[np.ndarray, " n"], guesses: Int[np.ndarray, " n"], old: Int[np.ndarray, " old"], ties: Ties
) -> int:
    """The longest burst, while there have been too few bursts for `stride_of`; and otherwise 1.

    A stream that opens with a shift may look like one burst, which delays its alarm to `RECENT` examples.
    """
    steps = abs(np.diff(old.searchsorted(levels))) / len(old)
    steps[np.diff(guesses) != 0] = 1
    can_tell = ties.among(old, levels[1:]) <= max(1, OFTEN * len(old))
    alike = np.sum((steps <= ONE_BURST / 2) & can_tell)
    lengths = np.diff(np.flatnonzero(np.pad(steps > ONE_BURST, 1, constant_values=True)))
    if alike < max(2, MOSTLY * len(steps)) or len(levels) >= max(RECENT, 4 * lengths.mean() ** 2):
        return 1
    can_be_judged = len(levels) >= (RECENT if len(lengths) == 1 else FEWEST)
    if can_be_judged and not _are_close(levels, guesses):
        return 1
    return int(lengths.max())


class Trail(NamedTuple):
    """The latest examples, whether or not they counted."""

    levels: Int[np.ndarray, " t"] = np.empty(0, int)
    guesses: Int[np.ndarray, " t"] = np.empty(0, int)
    stride: int = 1  # one in so many counts
    skipped: int = TRAIL  # since the last that counted

    def followed_by(
        self, new: Outputs, old: Int[np.ndarray, " old"], ties: Ties
    ) -> tuple["Trail", Int[np.ndarray, " counted"]]:
        """The trail after the `new` examples, and those that count. `old` are calibration's levels."""
        levels, guesses, stride, skipped = self
        count = len(new.levels)
        counted = [np.empty(0, int)]
        for rows in np.array_split(np.arange(count), count // CHUNK + 1) if count else ():
            levels = np.append(levels, new.levels[rows])[-TRAIL:]
            guesses = np.append(guesses, new.guesses[rows])[-TRAIL:]
            recent = slice(-max(len(rows), RECENT), None)
            early = _early_stride(levels, guesses, old, ties)
            stride = max(early, stride_of(levels, guesses), stride_of(levels[recent], guesses[recent]))
            taken = rows[max(stride - 1 - skipped, 0) :: stride]
            skipped = int(rows[-1] - taken[-1]) if len(taken) else skipped + len(rows)
            counted.append(taken)
        return Trail(levels, guesses, stride, skipped), np.concatenate(counted)
