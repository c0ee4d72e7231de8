"""The adaptive ε keeps its bound."""

import numpy as np
import pytest

from jaxcore import shift


@pytest.mark.parametrize("batch", [1, 20])
@pytest.mark.parametrize("p", [0.0, 1.0, "just under"])
def test_the_adaptive_bound_holds_against_an_adversary_and_not_with_epsilon_clipped(p, batch):
    adaptive, clipped, clipped_errors = shift.AdaptiveEpsilon(0.1, gamma=0.05), 0.1, 0
    for _ in range(1000):
        chosen = np.clip(adaptive.current, 0, 1) if p == "just under" else p
        adaptive.update(~adaptive.sets(np.full(batch, chosen)))
        assert abs(adaptive.error - 0.1) <= adaptive.bound == pytest.approx((18 + batch) / adaptive.steps)
        missed = p == "just under" or p <= clipped
        clipped, clipped_errors = (
            np.clip(clipped + 0.05 * (0.1 - missed), 0.01, 0.99),
            clipped_errors + missed,
        )
    assert abs(clipped_errors / 1000 - 0.1) > adaptive.bound


def test_the_adaptive_epsilon_follows_its_recursion():
    p_values, epsilon, expected = np.random.default_rng(0).random(300) ** 3, 0.1, []
    for p in p_values:
        expected.append(epsilon)
        epsilon += 0.03 * (0.1 - (p <= epsilon))
    assert shift.AdaptiveEpsilon(0.1, 0.03).replay(p_values) == pytest.approx(expected)
