"""A method: a score, a grouping of the calibration examples, and a target."""

from dataclasses import dataclass
from typing import Any

from jaxcore.conformal.catalogue import PREDICTORS
from jaxcore.conformal.epsilon import exact
from jaxcore.conformal.scoring import Scoring
from jaxcore.errors import check_choice


@dataclass(frozen=True)
class Target:
    """What the sets aim at, unless a call says otherwise."""

    epsilon: Any = 0.1
    never_empty: bool = False

    def __post_init__(self) -> None:
        value = exact(self.epsilon)
        object.__setattr__(self, "epsilon", float(value) if exact(float(value)) == value else value)
        object.__setattr__(self, "never_empty", bool(self.never_empty))


@dataclass(frozen=True)
class Method:
    scoring: Scoring
    predictor: str  # the grouping
    smoothed: bool
    target: Target

    def __post_init__(self) -> None:
        check_choice("predictor", self.predictor, PREDICTORS)

    @property
    def id(self) -> str:
        return f"{self.scoring.score}.{self.predictor}"

    @property
    def title(self) -> str:
        return f"{self.scoring.kind.title}, {self.predictor}"

    @property
    def random(self) -> bool:
        return self.smoothed or self.scoring.uses_u
