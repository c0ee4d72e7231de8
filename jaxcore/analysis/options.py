"""What to analyse, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxcore.conformal import PREDICTORS, SCORES, Method, Scoring, Target, class_targets, exact, grid
from jaxcore.data.class_counts import class_counts_from
from jaxcore.data.run import Run
from jaxcore.errors import InputError, checked_count

GRID_STEPS = (100, 200, 400, 500, 1000)


@dataclass(frozen=True)
class Options:
    """The methods to audit, the split, and what a site shows.

    Args:
        scores: Scores by name, your own functions, or a dictionary of functions by name. The first leads.
        predictors: Names of predictors. The first leads. By default all but macro are used.
        epsilon: The error rate: 0.1 asks for 90% coverage.
        smoothed: Whether to break ties at random, so that the error rate is exactly ε.
        randomized: Whether to draw the u of APS, RAPS, SAPS and top-k at random, or else set it to 1.
        never_empty: Whether to always keep the label with the largest p-value.
        raps_lambda: RAPS's penalty for each rank, or "fit" to tune it on a fifth of its calibration examples.
        saps_lambda: The same, for SAPS.
        k_reg: The ranks that RAPS does not penalize. By default 5, or fitted with λ.
        temperature: What the logits are divided by before scoring, or "fit".
        test_fraction: The share of each class that is kept for testing. By default a fifth.
        seed: The seed of the split and of all random draws.
        num_bins: The bins of the reliability diagrams.
        grid_steps: A site's steps of ε from 0 to 1: 100, 200, 400, 500 or 1000.
        resplits: How many re-splits the Validity page draws. The default falls past 50,000 examples.
        max_images: The most test examples that a site shows. Its figures use them all.
        delta: With it, the promise holds with probability 1 − δ, not just on average.
        class_epsilon: Maps a class, by name or by index, to an ε of its own.
        class_counts: Each class's training examples, for PAS: a table, the training folder, or numbers.
        max_error: The most that may be wrong, among the cases that are accepted without review.
        unit: The column, such as patient, to split, calibrate and count by.
        within: The column, such as hospital, whose values are each calibrated by themselves.
        by: Columns for whose values coverage is reported.
        show_columns: Further columns that a site publishes beside each example.
        plots: Whether a site offers the Calibration page's diagrams as PNG files, drawn by Matplotlib.
        date: The date that the Summary gives, as in "2025-01-31".
    """

    scores: Sequence[Any] = ()
    predictors: Sequence[str] = ()
    epsilon: Any = 0.1
    smoothed: bool = False
    randomized: bool = True
    never_empty: bool = False
    raps_lambda: float | str | None = None
    saps_lambda: float | str | None = None
    k_reg: int | None = None
    temperature: float | str = 1.0
    test_fraction: float | None = None
    seed: int = 0
    num_bins: int = 15
    grid_steps: int = 100
    resplits: int = 200
    max_images: int = 2000
    _: KW_ONLY
    delta: float | None = None
    class_epsilon: Mapping[Any, Any] | None = None
    class_counts: Any = None
    max_error: float | None = None
    unit: str = ""
    within: str = ""
    by: Sequence[str] = ()
    show_columns: Sequence[str] = ()
    plots: bool = True
    date: Any = None

    def __post_init__(self) -> None:
        shares = {
            "epsilon": exact(self.epsilon),
            "max_error": self.max_error,
            "test_fraction": self.test_fraction,
        }
        for name, share in shares.items():
            if share is not None and not 0 < share < 1:
                raise InputError(f"{name} must lie between 0 and 1, not {getattr(self, name)}.")
        if self.grid_steps not in GRID_STEPS:
            raise InputError(f"grid_steps must be one of {GRID_STEPS}, not {self.grid_steps}.")
        checked_count("seed", self.seed, 0, 2**32 - 1)
        checked_count("num_bins", self.num_bins, most=1000)
        checked_count("resplits", self.resplits, most=2000)
        checked_count("max_images", self.max_images, most=20_000)
        self.methods(1.0 if self.temperature == "fit" else self.temperature)

    @property
    def scorings(self) -> list[Scoring]:
        """The scores in use, before they get their settings."""
        usual = [name for name, one in SCORES.items() if one.by_default]
        return [Scoring.of(score) for score in self.scores or usual]

    @property
    def groupings(self) -> list[str]:
        """The predictors in use. By default, all that can keep what is asked."""
        usual = [one for one in PREDICTORS.values() if one.by_default]
        return list(self.predictors) or [
            one.name for one in usual if one.each_class or not self.class_epsilon
        ]

    @property
    def lambdas(self) -> dict[str, Any]:
        return {"raps": self.raps_lambda, "saps": self.saps_lambda}

    @property
    def tuned_scores(self) -> list[str]:
        """The scores in use whose λ, or whose class mix, is to be fitted."""
        return [
            one.score
            for one in self.scorings
            if self.lambdas.get(one.score) == "fit" or (one.lacks_prior and self.class_counts is None)
        ]

    def training_counts(self, run: Run) -> Float[np.ndarray, " k"] | None:
        """`class_counts`, in the order of the run's classes."""
        if self.class_counts is None:
            return None
        return class_counts_from(self.class_counts).of(run.classes, run.outputs, run.columns)

    def target(self, classes: Sequence[str] = ()) -> Target:
        """What the sets aim at. Until the `classes` are known, those with their own ε are just numbered."""
        given = self.class_epsilon or {}
        own = class_targets(given, classes) if classes else list(enumerate(given.values()))
        return Target(self.epsilon, self.never_empty, self.delta, own)

    def methods(
        self, temperature: Any, lead: Sequence[str] = (), classes: Sequence[str] = ()
    ) -> list[Method]:
        """Every score with every predictor, and first with those in `lead`."""
        scorings: dict[str, Scoring] = {}
        for one in self.scorings:
            given = {"lam": self.lambdas.get(one.score), "k_reg": self.k_reg}
            settings: Any = {name: value for name, value in given.items() if value not in (None, "fit")}
            one = replace(one, randomized=self.randomized, temperature=temperature, **settings)
            if scorings.setdefault(one.score.lower(), one) != one:
                raise InputError(
                    f"Two different scores are called {one.score}. Give each function its own name, "
                    'as in scores={"low": f, "high": g}.'
                )
        return [
            Method(scoring, predictor, bool(self.smoothed), self.target(classes), self.within, self.unit)
            for scoring in scorings.values()
            for predictor in dict.fromkeys([*lead, *self.groupings])
        ]

    def grid(self) -> list[Fraction]:
        """The coarsest grid, of at least `grid_steps` steps, that holds `epsilon`."""
        for steps in GRID_STEPS:
            if steps >= self.grid_steps and (exact(self.epsilon) * steps).denominator == 1:
                return grid(steps)
        raise InputError(
            f"A site needs an epsilon that is a multiple of 0.001 or 0.0025, not {self.epsilon}."
        )
