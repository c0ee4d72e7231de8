"""The Calibration page's data: every figure over a grid of temperatures."""

from typing import Any

from jaxcore.analysis.details import temperature_grid
from jaxcore.calibration.bins import Reliability
from jaxcore.calibration.report import AtTemperature
from jaxcore.export.page import Build, Page


def _diagram(bins: Reliability) -> dict[str, Any]:
    low, high = bins.intervals()
    return {**bins._asdict(), "low": low, "high": high, "ece": bins.ece, "mce": bins.mce}


def _figures(at: AtTemperature) -> dict[str, Any]:
    diagrams = {name: _diagram(bins) for name, bins in at.readings.items()}
    return {"nll": at.nll, "brier": at.brier, "readings": diagrams}


def _if_perfect(at: AtTemperature) -> dict[str, Any]:
    return {name: {**ece._asdict(), "distinct": ece.distinct} for name, ece in at.if_perfect.items()}


def page(build: Build) -> Page | None:
    if build.study.fitting.temperature is None:
        return None
    report = build.study.fitting.report
    values, grid, fitting_nll = temperature_grid(build.study)
    shard = {
        "fitted": report.fit.success,
        "fittingNll": fitting_nll,
        "eceIntervals": {stage: at.ece_intervals for stage, at in report.stages.items()},
        "ifPerfect": {stage: _if_perfect(at) for stage, at in report.stages.items()},
        "grid": list(map(_figures, grid)),
    }
    slider = {"values": values, "before": values.index(1.0), "after": values.index(report.fit.temperature)}
    plots = report.figures() if build.study.options.plots else {}
    files = {f"downloads/{name}": content for name, content in plots.items()}
    return Page("Calibration", [("calibration", shard)], files, settings={"temperatures": slider})
