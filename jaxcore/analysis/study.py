"""The audit of every method on one run."""

import logging
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from jaxcore.analysis import advice
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import Parts, draw_names, sample
from jaxcore.analysis.tuning import settled_methods
from jaxcore.analysis.verdicts import CLASS_VERDICTS, Verdict, class_verdicts, method_verdicts
from jaxcore.blocks import map_blocks
from jaxcore.calibration.report import RESAMPLES, Report, before_and_after
from jaxcore.conformal import Audit, Chance, Outcomes, Panel, Predictor, audit_outcomes, exact, true_ranks
from jaxcore.data.run import Run
from jaxcore.display import Table, as_data_frame, as_text

log = logging.getLogger(__name__)
MODEL_SETS = {"model": "Model’s set", "scaled": "Model’s set, scaled"}


class Result(NamedTuple):
    outcomes: Outcomes
    audit: Audit
    chance: Chance | None  # the model's own sets promise nothing


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    run: Run
    options: Options
    parts: Parts
    epsilons: list[Fraction]
    panel: Panel
    results: dict[str, Result]  # by a method's id, the first leading, and then of `MODEL_SETS`
    calibration: Report
    true_ranks: Int[np.ndarray, " test"]
    warnings: list[str]

    @property
    def lead(self) -> str:
        return next(iter(self.results))

    @property
    def step(self) -> int:
        """The place of the chosen ε among `epsilons`."""
        return self.epsilons.index(exact(self.options.epsilon))

    @property
    def class_counts(self) -> Int[np.ndarray, " k"]:
        return _class_counts(self.run, self.parts)

    def predictor(self, name: str | None = None) -> Predictor:
        """A method's, by default the leading one's, with all that leads from a photo to its logits."""
        columns = tuple(self.run.columns) if self.run.columns else None
        fitted = self.panel.fitted[name or self.lead]
        return replace(fitted, columns=columns, recipe=self.run.recipe, head=self.run.head)

    def title(self, name: str) -> str:
        return MODEL_SETS.get(name) or self.panel.fitted[name].method.title

    def verdicts(self, name: str) -> Int[np.ndarray, "k e"]:
        return class_verdicts(self.panel.fitted[name], self.results[name].audit, self.epsilons)

    def judged(self, name: str) -> list[Verdict]:
        """Whether a method keeps its promise, at each ε."""
        _, audit, chance = self.results[name]
        assert chance is not None
        given_test = self.run.is_test is not None
        return method_verdicts(self.panel.fitted[name], audit, chance, self.epsilons, given_test)

    def figures(self, name: str, step: int) -> dict[str, Any]:
        """One method's audit at one ε, as plain values."""
        (_, audit, chance), fitted = self.results[name], self.panel.fitted.get(name)
        method = {"score": fitted.scoring.score if fitted else name, "predictor": fitted and fitted.predictor}
        fields = ("epsilon", "coverage", "error", "mean_size", "empty", "singletons", "covgap", "sscv")
        by_chance = {
            "expected_error": "error",
            "error_low": "low",
            "error_high": "high",
            "covgap_by_chance": "covgap",
        }
        measured = {field: float(getattr(audit, field)[step]) for field in fields}
        return (
            method
            | measured
            | {key: chance and float(getattr(chance, field)[step]) for key, field in by_chance.items()}
        )

    def table(self) -> Table:
        """Every method's figures at the chosen ε, as `evaluate` prints them."""
        return Table(self.figures(name, self.step) for name in self.results)

    def class_table(self, name: str | None = None) -> Table:
        """Each class's counts and verdict under a method, by default the leading one."""
        audit, verdicts = (
            self.results[name or self.lead].audit,
            self.verdicts(name or self.lead)[:, self.step],
        )
        return Table.of(
            name=self.run.classes.titles,
            calibration=self.class_counts,
            test=audit.class_tested,
            smallest_epsilon=1 / (self.class_counts + 1),
            covered=audit.class_covered[:, self.step],
            verdict=np.where(audit.class_tested, np.take(CLASS_VERDICTS, verdicts), "untested"),
        )

    def summary(self, steps: list[int]) -> dict[str, Any]:
        """The data's outline and every method's figures at these places of the grid, ready for JSON."""
        return {
            "calibration_examples": len(self.parts.calibration),
            "test_examples": len(self.parts.test),
            "top1": float(np.mean(self.true_ranks == 1)),
            "top5": float(np.mean(self.true_ranks <= 5)),
            "temperature": self.calibration.fit.temperature,
            "warnings": self.warnings,
            "methods": [self.figures(name, step) for name in self.results for step in steps],
            "classes": self.class_table(),
        }

    __repr__, to_pandas = as_text, as_data_frame


def _class_counts(run: Run, parts: Parts) -> Int[np.ndarray, " k"]:
    return np.bincount(run.labels[parts.calibration], minlength=run.logits.shape[1])


def calibrate(run: Run, parts: Parts, options: Options, brief: bool = False) -> Report:
    """The temperature is fitted on the calibration part, and judged on the test part."""
    fitting, test = sample(run, parts.calibration), sample(run, parts.test)
    return before_and_after(fitting, test, options.num_bins, options.seed, 0 if brief else RESAMPLES)


def run_study(
    run: Run, parts: Parts, options: Options, epsilons: list[Fraction], brief: bool = False
) -> Study:
    """Fit every method, and audit each on the test part at `epsilons`.

    A `brief` study is one of many re-splits: it has the figures, without advice, intervals or chance.
    """
    titles, counts, labels = run.classes.titles, _class_counts(run, parts), run.labels[parts.test]
    small = [] if brief else advice.too_small(counts, titles, options)
    odd = [] if brief else advice.suspicious(run.logits, run.labels)
    for warning in filter(None, ["\n".join(small), *odd]):
        log.warning("%s", warning)
    methods = settled_methods(run, parts, options, advice.lead_predictor(counts, options), quiet=brief)
    names = draw_names(run, parts)
    panel = Panel(methods, run.logits, run.labels, titles, parts.calibration, parts.test, names, options.seed)
    report = calibrate(run, parts, options, brief)
    outcomes = panel.outcomes(epsilons, {"model": 1.0, "scaled": report.fit.temperature})
    # Chance depends on the groups alone, which most methods share.
    by_grouping = {} if brief else {panel.grouping(name): fitted for name, fitted in panel.fitted.items()}
    shared = {grouping: fitted.chance(labels, epsilons) for grouping, fitted in by_grouping.items()}
    chances = {name: shared.get(panel.grouping(name)) for name in panel.fitted}
    results = {
        name: Result(found, audit_outcomes(found, labels, len(titles), epsilons), chances.get(name))
        for name, found in outcomes.items()
    }
    ranks = map_blocks(true_ranks, run.logits, run.labels, rows=parts.test)
    return Study(run, options, parts, epsilons, panel, results, report, ranks, small[:1] + odd)
