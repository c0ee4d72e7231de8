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
    largest_batch: int = 1  # of examples that were answered at one ε

    def __post_init__(self) -> None:
        if not 0 <= self.epsilon <= 1:
            raise InputError(f"epsilon must be a number from 0 to 1, not {self.epsilon!r}.")
        if not 0 < self.gamma < np.inf:
            raise InputError(f"gamma must be a positive number, not {self.gamma!r}.")

    @property
    def current(self) -> float:
        """ε_t, which may leave 0 to 1. It comes from the counts, so no rounding builds up."""
        epsilon, gamma = Fraction(str(self.epsilon)), Fraction(str(self.gamma))
        return float(epsilon + gamma * (self.steps * epsilon - self.errors))

    @property
    def error(self) -> float:
        return self.errors / max(self.steps, 1)

    @property
    def bound(self) -> float:
        """(max(ε, 1 − ε) + γ) / (γT). Batches of b examples put bγ in place of the first γ."""
        reach = max(self.epsilon, 1 - self.epsilon) + self.gamma * self.largest_batch
        return reach / (self.gamma * self.steps) if self.steps else np.inf

    def sets(self, p_values: Any) -> Bool[np.ndarray, "..."]:
        """The labels whose p-value is above ε_t: every label at ε_t ≤ 0, and none at ε_t ≥ 1."""
        p, epsilon = as_numbers("p_values", p_values), self.current
        if not ((p >= 0) & (p <= 1)).all():
            raise InputError("p_values must be numbers from 0 to 1.")
        return np.asarray((p > epsilon) | (epsilon <= 0))

    def update(self, missed: Any) -> None:
        """Learn whether the last set missed its true label, or which of the last batch did."""
        missed = as_numbers("missed", missed)
        if missed.ndim > 1 or not ((missed == 0) | (missed == 1)).all():
            raise InputError("missed must hold one True or False for each example.")
        self.steps, self.errors = self.steps + missed.size, self.errors + int(missed.sum())
        self.largest_batch = max(self.largest_batch, missed.size)

    def replay(self, true_p_values: Any) -> Float[np.ndarray, " t"]:
        """Go through a labelled stream one by one, given each true label's p-value. Gives each step's ε_t."""
        used = []
        for p in as_numbers("true_p_values", true_p_values):
            used.append(self.current)
            self.update(~self.sets(p))
        return np.array(used, np.float64)
