"""The Calibration page's data: every figure over a grid of temperatures."""

from typing import Any

from jaxcore.analysis.details import temperature_grid
from jaxcore.analysis.study import Study
from jaxcore.calibration.bins import Reliability
from jaxcore.export.page import Build, Page


def _diagram(found: Reliability) -> dict[str, Any]:
    low, high = found.intervals()
    return {**found._asdict(), "low": low, "high": high, "ece": found.ece, "mce": found.mce}


def calibration_shard(study: Study) -> dict[str, Any]:
    report, (temperatures, grid, fitting_nll) = study.calibration, temperature_grid(study)
    return {
        "temperatures": temperatures,
        "before": temperatures.index(1.0),
        "after": temperatures.index(report.fit.temperature),
        "fittingNll": fitting_nll,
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
