"""From a run to a study: by calibrating every method on a split, or by taking a saved predictor as it is."""

import logging
from dataclasses import replace
from fractions import Fraction

import numpy as np

from jaxcore.analysis import advice
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import (
    Parts,
    calibration_counts,
    column,
    draw_names,
    sample,
    split_dataset,
    units_of,
)
from jaxcore.analysis.study import Rules, Study
from jaxcore.analysis.trials import Trials
from jaxcore.calibration.report import Report, before_and_after, measure
from jaxcore.calibration.temperature import TemperatureFit, fit_sample
from jaxcore.conformal import Method, Panel, Predictor, tuned
from jaxcore.data.run import Run

log = logging.getLogger(__name__)


def calibration_report(run: Run, parts: Parts, options: Options) -> Report:
    """The temperature is fitted on the calibration part, and judged on the test part."""
    return before_and_after(
        sample(run, parts.calibration), sample(run, parts.test), options.num_bins, options.seed
    )


def _tuned_methods(run: Run, parts: Parts, options: Options, lead: str, level: int) -> list[Method]:
    """The methods, with any temperature, λ or class mix that was to be fitted on the tuning part."""
    part, temperature = sample(run, parts.tuning), options.temperature
    source = f"from {len(parts.tuning):,} examples"
    if temperature == "fit":
        temperature, _, message, _ = fit_sample(part)
        log.log(level, "Conformal scores use T = %.4f, %s. %s", temperature, source, message)
    methods = options.methods(temperature, [lead], run.classes.titles)
    scorings = {one.scoring.score: one.scoring for one in methods}
    if (counts := options.training_counts(run)) is not None:
        scorings = {name: one.with_counts(counts, len(counts)) for name, one in scorings.items()}
    for name in options.tuned_scores:
        found = scorings[name] = tuned(
            scorings[name], part, options.epsilon, options.seed, options.k_reg is None
        )
        if found.prior:
            log.log(level, "PAS estimates the class mix %s. --class-counts gives the true one.", source)
            continue
        chosen = f"λ = {found.lam:g}" + (
            f" and k_reg = {found.k_reg}" if "k_reg" in found.kind.settings else ""
        )
        log.log(level, "At ε = %s, %s uses %s, %s.", options.epsilon, found.kind.title, chosen, source)
    return [replace(one, scoring=scorings[one.scoring.score]) for one in methods]


def _trials(
    fitted: dict[str, Predictor],
    run: Run,
    test: Run,
    options: Options,
    epsilons: list[Fraction],
    report: Report,
    shifted: bool = True,
) -> tuple[Trials, tuple[Trials, ...]]:
    """The trials on the test part, and on each shifted set."""
    temperatures = {"model": 1.0, "scaled": report.fit.temperature}
    return (
        Trials.of(fitted, test, options, epsilons, temperatures, random_split=run.is_test is None),
        tuple(Trials.of(fitted, one, options, epsilons, {"model": 1.0}) for one in run.shifted if shifted),
    )


def run_study(
    model: str, run: Run, options: Options, epsilons: list[Fraction], earlier: Study | None = None
) -> Study:
    """Split a run, fit every method, and try each at `epsilons`. An `earlier` study makes this a re-split."""
    parts, titles = split_dataset(run, options), run.classes.titles
    counts, units = calibration_counts(run, parts, options), units_of(run, options)
    if not earlier:
        advice.warn_if_too_small(counts, titles, options)
    lead = advice.lead_predictor(counts, options)
    panel = Panel(
        _tuned_methods(run, parts, options, lead, logging.DEBUG if earlier else logging.INFO),
        run.logits,
        run.labels,
        titles,
        parts.calibration,
        parts.test,
        draw_names(run, parts),
        options.seed,
        column(run, options.within),
        units and units.codes,
        earlier.panel if earlier else None,
        spent=dict.fromkeys(options.tuned_scores, parts.tuning),
    )
    rules = Rules(panel, parts.calibration, next(iter(panel.fitted.values())))
    report = calibration_report(run, parts, options)
    rule = rules.at(options.max_error) if options.max_error and not earlier else None
    fitted = {name: replace(one, automation=rule) for name, one in panel.fitted.items()}
    trials = _trials(
        fitted, run, run.take(parts.test.tolist()), options, epsilons, report, shifted=not earlier
    )
    return Study(model, run, options, parts, *trials, report, panel, rules)


def try_saved(model: str, run: Run, options: Options, epsilons: list[Fraction], saved: Predictor) -> Study:
    """Every example tests, and gets the very set that `predict` would give it."""
    parts = Parts(np.arange(0), np.arange(run.count), np.arange(0))
    as_it_is = measure(sample(run, parts.test), 1.0, options.num_bins, options.seed)
    report = Report(
        TemperatureFit(1.0, False, "A saved predictor keeps no logits to fit one on.", []), as_it_is, as_it_is
    )
    saved = saved.aimed(epsilon=options.epsilon)
    # The run has the predictor's own columns already, and may call its groups and units by other names.
    fitted = replace(
        saved, columns=None, method=replace(saved.method, within=options.within, unit=options.unit)
    )
    trials = _trials({fitted.method.id: fitted}, run, run, options, epsilons, report)
    return Study(model, run, options, parts, *trials, report, saved=saved)
