"""A stream that turns from clean to shifted, as the monitor and the adaptive ε meet it."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.analysis.exam import Exam
from jaxcore.conformal import Predictor
from jaxcore.shift import AdaptiveEpsilon, Monitor

MOST_EACH = 1000
FALSE_ALARM = 0.01
GAMMA = Fraction(1, 50)


class Stream(NamedTuple):
    before: Int[np.ndarray, " before"]  # rows of the clean set
    after: Int[np.ndarray, " after"]  # rows of the shifted one

    def of(self, clean: Any, shifted: Any) -> np.ndarray:
        return np.concatenate([clean[self.before], shifted[self.after]])


def seeded_stream(clean: Exam, one: Exam, seed: int) -> Stream:
    """Half the test examples, and then others. No picture comes twice, and one stands for each unit."""
    rng, rows = np.random.default_rng(seed), clean.cohort.cases.one_a_unit()
    before, after = np.split(rng.permutation(rows), [len(rows) // 2])
    after = after if one is clean or one.run.corruption else rng.permutation(one.cohort.cases.one_a_unit())
    return Stream(before[:MOST_EACH], after[:MOST_EACH])


def watched(fitted: Predictor, logits: Float[np.ndarray, "t k"], seed: int) -> dict[str, Any]:
    """The monitor's course over unrelated examples, as a predictor's own reference is."""
    monitor = Monitor(replace(fitted, method=replace(fitted.method, unit="")), FALSE_ALARM, seed=seed)
    return {"evidence": np.float32(monitor.update(logits)), "alarm": monitor.alarm}


def adapted(
    p_values: Float[np.ndarray, "t k"], labels: Int[np.ndarray, " t"], epsilons: Sequence[Fraction]
) -> tuple[Bool[np.ndarray, "t e"], Int[np.ndarray, "t e"]]:
    """What `AdaptiveEpsilon` gives, for every target at once: each step's miss, and its set's size."""
    top, bottom = np.array([one.as_integer_ratio() for one in epsilons]).T
    missed, sizes = (np.empty((len(labels), len(top)), kind) for kind in (bool, np.int32))
    errors, patience = np.zeros_like(top), int(1 / GAMMA)
    for t, (row, truth) in enumerate(
        zip(np.sort(p_values), p_values[np.arange(len(labels)), labels], strict=True)
    ):
        # One division of integers, so that a p-value equal to ε_t compares as equal.
        current = (top * (patience + t) - errors * bottom) / (patience * bottom)
        missed[t], sizes[t] = truth <= current, len(row) - row.searchsorted(current, "right")
        errors += missed[t]
    return missed, sizes


def adaptive_bounds(steps: int, epsilons: Sequence[Fraction]) -> list[float]:
    return [AdaptiveEpsilon(float(one), float(GAMMA), steps).bound for one in epsilons]
