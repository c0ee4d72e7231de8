"""What to analyse, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from typing import Any

from jaxcore.conformal import PREDICTORS, SCORES, Method, Scoring, Target, class_targets, exact, grid
from jaxcore.errors import InputError, checked_count
from jaxcore.user_code import load_function

GRID_STEPS = (100, 200, 400, 500, 1000)


@dataclass(frozen=True)
class MethodOptions:
    """With no `scores` or `predictors`, all are used. Otherwise the first of each leads."""

    scores: Sequence[Any] = ()  # names, functions or file.py:name
    predictors: Sequence[str] = ()
    epsilon: Any = 0.1
    smoothed: bool = False
    randomized: bool = True
    never_empty: bool = False
    raps_lambda: float | str | None = None  # "fit", here and below, carves a part to fit it on
    saps_lambda: float | str | None = None
    k_reg: int | None = None  # 5, or fitted along with RAPS's λ
    temperature: float | str = 1.0  # of the conformal scores
    _: KW_ONLY
    delta: float | None = None
    class_epsilon: Any = ()  # a mapping, or pairs, of a class and its own ε
    max_error: float | None = None  # among the cases that are accepted without review
    unit: str = ""  # these three name columns of the examples
    within: str = ""
    by: Sequence[str] = ()

    def __post_init__(self) -> None:
        for field in ("scores", "predictors", "by"):
            given = getattr(self, field)
            given = dict.fromkeys([given] if isinstance(given, str) or callable(given) else given)
            own = (load_function(one) if field == "scores" and ".py:" in str(one) else one for one in given)
            object.__setattr__(self, field, tuple(own))
        if not 0 < exact(self.epsilon) < 1:
            raise InputError(f"epsilon must lie between 0 and 1, not {self.epsilon}.")
        pairs = self.class_epsilon.items() if isinstance(self.class_epsilon, Mapping) else self.class_epsilon
        object.__setattr__(self, "class_epsilon", tuple(pairs or ()))
        if self.class_epsilon and not self.predictors:
            object.__setattr__(self, "predictors", ("class-conditional",))
        if self.max_error is not None and not 0 < self.max_error < 1:
            raise InputError(f"max_error must lie between 0 and 1, not {self.max_error}.")
        self.methods(1.0 if self.temperature == "fit" else self.temperature)

    @property
    def tuned_scores(self) -> list[str]:
        """Those in use whose λ is to be fitted."""
        used = [Scoring.of(score).score for score in self.scores or SCORES]
        return [
            name for name in ("raps", "saps") if name in used and getattr(self, f"{name}_lambda") == "fit"
        ]

    @property
    def tunes(self) -> bool:
        return self.temperature == "fit" or bool(self.tuned_scores)

    def target(self, classes: Sequence[str] = ()) -> Target:
        """Until the `classes` are known, those with an ε of their own are just numbered."""
        given = self.class_epsilon
        own = class_targets(given, classes) if classes else [(y, one) for y, (_, one) in enumerate(given)]
        return Target(self.epsilon, self.never_empty, self.delta, own)

    def methods(
        self, temperature: Any, lead: Sequence[str] = (), classes: Sequence[str] = ()
    ) -> list[Method]:
        """Every score with every predictor, and first with those in `lead`."""
        given = {"raps": self.raps_lambda, "saps": self.saps_lambda}
        lam = {name: value for name, value in given.items() if value != "fit"}
        k_reg = Scoring.k_reg if self.k_reg is None else self.k_reg
        scorings: dict[str, Scoring] = {}
        for score in self.scores or SCORES:
            name = Scoring.of(score).score
            scoring = Scoring.of(score, self.randomized, lam.get(name), k_reg, temperature)
            if scorings.setdefault(name.lower(), scoring) != scoring:
                raise InputError(f"Two different scores are called {name}. Give each function its own name.")
        target, predictors = self.target(classes), [*lead, *(self.predictors or PREDICTORS)]
        return [
            Method(scoring, predictor, bool(self.smoothed), target, self.within, self.unit)
            for scoring in scorings.values()
            for predictor in dict.fromkeys(predictors)
        ]


@dataclass(frozen=True)
class SplitOptions:
    test_fraction: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.test_fraction is not None and not 0 < self.test_fraction < 1:
            raise InputError(f"The test fraction must lie between 0 and 1, not {self.test_fraction}.")
        checked_count("seed", self.seed, 0, 2**32 - 1)


@dataclass(frozen=True)
class SiteOptions:
    num_bins: int = 15
    grid_steps: int = 100
    resplits: int = 200
    max_images: int = 2000
    show_columns: Sequence[str] = ()  # beside those of `unit`, `within` and `by`
    date: Any = None  # for the Summary

    def __post_init__(self) -> None:
        if self.grid_steps not in GRID_STEPS:
            raise InputError(f"grid_steps must be one of {GRID_STEPS}, not {self.grid_steps}.")
        if isinstance(self.show_columns, str):
            object.__setattr__(self, "show_columns", (self.show_columns,))
        checked_count("num_bins", self.num_bins, most=1000)
        checked_count("resplits", self.resplits, most=2000)
        checked_count("max_images", self.max_images, most=20_000)


@dataclass(frozen=True)
class Options(SiteOptions, SplitOptions, MethodOptions):
    """All three concerns, as one set of keywords."""

    def __post_init__(self) -> None:
        for concern in (MethodOptions, SplitOptions, SiteOptions):
            concern.__post_init__(self)

    @staticmethod
    def of(keywords: dict[str, Any]) -> "Options":
        """Also takes the names that `conformalize` uses."""
        synonyms = {"alpha": "epsilon", "score": "scores", "predictor": "predictors"}
        if twice := [name for name, meant in synonyms.items() if name in keywords and meant in keywords]:
            raise InputError(f"{twice[0]} is another name for {synonyms[twice[0]]}: give one of them.")
        return Options(**{synonyms.get(name, name): value for name, value in keywords.items()})

    def grid(self) -> list[Fraction]:
        """The coarsest grid, of at least `grid_steps` steps, that holds `epsilon`."""
        for steps in GRID_STEPS:
            if steps >= self.grid_steps and (exact(self.epsilon) * steps).denominator == 1:
                return grid(steps)
        raise InputError(
            f"A site needs an epsilon that is a multiple of 0.001 or 0.0025, not {self.epsilon}."
        )
