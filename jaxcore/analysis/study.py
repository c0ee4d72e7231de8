"""A split of one run, and a trial for each method. A saved predictor's study has no split."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxcore.analysis import advice, summary
from jaxcore.analysis.automation import MAX_ERROR
from jaxcore.analysis.differences import method_fields
from jaxcore.analysis.findings import checks, fixes, tails
from jaxcore.analysis.findings.finding import Finding, Level
from jaxcore.analysis.fixes.review import Review
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import Parts, sample
from jaxcore.analysis.results import Results
from jaxcore.analysis.tails import Thirds
from jaxcore.analysis.trial import Sets, Trial
from jaxcore.analysis.trials import Trials
from jaxcore.analysis.verdicts import Answer
from jaxcore.calibration.report import Report
from jaxcore.calibration.temperature import fit_sample
from jaxcore.conformal import Automation, Panel, Predictor, Sureness, exact, fit_automation
from jaxcore.data.run import Run
from jaxcore.display import Table
from jaxcore.errors import check_choice
from jaxcore.reports.audits import Audits
from jaxcore.screening.rows import used_traces


class Rules:
    """Rules for automation at any limit, from the calibration part alone."""

    def __init__(self, panel: Panel, rows: Int[np.ndarray, " n"], lead: Predictor) -> None:
        self._panel, self._rows, self._lead = panel, rows, lead
        self._found: dict[float, Automation] = {}

    @cached_property
    def _sure(self) -> Sureness:
        return Sureness.of(self._panel.logits, dict(self._lead.method.target.class_epsilon), self._rows)

    def at(self, max_error: float) -> Automation:
        if max_error not in self._found:
            lead, cases = self._lead, self._panel.cases.take(self._rows)
            settings = len(lead.classes), lead.strata, max_error, lead.method.target, self._panel.seed
            self._found[max_error] = fit_automation(self._sure, cases, *settings)
        return self._found[max_error]


@dataclass(frozen=True, eq=False, repr=False)
class Study(Results):
    """The audit of every method on one run. A method is named by its id, such as "negprob.marginal"."""

    model: str
    run: Run
    options: Options
    parts: Parts
    test: Trials
    shifted: tuple[Trials, ...]
    calibration: Report
    panel: Panel | None = None  # this and the rules, unless the predictor was saved
    rules: Rules | None = None
    saved: Predictor | None = None
    shown_columns: Collection[str] | None = None  # on a site, only these may have their values told

    @property
    def trials(self) -> dict[str, Trial]:
        return self.test.methods

    @property
    def lead(self) -> Trial:
        """The trial that the headline and the gate are about."""
        return self.test.lead

    @property
    def sets(self) -> dict[str, Sets]:
        """Every trial, and then the model's own sets."""
        return {**self.trials, **self.test.model_sets}

    @property
    def epsilons(self) -> list[Fraction]:
        return self.test.tested.epsilons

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
        fitted = self.trial(method).fitted
        if self.saved:
            return self.saved
        measures = {
            name: np.nanquantile(values[self.parts.calibration], np.linspace(0, 1, 101)).astype(np.float32)
            for name, values in self.run.measures.items()
        }
        traces = used_traces(self.run, self.parts.test).packed()
        return replace(fitted, **self.run.origin, traces=traces, measures=measures)

    @property
    def automation(self) -> Automation | None:
        """The rule that ships; or else, to tell models apart, one for an error of 5%."""
        return self.lead.fitted.automation or (self.rules.at(MAX_ERROR) if self.rules else None)

    @cached_property
    def class_counts(self) -> Int[np.ndarray, "strata k"] | None:
        """Each class's calibration examples in each stratum. An older saved predictor may not know them."""
        fitted = self.lead.fitted
        if fitted.class_counts is not None:
            return np.asarray(fitted.class_counts)
        sizes = np.atleast_2d(fitted.group_sizes)[: len(fitted.strata) or None]
        return sizes if fitted.method.grouping.each_class else None

    @cached_property
    def thirds(self) -> Thirds:
        """The commonest and rarest classes: in training if that is known, or else among the labels."""
        counts = self.options.training_counts(self.run)
        if counts is None:
            counts = np.bincount(self.run.labels, minlength=len(self.run.classes.names))
            counts += self.class_counts.sum(axis=0) if self.saved and self.class_counts is not None else 0
        return Thirds.of(counts, self.lead.audit.class_tested)

    @cached_property
    def _against_lead(self) -> dict[str, dict[str, Any]]:
        """It takes another pass over the logits, so it is only for methods that were named."""
        return method_fields(self.test, bool(self.options.scores or self.options.predictors))

    def tail_figures(self, sets: Sets, step: int) -> dict[str, Any]:
        found = {name: float(one[step]) for name, one in self.thirds.figures(sets.audit).items()}
        return found | {"imbalance": self.thirds.imbalance}

    @cached_property
    def review(self) -> Review:
        """Where `slices`, `suspects` and `confusions` come from."""
        tested = self.test.tested
        temperature = (
            fit_sample(sample(self.run, self.parts.test)) if self.saved else self.calibration.fit
        ).temperature
        panel = self.panel if tested.random_split else None
        return Review(self.run, tested, panel, temperature, self.options.unit, self.shown_columns)

    def slices(self, method: str | None = None) -> Table:
        """The slices that a `method`, by default the leading one, covers less than chance allows."""
        return self.review.slices(self.trial(method), self.step)

    def suspects(self) -> Table:
        """Labels to check, the most suspect first. Each row has a `name`, a `label` and a `suggested` one."""
        return self.review.suspects.table(self.run)

    def confusions(self) -> Table:
        """How often each class is taken for each other one, and `back`; the commonest pair first."""
        return self.review.confusions.table(self.run.classes.titles)

    @cached_property
    def _of_data(self) -> list[Finding]:
        return checks.of_run(self.run, self.options)

    @cached_property
    def _of_run(self) -> list[Finding]:
        found = self._of_data
        if any(one.level == Level.BROKEN for one in found):  # a model at chance doubts every label
            return found
        return [*found, *fixes.suspect_labels(self.review), *fixes.mixed_up_classes(self.review)]

    @cached_property
    def _too_small(self) -> list[str]:
        counts, titles = self.class_counts, self.run.classes.titles
        lines = [] if counts is None else advice.too_small(counts, titles, self.options)
        return [line for line in lines if not line.startswith(" ")]

    def findings_of(self, trial: Trial, step: int) -> list[Finding]:
        """The findings of any `trial` at any `step` of ε, the worst first."""
        own, pooled = checks.of_trial(trial, step), list(fixes.weak_classes(self.review, trial, step))
        classes = [one for one in own if one[:2] == ("class", Level.WEAK)]
        # A slice comes before the classes that it drags down, and all the rows say more than the test part.
        found = [one for one in own if one not in classes]
        found += [*fixes.weak_slices(self.review, trial, step), *(pooled or classes)]
        found += checks.of_shifts(self.test, self.shifted, trial.name, step)
        if trial is self.lead and step == self.step and not trial.fitted.method.grouping.each_class:
            found += [Finding("input", Level.NOTE, line, "") for line in self._too_small]
        if self.class_counts is not None:
            found += tails.long_tail(trial, step, self.class_counts, self.thirds)
        return checks.worst_first([*found, *self._of_run])

    @property
    def findings(self) -> list[Finding]:
        """What is wrong or worth knowing, the worst first. Each has a kind, a level, a text and a remedy."""
        return self.findings_of(self.lead, self.step)

    @property
    def headline(self) -> str:
        """The answer in one sentence, which the worst finding sets."""
        return summary.sets_at(self.lead, self.step, self.findings)["headline"]

    @cached_property
    def model_figures(self) -> dict[str, Any]:
        """What does not depend on the method. ECE is the top label's."""
        fit, before, after, _ = self.calibration
        return {
            "top1": self.test.run.top1,
            "top5": self.test.run.top5,
            "ece": before.readings["top-label"].ece,
            "ece_scaled": None if self.saved else after.readings["top-label"].ece,
            "temperature": None if self.saved else fit.temperature,
        }

    def row(self, sets: Sets, step: int, judged: bool = True) -> dict[str, Any]:
        """A row of `table`, for any `sets` at any `step` of ε. One that is not `judged` has no verdict."""
        row = {"model": self.model} | sets.figures(step, judged) | self.model_figures
        paired = self._against_lead[sets.name] if judged else {}
        paired = {name: None if one is None else float(one[step]) for name, one in paired.items()}
        return row | self.tail_figures(sets, step) | paired

    def table(self) -> Table:
        """Every method's figures at the chosen ε, and those of the model's own sets."""
        return Table(
            self.row(one, self.step)
            for one in self.sets.values()
            if not (self.saved and one.name == "scaled")
        )

    def class_table(self, method: str | None = None) -> Table:
        """Each class's counts, coverage, accuracy, set size and verdict under a `method`, or the lead."""
        trial, counts, rows = self.trial(method), self.class_counts, Table()
        for label in range(len(trial.rates)):
            known = (
                {"calibration": None, "smallest_epsilon": None}
                if counts is None
                else {
                    "calibration": int(counts[:, label].sum()),
                    "smallest_epsilon": advice.smallest_epsilon(
                        int(counts[:, label].min()), self.options.delta
                    ),
                }
            )
            rows.append(trial.class_row(label, self.step) | known)
        return rows

    def subgroup_table(self, method: str | None = None) -> Table:
        """Coverage in each subgroup, the worst first, under a `method` or the leading one."""
        return self.trial(method).subgroup_table(self.step)

    def shift_table(self, method: str | None = None) -> Table:
        """A row for the test part and for each shifted set, under a `method` or the leading one."""
        every = (self.test, *self.shifted) if self.shifted else ()
        return Table(one.shift_row(self.trial(method).name, self.step) for one in every)

    def plot(self, ax: Any = None, method: str | None = None) -> Any:
        """Draw coverage and mean set size against ε, and return the Matplotlib axes.

        Args:
            ax: The axes to draw on. By default a new figure is made.
            method: The method to draw, by default the leading one.
        """
        from jaxcore.reports.plots import draw_against_epsilon  # Matplotlib is slow to import

        trial, epsilons = self.trial(method), replace(self.options, epsilon=0.1).grid()
        whole = Trials.of({trial.name: trial.fitted}, self.test.run, self.options, epsilons, {}).lead
        return draw_against_epsilon(whole.audit, whole.chance, trial.title, ax)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The leading method's audit as plain values, ready for JSON. docs/formats.md lists the fields."""
        lead, step, options, rule = self.lead, self.step, self.options, self.automation
        valid = [one for one in self.trials.values() if one.verdicts[step].answer != Answer.NO]
        smallest = min(valid, key=lambda one: one.audit.mean_size[step], default=None)
        return {
            "model": self.model,
            "data": self.run.about.get("title"),
            "method": lead.title,
            **summary.sets_at(lead, step, self.findings),
            "calibration_examples": lead.fitted.examples,
            "test_examples": len(self.parts.test),
            "calibration_units": lead.fitted.units or None,
            "test_units": lead.evidence[step].total if options.unit else None,
            "macro": lead.fitted.method.grouping.macro,
            **self.tail_figures(lead, step),
            **lead.accuracy,
            **self.model_figures,
            "unit": options.unit or None,
            "within": options.within or None,
            "delta": options.delta,
            "class_epsilon": {lead.fitted.classes[y]: float(one) for y, one in lead.target.class_epsilon},
            "automation": summary.automation_fields(lead, step, lead.under(rule) if rule else None),
            "diagnostics": summary.diagnostics(lead),
            "confused": summary.confused_pairs(self.test.run),
            "smallest_sets": smallest and smallest.title,
            "cannot_show": summary.cannot_show(lead),
            "warnings": [
                *self._too_small,
                *(f"{one.text} {one.remedy}".strip() for one in self._of_data),
            ],
            "classes": self.class_table(),
            "subgroups": self.subgroup_table(),
            "slices": self.slices(),
            "slices_tried": len(self.review.candidates),
            "set_aside": Table(
                {"name": one.name, "reason": one.reason, "like": one.original} for one in self.run.set_aside
            ),
            "relabelled": len(self.run.relabelled),
            **({} if self.test.tested.random_split else {"exchangeability": self.test.exchangeability}),
            **({"shifted": self.shift_table()} if self.shifted else {}),
        }

    def audits(self) -> Audits:
        """All that the formats read."""
        named = bool(self.options.scores) and not self.saved
        return Audits(
            [self.summary], self.table(), 0 if self.saved else 1, named, summary.audit_date(self.options.date)
        )
