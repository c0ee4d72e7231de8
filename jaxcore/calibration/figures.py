"""Matplotlib figures. They use no pyplot state, so they need no display."""

import warnings
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxcore.arrays import as_numbers
from jaxcore.calibration.parameters import explained
from jaxcore.calibration.temperature import TemperatureFit
from jaxcore.errors import InputError

MODEL = "#2166ac"
IDEAL = "#b35806"
Destination = str | PathLike[str] | BytesIO | None


def _save(figure: Any, destination: Destination) -> None:
    if destination is None:
        return
    if isinstance(destination, str | PathLike):
        Path(destination).parent.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        # A title in a script that the font lacks still gives a usable figure.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(destination, dpi=120)


@explained
def draw_reliability_plot(
    bins: Any,
    bin_accs: Any,
    fig_name: Destination = None,
    title: str | None = None,
    ece: Any = None,
    mce: Any = None,
    nll: Any = None,
    *,
    ax: Axes | None = None,
    ideal: Any = None,
) -> Axes:
    """Draw a reliability diagram, and save it if a file is named."""
    right = as_numbers("bins", bins)
    accuracy = as_numbers("bin_accs", bin_accs)
    if right.ndim != 1 or right.shape != accuracy.shape or not right.size:
        raise InputError(
            f"bins and bin_accs must be lists of one length, not {right.shape} and {accuracy.shape}."
        )
    width = np.diff(right, prepend=0)
    middle = right - width / 2
    axes = ax or Figure(figsize=(6, 6)).add_axes((0.12, 0.1, 0.82, 0.82))
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="Confidence", ylabel="Accuracy")
    model = axes.bar(middle, accuracy, width, color=MODEL, alpha=0.8, edgecolor="white", label="Model")
    heights = middle if ideal is None else as_numbers("ideal", ideal)
    hatched = axes.bar(
        middle, heights, width, fill=False, hatch="//", edgecolor=IDEAL, linewidth=0.6, label="Ideal"
    )
    axes.plot([0, 1], [0, 1], "--", color="0.3", linewidth=1)
    # Three significant figures, as all-class ECE is often a few thousandths of a percent.
    figures = [(ece, "ECE = {:.3g}%", 100), (mce, "MCE = {:.3g}%", 100), (nll, "NLL = {:.4f}", 1)]
    texts = [form.format(np.asarray(value).item() * by) for value, form, by in figures if value is not None]
    entries = [model, hatched, *(axes.plot([], [], " ", label=text)[0] for text in texts)]
    axes.legend(handles=entries, loc="upper left")
    if title is not None:
        axes.set_title(title, parse_math=False)
    _save(axes.figure, fig_name)
    return axes


def draw_temperature_course(fit: TemperatureFit, destination: Destination = None, *, ax: Any = None) -> Any:
    """Plot the temperature and the NLL at each step of a fit. A single `ax` gets the temperature alone."""
    figure = Figure(figsize=(8, 3.6))
    figure.subplots_adjust(left=0.1, right=0.97, bottom=0.15, top=0.87, wspace=0.35)
    pair = figure.subplots(1, 2) if ax is None else np.ravel(ax)
    for axes, name, values in zip(pair, ("Temperature", "NLL"), np.transpose(fit.course), strict=False):
        axes.plot(values, "o-", color=MODEL)
        axes.set(xlabel="Step", ylabel=name)
        axes.locator_params(nbins=4)
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    figure.suptitle(f"T = {fit.temperature:.4f}" if fit.success else fit.message, fontsize=10)
    _save(pair[0].figure, destination)
    return pair
