"""A verdict says No when the promise fails, seldom when it holds, and neither where it cannot know."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import betabinom

from jaxcore.analysis.verdicts import Answer, Evidence, judge
from jaxcore.calibration.bins import bin_forecasts, nearly_normal, width_edges
from jaxcore.calibration.perfect import if_perfect
from jaxcore.conformal import Method, Scoring, Target
from tests.support import slow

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


@pytest.mark.parametrize("reading", ["top-label", "all-class"])
def test_a_perfect_models_ece_matches_labels_drawn_from_it(reading):
    rng = np.random.default_rng(0)
    probabilities = np.sort(rng.multinomial(10, [0.6, 0.3, 0.1], size=300))[:, ::-1] / 10
    kept = slice(1 if reading == "top-label" else 3)

    def binned(truth):
        hits = rng.multinomial(1, truth / truth.sum(axis=1, keepdims=True)).astype(bool)
        return bin_forecasts(probabilities[:, kept], hits[:, kept], width_edges(15))

    honest = [binned(probabilities) for _ in range(200)]
    eces, perfect = [one.reliability().ece for one in honest], if_perfect(honest[0], 2000, 0)
    assert perfect.mean == pytest.approx(np.mean(eces), rel=0.08)
    assert perfect.high == pytest.approx(np.quantile(eces, 0.95), rel=0.12)
    assert np.mean([if_perfect(one, 99, seed).distinct for seed, one in enumerate(honest)]) <= 0.09
    # The naive test, a bootstrap interval that excludes 0, finds a fault in every one.
    assert all(one.ece_interval(0.95, 50, 0)[0] > 0 for one in honest[:10])
    assert if_perfect(binned(probabilities**0.3), 99, 0).distinct


@slow
@pytest.mark.parametrize("reading", ["top-label", "all-class"])
def test_with_many_examples_the_normal_limit_says_the_same(reading):
    rng = np.random.default_rng(0)
    probabilities = np.sort(rng.multinomial(20, [0.5, 0.3, 0.2], size=6000))[:, ::-1] / 20
    kept = slice(1 if reading == "top-label" else 3)
    hits = (rng.multinomial(1, probabilities).astype(bool) for _ in range(400))
    honest = [bin_forecasts(probabilities[:, kept], one[:, kept], width_edges(15)) for one in hits]
    assert nearly_normal(
        (honest[0].mass * (1 - honest[0].mass)).sum() / 2 * (1 + (reading == "top-label")), 15
    )
    eces, perfect = [one.reliability().ece for one in honest], if_perfect(honest[0], 4000, 0)
    assert (perfect.mean, perfect.high) == pytest.approx((np.mean(eces), np.quantile(eces, 0.95)), rel=0.06)
    assert 0.02 <= np.mean([if_perfect(one, 199, seed).distinct for seed, one in enumerate(honest)]) <= 0.08
    first, rows = honest[0], rng.integers(6000, size=(600, 6000))
    again = [
        bin_forecasts(first.mass[some], first.hits[some], first.edges).reliability().ece for some in rows
    ]
    assert first.ece_interval(0.9, 4000, 0) == pytest.approx(np.quantile(again, [0.05, 0.95]), rel=0.08)


def test_a_model_that_is_nearly_sure_is_not_judged_by_the_normal_limit():
    """Two misses where half a one is expected happen 9 times in 100, which that limit would put at 3."""
    values, hits = np.full((5000, 1), 0.9999), np.arange(5000)[:, None] >= 2
    assert if_perfect(bin_forecasts(values, hits, width_edges(15)), 4000, 0).p_value == pytest.approx(
        0.09, abs=0.015
    )
