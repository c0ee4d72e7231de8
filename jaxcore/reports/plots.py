"""Plots for a notebook or a paper."""

from typing import Any

from matplotlib.ticker import PercentFormatter

from jaxcore.calibration.figures import IDEAL, MODEL
from jaxcore.conformal import Audit, Chance


def new_axes() -> Any:
    from matplotlib import pyplot  # which a notebook shows by itself

    return pyplot.subplots(layout="constrained")[1]


def draw_against_epsilon(audit: Audit, chance: Chance, title: str, ax: Any = None) -> Any:
    """Coverage with the band that chance allows, and on a second y axis the mean set size."""
    ax = ax or new_axes()
    band = ax.fill_between(audit.epsilon, 1 - chance.high, 1 - chance.low, color=MODEL, alpha=0.15, lw=0)
    (coverage,) = ax.plot(audit.epsilon, audit.coverage, color=MODEL)
    ax.set(xlabel="Error rate ε", ylabel="Coverage", xlim=(0, 1), ylim=(0, 1.02))
    ax.set_title(title, parse_math=False)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    right = ax.twinx()
    (size,) = right.plot(audit.epsilon, audit.mean_size, color=IDEAL)
    right.set_yscale("symlog" if audit.mean_size[0] > 30 else "linear")
    right.set(ylabel="Mean set size", ylim=(0, None))
    ax.legend([coverage, band, size], ["Coverage", "What chance allows", "Mean set size"], loc="upper right")
    return ax
