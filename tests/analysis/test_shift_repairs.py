"""The Shift page's repairs, against the library and against brute force."""

from fractions import Fraction

import numpy as np
import pytest

from jaxcore import shift
from jaxcore.analysis.shift import recalibration, stream


def test_the_pages_adaptive_epsilon_is_the_librarys():
    rng, epsilons = np.random.default_rng(0), [Fraction(1, 10), Fraction(1, 2)]
    p_values, labels = rng.integers(1, 11, size=(300, 4)) / 50, rng.integers(4, size=300)
    missed, sizes = stream.adapted(p_values, labels, epsilons)
    for step, epsilon in enumerate(epsilons):
        adaptive = shift.AdaptiveEpsilon(float(epsilon), float(stream.GAMMA))
        for t, row in enumerate(p_values):
            members = adaptive.sets(row)
            assert (missed[t, step], sizes[t, step]) == (not members[labels[t]], members.sum())
            adaptive.update(missed[t, step])


def test_recalibration_is_judged_on_the_other_examples_as_brute_force_does():
    rng, epsilons = np.random.default_rng(0), [Fraction(0), Fraction(1, 5), Fraction(1)]
    scores, labels = rng.integers(12, size=(40, 3)), rng.integers(3, size=40)
    true = scores[np.arange(40), labels]
    (found,) = recalibration.recalibrated((true >= scores[..., None]).sum(axis=2) + 1, labels, epsilons, 7)
    rng, figures = np.random.default_rng(7), []
    for _ in range(recalibration.DRAWS):
        chosen = rng.choice(40, 10, replace=False)
        others = np.setdiff1d(np.arange(40), chosen)
        p_values = ((true[chosen] >= scores[others, :, None]).sum(axis=2) + 1) / 11
        sets = p_values[..., None] > np.array(epsilons, float)
        figures.append([sets[np.arange(30), labels[others]].mean(axis=0), sets.sum(axis=1).mean(axis=0)])
    assert np.array([found["coverage"], found["mean_size"]]) == pytest.approx(np.mean(figures, axis=0))
    assert found["coverage"][1] >= 0.8
