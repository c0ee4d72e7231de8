"""A verdict says No when the promise fails, seldom when it holds, and neither where it cannot know."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import betabinom

import jaxcore
from jaxcore.analysis.verdicts import Answer, Evidence, judge
from jaxcore.conformal import Method, Scoring, Target
from tests.support import seeded

CLASSES = 5


def class_conditional(rng, epsilon, n, m, shift=0.0, decimals=6):
    """Evidence from plain NumPy: n calibration and m test scores a class, the latter moved by `shift`."""
    cutoff = int(Fraction(str(epsilon)) * (n + 1))
    calibration = rng.standard_normal((CLASSES, 1, n)).round(decimals)
    test = (rng.standard_normal((CLASSES, m, 1)) + np.reshape(shift, (-1, 1, 1))).round(decimals)
    covered = ((calibration >= test).sum(axis=2) + 1 > cutoff).sum(axis=1)
    one = betabinom.pmf(np.arange(m + 1), m, cutoff, n + 1 - cutoff) if cutoff else np.eye(m + 1)[0]
    cdf = np.cumsum(np.fft.irfft(np.fft.rfft(one, 2 * CLASSES * m) ** CLASSES))
    low, high = np.searchsorted(cdf[: CLASSES * m], [0.025, 0.975]) / (CLASSES * m)
    tested = np.full(CLASSES, m)
    tails = one[::-1].cumsum()[covered]
    readings = np.where(tails * CLASSES < 0.05, 2, tails < 0.025)
    error = 1 - covered.sum() / tested.sum()
    return Evidence(
        method=Method(Scoring(), "class-conditional", False, Target(epsilon)),
        classes=tuple("abcde"),
        epsilon=epsilon,
        calibrated=CLASSES * n,
        total=CLASSES * m,
        error=error,
        overall_error=error,
        low=low,
        high=high,
        tested=tested,
        coverage=covered / m,
        readings=readings,
        all_full=not cutoff,
    )


@pytest.mark.parametrize("decimals", [6, 1])
def test_a_valid_method_seldom_gets_a_no(decimals):
    rng = np.random.default_rng(0)
    found = [class_conditional(rng, 0.1, 99, 80, decimals=decimals) for _ in range(400)]
    assert np.mean([judge(one).answer == Answer.NO for one in found]) <= 0.075
    # The naive verdict, No whenever some class is under its target, would cry wolf.
    assert np.mean([(one.coverage < 0.9).any() for one in found]) > 0.5


def test_a_shift_gets_a_no_even_in_one_class():
    rng = np.random.default_rng(0)
    assert all(judge(class_conditional(rng, 0.1, 99, 80, 0.8)).answer == Answer.NO for _ in range(20))
    hidden = class_conditional(rng, 0.1, 99, 80, [1.0, -1, -1, -1, -1])
    verdict = judge(hidden)
    assert verdict.answer == Answer.NO
    marginal = judge(replace(hidden, method=replace(hidden.method, predictor="marginal")))
    assert marginal.answer == Answer.YES


@pytest.mark.parametrize(("epsilon", "n", "m"), [(0.1, 99, 4), (0.01, 98, 80)])
def test_too_few_is_never_a_yes(epsilon, n, m):
    rng = np.random.default_rng(0)
    verdicts = [judge(class_conditional(rng, epsilon, n, m)) for _ in range(30)]
    assert Answer.YES not in {verdict.answer for verdict in verdicts}
    assert verdicts[0].answer == Answer.TOO_FEW


def test_the_worst_class_is_not_one_that_is_merely_small():
    test_labels = np.repeat([0, 1, 2, 3], [1, 500, 10, 10])
    missed = np.concatenate(
        [np.arange(size) < misses for size, misses in ((1, 1), (500, 100), (10, 3), (10, 0))]
    )
    test_logits = np.where(missed, -9, 9)[:, None] * np.eye(5)[test_labels]
    test_logits += np.random.default_rng(0).normal(size=test_logits.shape)
    study = jaxcore.evaluate(
        *seeded(3000, 5), test=test_logits, test_labels=test_labels, score="lac", predictor="marginal"
    )
    assert [row["name"] for row in study.summary["worst_classes"]] == ["class 1", "class 0", "class 2"]
