"""What ECE a perfectly calibrated model would show."""

import numpy as np
import pytest

from jaxcore.calibration.bins import bin_forecasts, nearly_normal, width_edges
from jaxcore.calibration.perfect import if_perfect
from tests.support import slow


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
