"""Calibration before and after temperature scaling: fitted on one part, reported on another."""

from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from typing import Any, NamedTuple

from jaxcore.calibration.bins import READINGS, Binned, Reliability, bin_leading, width_edges
from jaxcore.calibration.perfect import IfPerfect, if_perfect
from jaxcore.calibration.softmax import Leading, Sample, leading
from jaxcore.calibration.temperature import TemperatureFit, fit_sample

RESAMPLES = 1000


def _binned(sample: Sample, temperature: float, num_bins: int) -> tuple[Leading, dict[str, Binned]]:
    edges = width_edges(num_bins)
    lead = leading(sample, temperature, num_bins)
    return lead, {reading: bin_leading(lead, reading, sample.logits.shape[1], edges) for reading in READINGS}


@dataclass(frozen=True, eq=False)
class AtTemperature:
    """A sample's calibration figures at one temperature. The two slow ones are computed when first read."""

    temperature: float
    nll: float
    brier: float
    readings: dict[str, Reliability]
    sample: Sample = field(repr=False)
    num_bins: int
    seed: int

    def _parts(self) -> dict[str, Binned]:
        return _binned(self.sample, self.temperature, self.num_bins)[1]

    @cached_property
    def ece_intervals(self) -> dict[str, tuple[float, float]]:
        return {name: part.ece_interval(0.95, RESAMPLES, self.seed) for name, part in self._parts().items()}

    @cached_property
    def if_perfect(self) -> dict[str, IfPerfect]:
        return {name: if_perfect(part, RESAMPLES, self.seed) for name, part in self._parts().items()}


def measure(sample: Sample, temperature: float, num_bins: int, seed: int = 0) -> AtTemperature:
    """Every figure in both readings, from one pass over the logits."""
    lead, binned = _binned(sample, temperature, num_bins)
    readings = {reading: part.reliability() for reading, part in binned.items()}
    return AtTemperature(
        temperature, float(lead.nll.mean()), float(lead.brier.mean()), readings, sample, num_bins, seed
    )


class Report(NamedTuple):
    fit: TemperatureFit
    before: AtTemperature
    after: AtTemperature
    fitted_on: int = 0  # examples

    @property
    def stages(self) -> dict[str, AtTemperature]:
        return {"before": self.before, "after": self.after}

    def summary(self) -> dict[str, Any]:
        """The figures as plain values, ready for JSON."""

        def stage(at: AtTemperature) -> dict[str, Any]:
            readings = {
                name: {
                    "ece": diagram.ece,
                    "ece_interval": list(at.ece_intervals[name]),
                    "ece_if_perfect": at.if_perfect[name]._asdict(),
                    "mce": diagram.mce,
                }
                for name, diagram in at.readings.items()
            }
            return {"temperature": at.temperature, "nll": at.nll, "brier": at.brier, **readings}

        fit = {"temperature": self.fit.temperature, "success": self.fit.success, "message": self.fit.message}
        return fit | {name: stage(at) for name, at in self.stages.items()}

    def figures(self) -> dict[str, bytes]:
        """PNG files by name."""
        from jaxcore.calibration.figures import draw_reliability_plot, draw_temperature_course

        files = {"temperature-fit.png": BytesIO()}
        draw_temperature_course(self.fit, files["temperature-fit.png"])
        for stage, at in self.stages.items():
            for reading, bins in at.readings.items():
                file = files[f"reliability-{reading}-{stage}.png"] = BytesIO()
                title = f"{reading.capitalize()} reliability {stage} scaling, T = {at.temperature:.4g}"
                figures = bins.ece, bins.mce, at.nll
                draw_reliability_plot(bins.edges, bins.accuracy, file, title, *figures, ideal=bins.confidence)
        return {name: file.getvalue() for name, file in files.items()}


def before_and_after(fitting: Sample, test: Sample, num_bins: int = 15, seed: int = 0) -> Report:
    """Fit the temperature on `fitting`, and measure `test` without and with it."""
    fit = fit_sample(fitting)
    before, after = (measure(test, scale, num_bins, seed) for scale in (1.0, fit.temperature))
    return Report(fit, before, after, len(fitting.rows))
