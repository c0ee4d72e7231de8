"""The Calibration page's data: every figure over a grid of temperatures."""

from typing import Any

from jaxcore.analysis.details import temperature_grid
from jaxcore.calibration.bins import Reliability
from jaxcore.calibration.report import AtTemperature
from jaxcore.export.page import Build, Page


def _diagram(found: Reliability) -> dict[str, Any]:
    low, high = found.intervals()
    return {**found._asdict(), "low": low, "high": high, "ece": found.ece, "mce": found.mce}


def _if_perfect(at: AtTemperature) -> dict[str, Any]:
    return {name: {**found._asdict(), "distinct": found.distinct} for name, found in at.if_perfect.items()}


def page(build: Build) -> Page | None:
    if build.study.fitting.temperature is None:
        return None
    report, (values, grid, fitting_nll) = build.study.fitting.report, temperature_grid(build.study)
    shard = {
        "fitted": report.fit.success,
        "fittingNll": fitting_nll,
        "eceIntervals": {stage: at.ece_intervals for stage, at in report.stages.items()},
        "ifPerfect": {stage: _if_perfect(at) for stage, at in report.stages.items()},
        "grid": [
            {
                "nll": at.nll,
                "brier": at.brier,
                "readings": {name: _diagram(found) for name, found in at.readings.items()},
            }
            for at in grid
        ],
    }
    slider = {"values": values, "before": values.index(1.0), "after": values.index(report.fit.temperature)}
    plots = report.figures() if build.study.options.plots else {}
    files = {f"downloads/{name}": content for name, content in plots.items()}
    return Page("Calibration", [("calibration", shard)], files, settings={"temperatures": slider})
