"""The interval of the difference between two models' set sizes."""

from fractions import Fraction

import numpy as np
import pytest

from jaxcore.analysis.differences import size_differences
from jaxcore.analysis.options import Options
from jaxcore.analysis.study import run_study
from jaxcore.data.classes import numbered
from jaxcore.data.run import Run
from tests.support import seeded, slow

LOGITS, LABELS = seeded(1000, 12)
WEAKER = LOGITS + 1.5 * np.random.default_rng(1).standard_normal(LOGITS.shape, np.float32)


def difference_on(models, labels, tests, meta=None, **options):
    """Each predictor's difference and paired sizes, with the last rows as the test set."""
    options = Options(scores=["negprob"], predictors=["marginal", "class-conditional"], **options)
    is_test = np.arange(len(labels)) >= len(labels) - tests
    runs = [
        Run(logits=one, labels=labels, classes=numbered(12), is_test=is_test, meta=meta or {})
        for one in models
    ]
    a, b = (run_study("", one, options, [Fraction(1, 10)]) for one in runs)
    found = size_differences([a.test, b.test])[1][0]
    return [
        (found[name], b.sets[name].outcomes.sizes - np.float64(a.sets[name].outcomes.sizes))
        for name in a.trials
    ]


@slow
def test_the_interval_seldom_tells_equal_models_apart():
    ours, naive = [], []
    for seed in range(60):
        (logits, labels), rng = seeded(1000, 12, seed, balanced=True), np.random.default_rng(seed + 100)
        # Rounding makes ties.
        models = np.float32(logits + rng.standard_normal((2, *logits.shape))).round(1)
        for found, paired in difference_on(models, labels, 500):
            ours.append(found.low > 0 or found.high < 0)
            naive.append(abs(paired.mean()) > 1.96 * paired.std() / 500**0.5)
    assert np.mean(ours) <= 0.08 < 0.25 < np.mean(naive)


def test_the_interval_is_nothing_for_one_model_and_counts_units():
    for found, _ in difference_on([LOGITS, LOGITS], LABELS, 500):
        assert (found.low, found.high) == pytest.approx((0, 0), abs=1e-6)
    # Three copies of each image tell no more than one.
    copies = np.arange(1000).repeat(3)
    meta, models = {"patient": list(map(str, copies))}, [LOGITS[copies], WEAKER[copies]]
    by_unit = difference_on(models, LABELS[copies], 1500, meta, unit="patient")
    for (found, _), (expected, _) in zip(by_unit, difference_on([LOGITS, WEAKER], LABELS, 500), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-9)
