"""Where a study's predictors come from: calibration on a split of its run, or a file that was saved."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Int

from jaxcore.analysis import advice
from jaxcore.analysis.caching import cached_method
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import (
    Parts,
    calibration_counts,
    cases_of,
    column,
    sample,
    split_dataset,
    units_of,
)
from jaxcore.analysis.unknown import followed_by_unknown, unknown_tested
from jaxcore.calibration.report import Report, before_and_after, measure
from jaxcore.calibration.temperature import TemperatureFit, fit_sample
from jaxcore.conformal import Automation, Method, Panel, Predictor, Sureness, fit_automation, tuned
from jaxcore.conformal.guards import FittedGuards, fit_guards
from jaxcore.data.run import Run, told_apart
from jaxcore.screening.rows import used_traces

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Fitting:
    """Every method, calibrated on a split. `FrozenFitting` takes its place for a saved predictor."""

    run: Run
    parts: Parts
    predictors: dict[str, Predictor]  # by their methods' ids; the first leads
    report: Report  # on the probabilities, before and after temperature scaling
    panel: Panel | None  # every example's scores
    options: Options

    splits = 1
    model_sets = ("model", "scaled")  # the model's own sets that a table lists

    @property
    def lead(self) -> Predictor:
        return next(iter(self.predictors.values()))

    @property
    def split(self) -> str:
        """How the test examples were chosen: "random", "given", or "saved" where they all test."""
        return "random" if self.run.is_test is None else "given"

    @property
    def temperature(self) -> float | None:
        """The temperature that was fitted on the calibration part, if there is one."""
        return self.report.fit.temperature

    @cached_property
    def best_temperature(self) -> float:
        """The temperature at which to judge labels. Unlike `temperature`, there always is one."""
        return self.report.fit.temperature

    @cached_property
    def class_counts(self) -> Int[np.ndarray, "strata k"] | None:
        """Each class's calibration examples in each stratum. An older saved predictor may not know them."""
        lead = self.lead
        if lead.class_counts is not None:
            return np.asarray(lead.class_counts)
        sizes = np.atleast_2d(lead.group_sizes)[: len(lead.strata) or None]
        return sizes if lead.method.promise.each_class else None

    def label_counts(self) -> Int[np.ndarray, " k"]:
        """How many labelled examples each class has, to calibrate and to test."""
        return np.bincount(self.run.labels, minlength=len(self.run.classes.names))

    @cached_property
    def _sureness(self) -> Sureness:
        return Sureness.of(self.run.logits, rows=self.parts.calibration)

    @cached_method
    def _guards(self, name: str) -> tuple[FittedGuards, Sureness]:
        """A class-conditional method's thresholds as guards, and the examples that calibrate it."""
        panel = self.panel
        assert panel is not None
        fitted = self.predictors[name]
        rows = panel.calibrating[name]
        keys = np.full(self.run.count, np.nan, np.float32)
        keys[panel.ranked_rows(name)] = np.asarray(fitted.groups.keys.main)[:-1]
        shape = len(fitted.classes), len(fitted.strata)
        cases = panel.cases.take(rows)
        guards = fit_guards(fitted.scoring, keys[rows], cases, *shape, fitted.method.target, panel.seed)
        is_tuned = len(rows) < len(self.parts.calibration)
        return guards, Sureness.of(self.run.logits, rows=rows) if is_tuned else self._sureness

    @cached_method
    def _rule(self, max_error: float, guarded_by: str | None) -> Automation:
        """The rule with one method's sets as its guards, or the one that all other methods share."""
        panel = self.panel
        assert panel is not None
        guards, sure = self._guards(guarded_by) if guarded_by else (None, self._sureness)
        cases = panel.cases.take(sure.rows)
        lead = self.lead
        if self.run.unknown:
            calibrating = ~unknown_tested(self.run, self.parts, self.options)
            everyone = followed_by_unknown(self.run, sure.rows, calibrating, self.options)
            cases = cases_of(everyone, lead.strata, self.options, panel.seed)
            sure = Sureness.of(everyone.logits)
            guards = guards and guards._replace(
                spent=np.append(guards.spent, np.zeros(calibrating.sum(), bool))
            )
        shape = len(lead.classes), lead.strata
        return fit_automation(sure, cases, *shape, max_error, lead.method.target, panel.seed, guards)

    def rule_at(self, max_error: float, name: str | None = None) -> Automation | None:
        """Fit a rule for automation at this limit, for a method or the lead. A saved predictor has none."""
        if not self.panel:
            return None
        method = (self.predictors[name] if name else self.lead).method
        return self._rule(max_error, method.id if method.promise.each_class else None)

    def automated(self, max_error: float) -> dict[str, Predictor]:
        """Every method's predictor, with its rule for automation."""
        assert self.panel is not None
        guarded = [name for name, fitted in self.predictors.items() if fitted.method.promise.each_class]
        # One pass over the logits serves all the guards that these examples calibrate.
        shared = [fitted.guards for fitted, sure in map(self._guards, guarded) if sure is self._sureness]
        self._sureness.passes(shared, self.panel.cases.take(self.parts.calibration).strata)
        return {
            name: replace(fitted, automation=self.rule_at(max_error, name))
            for name, fitted in self.predictors.items()
        }

    def to_keep(self, name: str) -> Predictor:
        """A method's predictor for the user, with its model and what it must remember of these examples."""
        percentiles = np.linspace(0, 1, 101)
        measures = {
            measure: np.nanquantile(values[self.parts.calibration], percentiles).astype(np.float32)
            for measure, values in self.run.measures.items()
        }
        traces = used_traces(self.run, self.parts.test).packed()
        return replace(self.predictors[name], **self.run.origin, traces=traces, measures=measures)


@dataclass(frozen=True, eq=False)
class FrozenFitting(Fitting):
    """A saved predictor, as it is. Every example tests, and gets the set that `predict` would give it."""

    saved: Predictor

    splits = 0
    model_sets = ("model",)  # type: ignore[assignment]

    @property
    def split(self) -> str:
        return "saved"

    @property
    def temperature(self) -> None:
        return None

    @cached_property
    def best_temperature(self) -> float:
        return fit_sample(sample(self.run, self.parts.test)).temperature

    def label_counts(self) -> Int[np.ndarray, " k"]:
        calibrated = 0 if self.class_counts is None else self.class_counts.sum(axis=0)
        return super().label_counts() + calibrated

    def to_keep(self, name: str) -> Predictor:
        return self.saved


def calibration_report(run: Run, parts: Parts, options: Options) -> Report:
    """The temperature is fitted on the calibration part, and judged on the test part."""
    calibration = sample(run, parts.calibration)
    return before_and_after(calibration, sample(run, parts.test), options.num_bins, options.seed)


def _tuned_methods(run: Run, parts: Parts, options: Options, lead: str, loudness: int) -> list[Method]:
    """The methods, with any temperature, λ or class mix that was to be fitted on the tuning part."""
    tuning = sample(run, parts.tuning)
    source = f"from {len(parts.tuning):,} examples"
    temperature = options.temperature
    if temperature == "fit":
        temperature, _, message, _ = fit_sample(tuning)
        log.log(loudness, "Conformal scores use T = %.4f, %s. %s", temperature, source, message)
    methods = options.methods(temperature, [lead], run.classes.titles)
    scorings = {method.scoring.score: method.scoring for method in methods}
    if (counts := options.training_counts(run)) is not None:
        scorings = {name: scoring.with_counts(counts, len(counts)) for name, scoring in scorings.items()}
    for name in options.tuned_scores:
        scoring = tuned(scorings[name], tuning, options.epsilon, options.seed, options.k_reg is None)
        scorings[name] = scoring
        if scoring.prior:
            log.log(loudness, "PAS estimates the class mix %s. --class-counts gives the true one.", source)
            continue
        chosen = f"λ = {scoring.lam:g}"
        if "k_reg" in scoring.kind.settings:
            chosen += f" and k_reg = {scoring.k_reg}"
        log.log(loudness, "At ε = %s, %s uses %s, %s.", options.epsilon, scoring.kind.title, chosen, source)
    return [replace(method, scoring=scorings[method.scoring.score]) for method in methods]


def _frozen(run: Run, parts: Parts, options: Options, saved: Predictor) -> FrozenFitting:
    as_it_is = measure(sample(run, parts.test), 1.0, options.num_bins, options.seed)
    no_fit = TemperatureFit(1.0, False, "A saved predictor keeps no logits to fit one on.", [])
    saved = saved.aimed(epsilon=options.epsilon)
    # The run has the predictor's own columns already, and may call its groups and units by other names.
    method = replace(saved.method, within=options.within, unit=options.unit)
    predictors = {method.id: replace(saved, columns=None, method=method)}
    return FrozenFitting(run, parts, predictors, Report(no_fit, as_it_is, as_it_is), None, options, saved)


def _draw_names(run: Run, parts: Parts) -> list[str] | None:
    """The names that seed each example's u and τ. Test examples get the draws that they would get alone."""
    if not run.digests:
        return run.names
    order = np.append(parts.test, np.setdiff1d(np.arange(run.count), parts.test))
    names = told_apart([run.digests[row] for row in order])
    return [names[place] for place in np.argsort(order)]


def fitting_of(run: Run, options: Options, earlier: Fitting | None = None) -> Fitting:
    """Split a run and calibrate every method. A re-split passes the `earlier` fitting, and logs nothing."""
    parts = split_dataset(run, options)
    if options.saved:
        return _frozen(run, parts, options, options.saved)
    units = units_of(run, options)
    lead = advice.lead_predictor(calibration_counts(run, parts, options), options)
    panel = Panel(
        _tuned_methods(run, parts, options, lead, logging.DEBUG if earlier else logging.INFO),
        run.logits,
        run.labels,
        run.classes.titles,
        parts.calibration,
        parts.test,
        _draw_names(run, parts),
        options.seed,
        column(run, options.within),
        units and units.codes,
        earlier.panel if earlier else None,
        spent=dict.fromkeys(options.tuned_scores, parts.tuning),
    )
    fitting = Fitting(run, parts, dict(panel.fitted), calibration_report(run, parts, options), panel, options)
    if options.max_error and not earlier:
        fitting.predictors.update(fitting.automated(options.max_error))
    return fitting
