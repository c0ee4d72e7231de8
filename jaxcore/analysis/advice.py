"""What to say, and which predictor to lead with, when classes are too small for what was asked."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.options import Options
from jaxcore.conformal import CLASS_CONDITIONAL, MARGINAL, Shortfall
from jaxcore.errors import first_few
from jaxcore.findings import InputNote

LISTED_SIZES = 8
# Class-conditional sets are of little use once this share of the labels is in every one.
TOO_MANY_LABELS = 0.1


class TooSmallAhead(InputNote):
    """The warning of small classes that is given before a long run, and then not again."""


def lead_predictor(counts: Int[np.ndarray, "strata k"], options: Options) -> str:
    """Choose the predictor that leads: the first, unless it is a default that small classes would spoil."""
    too_small = np.mean(counts < options.target().needed(options.epsilon))
    chosen = options.predictors or options.class_epsilon
    return MARGINAL.name if too_small > TOO_MANY_LABELS and not chosen else options.predictor_names[0]


def smallest_epsilon(count: int, delta: float | None) -> float:
    """The least ε at which a group of this size can rule a label out."""
    return 1 - delta ** (1 / count) if delta and count else 1 / (count + 1)


def small_classes(
    counts: Int[np.ndarray, "strata k"], titles: Sequence[str], options: Options
) -> Shortfall | None:
    """What the class-conditional predictor lacks with these calibration counts, if it is in use."""
    if CLASS_CONDITIONAL.name not in options.predictor_names:
        return None
    method = options.methods(1.0, [CLASS_CONDITIONAL.name], titles)[0]
    return method.shortfall(CLASS_CONDITIONAL.lack_in(counts, method.target, options.epsilon), titles)


def warning_of_small_classes(
    counts: Int[np.ndarray, "strata k"], titles: Sequence[str], options: Options
) -> str:
    """List the classes that are too small, with the least ε that each supports. Empty if there are none."""
    if not (shortfall := small_classes(counts, titles, options)):
        return ""
    lines = [str(shortfall)]
    if lead_predictor(counts, options) == MARGINAL.name:
        lines[0] = (
            f"Too few calibration examples of {first_few(shortfall.names, 3)} for a promise in each class. "
            f"{shortfall.need} The marginal predictor serves instead, and promises only an average."
        )
    fewest = counts.min(axis=0)
    sizes = np.unique(fewest[list(shortfall.labels)]).tolist()
    for size in sizes[:LISTED_SIZES]:
        least = math.ceil(round(10_000 * smallest_epsilon(size, options.delta), 6)) / 10_000
        supported = f"ε ≥ {least:g}" if size else "no ε below 1"
        members = [titles[label] for label in shortfall.labels if fewest[label] == size]
        lines.append(f"  {size:,} in calibration, {supported}: {first_few(members, 3)}")
    if sizes[LISTED_SIZES:]:
        lines.append(f"  and so on: n of them support ε ≥ {'1 − δ^(1/n)' if options.delta else '1/(n + 1)'}")
    return "\n".join(lines)
