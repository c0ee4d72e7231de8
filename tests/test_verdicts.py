"""A verdict says No when the promise fails, seldom when it holds, and neither where it cannot know."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import betabinom

from jaxcore.analysis.verdicts import Answer, Evidence, judge, worst_classes
from jaxcore.calibration.bins import bin_forecasts, width_edges
from jaxcore.calibration.perfect import if_perfect
from jaxcore.conformal import CLASS_CONDITIONAL, MARGINAL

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
    tested, cutoffs = np.full(CLASSES, m), np.full(CLASSES, float(cutoff))
    tails = one[::-1].cumsum()[covered]
    readings = np.where(tails * CLASSES < 0.05, 2, tails < 0.025)
    return Evidence(epsilon, low, high, tested, covered, readings, cutoffs, CLASSES * n, CLASS_CONDITIONAL)


@pytest.mark.parametrize("decimals", [6, 1])
def test_a_valid_method_seldom_gets_a_no(decimals):
    rng = np.random.default_rng(0)
    found = [class_conditional(rng, 0.1, 99, 80, decimals=decimals) for _ in range(400)]
    assert np.mean([judge(one).answer == Answer.NO for one in found]) <= 0.075
    # The naive verdict, No whenever some class is under its target, would cry wolf.
    assert np.mean([(one.covered < 72).any() for one in found]) > 0.5


def test_a_shift_gets_a_no_even_in_one_class():
    rng = np.random.default_rng(0)
    assert all(judge(class_conditional(rng, 0.1, 99, 80, 0.8)).answer == Answer.NO for _ in range(20))
    hidden = class_conditional(rng, 0.1, 99, 80, [1.0, -1, -1, -1, -1])
    verdict = judge(hidden)
    assert (verdict.answer, verdict.worst_class) == (Answer.NO, 0)
    assert "The worst class is <a>, with" in "<a>".join(verdict.worst)
    marginal = judge(hidden._replace(grouping=MARGINAL))
    assert marginal.answer == Answer.YES
    assert "promises nothing for a single class" in marginal.worst[1]


@pytest.mark.parametrize(
    ("epsilon", "n", "m", "words"), [(0.1, 99, 4, "could hide"), (0.01, 98, 80, "takes 99")]
)
def test_too_few_is_never_a_yes(epsilon, n, m, words):
    rng = np.random.default_rng(0)
    verdicts = [judge(class_conditional(rng, epsilon, n, m)) for _ in range(30)]
    assert Answer.YES not in {verdict.answer for verdict in verdicts}
    assert words in verdicts[0].reason + verdicts[0].caution


def test_the_worst_class_is_not_one_that_is_merely_small():
    tested, covered = np.array([1, 500, 10, 10, 0]), np.array([0, 400, 5, 10, 0])
    assert worst_classes(covered / np.maximum(tested, 1), tested, np.array([0, 2, 1, 0, 0])).tolist() == [
        1,
        0,
        2,
    ]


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
