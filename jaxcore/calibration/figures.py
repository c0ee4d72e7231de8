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

MODEL, IDEAL = "#2166ac", "#b35806"
Target = str | PathLike[str] | BytesIO | None


def _save(figure: Any, target: Target) -> None:
    if target is None:
        return
    if isinstance(target, str | PathLike):
        Path(target).parent.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        # A title in a script that the font lacks still gives a usable figure.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(target, dpi=120)


@explained
def draw_reliability_plot(
    bins: Any,
    bin_accs: Any,
    fig_name: Target = None,
    title: str | None = None,
    ece: Any = None,
    mce: Any = None,
    nll: Any = None,
    *,
    ax: Axes | None = None,
    ideal: Any = None,
) -> Axes:
    """Draw a reliability diagram, and save it if a file is named."""
    right, accuracy = as_numbers("bins", bins), as_numbers("bin_accs", bin_accs)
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
    texts = [
        form.format(np.asarray(value).item() * factor) for value, form, factor in figures if value is not None
    ]
    axes.legend(
        handles=[model, hatched, *(axes.plot([], [], " ", label=text)[0] for text in texts)], loc="upper left"
    )
    if title is not None:
        axes.set_title(title, parse_math=False)
    _save(axes.figure, fig_name)
    return axes


def draw_temperature_course(fit: TemperatureFit, target: Target = None, *, ax: Any = None) -> Any:
    """The temperature and the NLL at each step, on a pair of axes; one takes the temperature alone."""
    figure = Figure(figsize=(8, 3.6))
    figure.subplots_adjust(left=0.1, right=0.97, bottom=0.15, top=0.87, wspace=0.35)
    pair = figure.subplots(1, 2) if ax is None else np.ravel(ax)
    for axes, name, values in zip(pair, ("Temperature", "NLL"), np.transpose(fit.course), strict=False):
        axes.plot(values, "o-", color=MODEL)
        axes.set(xlabel="Step", ylabel=name)
        axes.locator_params(nbins=4)
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    figure.suptitle(f"T = {fit.temperature:.4f}" if fit.success else fit.message, fontsize=10)
    _save(pair[0].figure, target)
    return pair
