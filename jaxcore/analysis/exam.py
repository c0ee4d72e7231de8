"""Several predictors on one run, labelled or not, with the model's own sets beside them."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxcore.analysis.cohort import Cohort
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import audited_columns, cases_of
from jaxcore.analysis.trial import Sets, Trial
from jaxcore.conformal import Batch, Predictor
from jaxcore.data.run import CLEAN, Run
from jaxcore.reports.fields import ShiftOutline, ShiftRow
from jaxcore.shift.exchangeability import BatchResult, batch_result

MODEL_SETS = {"model": "Model’s set", "scaled": "Model’s set, scaled"}


class Curves(NamedTuple):
    """The figures of one kind of set at each ε. Those that need labels, or a promise, may be None."""

    mean_size: Float[np.ndarray, " e"]
    empty: Float[np.ndarray, " e"]
    coverage: Float[np.ndarray, " e"] | None = None  # the figure that is promised
    coverage_low: Float[np.ndarray, " e"] | None = None
    coverage_high: Float[np.ndarray, " e"] | None = None
    answer: list[str] | None = None


@dataclass(frozen=True, eq=False)
class Exam:
    """Each predictor's trial on one run. Without labels, only sizes and exchangeability mean anything."""

    cohort: Cohort
    batch: Batch
    trials: dict[str, Trial]  # by their methods' ids; the first leads
    model_sets: dict[str, Sets]

    @staticmethod
    def of(
        fitted: dict[str, Predictor],
        run: Run,
        options: Options,
        epsilons: list[Fraction],
        temperatures: dict[str, float],
        random_split: bool = False,
        everyone: Run | None = None,
    ) -> "Exam":
        """Try the `fitted` predictors on a run. `temperatures` are those of the `MODEL_SETS` to include.

        `everyone` is the run followed by the examples of no known class that test automation, if it has any.
        """
        first = next(iter(fitted.values()))

        def cohort_of(examples: Run) -> Cohort:
            cases = cases_of(examples, first.strata, options, int(first.seed[1]))
            return Cohort(examples, cases, audited_columns(examples, options), epsilons, random_split)

        cohort = replace(cohort_of(run), with_unknown=cohort_of(everyone) if everyone else None)
        batch = Batch(fitted, run.logits, run.draw_names, cohort.cases.strata)
        outcomes = batch.outcomes(cohort.cases.labels, epsilons, temperatures)
        trials = {
            name: Trial(name, predictor.method.title, cohort, outcomes[name], predictor)
            for name, predictor in fitted.items()
        }
        model_sets = {name: Sets(name, MODEL_SETS[name], cohort, outcomes[name]) for name in temperatures}
        return Exam(cohort, batch, trials, model_sets)

    @property
    def run(self) -> Run:
        return self.cohort.run

    @property
    def lead(self) -> Trial:
        return next(iter(self.trials.values()))

    @property
    def sets(self) -> dict[str, Sets]:
        """Every trial, and then the model's own sets."""
        return {**self.trials, **self.model_sets}

    @property
    def name(self) -> str:
        return self.run.condition or CLEAN

    @property
    def title(self) -> str:
        return f"{self.name} ({self.run.corruption.wording})" if self.run.corruption else self.name

    @cached_property
    def exchangeability(self) -> BatchResult:
        """The test of whether these examples are like the calibration examples, or why there is none."""
        return batch_result(self.lead.fitted, self.run.logits, self.cohort.cases.units)

    def outline(self) -> ShiftOutline:
        """The figures of a shifted set that do not depend on the method."""
        run = self.run
        return {
            "name": self.name,
            "severity": run.corruption.severity if run.corruption else None,
            "title": self.title,
            "examples": run.count,
            "top1": None if run.labels is None else run.top1,
            "mean_top_probability": self.exchangeability["new_top"],
            "p_value": self.exchangeability["p_value"],
            "differs": self.exchangeability["differs"],
        }

    def curves(self, name: str) -> Curves:
        """The figures of a method, or of one of the model's own sets."""
        audit = self.sets[name].audit
        if self.run.labels is None:
            return Curves(audit.mean_size, audit.empty)
        if not (trial := self.trials.get(name)):
            return Curves(audit.mean_size, audit.empty, audit.coverage)
        answers = [verdict.answer.value for verdict in trial.verdicts]
        band = 1 - trial.chance.high, 1 - trial.chance.low
        return Curves(audit.mean_size, audit.empty, (1 - trial.judged_error).round(12), *band, answers)

    def shift_row(self, name: str, step: int) -> ShiftRow:
        """This set's row in the table of shifts, under one method at one step of ε."""

        def at_step(curve: Float[np.ndarray, " e"] | None) -> float | None:
            return None if curve is None else float(curve[step])

        curves = self.curves(name)
        return {
            **self.outline(),
            "coverage": at_step(curves.coverage),
            "mean_size": float(curves.mean_size[step]),
            "empty": float(curves.empty[step]),
            "coverage_low": at_step(curves.coverage_low),
            "coverage_high": at_step(curves.coverage_high),
            "answer": curves.answer[step] if curves.answer else None,
            "model_coverage": at_step(self.curves("model").coverage),
        }
