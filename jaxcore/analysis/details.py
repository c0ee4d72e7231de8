"""The figures that only a site shows: single examples, intervals, theory, and other temperatures."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int, Num
from scipy.special import log_softmax

from jaxcore.analysis.parts import sample
from jaxcore.analysis.study import Study
from jaxcore.calibration.bins import binomial_interval
from jaxcore.calibration.report import AtTemperature, measure
from jaxcore.calibration.temperature import nll_curve
from jaxcore.conformal import Predictor, Scored, ranking
from jaxcore.threads import map_ahead

# The page writes "<0.01%" for every log probability between these, so one value stands for them all.
FAINT, VANISHED = -9.25, -745
GRID_POINTS, GRID_REACH = 31, 3


def _hard_numerators(fitted: dict[str, Predictor], block: Scored) -> dict[str, Num[np.ndarray, "n k"]]:
    """The numerators that the page could not count from the main keys alone, and 0 for any other."""
    found = {}
    for score, (main, tiebreak) in block.keys.items():
        methods = {name: one for name, one in fitted.items() if one.scoring.score == score}
        if any(one.smoothed or one.scoring.function or one.tolerance for one in methods.values()):
            hard: Any = True
        elif tiebreak is not None:
            known = np.sort(np.concatenate([one.groups.keys.main for one in methods.values()]))
            hard = known[np.searchsorted(known, main)] == np.asarray(main)
        else:
            continue
        for name, one in methods.items():
            found[name] = (
                np.asarray(one.numerators_of(block), np.float32 if one.smoothed else np.int32) * hard
            )
    return found


def _log_probabilities(logits: Float[np.ndarray, "n k"], temperature: float) -> Float[np.ndarray, "n k"]:
    found = np.float32(log_softmax(np.float64(logits) / temperature, axis=1))
    return np.where((found < FAINT) & (found > VANISHED), np.float32(FAINT), found)


def example_blocks(study: Study, shown: Int[np.ndarray, " shown"]) -> Iterator[dict[str, Any]]:
    """Test examples under every method. Arrays of labels are in the model's `order`, most probable first."""
    scales, fitted = {"model": 1.0, "scaled": study.fitting.report.fit.temperature}, study.test.batch.fitted

    def details(block: Scored) -> dict[str, Any]:
        logits, untied = np.asarray(block.logits), block._replace(tau=np.zeros_like(block.tau))
        by_label = {
            "keys": {score: key.main for score, key in block.keys.items()},
            "numerators": _hard_numerators(fitted, block),
            "above": {
                name: one.numerators_of(untied).astype(np.int32)
                for name, one in fitted.items()
                if one.smoothed
            },
            "logP": {name: _log_probabilities(logits, one) for name, one in scales.items()},
        }
        order = ranking(logits)
        flat = order + np.arange(len(order))[:, None] * order.shape[1]
        ranked = jax.tree.map(lambda values: np.asarray(values).take(flat), by_label)
        return {"u": block.u, "tau": block.tau, "order": order, **ranked}

    return study.test.batch.blocks(details, rows=shown)


def class_intervals(tested: Int[np.ndarray, " k"]) -> dict[str, Any]:
    """An interval for each count of covered examples, in each size of class. A class's begin at `start`."""
    sizes, which = np.unique(tested, return_inverse=True)
    hits = np.concatenate([np.arange(size + 1) for size in sizes])
    low, high = binomial_interval(hits, np.repeat(sizes, sizes + 1))
    return {
        "start": ((sizes + 1).cumsum() - sizes - 1)[which],
        "low": np.float32(low),
        "high": np.float32(high),
    }


def temperature_grid(study: Study) -> tuple[list[float], list[AtTemperature], Float[np.ndarray, " t"]]:
    """Temperatures around 1 and the fitted one; the test part's figures at each; the fitting part's NLL."""
    best, test = study.fitting.report.fit.temperature, sample(study.run, study.parts.test)
    spread = np.geomspace(min(best, 1) / GRID_REACH, max(best, 1) * GRID_REACH, GRID_POINTS)
    # A link names a temperature to four figures, which must tell the fitted one from its neighbours.
    rounded = {float(f"{value:.3g}") for value in spread}
    temperatures = sorted({1.0, best, *(value for value in rounded if abs(value / best - 1) > 0.001)})
    grid = list(map_ahead(partial(measure, test, num_bins=study.options.num_bins), temperatures, workers=2))
    fitting = sample(study.run, study.parts.calibration)
    # Every row's loss is held at each temperature, so many rows get a few temperatures at a time.
    runs = np.array_split(temperatures, min(len(fitting.rows) // 100_000 + 1, len(temperatures)))
    return temperatures, grid, np.concatenate([nll_curve(fitting, some.tolist()) for some in runs])
