"""What to analyse, and how."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxcore.conformal import (
    PREDICTORS,
    SCORES,
    Method,
    Predictor,
    Scoring,
    Target,
    class_targets,
    exact,
    grid,
)
from jaxcore.data.class_counts import class_counts_from
from jaxcore.data.run import Run
from jaxcore.errors import InputError
from jaxcore.settings.table import GRID_STEPS, Limits, Methods, Pages


class Options(Methods, Pages, Limits):
    """The settings of an audit and of its site. Any files and functions that they name are loaded."""

    saved: Predictor | None = None  # to audit as it is, in place of calibrating
    no_units: tuple[str, ...] = ()  # the columns that the user has ruled out as units, or `EVERY_COLUMN`

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < exact(self.epsilon) < 1:
            raise InputError(f"epsilon must lie between 0 and 1, not {self.epsilon}.")
        if self.grid_steps not in GRID_STEPS:
            raise InputError(f"grid_steps must be one of {GRID_STEPS}, not {self.grid_steps}.")
        self.methods(1.0 if self.temperature == "fit" else self.temperature)

    @property
    def scorings(self) -> list[Scoring]:
        """The scores in use, before they get their settings."""
        usual = [name for name, score in SCORES.items() if score.by_default]
        return [Scoring.of(score) for score in self.scores or usual]

    @property
    def predictor_names(self) -> list[str]:
        """The predictors in use. By default, all that can keep what is asked."""
        if self.predictors:
            return list(self.predictors)
        usual = [promise for promise in PREDICTORS.values() if promise.by_default]
        return [promise.name for promise in usual if promise.each_class or not self.class_epsilon]

    @property
    def lambdas(self) -> dict[str, float | str | None]:
        return {"raps": self.raps_lambda, "saps": self.saps_lambda}

    @property
    def tuned_scores(self) -> list[str]:
        """The scores in use whose λ, or whose class mix, is to be fitted."""
        return [
            scoring.score
            for scoring in self.scorings
            if self.lambdas.get(scoring.score) == "fit" or (scoring.lacks_prior and self.class_counts is None)
        ]

    def training_counts(self, run: Run) -> Float[np.ndarray, " k"] | None:
        """`class_counts`, in the order of the run's classes."""
        if self.class_counts is None:
            return None
        return class_counts_from(self.class_counts).of(run.classes, run.outputs, run.columns)

    def target(self, classes: Sequence[str] = ()) -> Target:
        """What the sets aim at. Until the `classes` are known, those with their own ε are just numbered."""
        given = self.class_epsilon or {}
        rates = class_targets(given, classes) if classes else list(enumerate(given.values()))
        return Target(self.epsilon, self.never_empty, self.delta, rates)

    def methods(
        self, temperature: Any, lead: Sequence[str] = (), classes: Sequence[str] = ()
    ) -> list[Method]:
        """Pair every score with every predictor. The predictors in `lead` come first."""
        scorings: dict[str, Scoring] = {}
        for scoring in self.scorings:
            given = {"lam": self.lambdas.get(scoring.score), "k_reg": self.k_reg}
            settings: Any = {name: value for name, value in given.items() if value not in (None, "fit")}
            scoring = replace(scoring, randomized=self.randomized, temperature=temperature, **settings)
            if scorings.setdefault(scoring.score.lower(), scoring) != scoring:
                raise InputError(
                    f"Two different scores are called {scoring.score}. Give each function its own name, "
                    'as in scores={"low": f, "high": g}.'
                )
        return [
            Method(scoring, predictor, bool(self.smoothed), self.target(classes), self.within, self.unit)
            for scoring in scorings.values()
            for predictor in dict.fromkeys([*lead, *self.predictor_names])
        ]

    def grid(self) -> list[Fraction]:
        """The coarsest grid, of at least `grid_steps` steps, that holds `epsilon`."""
        for steps in GRID_STEPS:
            if steps >= self.grid_steps and (exact(self.epsilon) * steps).denominator == 1:
                return grid(steps)
        raise InputError(
            f"A site needs an epsilon that is a multiple of 0.001 or 0.0025, not {self.epsilon}."
        )
