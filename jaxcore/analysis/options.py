"""What to analyse, and how."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from jaxcore.conformal.catalogue import PREDICTORS, SCORES
from jaxcore.conformal.epsilon import exact, grid
from jaxcore.conformal.scores import Scoring
from jaxcore.errors import InputError, check_choice, checked_count

GRID_STEPS = (100, 200, 400, 500, 1000)


@dataclass(frozen=True)
class Options:
    """With no `scores` or `predictors`, all are used. Otherwise the first of each leads."""

    scores: Sequence[str] = ()
    predictors: Sequence[str] = ()
    epsilon: Any = 0.1
    smoothed: bool = False
    randomized: bool = True
    never_empty: bool = False
    raps_lambda: float | None = None
    saps_lambda: float | None = None
    k_reg: int = 5
    temperature: float | str = 1.0  # of the conformal scores; "fit" carves a part to fit it on
    test_fraction: float | None = None
    seed: int = 0
    num_bins: int = 15
    grid_steps: int = 100
    resplits: int = 200
    max_images: int = 2000

    def __post_init__(self) -> None:
        for field in ("scores", "predictors"):
            names = getattr(self, field)
            object.__setattr__(
                self, field, tuple(dict.fromkeys([names] if isinstance(names, str) else names))
            )
        for predictor in self.predictors:
            check_choice("predictor", predictor, PREDICTORS)
        self.scorings(1.0 if self.temperature == "fit" else self.temperature)
        if not 0 < exact(self.epsilon) < 1:
            raise InputError(f"epsilon must lie between 0 and 1, not {self.epsilon}.")
        if self.test_fraction is not None and not 0 < self.test_fraction < 1:
            raise InputError(f"The test fraction must lie between 0 and 1, not {self.test_fraction}.")
        if self.grid_steps not in GRID_STEPS:
            raise InputError(f"grid_steps must be one of {GRID_STEPS}, not {self.grid_steps}.")
        checked_count("seed", self.seed, 0, 2**32 - 1)
        checked_count("num_bins", self.num_bins, most=1000)
        checked_count("resplits", self.resplits, most=2000)
        checked_count("max_images", self.max_images, most=20_000)

    def scorings(self, temperature: Any) -> list[Scoring]:
        lam = {"raps": self.raps_lambda, "saps": self.saps_lambda}
        return [
            Scoring(name, self.randomized, lam.get(name), self.k_reg, temperature)
            for name in self.scores or SCORES
        ]

    def grid(self) -> list[Fraction]:
        """The coarsest grid, of at least `grid_steps` steps, that holds `epsilon`."""
        for steps in GRID_STEPS:
            if steps >= self.grid_steps and (exact(self.epsilon) * steps).denominator == 1:
                return grid(steps)
        raise InputError(
            f"A site needs an epsilon that is a multiple of 0.001 or 0.0025, not {self.epsilon}."
        )
