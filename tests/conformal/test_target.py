"""Cutoffs, δ and an ε for each class: by simulation, and against the definitions."""

from fractions import Fraction
from math import comb

import jax
import numpy as np
import pytest

import jaxcore
from jaxcore.conformal import Target
from tests.support import (
    patients,
    simulation,
    slow,
    tied,
)


@simulation
def test_each_class_is_in_the_band_of_its_own_epsilon():
    errors, naive, tested = np.zeros(4), np.zeros(4), np.zeros(4)
    for seed in range(30):
        fitted, (new, truth) = (
            jaxcore.conformalize(*tied(3000, 12, seed), "aps", seed=seed),
            tied(1000, 12, 99 + seed),
        )
        for total, own in ((errors, {2: 0.01, "class 0": 0.3}), (naive, None)):
            total += np.bincount(
                truth, ~np.asarray(fitted.sets(new, 0.1, class_epsilon=own))[np.arange(1000), truth]
            )
        tested += np.bincount(truth)
    targets = np.array([0.3, 0.1, 0.01, 0.1])
    margin = 4 * np.sqrt(targets * (1 - targets) / tested * 4 / 3)
    assert (np.abs(errors / tested - targets) < margin).all()
    assert (np.abs(naive / tested - targets) < margin).tolist() == [False, True, False, True]
    chance, audit = (
        fitted.chance(truth, 0.1, class_epsilon={2: 0.01}),
        fitted.audit(new, truth, 0.1, class_epsilon={2: 0.01}),
    )
    rates = np.array([0.1, 0.1, 0.01, 0.1])
    assert chance.error[0] == pytest.approx(rates[truth].mean(), abs=0.002)
    assert audit.covgap[0] == pytest.approx(
        100 * np.abs(audit.class_covered[:, 0] / audit.class_tested - 1 + rates).mean()
    )


def test_cutoffs_with_confidence():
    sizes = np.array([28, 29, 48, 100, 1000, 8000])
    assert Target(delta=0.05).cutoffs([0.1], sizes, 8000, False)[:, 0].tolist() == [0, 1, 2, 5, 85, 756]
    for epsilon, delta in [("0.5", "0.5"), ("0.1", "0.01"), ("0.25", "0.25"), ("0", "0.1"), ("0.9", "0.1")]:
        e, target, expected = Fraction(epsilon), Target(delta=float(delta)), []
        for n in range(70):
            cdf = np.cumsum([comb(n, k) * e**k * (1 - e) ** (n - k) for k in range(n + 1)])
            expected.append(int((cdf <= Fraction(delta)).sum()))
        assert target.cutoffs([e], np.arange(70), 70, False)[:, 0].tolist() == expected
        assert not e or target.needed(e) == expected.count(0)


@slow
@pytest.mark.parametrize("each", [1, 8])
@simulation
def test_true_coverage_falls_short_in_at_most_delta_of_data_sets(each):
    population, truth, *_ = patients(20_000, seed=10**6, each=1, mixed=False)
    scores = np.asarray(jaxcore.conformalize(population[:9], truth[:9], "ratio").scores(population))[
        np.arange(20_000), truth
    ]
    short = []
    for seed in range(200):
        z, y, unit, _ = patients(150, seed, each, mixed=False)
        fitted = jaxcore.conformalize(z, y, "ratio", "marginal", units=unit, seed=seed)
        # Without δ; or with it, but counting images.
        naive = (
            fitted.thresholds(0.1)
            if each == 1
            else jaxcore.conformalize(z, y, "ratio", "marginal").thresholds(0.1, delta=0.1)
        )
        short.append(
            [np.mean(scores <= float(limit[0])) < 0.9 for limit in (fitted.thresholds(0.1, delta=0.1), naive)]
        )
    ours, naive = np.mean(short, axis=0)
    assert ours <= 0.1 < 0.15 < naive


def test_cutoffs_are_exact_floors():
    sizes = np.concatenate([np.arange(2000), [47_999, 999_999, 1_999_999]]).astype(np.int32)
    typed = [f"{step / 100:.2f}" for step in range(101)] + ["0.001", "1e-6", "0.123456789", "1/3"]
    given = [Fraction(text) if "/" in text else float(text) for text in typed]
    expected = [[int(Fraction(text) * (int(n) + 1)) for text in typed] for n in sizes]
    np.testing.assert_array_equal(Target().cutoffs(given, sizes, 1_999_999, False), expected)
    traced = jax.jit(lambda sizes: Target().cutoffs(given, sizes, 1999, False))(sizes[:2000])
    np.testing.assert_array_equal(traced, expected[:2000])
