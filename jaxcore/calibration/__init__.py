"""Bins, ECE, MCE, NLL, the temperature, and their figures."""

from jaxcore.calibration.bins import Reliability
from jaxcore.calibration.figures import draw_reliability_plot
from jaxcore.calibration.metrics import brier_score, ece_interval, nll, per_class_ece, reliability
from jaxcore.calibration.scripts import analyze, calc_bins, find_optimal_temperature
from jaxcore.calibration.temperature import TemperatureFit, fit_temperature

__all__ = [
    "Reliability",
    "TemperatureFit",
    "analyze",
    "brier_score",
    "calc_bins",
    "draw_reliability_plot",
    "ece_interval",
    "find_optimal_temperature",
    "fit_temperature",
    "nll",
    "per_class_ece",
    "reliability",
]
