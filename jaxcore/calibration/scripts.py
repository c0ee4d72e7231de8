"""The functions that existing calibration scripts call. All use the all-class reading."""

import warnings
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxcore.arrays import checked_temperature
from jaxcore.calibration.bins import Binned, bin_leading, width_edges
from jaxcore.calibration.figures import Destination, draw_reliability_plot, draw_temperature_course
from jaxcore.calibration.parameters import explained
from jaxcore.calibration.softmax import Leading, checked_sample, leading
from jaxcore.calibration.temperature import fit_temperature

PerBin = Float[np.ndarray, " m"]


def _all_class(labels: Any, logits: Any, num_bins: Any, temperature: Any) -> tuple[Leading, Binned]:
    sample = checked_sample(labels, logits)
    edges = width_edges(num_bins)
    lead = leading(sample, checked_temperature(temperature), len(edges))
    return lead, bin_leading(lead, "all-class", sample.logits.shape[1], edges)


@explained
def calc_bins(
    labels: Any, logits: Any, num_bins: Any, temperature: Any = 1
) -> tuple[PerBin, Int[np.ndarray, " nk"], PerBin, PerBin, PerBin]:
    """The right edges; the bin of each of the N·K probabilities; each bin's accuracy, confidence and size.

    >>> calc_bins([0], [[0.0, 0.0]], 10)[1].tolist()
    [4, 4]
    """
    lead, binned = _all_class(labels, logits, num_bins, temperature)
    # An example's entries stand for all its classes together.
    bin_of = np.zeros((len(binned.bins), binned.counts[0].sum()), np.int64)
    np.put_along_axis(bin_of, np.asarray(lead.classes), binned.bins[:, : lead.classes.shape[1]], axis=1)
    bins = binned.reliability()
    return bins.edges, bin_of.ravel(), bins.accuracy, bins.confidence, bins.counts.astype(np.float64)


@explained
def find_optimal_temperature(
    labels: Any, logits: Any, plot_save_path: Destination = None, max_iter: int = 10000, *, ax: Any = None
) -> tuple[Float[np.ndarray, "1"], bool]:
    """The T that minimizes NLL, and whether it was found; if not, a warning says why."""
    fit = fit_temperature(labels, logits, max_iter)
    draw_temperature_course(fit, plot_save_path, ax=ax)
    if not fit.success:
        warnings.warn(fit.message, RuntimeWarning, stacklevel=2)
    return np.array([fit.temperature]), fit.success


@explained
def analyze(
    labels: Any,
    logits: Any,
    num_bins: Any,
    plot_save_path: Destination = None,
    temperature: Any = 1,
    *,
    ax: Any = None,
) -> tuple[float, float, float]:
    """ECE, MCE and NLL; draws the reliability plot."""
    lead, binned = _all_class(labels, logits, num_bins, temperature)
    bins = binned.reliability()
    figures = np.float64(bins.ece), np.float64(bins.mce), np.float64(lead.nll.mean())
    title = f"All-class reliability, T = {checked_temperature(temperature):.4g}"
    draw_reliability_plot(bins.edges, bins.accuracy, plot_save_path, title, *figures, ax=ax)
    return figures
