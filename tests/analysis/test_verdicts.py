"""A verdict says No when the promise fails, seldom when it holds, and neither where it cannot know."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import betabinom

from jaxcore.analysis.verdicts import Answer, Evidence, judge
from jaxcore.conformal import Method, Scoring, Target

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
    assert (verdict.answer, verdict.worst_class) == (Answer.NO, 0)
    marginal = judge(replace(hidden, method=replace(hidden.method, predictor="marginal")))
    assert marginal.answer == Answer.YES


@pytest.mark.parametrize(("epsilon", "n", "m"), [(0.1, 99, 4), (0.01, 98, 80)])
def test_too_few_is_never_a_yes(epsilon, n, m):
    rng = np.random.default_rng(0)
    verdicts = [judge(class_conditional(rng, epsilon, n, m)) for _ in range(30)]
    assert Answer.YES not in {verdict.answer for verdict in verdicts}
    assert verdicts[0].answer == Answer.TOO_FEW


def test_the_worst_class_is_not_one_that_is_merely_small():
    tested = np.array([1, 500, 10, 10, 0])
    coverage = np.array([0, 400, 5, 10, 0]) / np.maximum(tested, 1)
    evidence = class_conditional(np.random.default_rng(0), 0.1, 99, 80)
    evidence = replace(evidence, tested=tested, coverage=coverage, readings=np.array([0, 2, 1, 0, 0]))
    assert evidence.worst_classes == [1, 0, 2]
