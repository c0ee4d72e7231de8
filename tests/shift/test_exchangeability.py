"""The two-sample test keeps its level, and sees a shift."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

from jaxcore import shift
from jaxcore.shift.changes import class_test
from jaxcore.shift.levels import Reference
from tests.support import seeded, slow
from tests.support.chance import too_often
from tests.support.streams import drawn


@slow
@pytest.mark.parametrize("values", [None, 3, 12])
def test_the_test_keeps_its_level_and_ranking_ties_by_row_does_not(values):
    rng, ours, naive = np.random.default_rng(0), [], []
    for _ in range(400):
        logits = drawn(rng, 160, values)
        ours.append(shift.exchangeability_test(logits[:100], logits[100:]).p_value)
        ranks = logits[:, 0].argsort(kind="stable").argsort()
        naive.append(stats.ks_2samp(ranks[:100], ranks[100:]).pvalue)
    for level in (0.01, 0.05, 0.2):
        assert not too_often(np.sum(np.array(ours) <= level), 400, level)
    assert too_often(np.sum(np.array(naive) <= 0.05), 400, 0.05) == (values is not None)


@pytest.mark.parametrize("odds", [[1, 2, 3, 4, 5, 6, 7, 8, 9], [1, 1, 1, 2, 2, 3, 3, 3, 3], [2] * 9])
def test_over_every_split_the_p_value_is_no_smaller_than_its_own_tail(odds):
    logits = np.array([[value, 0] for value in odds], np.float32) + 2
    tests = [
        shift.exchangeability_test(np.delete(logits, new, axis=0), logits[list(new)])
        for new in itertools.combinations(range(9), 4)
    ]
    distances = np.array([one.distance for one in tests])
    tails = np.array([np.mean(distances >= one - 1e-9) for one in distances])
    p_values = np.array([one.confidence_p_value for one in tests])
    assert (p_values >= tails - 1e-9).all()
    assert len(set(odds)) < 9 or p_values == pytest.approx(tails)


@pytest.mark.parametrize("factor", [0.7, 1.4])
def test_the_test_sees_less_and_more_confidence(factor):
    logits, _ = seeded(1500, 10)
    found = shift.exchangeability_test(logits[:1000], factor * logits[1000:])
    assert found.p_value < 1e-6
    assert found.new_top == pytest.approx(special.softmax(factor * logits[1000:], 1).max(1).mean(), abs=1e-4)


def test_last_bits_do_not_part_tied_rows():
    logits = drawn(np.random.default_rng(0), 2000, 3)
    assert shift.exchangeability_test(logits, np.nextafter(logits, np.float32(9))).p_value == 1


@pytest.mark.parametrize("old", [[40, 50, 3, 0], [900, 5, 0, 0], [1, 1, 1, 1]])
def test_the_class_test_is_fishers_with_bonferroni(old):
    new = np.array([9, 12, 7 * (old[2] > 0), 0])
    tails = [
        stats.fisher_exact([[a, sum(old) - a], [b, new.sum() - b]], side).pvalue
        for a, b in zip(old, new, strict=True)
        for side in ("less", "greater")
    ]
    present = np.count_nonzero(old + new)
    found = class_test(
        Reference(np.zeros(1, int), np.array(old), list("abcd"), {}), np.arange(4).repeat(new), 0
    )
    assert found[0] == pytest.approx(min(1, 2 * min(tails) * (present if present > 2 else 1)))
