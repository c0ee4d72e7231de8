"""The functions that existing calibration scripts call. All use the all-class reading."""

import warnings
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxcore.arrays import checked_temperature
from jaxcore.calibration.bins import Binned, bin_leading, width_edges
from jaxcore.calibration.figures import Target, draw_reliability_plot, draw_temperature_course
from jaxcore.calibration.parameters import explained
from jaxcore.calibration.softmax import Leading, checked_sample, leading
from jaxcore.calibration.temperature import fit_temperature

PerBin = Float[np.ndarray, " m"]


def _all_class(labels: Any, logits: Any, num_bins: Any, temperature: Any) -> tuple[Leading, Binned, int]:
    sample, edges = checked_sample(labels, logits), width_edges(num_bins)
    lead, classes = leading(sample, checked_temperature(temperature), len(edges)), sample.logits.shape[1]
    return lead, bin_leading(lead, "all-class", classes, edges), classes


@explained
def calc_bins(
    labels: Any, logits: Any, num_bins: Any, temperature: Any = 1
) -> tuple[PerBin, Int[np.ndarray, " nk"], PerBin, PerBin, PerBin]:
    """The right edges; the bin of each of the N·K probabilities; each bin's accuracy, confidence and size.

    >>> calc_bins([0], [[0.0, 0.0]], 10)[1].tolist()
    [4, 4]
    """
    lead, binned, classes = _all_class(labels, logits, num_bins, temperature)
    every = np.zeros((len(binned.bins), classes), np.int64)
    np.put_along_axis(every, np.asarray(lead.classes), binned.bins[:, : lead.classes.shape[1]], axis=1)
    found = binned.reliability()
    return found.edges, every.ravel(), found.accuracy, found.confidence, found.counts.astype(np.float64)


@explained
def find_optimal_temperature(
    labels: Any, logits: Any, plot_save_path: Target = None, max_iter: int = 10000, *, ax: Any = None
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
    plot_save_path: Target = None,
    temperature: Any = 1,
    *,
    ax: Any = None,
) -> tuple[float, float, float]:
    """ECE, MCE and NLL; draws the reliability plot."""
    lead, binned, _ = _all_class(labels, logits, num_bins, temperature)
    found, nll = binned.reliability(), np.float64(lead.nll.mean())
    title = f"All-class reliability, T = {checked_temperature(temperature):.4g}"
    draw_reliability_plot(
        found.edges, found.accuracy, plot_save_path, title, found.ece, found.mce, nll, ax=ax
    )
    return np.float64(found.ece), np.float64(found.mce), nll
