"""The audit of every method on one run."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, wraps
from typing import Any, NamedTuple, TypeVar

import numpy as np
from jaxtyping import Float, Int

from jaxcore.analysis import advice
from jaxcore.analysis.automation import automated, fitted_rule
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import (
    Parts,
    audited_columns,
    calibration_counts,
    draw_names,
    sample,
    units_of,
)
from jaxcore.analysis.shift.findings import shift_table
from jaxcore.analysis.subgroups import READINGS, Subgroups, subgroups
from jaxcore.analysis.tuning import settled_methods
from jaxcore.analysis.verdicts import Verdict, class_verdicts, method_verdicts
from jaxcore.blocks import map_blocks
from jaxcore.calibration.report import Report, before_and_after
from jaxcore.columns import Column
from jaxcore.conformal import (
    Audit,
    Automation,
    Cases,
    Chance,
    Nested,
    Panel,
    Predictor,
    Target,
    audit_cases,
    exact,
    theory_bars,
    true_ranks,
)
from jaxcore.data.run import Run
from jaxcore.display import Table, as_data_frame, as_text

log = logging.getLogger(__name__)
MODEL_SETS = {"model": "Model’s set", "scaled": "Model’s set, scaled"}
T = TypeVar("T")


class Result(NamedTuple):
    outcomes: Nested
    audit: Audit
    chance: Chance | None  # the model's own sets promise nothing. A study keeps its `pmf` only as `theory`


def _by_method(find: Callable[["Study", str], T]) -> Callable[["Study", str], T]:
    """Each page asks again. `functools.cache` would keep the study alive, and its logits."""

    @wraps(find)
    def remembered(study: "Study", name: str) -> T:
        if (key := f"{find.__name__} {name}") not in vars(study):
            vars(study)[key] = find(study, name)
        return vars(study)[key]

    return remembered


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
    theory: dict[str, list[dict[str, Any]]]  # each method's `theory_bars`

    @property
    def lead(self) -> str:
        return next(iter(self.results))

    @property
    def step(self) -> int:
        """The place of the chosen ε among `epsilons`."""
        return self.epsilons.index(exact(self.options.epsilon))

    @cached_property
    def class_counts(self) -> Int[np.ndarray, " k"]:
        """Each class's calibration examples, or units."""
        return calibration_counts(self.run, self.parts, self.options).sum(axis=0)

    @cached_property
    def fewest_in_class(self) -> Int[np.ndarray, " k"]:
        """The same, in the calibrated value of `within` that has the fewest."""
        counts = calibration_counts(self.run, self.parts, self.options)
        return counts[counts.any(axis=1)].min(axis=0)

    @cached_property
    def cases(self) -> Cases:
        """The test examples' labels, strata and units."""
        return self.panel.cases.take(self.parts.test)

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The test examples' values in the columns that are audited."""
        found = audited_columns(self.run, self.options)
        return {name: one._replace(codes=one.codes[self.parts.test]) for name, one in found.items()}

    @cached_property
    def automation(self) -> Automation:
        return fitted_rule(self)

    def automated(self) -> dict[str, Any]:
        """On the test part: the guaranteed rule, and the tempting one of taking sets of one label."""
        return automated(self)

    def promised_errors(self) -> Float[np.ndarray, " e"]:
        """At each ε, the error rate that is promised to the test part, as classes may have their own."""
        classes, cases = len(self.class_counts), self.cases
        rates = self.panel.fitted[self.lead].method.target.by_class(self.epsilons, classes)
        return np.average(rates, axis=0, weights=np.bincount(cases.labels, cases.weights(), classes))

    @_by_method
    def subgroups(self, name: str) -> Subgroups | None:
        """Coverage by the columns `within` and `by`, if there are any."""
        outcomes = self.results[name].outcomes
        return (
            subgroups(self.panel.fitted[name], outcomes.covered, self.cases, self.columns, self.epsilons)
            if self.columns
            else None
        )

    def subgroup_table(self, name: str | None = None) -> Table:
        """Those, the worst first, at the chosen ε and by default under the leading method."""
        found = self.subgroups(name or self.lead)
        return found.table(self.step, self.run.classes.titles) if found else Table()

    def shift_table(self, name: str | None = None) -> Table:
        """The test part and each shifted set, at the chosen ε and by default under the leading method."""
        return shift_table(self, name or self.lead)

    def predictor(self, name: str | None = None) -> Predictor:
        """A method's, by default the leading one's, with all that leads from a photo to its logits."""
        columns = tuple(self.run.columns) if self.run.columns else None
        fitted = self.panel.fitted[name or self.lead]
        rule = self.automation if self.options.max_error else None
        return replace(fitted, columns=columns, recipe=self.run.recipe, head=self.run.head, automation=rule)

    def title(self, name: str) -> str:
        return MODEL_SETS.get(name) or self.panel.fitted[name].method.title

    @_by_method
    def verdicts(self, name: str) -> Int[np.ndarray, "k e"]:
        return class_verdicts(self.panel.fitted[name], self.results[name].audit, self.epsilons, self.cases)

    @_by_method
    def judged(self, name: str) -> list[Verdict]:
        """Whether a method keeps its promise, at each ε."""
        _, audit, chance = self.results[name]
        assert chance is not None
        given_test = self.run.is_test is not None
        return method_verdicts(
            self.panel.fitted[name],
            audit,
            chance,
            self.epsilons,
            given_test,
            self.cases,
            self.subgroups(name),
            self.verdicts(name),
        )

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
            smallest_epsilon=[
                advice.smallest_epsilon(n, self.options.delta) for n in self.fewest_in_class.tolist()
            ],
            covered=audit.class_covered[:, self.step],
            verdict=np.where(audit.class_tested, np.take(READINGS, verdicts), "untested"),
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
            "subgroups": self.subgroup_table(),
            "automation": self.automated(),
            "unit": self.options.unit or None,
            "test_units": len(self.cases.one_a_unit()) if self.options.unit else None,
            "within": self.options.within or None,
            "delta": self.options.delta,
            "class_epsilon": {
                self.run.classes.titles[y]: float(one)
                for y, one in self.predictor().method.target.class_epsilon
            },
        }

    __repr__, to_pandas = as_text, as_data_frame


def calibrate(run: Run, parts: Parts, options: Options) -> Report:
    """The temperature is fitted on the calibration part, and judged on the test part."""
    fitting, test = sample(run, parts.calibration), sample(run, parts.test)
    return before_and_after(fitting, test, options.num_bins, options.seed)


def run_study(
    run: Run, parts: Parts, options: Options, epsilons: list[Fraction], earlier: Study | None = None
) -> Study:
    """Fit every method, and audit each on the test part at `epsilons`.

    With an `earlier` study of this run, this is a re-split: it has the figures, without advice or chance.
    """
    brief = earlier is not None
    titles, counts = run.classes.titles, calibration_counts(run, parts, options)
    within, units = audited_columns(run, options).get(options.within), units_of(run, options)
    small = [] if brief else advice.too_small(counts, titles, options)
    odd = [] if brief else advice.suspicious(run.logits, run.labels) + advice.about_units(run, options)
    for warning in filter(None, ["\n".join(small), *odd]):
        log.warning("%s", warning)
    methods = settled_methods(run, parts, options, advice.lead_predictor(counts, options), quiet=brief)
    sides, names = (parts.calibration, parts.test), draw_names(run, parts)
    columns = within, units and units.codes
    panel = Panel(
        methods,
        run.logits,
        run.labels,
        titles,
        *sides,
        names,
        options.seed,
        *columns,
        earlier.panel if earlier else None,
    )
    cases, rates = panel.cases.take(parts.test), methods[0].target.by_class(epsilons, len(titles))

    # Chance depends on the groups alone, which most methods share.
    chances: dict[str, Chance] = {}
    theory: dict[str, list[dict[str, Any]]] = {}
    firsts: dict[Any, str] = {}
    for name, fitted in () if brief else panel.fitted.items():
        if (first := firsts.setdefault(panel.partition(name), name)) == name:
            chances[name] = fitted.law(epsilons).chance(cases, rates)
            theory[name] = theory_bars(chances[name].pmf)
        chances[name], theory[name] = chances[first]._replace(pmf=np.empty((len(epsilons), 0))), theory[first]
    report, plain = calibrate(run, parts, options), Target().by_class(epsilons, len(titles))
    results = {
        name: Result(
            found,
            audit_cases(found, cases, epsilons, plain if name in MODEL_SETS else rates),
            chances.get(name),
        )
        for name, found in panel.outcomes(epsilons, {"model": 1.0, "scaled": report.fit.temperature}).items()
    }
    ranks = map_blocks(true_ranks, run.logits, run.labels, rows=parts.test)
    headlines = [line for line in small if not line.startswith(" ")]
    return Study(run, options, parts, epsilons, panel, results, report, ranks, headlines + odd, theory)
