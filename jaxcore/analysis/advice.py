"""What to say, and which predictor to lead with, when classes are too small for what was asked."""

import logging
import math

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.options import Options
from jaxcore.conformal import CLASS_CONDITIONAL, MARGINAL
from jaxcore.errors import first_few

log = logging.getLogger(__name__)
LISTED_SIZES = 8
# Class-conditional sets are of little use once this share of the labels is in every one.
TOO_MANY_LABELS = 0.1


def lead_predictor(counts: Int[np.ndarray, "*values k"], options: Options) -> str:
    """The first that was named; or class-conditional, unless too many labels would be in every set."""
    short = np.mean(counts < options.target().needed(options.epsilon))
    chosen = options.predictors or options.class_epsilon
    return MARGINAL.name if short > TOO_MANY_LABELS and not chosen else options.groupings[0]


def smallest_epsilon(count: int, delta: float | None) -> float:
    """The least ε at which a group of this size can rule a label out."""
    return 1 - delta ** (1 / count) if delta and count else 1 / (count + 1)


def too_small(counts: Int[np.ndarray, "*values k"], titles: list[str], options: Options) -> list[str]:
    """From the classes' calibration counts: a summary, then the smallest ε that short classes support.

    With a row for each value of `within`, the smallest counts.
    """
    if CLASS_CONDITIONAL.name not in options.groupings:
        return []

    def supported(count: int) -> str:
        least = math.ceil(round(10_000 * smallest_epsilon(count, options.delta), 6)) / 10_000
        return f"ε ≥ {least:g}" if count else "no ε below 1"

    target, table = options.target(titles), np.atleast_2d(counts)
    counts, needed, total = table.min(axis=0), target.needed(options.epsilon), int(table.sum(axis=1).min())
    own, sure = dict(target.class_epsilon), f" and δ = {options.delta:g}" if options.delta else ""
    short = (counts < needed) & ~np.isin(np.arange(len(counts)), list(own))
    noun = f"values of {options.unit}" if options.unit else "examples"
    each, some = (f" in each {options.within}", f" of some {options.within}") if options.within else ("", "")
    lines = [
        f"At ε = {epsilon}{sure}, {titles[y]} needs {target.needed(epsilon):,} calibration {noun}{each} and "
        f"has {counts[y]:,}, so its label is in every set{some}."
        for y, epsilon in own.items()
        if epsilon and counts[y] < target.needed(epsilon)
    ]
    if not short.any():
        return lines
    serves = "serves" if lead_predictor(table, options) == MARGINAL.name else "could serve"
    instead = (
        f" The marginal predictor {serves} instead: its {total:,} examples support {supported(total)}."
        if total >= needed
        else f" Even the marginal predictor has only {total:,}, which support {supported(total)}."
    )
    where = "many class-conditional sets" if options.smoothed else "every class-conditional set"
    lines.append(
        f"At ε = {options.epsilon}{sure}, a class needs {needed:,} calibration {noun}{each} before its label "
        f"can be ruled out. {short.sum():,} of {len(counts):,} classes have fewer, so their labels are in "
        f"{where}{some}." + ("" if options.unit or own else instead)
        # A unit may count in several classes, so their total says nothing of the marginal predictor.
    )
    sizes = np.unique(counts[short]).tolist()
    for size in sizes[:LISTED_SIZES]:
        members = [titles[member] for member in np.flatnonzero(short & (counts == size))]
        lines.append(f"  {size:,} in calibration, {supported(size)}: {first_few(members, 3)}")
    if sizes[LISTED_SIZES:]:
        lines.append(f"  and so on: n of them support ε ≥ {'1 − δ^(1/n)' if options.delta else '1/(n + 1)'}")
    return lines


def warn_if_too_small(counts: Int[np.ndarray, "*values k"], titles: list[str], options: Options) -> bool:
    """Whether a warning was needed. It is no note on the run, as the findings say the same at any ε."""
    if lines := too_small(counts, titles, options):
        log.warning("%s", "\n".join(lines), extra={"note": False})
    return bool(lines)
