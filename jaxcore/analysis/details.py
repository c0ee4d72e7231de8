"""The figures that only a site shows: single examples, intervals, theory, and other temperatures."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import jax
import numpy as np
from jaxtyping import Float, Int, Num
from scipy.special import log_softmax

from jaxcore.analysis.parts import sample
from jaxcore.analysis.study import Study
from jaxcore.analysis.trial import Sets, Trial
from jaxcore.analysis.verdicts import Answer
from jaxcore.calibration.bins import binomial_interval
from jaxcore.calibration.report import AtTemperature, measure
from jaxcore.calibration.temperature import nll_curve
from jaxcore.conformal import Predictor, Scored, ranking
from jaxcore.threads import map_ahead

# The page writes "<0.01%" for every log probability between these, so one value stands for them all.
FAINT, VANISHED = -9.25, -745
GRID_POINTS = 31
GRID_REACH = 3  # the grid of temperatures goes this factor beyond 1 and the fitted one
Fault = Literal["", "overall", "class", "within"]


def _hard_numerators(fitted: dict[str, Predictor], block: Scored) -> dict[str, Num[np.ndarray, "n k"]]:
    """By method, the p-values' numerators that a page cannot count from the main keys. The others are 0."""
    numerators = {}
    for score, (main, tiebreak) in block.keys.items():
        methods = {name: one for name, one in fitted.items() if one.scoring.score == score}
        if any(one.smoothed or one.scoring.function or one.tolerance for one in methods.values()):
            is_hard: Any = True
        elif tiebreak is not None:  # which matters only where a main key equals a calibration key
            known = np.sort(np.concatenate([one.groups.keys.main for one in methods.values()]))
            is_hard = known[np.searchsorted(known, main)] == np.asarray(main)
        else:
            continue
        for name, predictor in methods.items():
            dtype = np.float32 if predictor.smoothed else np.int32
            numerators[name] = np.asarray(predictor.numerators_of(block), dtype) * is_hard
    return numerators


def _log_probabilities(logits: Float[np.ndarray, "n k"], temperature: float) -> Float[np.ndarray, "n k"]:
    logs = np.float32(log_softmax(np.float64(logits) / temperature, axis=1))
    return np.where((logs < FAINT) & (logs > VANISHED), np.float32(FAINT), logs)


def example_blocks(study: Study, shown: Int[np.ndarray, " shown"]) -> Iterator[dict[str, Any]]:
    """Test examples under every method. Arrays of labels are in the model's `order`, most probable first."""
    temperatures = {"model": 1.0, "scaled": study.fitting.report.fit.temperature}
    fitted = study.test.batch.fitted
    smoothed = {name: predictor for name, predictor in fitted.items() if predictor.smoothed}

    def details(block: Scored) -> dict[str, Any]:
        logits = np.asarray(block.logits)
        untied = block._replace(tau=np.zeros_like(block.tau))
        by_label = {
            "keys": {score: key.main for score, key in block.keys.items()},
            "numerators": _hard_numerators(fitted, block),
            "above": {name: one.numerators_of(untied).astype(np.int32) for name, one in smoothed.items()},
            "logP": {name: _log_probabilities(logits, value) for name, value in temperatures.items()},
        }
        order = ranking(logits)
        ranked = jax.tree.map(lambda values: np.take_along_axis(np.asarray(values), order, axis=1), by_label)
        return {"u": block.u, "tau": block.tau, "order": order, **ranked}

    return study.test.batch.blocks(details, rows=shown)


def judged_coverage(trial: Trial, sets: Sets) -> Float[np.ndarray, " e"]:
    """The figure that `trial` promises, measured on any `sets`: the coverage, or its mean over classes."""
    return 1 - trial.law.judged_error(trial.cohort.cases, sets.outcomes.covered, sets.audit.error)


def faults(trial: Trial) -> list[Fault]:
    """At each ε, where the promise fails: "overall", in a "class", in a value calibrated "within", or ""."""

    def fault(step: int) -> Fault:
        if trial.verdicts[step].answer != Answer.NO:
            return ""
        if trial.evidence[step].failed_overall:
            return "overall"
        return "class" if trial.promise.each_class and trial.low_classes(step) else "within"

    return list(map(fault, range(len(trial.verdicts))))


def class_intervals(tested: Int[np.ndarray, " k"]) -> dict[str, np.ndarray]:
    """A table of 95% intervals for a page. That of class y with c covered examples is at `start[y] + c`."""
    sizes, size_of_class = np.unique(tested, return_inverse=True)
    hits = np.concatenate([np.arange(size + 1) for size in sizes])
    low, high = binomial_interval(hits, np.repeat(sizes, sizes + 1))
    starts = (sizes + 1).cumsum() - sizes - 1
    return {"start": starts[size_of_class], "low": low.astype(np.float32), "high": high.astype(np.float32)}


def temperature_grid(study: Study) -> tuple[list[float], list[AtTemperature], Float[np.ndarray, " t"]]:
    """Temperatures around 1 and the fitted one; the test part's figures at each; the calibration NLL."""
    best = study.fitting.report.fit.temperature
    spread = np.geomspace(min(best, 1) / GRID_REACH, max(best, 1) * GRID_REACH, GRID_POINTS)
    # A link names a temperature to four figures, which must tell the fitted one from its neighbours.
    rounded = {float(f"{value:.3g}") for value in spread}
    temperatures = sorted({1.0, best, *(value for value in rounded if abs(value / best - 1) > 0.001)})
    on_test = partial(measure, sample(study.run, study.parts.test), num_bins=study.options.num_bins)
    grid = list(map_ahead(on_test, temperatures, workers=2))
    calibration = sample(study.run, study.parts.calibration)
    # Every row's loss is held at each temperature, so many rows get a few temperatures at a time.
    batches = np.array_split(temperatures, min(len(calibration.rows) // 100_000 + 1, len(temperatures)))
    return temperatures, grid, np.concatenate([nll_curve(calibration, batch.tolist()) for batch in batches])
