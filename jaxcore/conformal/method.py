"""A method: a score, a grouping of the calibration examples, and a target."""

from dataclasses import dataclass

from jaxcore.conformal.catalogue import PREDICTORS, Grouping
from jaxcore.conformal.scoring import Scoring
from jaxcore.conformal.target import Target
from jaxcore.errors import InputError, check_choice


@dataclass(frozen=True)
class Method:
    scoring: Scoring
    predictor: str  # the name of its `grouping`
    smoothed: bool
    target: Target
    within: str = ""  # the column whose values are crossed with those groups
    unit: str = ""  # the column whose values are exchangeable, where single examples are not

    def __post_init__(self) -> None:
        check_choice("predictor", self.predictor, PREDICTORS)
        if self.target.class_epsilon and not self.grouping.each_class:
            raise InputError(
                f"An ε for one class needs the class-conditional predictor: the {self.predictor} one "
                "compares a label with other classes' examples, and promises nothing for a single class."
            )
        if self.grouping.macro and self.target.delta:
            raise InputError(
                "δ cannot be combined with the macro predictor: its bound is for examples that weigh alike, "
                "and the macro promise is only an average over calibration sets."
            )
        if self.grouping.macro and self.smoothed:
            raise InputError(
                "Smoothing cannot be combined with the macro predictor: its guarantee is for a threshold "
                "that keeps tied labels, and no draw would make its error exactly ε."
            )
        if self.target.delta and self.smoothed:
            raise InputError(
                "δ cannot be combined with smoothing: its bound is for plain p-values, while smoothed ones "
                "err by exactly ε on average, and so by more than ε about half the time."
            )

    @property
    def grouping(self) -> Grouping:
        return PREDICTORS[self.predictor]

    @property
    def id(self) -> str:
        return f"{self.scoring.score}.{self.predictor}"

    @property
    def title(self) -> str:
        return f"{self.scoring.kind.title}, {self.predictor}"

    @property
    def random(self) -> bool:
        return self.smoothed or self.scoring.uses_u
