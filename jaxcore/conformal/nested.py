"""Outcomes as a study keeps them: twenty methods' at 101 ε would otherwise take 6 kB an example."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, UInt

from jaxcore.conformal.outcomes import Outcomes


@dataclass(frozen=True)
class Nested:
    """Sets shrink as ε grows, so an example is covered at the first `steps` values of ε."""

    sizes: UInt[np.ndarray, "n e"]
    steps: UInt[np.ndarray, " n"]

    @staticmethod
    def empty(examples: int, classes: int, epsilons: int) -> "Nested":
        """Arrays to fill in. They are laid out by ε, as most figures read one ε at a time."""
        sizes = np.empty((examples, epsilons), np.min_scalar_type(classes), order="F")
        return Nested(sizes, np.empty(examples, np.uint16))

    @staticmethod
    def of(outcomes: Outcomes) -> "Nested":
        return Nested(np.asarray(outcomes.sizes), np.asarray(outcomes.covered).sum(axis=1, dtype=np.uint16))

    @property
    def covered(self) -> Bool[np.ndarray, "n e"]:
        return (np.arange(self.sizes.shape[1], dtype=np.uint16)[:, None] < self.steps).T

    def at(self, step: int) -> tuple[UInt[np.ndarray, " n"], Bool[np.ndarray, " n"]]:
        """Each example's set at one ε: its size, and whether it holds the truth."""
        return self.sizes[:, step], step < self.steps
