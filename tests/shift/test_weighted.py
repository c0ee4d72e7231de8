"""Weighted p-values keep their promise under a known shift."""

from fractions import Fraction

import numpy as np
import pytest

from jaxcore import shift
from tests.support.chance import too_often


@pytest.mark.parametrize("shape", [(6,), (6, 4), (1, 4)])
def test_weighted_p_values_equal_brute_force(shape):
    rng = np.random.default_rng(0)
    known, new = rng.integers(6, size=30), rng.integers(-1, 7, size=(6, 4))
    weights, own = rng.integers(5, size=30), rng.integers(5, size=shape)
    found = shift.weighted_p_values(known, new, weights, own)
    for (row, label), score in np.ndenumerate(new):
        w = int(np.broadcast_to(own.reshape(len(own), -1), new.shape)[row, label])
        exact = Fraction(int(weights[known >= score].sum()) + w, int(weights.sum()) + w)
        assert found[row, label] == pytest.approx(float(exact), rel=1e-12)


def test_equal_weights_give_plain_p_values_to_the_last_bit():
    found = shift.weighted_p_values(np.arange(9), np.arange(10), np.full(9, 0.3), np.full(10, 0.3))
    assert found.tolist() == [count / 10 for count in range(10, 0, -1)]


def test_weights_cover_under_a_known_shift_and_plain_p_values_do_not():
    rng, ours, naive = np.random.default_rng(0), 0, 0
    old, new = np.array([0.8, 0.15, 0.05]), np.array([0.2, 0.3, 0.5])
    for _ in range(2000):
        kinds = np.append(rng.choice(3, 100, p=old), rng.choice(3, p=new))
        scores, weights = np.round(rng.normal(kinds), 1), (new / old)[kinds]
        ours += shift.weighted_p_values(scores[:-1], scores[-1:], weights[:-1], weights[-1:])[0] <= 0.1
        naive += (np.sum(scores[:-1] >= scores[-1]) + 1) / 101 <= 0.1
    assert ours > 50
    assert not too_often(ours, 2000, 0.1)
    assert too_often(naive, 2000, 0.1)
