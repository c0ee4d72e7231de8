"""A stream that turns from clean to shifted, as the monitor and the adaptive ε meet it."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.analysis.exam import Exam
from jaxcore.conformal import Predictor
from jaxcore.settings.calls import FALSE_ALARM
from jaxcore.shift import Monitor

MOST_EACH = 1000
GAMMA = Fraction(1, 50)


class Stream(NamedTuple):
    before: Int[np.ndarray, " before"]  # rows of the clean set
    after: Int[np.ndarray, " after"]  # rows of the shifted one

    def joined(self, clean: Any, shifted: Any) -> np.ndarray:
        """The stream's entries of two arrays that have one for each row of the two sets."""
        return np.concatenate([clean[self.before], shifted[self.after]])


def seeded_stream(clean: Exam, shifted: Exam, seed: int) -> Stream:
    """Half the clean test examples, then shifted ones. No picture comes twice, and no unit does."""
    rng = np.random.default_rng(seed)
    rows = clean.cohort.cases.one_a_unit()
    before, after = np.split(rng.permutation(rows), [len(rows) // 2])
    if shifted is not clean and not shifted.run.corruption:  # so it has other pictures
        after = rng.permutation(shifted.cohort.cases.one_a_unit())
    return Stream(before[:MOST_EACH], after[:MOST_EACH])


def watched(fitted: Predictor, logits: Float[np.ndarray, "t k"], seed: int) -> dict[str, Any]:
    """Run the monitor over a stream, whose examples are unrelated: its evidence, and any alarm."""
    monitor = Monitor(fitted, FALSE_ALARM, seed=seed)
    return {"evidence": np.float32(monitor.update(logits, unrelated=True)), "alarm": monitor.alarm}


def adapted(
    p_values: Float[np.ndarray, "t k"], labels: Int[np.ndarray, " t"], epsilons: Sequence[Fraction]
) -> tuple[Bool[np.ndarray, "t e"], Int[np.ndarray, "t e"]]:
    """What `AdaptiveEpsilon` gives, for every target at once: each step's miss, and its set's size."""
    top, bottom = np.array([epsilon.as_integer_ratio() for epsilon in epsilons]).T
    missed = np.empty((len(labels), len(epsilons)), bool)
    sizes = np.empty(missed.shape, np.int32)
    errors = np.zeros_like(top)
    patience = int(1 / GAMMA)
    for t, ascending in enumerate(np.sort(p_values)):
        # One division of integers, so that a p-value equal to ε_t compares as equal.
        current = (top * (patience + t) - errors * bottom) / (patience * bottom)
        missed[t] = p_values[t, labels[t]] <= current
        sizes[t] = len(ascending) - ascending.searchsorted(current, "right")
        errors += missed[t]
    return missed, sizes
