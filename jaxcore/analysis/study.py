"""A run's predictors, and a trial of each on its test examples and on any shifted sets."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from jaxcore.analysis import advice, removals, summary
from jaxcore.analysis.automation import MAX_ERROR
from jaxcore.analysis.breakdown import Breakdown
from jaxcore.analysis.caching import cached_method
from jaxcore.analysis.differences import Difference, against_lead
from jaxcore.analysis.exam import Exam
from jaxcore.analysis.findings.kinds import findings_in
from jaxcore.analysis.findings.view import View
from jaxcore.analysis.fitting import Fitting, fitting_of
from jaxcore.analysis.fixes.population import Population
from jaxcore.analysis.gate import Limit, limits_of
from jaxcore.analysis.headline import headline, how_right, price_of_promise
from jaxcore.analysis.metrics import metrics_of
from jaxcore.analysis.mistakes import pictured_mistakes
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import Parts
from jaxcore.analysis.results import Results
from jaxcore.analysis.tails import Thirds
from jaxcore.analysis.trial import Sets, Trial
from jaxcore.analysis.unknown import followed_by_unknown, unknown_tested
from jaxcore.analysis.verdicts import Answer
from jaxcore.conformal import MACRO, Automation, Predictor, exact
from jaxcore.data.run import Run
from jaxcore.display import Table
from jaxcore.errors import check_choice
from jaxcore.findings import Finding
from jaxcore.reports import notebook
from jaxcore.reports.audits import Audits, Headline, tally
from jaxcore.reports.fields import (
    ChangeRow,
    ClassRow,
    ConfusionRow,
    Diagnostics,
    MethodRow,
    ModelFigures,
    Restored,
    ShiftRow,
    SliceRow,
    SubgroupRow,
    Summary,
    SuspectRow,
)
from jaxcore.settings.table import Limits


@dataclass(frozen=True, eq=False, repr=False)
class Study(Results):
    """The audit of every method on one run. A method is named by its id, such as "negprob.marginal"."""

    model: str
    options: Options
    fitting: Fitting
    test: Exam
    shifted: tuple[Exam, ...]
    shown_columns: Collection[str] | None = None  # on a site, only these may have their values shown
    changes: tuple[ChangeRow, ...] = ()  # from the model that this one is compared with, if any

    @property
    def run(self) -> Run:
        return self.fitting.run

    @property
    def parts(self) -> Parts:
        return self.fitting.parts

    @property
    def trials(self) -> dict[str, Trial]:
        return self.test.trials

    @property
    def lead(self) -> Trial:
        """The trial that the headline and the gate are about."""
        return self.test.lead

    @property
    def sets(self) -> dict[str, Sets]:
        """Every trial, and then those of the model's own sets that a table lists."""
        return {**self.trials, **{name: self.test.model_sets[name] for name in self.fitting.model_sets}}

    @property
    def epsilons(self) -> list[Fraction]:
        return self.test.cohort.epsilons

    @property
    def step(self) -> int:
        """The place of the chosen ε among `epsilons`."""
        return self.epsilons.index(exact(self.options.epsilon))

    def trial(self, method: str | None = None) -> Trial:
        """The trial of a `method`, by default the leading one."""
        check_choice("method", method or self.lead.name, self.trials)
        return self.trials[method or self.lead.name]

    def predictor(self, method: str | None = None) -> Predictor:
        """A `method`'s predictor, by default the leading one. It keeps its model, so it takes photos."""
        return self.fitting.to_keep(self.trial(method).name)

    @property
    def automation(self) -> Automation | None:
        """The rule that ships; or else, to tell models apart, one for an error of 5%."""
        return self.lead.fitted.automation or self.fitting.rule_at(MAX_ERROR)

    @cached_property
    def thirds(self) -> Thirds:
        """The commonest and rarest classes: in training if that is known, or else among the labels."""
        counts = self.options.training_counts(self.run)
        counts = self.fitting.label_counts() if counts is None else counts
        return Thirds.of(counts, self.lead.audit.class_tested)

    @cached_property
    def population(self) -> Population:
        """The examples on which accuracy, classes, subgroups, slices and labels are judged."""
        return Population(self.fitting, self.test, self.options, self.shown_columns)

    @cached_property
    def _shifted_populations(self) -> tuple[Population, ...]:
        return tuple(replace(self.population, exam=exam) for exam in self.shifted)

    def slices(self, method: str | None = None) -> Table[SliceRow]:
        """The slices that a `method`, by default the leading one, covers less than chance allows."""
        return self.population.slice_table(self.trial(method), self.step)

    def suspects(self) -> Table[SuspectRow]:
        """Labels to check, the most suspect first. Each row has a `name`, a `label` and a `suggested` one."""
        return self.population.suspects.table(self.run)

    def confusions(self) -> Table[ConfusionRow]:
        """How often each class is taken for each other one, and `back`; the commonest pair first."""
        return self.population.confusions.table(self.run.classes.titles)

    @cached_method
    def breakdown(self, trial: Trial) -> Breakdown:
        """A trial's coverage by class and by subgroup."""
        return Breakdown(self.population, trial)

    @cached_method
    def _shifted_breakdowns(self, method: str) -> tuple[Breakdown, ...]:
        return tuple(Breakdown(one, one.exam.trials[method]) for one in self._shifted_populations)

    def findings_of(self, trial: Trial, step: int) -> list[Finding]:
        """The findings of any `trial` at any `step` of ε, the worst first."""
        return findings_in(
            View(self.breakdown(trial), step, self.thirds, self._shifted_breakdowns(trial.name))
        )

    @cached_property
    def findings(self) -> list[Finding]:
        """What is wrong or worth knowing, the worst first. Each has a kind, a level, a subject and a text."""
        return self.findings_of(self.lead, self.step)

    @cached_property
    def _diagnostics(self) -> list[Diagnostics]:
        return summary.diagnostics(self.population)

    def limits_of(self, trial: Trial, step: int, findings: list[Finding]) -> list[Limit]:
        """How any `trial`, with its `findings` at a `step` of ε, fares against each of the user's limits."""
        size = float(trial.audit.mean_size[step])
        judged = self.options.max_size is not None or self.options.min_accuracy is not None
        whole = self._with_set_aside(trial, step) if judged else None
        return limits_of(self.options, self.model_figures["top1"], size, whole, findings, self.changes)

    def headline_of(self, trial: Trial, step: int, findings: list[Finding]) -> Headline:
        """The answer for any `trial`, with its `findings` at a `step` of ε."""
        right = how_right(self.model_figures["top1"], trial.fitted.classes, self._diagnostics)
        figures = f"{right} {price_of_promise(trial, step)}"
        return headline(figures, findings, self.limits_of(trial, step, findings))

    @cached_property
    def answer(self) -> Headline:
        """The headline in its parts, with its colour."""
        return self.headline_of(self.lead, self.step, self.findings)

    @property
    def headline(self) -> str:
        """What the model does, with any failure, weakness or limits that it meets."""
        return str(self.answer)

    @property
    def limits(self) -> Limits:
        return self.options.into(Limits)

    def held_to(self, limits: Limits) -> "Study":
        return replace(self, options=replace(self.options, **limits.values()))

    def metrics(self) -> dict[str, float]:
        """The main figures as a flat dictionary of numbers, which MLflow and W&B take as it is."""
        return metrics_of(self.summary)

    def _repr_html_(self) -> str:
        return notebook.html(self.audits(), pictured_mistakes(self.population))

    @cached_property
    def model_figures(self) -> ModelFigures:
        """Accuracy and calibration, which do not depend on the method. ECE is the top label's."""
        report = self.fitting.report
        temperature = self.fitting.temperature
        return {
            "top1": self.population.run.top1,
            "top5": self.population.run.top5,
            "ece": report.before.readings["top-label"].ece,
            "ece_scaled": temperature and report.after.readings["top-label"].ece,
            "temperature": temperature,
        }

    @cached_property
    def _against_lead(self) -> dict[str, Difference]:
        """Each method's set size against the lead's. It is slow, so is only for methods that were named."""
        return against_lead(self.test) if self.options.scores or self.options.predictors else {}

    def row(self, sets: Sets, step: int, judged: bool = True) -> MethodRow:
        """A row of `table`, for any `sets` at any `step` of ε. One that is not `judged` has no verdict."""
        difference = self._against_lead.get(sets.name) if judged else None
        mean, low, high = difference.at(step) if difference else (None, None, None)
        return {
            "model": self.model,
            **sets.figures(step, judged),
            **self.model_figures,
            **self.thirds.at(sets.audit, step),
            "method_difference": mean,
            "method_difference_low": low,
            "method_difference_high": high,
        }

    def table(self) -> Table[MethodRow]:
        """Every method's figures at the chosen ε, and those of the model's own sets."""
        return Table(self.row(sets, self.step) for sets in self.sets.values())

    def class_table(self, method: str | None = None) -> Table[ClassRow]:
        """Each class's counts, coverage, accuracy, set size and verdict under a `method`, or the lead."""
        trial = self.trial(method)
        counts = self.fitting.class_counts
        rows = Table(self.breakdown(trial).class_row(label, self.step) for label in range(len(trial.rates)))
        for label, row in enumerate(rows):
            row["calibration"] = row["smallest_epsilon"] = None
            if counts is not None:
                row["calibration"] = int(counts[:, label].sum())
                fewest = int(counts[:, label].min())
                row["smallest_epsilon"] = advice.smallest_epsilon(fewest, self.options.delta)
        return rows

    def subgroup_table(self, method: str | None = None) -> Table[SubgroupRow]:
        """Coverage in each subgroup, the worst first, under a `method` or the leading one."""
        trial = self.trial(method)
        subgroups = self.breakdown(trial).subgroups
        return subgroups.table(self.step, trial.fitted.classes) if subgroups else Table()

    def shift_table(self, method: str | None = None) -> Table[ShiftRow]:
        """A row for the test part and for each shifted set, under a `method` or the leading one."""
        exams = (self.test, *self.shifted) if self.shifted else ()
        return Table(exam.shift_row(self.trial(method).name, self.step) for exam in exams)

    def plot(self, ax: Any = None, method: str | None = None) -> Any:
        """Draw coverage and mean set size against ε, and return the Matplotlib axes.

        Args:
            ax: The axes to draw on. By default a new figure is made.
            method: The method to draw, by default the leading one.
        """
        from jaxcore.reports.plots import draw_against_epsilon  # Matplotlib is slow to import

        trial = self.trial(method)
        epsilons = replace(self.options, epsilon=0.1).grid()
        on_grid = Exam.of({trial.name: trial.fitted}, self.test.run, self.options, epsilons, {}).lead
        return draw_against_epsilon(on_grid.audit, on_grid.chance, trial.title, ax)

    @property
    def tally(self) -> str:
        """Where the examples went, as a sum; or "" if all are audited."""
        return tally(removals.counts_of(self.run))

    @cached_method
    def _restored(self, trial: Trial) -> "Study | None":
        """One method, calibrated and tested again with the examples whose removal flattered the model."""
        if not (whole := removals.restored(self.run, self.options.within)):
            return None
        return run_study(
            self.model, whole, removals.only_method(self.options, trial.fitted.method), self.epsilons
        )

    def _with_set_aside(self, trial: Trial, step: int) -> Restored | None:
        if not (again := self._restored(trial)):
            return None
        return {
            "examples": again.run.count - self.run.count,
            "top1": again.population.run.top1,
            "mean_size": float(again.lead.audit.mean_size[step]),
        }

    @cached_property
    def summary(self) -> Summary:
        """The leading method's audit as plain values, ready for JSON. docs/formats.md lists the fields."""
        lead = self.lead
        step = self.step
        options = self.options
        run = self.run
        valid = [trial for trial in self.trials.values() if trial.verdicts[step].answer != Answer.NO]
        smallest = min(valid, key=lambda trial: trial.audit.mean_size[step], default=None)
        fields: Summary = {
            "model": self.model,
            "data": run.about.get("title"),
            "method": lead.title,
            "predictor": lead.promise.name,
            **summary.at_epsilon(self.breakdown(lead), step, self.findings, self.answer),
            "calibration_examples": lead.fitted.examples,
            "test_examples": len(self.parts.test),
            "calibration_units": lead.fitted.units or None,
            "test_units": lead.evidence[step].total if options.unit else None,
            "macro": lead.promise is MACRO,
            **self.thirds.at(lead.audit, step),
            **self.model_figures,
            "top1_interval": self.population.share(self.population.right).interval(),
            "unit": options.unit or None,
            "within": options.within or None,
            "delta": options.delta,
            "class_epsilon": {lead.fitted.classes[y]: float(rate) for y, rate in lead.target.class_epsilon},
            "automation": summary.automation_fields(lead, step, self.automation),
            "diagnostics": self._diagnostics,
            "confused": summary.confused_pairs(self.population),
            "smallest_sets": smallest.title if smallest else None,
            "cannot_show": [f"{topic}. {text}" for topic, text in summary.cannot_show(lead).items()],
            "warnings": [finding.told() for finding in self.findings if finding.about_input],
            "columns": [{"name": name, "role": str(role), "why": why} for name, role, why in run.schema],
            "classes": self.class_table(),
            "subgroups": self.subgroup_table(),
            "slices": self.slices(),
            "slices_tried": len(self.population.slices),
            "counts": removals.counts_of(run),
            "set_aside": [
                {"name": one.name, "reason": one.reason, "match": one.match or None, "like": one.original}
                for one in run.set_aside
            ],
            "with_set_aside": self._with_set_aside(lead, step),
            "unknown": self.population.unknown_fields(lead, step),
            "relabelled": len(run.relabelled),
        }
        if not self.test.cohort.random_split:
            fields["exchangeability"] = self.test.exchangeability
        if self.shifted:
            fields["shifted"] = self.shift_table()
        return fields

    def audits(self) -> Audits:
        """All that the formats read."""
        return Audits(
            summaries=[self.summary],
            findings=[self.findings],
            headlines=[self.answer],
            methods=self.table(),
            splits=self.fitting.splits,
            scores_named=bool(self.options.scores and self.fitting.splits),
            methods_named=bool((self.options.scores or self.options.predictors) and self.fitting.splits),
            date=summary.audit_date(self.options.date),
        )


def _shifted_exam(
    predictors: dict[str, Predictor], run: Run, options: Options, epsilons: list[Fraction]
) -> Exam:
    everyone = None
    if run.unknown and not run.corruption:
        everyone = followed_by_unknown(run, np.arange(run.count), np.ones(run.unknown.count, bool), options)
    return Exam.of(predictors, run, options, epsilons, {"model": 1.0}, everyone=everyone)


def run_study(
    model: str, run: Run, options: Options, epsilons: list[Fraction], earlier: Study | None = None
) -> Study:
    """Fit every method, and try each at `epsilons`. A re-split of an `earlier` study skips shifted sets."""
    fitting = fitting_of(run, options, earlier.fitting if earlier else None)
    predictors = fitting.predictors
    rows = fitting.parts.test
    tested = run if len(rows) == run.count else run.take(rows.tolist())
    temperatures = {"model": 1.0, "scaled": fitting.report.fit.temperature}
    everyone = run.unknown_run and followed_by_unknown(
        run, rows, unknown_tested(run, fitting.parts, options), options
    )
    test = Exam.of(predictors, tested, options, epsilons, temperatures, fitting.split == "random", everyone)
    shifted_runs = () if earlier else run.shifted
    shifted = tuple(_shifted_exam(predictors, one, options, epsilons) for one in shifted_runs)
    return Study(model, options, fitting, test, shifted)
