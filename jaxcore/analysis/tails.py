"""How common and rare classes are covered."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int, Num

from jaxcore.conformal import Audit
from jaxcore.reports.fields import TailFigures
from jaxcore.reports.paper import UNEQUAL


class Thirds(NamedTuple):
    """The commonest and the rarest third of the tested classes."""

    common: Int[np.ndarray, " third"]
    rare: Int[np.ndarray, " third"]
    imbalance: float  # how many times the examples of the rarest the commonest have

    @staticmethod
    def of(counts: Num[np.ndarray, " k"], tested: Int[np.ndarray, " k"]) -> "Thirds":
        """Of classes with equal counts, the later is taken as the rarer.

        >>> Thirds.of(np.array([5, 80, 1, 10]), tested=np.array([2, 2, 0, 2]))
        Thirds(common=array([1]), rare=array([0]), imbalance=16.0)
        """
        order = np.argsort(-counts.astype(float), kind="stable")
        order = order[tested[order] > 0]
        common, rare = order[: max(len(order) // 3, 1)], order[-max(len(order) // 3, 1) :]
        return Thirds(common, rare, float(counts[common].sum() / counts[rare].sum()))

    @property
    def unequal(self) -> bool:
        return self.imbalance >= UNEQUAL

    def figures(self, audit: Audit, steps: int | slice = slice(None)) -> dict[str, Any]:
        """At each ε, means over tested classes, in which every class weighs alike."""
        tested = audit.class_coverage[audit.class_tested > 0, steps]
        return {
            "macro_coverage": tested.mean(axis=0),
            "common_coverage": audit.class_coverage[self.common, steps].mean(axis=0),
            "rare_coverage": audit.class_coverage[self.rare, steps].mean(axis=0),
            "under_half": (tested <= 0.5).mean(axis=0),
        }

    def at(self, audit: Audit, step: int) -> TailFigures:
        """`figures` at one step of ε."""
        curves = self.figures(audit, step)
        return {
            "macro_coverage": float(curves["macro_coverage"]),
            "common_coverage": float(curves["common_coverage"]),
            "rare_coverage": float(curves["rare_coverage"]),
            "under_half": float(curves["under_half"]),
            "imbalance": self.imbalance,
        }
