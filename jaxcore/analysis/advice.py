"""Sentences for when the data is too small for what was asked, or looks wrong."""

import math

import numpy as np
from jaxtyping import Float, Int

from jaxcore.analysis.options import MethodOptions
from jaxcore.arrays import ZERO_LOGIT
from jaxcore.calibration.softmax import Sample
from jaxcore.calibration.temperature import ruled_out
from jaxcore.conformal import examples_needed
from jaxcore.errors import first_few

LISTED_SIZES = 8


def lead_predictor(counts: Int[np.ndarray, " k"], options: MethodOptions) -> str:
    """Class-conditional, unless that would put over a tenth of the labels in every set."""
    if options.predictors:
        return options.predictors[0]
    return "marginal" if np.mean(counts < examples_needed(options.epsilon)) > 0.1 else "class-conditional"


def _smallest_epsilon(count: int) -> str:
    return f"ε ≥ {math.ceil(10_000 / (count + 1)) / 10_000:g}" if count else "no ε below 1"


def too_small(counts: Int[np.ndarray, " k"], titles: list[str], options: MethodOptions) -> list[str]:
    """From the classes' calibration counts: a summary, then the smallest ε that short classes support."""
    needed, total = examples_needed(options.epsilon), int(counts.sum())
    short = counts < needed
    if not short.any():
        return []
    instead = (
        f"The marginal predictor serves instead: its {total:,} examples support {_smallest_epsilon(total)}."
        if total >= needed
        else f"Even the marginal predictor has only {total:,}, which support {_smallest_epsilon(total)}."
    )
    lines = [
        f"At ε = {options.epsilon}, a class needs {needed:,} calibration examples before its label can be "
        f"ruled out. {short.sum():,} of {len(counts):,} classes have fewer, so their labels are in "
        f"{'many class-conditional sets' if options.smoothed else 'every class-conditional set'}. {instead}"
    ]
    sizes = np.unique(counts[short]).tolist()
    for size in sizes[:LISTED_SIZES]:
        members = [titles[member] for member in np.flatnonzero(counts == size)]
        lines.append(f"  {size:,} in calibration, {_smallest_epsilon(size)}: {first_few(members, 3)}")
    if sizes[LISTED_SIZES:]:
        lines.append("  and so on: n examples support ε ≥ 1/(n + 1)")
    return lines


def suspicious(logits: Float[np.ndarray, "n k"], labels: Int[np.ndarray, " n"]) -> list[str]:
    """What suggests that labels and outputs do not belong together, or will distort the figures."""
    (rows, classes), lines = logits.shape, []
    guesses = logits.argmax(axis=1)
    accuracy = np.mean(guesses == labels)
    # What these guesses would score against shuffled labels.
    luck = max(
        np.bincount(guesses, minlength=classes) @ np.bincount(labels, minlength=classes) / rows**2,
        1 / classes,
    )
    if accuracy - luck < 0.05 * (1 - luck):
        lines.append(
            f"Top-1 accuracy is {accuracy:.1%}, where chance gives {luck:.1%}: the labels are probably "
            "mapped wrongly. Check their order, --label-base and --classes."
        )
    if zeros := np.count_nonzero(ruled_out(Sample(logits, labels, np.arange(rows)))):
        lines.append(
            f"{zeros:,} examples give their true label a probability of exactly 0. No temperature changes "
            "that, so it is fitted without them. They stay in every other figure, and dominate NLL, "
            f"where each counts as a logit of {ZERO_LOGIT:g}."
        )
    return lines
