"""Calibration before and after temperature scaling: fitted on one part, reported on another."""

from io import BytesIO
from typing import Any, NamedTuple

from jaxcore.calibration.bins import READINGS, Reliability, bin_leading, width_edges
from jaxcore.calibration.figures import draw_reliability_plot, draw_temperature_course
from jaxcore.calibration.perfect import IfPerfect, if_perfect
from jaxcore.calibration.softmax import Sample, leading
from jaxcore.calibration.temperature import TemperatureFit, fit_sample

RESAMPLES = 1000


class AtTemperature(NamedTuple):
    temperature: float
    nll: float
    brier: float
    readings: dict[str, Reliability]
    ece_intervals: dict[str, tuple[float, float]]
    if_perfect: dict[str, IfPerfect]


def measure(
    sample: Sample, temperature: float, num_bins: int, resamples: int = 0, seed: int = 0
) -> AtTemperature:
    """Every figure in both readings, from one pass over the logits."""
    edges = width_edges(num_bins)
    lead = leading(sample, temperature, num_bins)
    binned = {reading: bin_leading(lead, reading, sample.logits.shape[1], edges) for reading in READINGS}
    return AtTemperature(
        temperature,
        float(lead.nll.mean()),
        float(lead.brier.mean()),
        {reading: part.reliability() for reading, part in binned.items()},
        {reading: part.ece_interval(0.95, resamples, seed) for reading, part in binned.items() if resamples},
        {reading: if_perfect(part, resamples, seed) for reading, part in binned.items() if resamples},
    )


class Report(NamedTuple):
    fit: TemperatureFit
    before: AtTemperature
    after: AtTemperature

    @property
    def stages(self) -> dict[str, AtTemperature]:
        return {"before": self.before, "after": self.after}

    def summary(self) -> dict[str, Any]:
        """The figures as plain values, ready for JSON."""

        def stage(at: AtTemperature) -> dict[str, Any]:
            readings = {
                name: {
                    "ece": found.ece,
                    "ece_interval": list(at.ece_intervals[name]),
                    "ece_if_perfect": at.if_perfect[name]._asdict(),
                    "mce": found.mce,
                }
                for name, found in at.readings.items()
            }
            return {"temperature": at.temperature, "nll": at.nll, "brier": at.brier, **readings}

        fit = {"temperature": self.fit.temperature, "success": self.fit.success, "message": self.fit.message}
        return fit | {name: stage(at) for name, at in self.stages.items()}

    def figures(self) -> dict[str, bytes]:
        """PNG files by name."""
        files = {"temperature-fit.png": BytesIO()}
        draw_temperature_course(self.fit, files["temperature-fit.png"])
        for stage, at in self.stages.items():
            for reading, found in at.readings.items():
                file = files[f"reliability-{reading}-{stage}.png"] = BytesIO()
                title = f"{reading.capitalize()} reliability {stage} scaling, T = {at.temperature:.4g}"
                draw_reliability_plot(found.edges, found.accuracy, file, title, found.ece, found.mce, at.nll)
        return {name: file.getvalue() for name, file in files.items()}


def before_and_after(
    fitting: Sample, test: Sample, num_bins: int = 15, seed: int = 0, resamples: int = RESAMPLES
) -> Report:
    fit = fit_sample(fitting)
    return Report(fit, *(measure(test, scale, num_bins, resamples, seed) for scale in (1.0, fit.temperature)))
