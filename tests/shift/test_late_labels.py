"""The adaptive ε, when labels come late."""

import numpy as np
import pytest

from jaxcore import shift


@pytest.mark.parametrize("delay", [1, 50, 500])
def test_the_adaptive_bound_holds_when_labels_come_late(delay):
    adaptive, waiting, rng = shift.AdaptiveEpsilon(0.05, 0.005), [], np.random.default_rng(0)
    for step in range(5000):
        waiting.append(not adaptive.sets(rng.random() * (0.01 if step // 700 % 2 else 1)))
        if len(waiting) == delay:
            adaptive.update(waiting.pop(0))
            assert abs(adaptive.error - 0.05) <= adaptive.bound
