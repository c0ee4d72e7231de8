"""Plots for a notebook or a paper."""

from typing import Any

from matplotlib.ticker import LogFormatter, PercentFormatter

from jaxcore.calibration.figures import IDEAL, MODEL
from jaxcore.conformal import Audit, Chance
from jaxcore.display import Table

MARKERS = "osD^vP"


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


def draw_methods(rows: Table[Any], ax: Any = None) -> Any:
    """A point for each row: a colour for each score, and a shape for each predictor. Bars are deviations."""
    ax = ax or new_axes()
    handles = []
    names = []
    several = {key: len({row[key] for row in rows}) > 1 for key in ("model", "epsilon")}
    colours = list(dict.fromkeys((row["model"], row["score"]) for row in rows))
    shapes = list(dict.fromkeys(row["predictor"] for row in rows))
    for row in rows:
        errors = {"xerr": row.get("rare_coverage_sd"), "yerr": row.get("mean_size_sd")}
        style = {
            "marker": MARKERS[shapes.index(row["predictor"])] if row["predictor"] else "x",
            "color": f"C{colours.index((row['model'], row['score']))}",
        }
        handles.append(ax.errorbar(row["rare_coverage"], row["mean_size"], ls="", lw=1, **errors, **style))
        parts = {"model": row["model"], "epsilon": f"ε = {row['epsilon']:g}"}
        names.append(", ".join([row["method"], *(text for key, text in parts.items() if several[key])]))
    for epsilon in {row["epsilon"] for row in rows}:
        ax.axvline(1 - epsilon, color="grey", ls="--", lw=1)
    ax.set(xlabel="Coverage of the rarest third of the classes", ylabel="Mean set size", yscale="log")
    ax.locator_params("x", nbins=5, steps=[1, 2, 5, 10])
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
    ax.legend(handles, names, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", frameon=False)
    for text in ax.get_legend().get_texts():
        text.set_parse_math(False)
    return ax
