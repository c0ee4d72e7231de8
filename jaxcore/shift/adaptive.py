"""An ε that follows the errors, for streams whose labels arrive later."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxcore.arrays import as_numbers
from jaxcore.errors import InputError


@dataclass
class AdaptiveEpsilon:
    """ε_{t+1} = ε_t + γ(ε − err_t), from ε_1 = ε (Gibbs and Candès 2021).

    On any sequence, even a hostile one, the mean `error` is within `bound` of `epsilon`. Nothing is
    promised of one example, or of one class. The fields are the whole state.

    Args:
        epsilon: The error rate to aim at.
        gamma: How far ε_t moves after each example.

    >>> adaptive = AdaptiveEpsilon(0.1, gamma=0.05)
    >>> adaptive.sets([[0.6, 0.08]]).tolist()
    [[True, False]]
    >>> adaptive.update(missed=True)
    >>> adaptive.current, adaptive.sets([[0.6, 0.08]]).tolist()
    (0.055, [[True, True]])
    """

    epsilon: float = 0.1
    gamma: float = 0.005
    steps: int = 0
    errors: int = 0
    answered: int = 0  # examples that `sets` has seen, whose labels may still be to come
    most_waiting: int = 1  # the most examples that have waited for their labels at once
    furthest: float = 0  # the largest distance that ε_t has had from ε

    def __post_init__(self) -> None:
        if not 0 <= self.epsilon <= 1:
            raise InputError(f"epsilon must be a number from 0 to 1, not {self.epsilon!r}.")
        if not 0 < self.gamma < np.inf:
            raise InputError(f"gamma must be a positive number, not {self.gamma!r}.")

    @property
    def current(self) -> float:
        """ε_t, which may leave 0 to 1. It comes from the counts, so no rounding builds up."""
        epsilon = Fraction(str(self.epsilon))
        return float(epsilon + Fraction(str(self.gamma)) * (self.steps * epsilon - self.errors))

    @property
    def error(self) -> float:
        return self.errors / max(self.steps, 1)

    @property
    def bound(self) -> float:
        """(max(ε, 1 − ε) + γ) / (γT). If b examples have waited for labels at once, the first γ is bγ."""
        # |error − ε| is exactly |ε_t − ε| / (γT), which also covers delays that `sets` did not see.
        reach = max(max(self.epsilon, 1 - self.epsilon) + self.gamma * self.most_waiting, self.furthest)
        return reach / (self.gamma * self.steps) if self.steps else np.inf

    def sets(self, p_values: Any) -> Bool[np.ndarray, "..."]:
        """Which `p_values`, of one example or a row for each, are above ε_t. At ε_t ≤ 0 all are."""
        p = as_numbers("p_values", p_values)
        epsilon = self.current
        if not ((p >= 0) & (p <= 1)).all():
            raise InputError("p_values must be numbers from 0 to 1.")
        self.answered += len(p) if p.ndim > 1 else 1
        self.most_waiting = max(self.most_waiting, self.answered - self.steps)
        return np.asarray((p > epsilon) | (epsilon <= 0))

    def update(self, missed: Any) -> None:
        """Learn from labels, however late: `missed` says whether one set, or each of several, missed."""
        missed = as_numbers("missed", missed)
        if missed.ndim > 1 or not ((missed == 0) | (missed == 1)).all():
            raise InputError("missed must hold one True or False for each example.")
        self.steps += missed.size
        self.errors += int(missed.sum())
        self.answered = max(self.answered, self.steps)
        self.most_waiting = max(self.most_waiting, missed.size)
        self.furthest = max(self.furthest, abs(self.current - self.epsilon) * (1 + 1e-12))

    def replay(self, true_p_values: Any) -> Float[np.ndarray, " t"]:
        """Go through a labelled stream one by one, given its `true_p_values`. Gives each step's ε_t."""
        used = []
        for p in as_numbers("true_p_values", true_p_values):
            used.append(self.current)
            self.update(~self.sets(p))
        return np.array(used, np.float64)
