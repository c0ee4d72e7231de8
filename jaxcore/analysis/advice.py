"""Sentences for when the data is too small for what was asked, or looks wrong."""

import math
import re

import numpy as np
from jaxtyping import Float, Int

from jaxcore.analysis.options import MethodOptions
from jaxcore.arrays import ZERO_LOGIT
from jaxcore.calibration.softmax import Sample
from jaxcore.calibration.temperature import ruled_out
from jaxcore.data.examples import Examples
from jaxcore.errors import first_few

LISTED_SIZES = 8
UNIT_WORDS = re.compile(
    r"patient|subject|person|participant|individual|user|speaker|animal|video|clip|track|scan|slide|study|"
    r"series|lesion|case|session|exam|id$"
)
OTHER_WORDS = re.compile(
    r"pred|class|label|categ|(\b|_)age|year|date|time|rank|top|width|height|size|count|score"
)


def lead_predictor(counts: Int[np.ndarray, "*values k"], options: MethodOptions) -> str:
    """Class-conditional, unless that would put over a tenth of the labels in every set."""
    if options.predictors:
        return options.predictors[0]
    return (
        "marginal"
        if np.mean(counts < options.target().needed(options.epsilon)) > 0.1
        else "class-conditional"
    )


def smallest_epsilon(count: int, delta: float | None) -> float:
    """The least at which a group of this size can rule a label out."""
    return 1 - delta ** (1 / count) if delta and count else 1 / (count + 1)


def too_small(counts: Int[np.ndarray, "*values k"], titles: list[str], options: MethodOptions) -> list[str]:
    """From the classes' calibration counts: a summary, then the smallest ε that short classes support.

    With a row for each value of `within`, the smallest counts.
    """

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
    instead = (
        f" The marginal predictor serves instead: its {total:,} examples support {supported(total)}."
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


def about_units(examples: Examples, options: MethodOptions) -> list[str]:
    """A hint for a column that looks like a unit; or, with one, what still counts single examples."""
    if options.unit:
        return [
            f"Coverage and set sizes weigh each {options.unit} equally. Accuracy and ECE count single "
            "examples, so the intervals of ECE are narrower than they should be."
        ]
    for name, cells in examples.meta.items():
        distinct = set(cells)
        fewest = 10 if UNIT_WORDS.search(name.lower()) else max(30, len(cells) / 100)
        measured = any(re.fullmatch(r"-?\d*\.\d+(e-?\d+)?", cell) for cell in distinct)
        if (
            fewest <= len(distinct) <= 0.95 * len(cells)
            and not measured
            and not OTHER_WORDS.search(name.lower())
        ):
            return [
                f"The column {name} has {len(distinct):,} values for {len(cells):,} examples. If examples "
                "that share one are related, as a patient's images are, they are not exchangeable and these "
                f"figures cannot be trusted: pass --unit {name}."
            ]
    return []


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
