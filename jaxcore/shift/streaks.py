"""Examples in a row with equal outputs, as a frozen camera gives."""

from collections.abc import Callable
from typing import NamedTuple, TypedDict

import numpy as np
from jaxtyping import Int
from scipy import special

from jaxcore.shift.levels import LEVELS, Ties

FEWEST = 10
CHANCE = 1e-9


class Frozen(TypedDict):
    examples: int  # how many were equal
    name: str  # of one of them


class Streak(NamedTuple):
    output: int = -1  # a top label and a level, as one number
    length: int = 0


def longest_streak(
    last: Streak,
    old: Int[np.ndarray, " calibration"],
    ties: Ties,
    levels: Int[np.ndarray, " n"],
    guesses: Int[np.ndarray, " n"],
    name_of: Callable[[int], str],
) -> tuple[Streak, Frozen | None]:
    """The streak that is open after these examples, and the longest that chance cannot explain, if any.

    A decision tree repeats its outputs, and so does rounding, so a streak is judged by how many of the
    sorted `old` levels tie with its own.
    """
    outputs = guesses.astype(np.int64) * LEVELS + levels
    ends = np.flatnonzero(np.append(outputs[1:] != outputs[:-1], True))
    lengths = np.diff(ends, prepend=-1)
    lengths[0] += last.length if outputs[0] == last.output else 0
    alike = ties.among(old, levels[ends])
    # Laplace's rule of succession, for each repeat in turn.
    others = len(old) - alike + 1
    log_chance = special.betaln(alike + lengths + 1, others) - special.betaln(alike + 2, others)
    telling = lengths * ((lengths >= FEWEST) & (log_chance <= np.log(CHANCE)))
    frozen = Frozen(examples=int(telling.max()), name=name_of(int(ends[telling.argmax()])))
    return Streak(int(outputs[-1]), int(lengths[-1])), frozen if telling.any() else None
