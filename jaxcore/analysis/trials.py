"""Several predictors on one run, labelled or not, with the model's own sets beside them."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import audited_columns, column, units_of
from jaxcore.analysis.trial import Sets, Tested, Trial
from jaxcore.conformal import Batch, Cases, Predictor
from jaxcore.data.run import CLEAN, Run
from jaxcore.shift.exchangeability import batch_result

MODEL_SETS = {"model": "Model’s set", "scaled": "Model’s set, scaled"}


@dataclass(frozen=True, eq=False)
class Trials:
    """Without labels, only the sets' sizes and the exchangeability test mean anything."""

    tested: Tested
    batch: Batch
    methods: dict[str, Trial]  # by id; the first leads
    model_sets: dict[str, Sets]

    @staticmethod
    def of(
        fitted: dict[str, Predictor],
        run: Run,
        options: Options,
        epsilons: list[Fraction],
        temperatures: dict[str, float],
        random_split: bool = False,
    ) -> "Trials":
        """`temperatures` are those of the `MODEL_SETS` to include."""
        first, within, units = (
            next(iter(fitted.values())),
            column(run, options.within),
            units_of(run, options),
        )
        labels, names = np.zeros(run.count, np.int32) if run.labels is None else run.labels, run.draw_names
        strata = within and within.codes_among(first.strata)
        cases = Cases.of(labels, strata, units and units.codes, names, int(first.seed[1]))
        tested = Tested(run, cases, audited_columns(run, options), epsilons, random_split)
        batch = Batch(fitted, run.logits, names, strata)
        found = batch.outcomes(labels, epsilons, temperatures)
        methods = {
            name: Trial(name, one.method.title, tested, found[name], one) for name, one in fitted.items()
        }
        model_sets = {name: Sets(name, MODEL_SETS[name], tested, found[name]) for name in temperatures}
        return Trials(tested, batch, methods, model_sets)

    @property
    def run(self) -> Run:
        return self.tested.run

    @property
    def lead(self) -> Trial:
        return next(iter(self.methods.values()))

    @property
    def name(self) -> str:
        return self.run.condition or CLEAN

    @property
    def title(self) -> str:
        return f"{self.name} ({self.run.corruption.wording})" if self.run.corruption else self.name

    @cached_property
    def exchangeability(self) -> dict[str, Any]:
        """The test of whether these examples are like the calibration examples, or why there is none."""
        return batch_result(self.lead.fitted, self.run.logits, self.tested.cases.units)

    def outline(self) -> dict[str, Any]:
        """The figures of a shifted set that do not depend on the method."""
        run, test = self.run, self.exchangeability
        return {
            "name": self.name,
            "severity": run.corruption and run.corruption.severity,
            "title": self.title,
            "examples": run.count,
            "top1": None if run.labels is None else run.top1,
            "mean_top_probability": test["new_top"],
            "p_value": test["p_value"],
            "differs": test["differs"],
        }

    def curves(self, name: str) -> dict[str, Any]:
        """The figures of one kind of set, with an entry for each ε. Those that need labels may be None."""
        trial, labelled = self.methods.get(name), self.run.labels is not None
        audit = (trial or self.model_sets[name]).audit
        found = {
            "coverage": audit.coverage if labelled else None,
            "mean_size": audit.mean_size,
            "empty": audit.empty,
        }
        if not (trial and labelled):
            return found | dict.fromkeys(("coverage_low", "coverage_high", "answer"))
        answers = [verdict.answer.value for verdict in trial.verdicts]
        return found | {
            "coverage": 1 - trial.judged_error if trial.fitted.method.grouping.macro else audit.coverage,
            "coverage_low": 1 - trial.chance.high,
            "coverage_high": 1 - trial.chance.low,
            "answer": answers,
        }

    def shift_row(self, name: str, step: int) -> dict[str, Any]:
        curves = self.curves(name) | {"model_coverage": self.curves("model")["coverage"]}
        return self.outline() | {
            key: None if one is None else np.asarray(one)[step].item() for key, one in curves.items()
        }
