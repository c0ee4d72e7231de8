"""How common and rare classes are covered."""

from typing import NamedTuple, cast

import numpy as np
from jaxtyping import Float, Int, Num

from jaxcore.conformal import Audit, Share
from jaxcore.reports.fields import TailFigures
from jaxcore.reports.paper import UNEQUAL


class Thirds(NamedTuple):
    """The commonest and the rarest third of the tested classes."""

    common: Int[np.ndarray, " third"]
    rare: Int[np.ndarray, " third"]
    imbalance: float  # the commonest third's examples, divided by the rarest third's

    @staticmethod
    def of(counts: Num[np.ndarray, " k"], tested: Int[np.ndarray, " k"]) -> "Thirds":
        """Rank the `tested` classes by their `counts`. Of equal classes, the later counts as rarer.

        >>> Thirds.of(np.array([5, 80, 1, 10]), tested=np.array([2, 2, 0, 2]))
        Thirds(common=array([1]), rare=array([0]), imbalance=16.0)
        """
        order = np.argsort(-counts.astype(float), kind="stable")
        order = order[tested[order] > 0]
        third = max(len(order) // 3, 1)
        common = order[:third]
        rare = order[-third:]
        return Thirds(common, rare, float(counts[common].sum() / counts[rare].sum()))

    @property
    def unequal(self) -> bool:
        return self.imbalance >= UNEQUAL

    def curves(self, audit: Audit, steps: slice = slice(None)) -> dict[str, Float[np.ndarray, " e"]]:
        """At each ε, means over tested classes, in which every class weighs alike."""
        tested = audit.class_coverage[audit.class_tested > 0, steps]
        return {
            "macro_coverage": tested.mean(axis=0),
            "common_coverage": audit.class_coverage[self.common, steps].mean(axis=0),
            "rare_coverage": audit.class_coverage[self.rare, steps].mean(axis=0),
            "under_half": (tested <= 0.5).mean(axis=0),
        }

    def rare_intervals(self, audit: Audit) -> Float[np.ndarray, "e 2"]:
        """A 95% interval of the rarest third's coverage. It allows for unequal classes."""
        worth = float(len(self.rare) ** 2 / np.sum(1 / audit.class_tested[self.rare]))
        coverages = audit.class_coverage[self.rare].mean(axis=0).clip(0, 1)
        return np.array([Share(coverage * worth, worth).interval() for coverage in coverages.tolist()])

    def at(self, audit: Audit, step: int) -> TailFigures:
        """The `curves` at one step of ε, and the imbalance."""
        figures = {name: curve.item() for name, curve in self.curves(audit, slice(step, step + 1)).items()}
        return cast(TailFigures, figures | {"imbalance": self.imbalance})
