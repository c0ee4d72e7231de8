"""Calibration figures from labels and logits.

*Top-label* compares each example's largest probability with whether it was right (Guo et al. 2017).
*All-class* compares each of the N·K probabilities with its one-hot label.
"""

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxcore.arrays import checked_temperature
from jaxcore.calibration.bins import (
    BINNINGS,
    READINGS,
    Binned,
    Reliability,
    bin_forecasts,
    bin_leading,
    mass_edges,
    width_edges,
)
from jaxcore.calibration.parameters import explained
from jaxcore.calibration.softmax import checked_sample, leading, probabilities
from jaxcore.errors import InputError, check_choice, checked_count


def _binned(labels: Any, logits: Any, num_bins: int, reading: str, binning: str, temperature: Any) -> Binned:
    check_choice("reading", reading, READINGS)
    check_choice("binning", binning, BINNINGS)
    sample = checked_sample(labels, logits)
    temperature = checked_temperature(temperature)
    edges = width_edges(num_bins)
    classes = sample.logits.shape[1]
    if (reading, binning) == ("all-class", "mass"):
        values = probabilities(sample, temperature)
        hits = np.arange(classes) == sample.labels[:, None]
        return bin_forecasts(values, hits, mass_edges(values, num_bins))
    lead = leading(sample, temperature, 1 if reading == "top-label" else len(edges))
    edges = mass_edges(np.asarray(lead.probabilities), num_bins) if binning == "mass" else edges
    return bin_leading(lead, reading, classes, edges)


@explained
def reliability(
    labels: Any,
    logits: Any,
    num_bins: int = 15,
    *,
    reading: str = "top-label",
    binning: str = "width",
    temperature: Any = 1.0,
) -> Reliability:
    """The bins of a reliability diagram, with `.ece` and `.mce`. `binning` is equal "width" or "mass".

    >>> round(reliability([0, 1], np.log([[0.95, 0.05], [1, 1e-300]]), num_bins=10).ece, 9)
    0.475
    """
    return _binned(labels, logits, num_bins, reading, binning, temperature).reliability()


@explained
def ece_interval(
    labels: Any,
    logits: Any,
    num_bins: int = 15,
    *,
    reading: str = "top-label",
    binning: str = "width",
    temperature: Any = 1.0,
    level: float = 0.95,
    resamples: int = 1000,
    seed: int = 0,
) -> tuple[float, float]:
    """A percentile bootstrap interval. Noise only adds to ECE, so near zero it leans high."""
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, not {level!r}.")
    binned = _binned(labels, logits, num_bins, reading, binning, temperature)
    return binned.ece_interval(level, checked_count("resamples", resamples), seed)


@explained
def per_class_ece(
    labels: Any, logits: Any, num_bins: int = 15, *, temperature: Any = 1.0
) -> Float[np.ndarray, " k"]:
    """For each class y, the ECE of p_y against "the label is y", over all examples (Kull et al. 2019)."""
    sample = checked_sample(labels, logits)
    temperature = checked_temperature(temperature)
    edges = width_edges(num_bins)
    classes = np.arange(sample.logits.shape[1])
    gaps = np.zeros(len(classes) * len(edges))
    for rows in np.array_split(sample.rows, min(sample.logits.size // 2**22 + 1, len(sample.rows))):
        values = probabilities(sample._replace(rows=rows), temperature)
        hits = classes == sample.labels[rows, None]
        cells = classes * len(edges) + np.digitize(values, edges)
        gaps += np.bincount(cells.ravel(), (hits - values).ravel(), len(gaps))
    return np.abs(gaps).reshape(len(classes), -1).sum(axis=1) / len(sample.rows)


@explained
def nll(labels: Any, logits: Any, *, temperature: Any = 1.0) -> float:
    """The mean of −log p_true."""
    return float(leading(checked_sample(labels, logits), checked_temperature(temperature), 1).nll.mean())


@explained
def brier_score(labels: Any, logits: Any, *, temperature: Any = 1.0) -> float:
    """The mean of Σ_y (p_y − [y is true])², from 0 to 2."""
    return float(leading(checked_sample(labels, logits), checked_temperature(temperature), 1).brier.mean())
