"""A method: a score, a promise, and the target that the promise is for."""

from collections.abc import Sequence
from dataclasses import dataclass

from jaxcore.conformal.promises import PREDICTORS, Promise
from jaxcore.conformal.scoring import Scoring
from jaxcore.conformal.shortfall import Lack, Shortfall
from jaxcore.conformal.target import Target
from jaxcore.errors import InputError, check_choice


@dataclass(frozen=True)
class Method:
    scoring: Scoring
    predictor: str  # the name of its `promise`
    smoothed: bool
    target: Target
    within: str = ""  # the column whose values are each calibrated by themselves
    unit: str = ""  # the column whose values are exchangeable, where single examples are not

    def __post_init__(self) -> None:
        check_choice("predictor", self.predictor, PREDICTORS)
        if objection := self.promise.objection(self.target, self.smoothed):
            raise InputError(objection)

    @property
    def promise(self) -> Promise:
        return PREDICTORS[self.predictor]

    @property
    def id(self) -> str:
        return f"{self.scoring.score}.{self.predictor}"

    @property
    def title(self) -> str:
        return f"{self.scoring.kind.title}, {self.predictor}"

    @property
    def random(self) -> bool:
        """Whether a set depends on a random draw."""
        return self.smoothed or self.scoring.uses_u

    @property
    def noun(self) -> str:
        """The word for what this method counts: "unit" or "example"."""
        return "unit" if self.unit else "example"

    def shortfall(self, lack: Lack | None, classes: Sequence[str]) -> Shortfall | None:
        """Add to a promise's `lack` the class names and settings that its message needs."""
        if lack is None:
            return None
        names = tuple(classes[label] for label in lack.labels) if self.promise.group else ()
        return Shortfall(
            lack.labels, names, lack.need, self.noun, self.within, self.smoothed, lack.from_absent_classes
        )
