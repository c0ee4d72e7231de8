"""The Calibration page's data: every figure over a grid of temperatures."""

from typing import Any

import numpy as np

from jaxcore.analysis.parts import sample
from jaxcore.analysis.study import Study
from jaxcore.calibration.bins import Reliability
from jaxcore.calibration.report import measure
from jaxcore.calibration.temperature import nll_curve
from jaxcore.export.page import Build, Page

GRID_POINTS = 31
GRID_REACH = 3


def _diagram(found: Reliability) -> dict[str, Any]:
    low, high = found.intervals()
    return {**found._asdict(), "low": low, "high": high, "ece": found.ece, "mce": found.mce}


def calibration_shard(study: Study) -> dict[str, Any]:
    report, test = study.calibration, sample(study.dataset, study.parts.test)
    best = report.fit.temperature
    spread = np.geomspace(min(best, 1) / GRID_REACH, max(best, 1) * GRID_REACH, GRID_POINTS)
    temperatures = sorted({1.0, best, *(float(f"{value:.3g}") for value in spread)})
    grid = [measure(test, temperature, study.options.num_bins) for temperature in temperatures]
    return {
        "temperatures": temperatures,
        "before": temperatures.index(1.0),
        "after": temperatures.index(best),
        "fittingNll": nll_curve(sample(study.dataset, study.parts.calibration), temperatures),
        "eceIntervals": {stage: at.ece_intervals for stage, at in report.stages.items()},
        "grid": [
            {
                "nll": at.nll,
                "brier": at.brier,
                "readings": {name: _diagram(found) for name, found in at.readings.items()},
            }
            for at in grid
        ],
    }


def page(build: Build) -> Page:
    files = {f"downloads/{name}": png for name, png in build.study.calibration.figures().items()}
    return Page("Calibration", [("calibration", calibration_shard(build.study))], files)
