"""Coverage under other splits, against predictors that are fitted on each."""

import numpy as np
import pytest

import jaxcore
from jaxcore.conformal import Method, Panel, Scoring, Target, grid
from jaxcore.conformal.resplits import draw_test_sets
from tests.support import slow, tied


@slow
@pytest.mark.parametrize("never_empty", [False, True])
@pytest.mark.parametrize(
    ("score", "predictor", "smoothed"),
    [
        ("aps", "marginal", False),
        ("negprob", "class-conditional", False),
        ("raps", "class-conditional", True),
    ],
)
def test_resplits_measure_the_sets_of_a_predictor_fitted_on_each(score, predictor, smoothed, never_empty):
    (logits, labels), names = tied(300, leaves=12), np.array([f"example {row}" for row in range(300)])
    method = Method(Scoring(score), predictor, smoothed, Target(never_empty=never_empty))
    panel = Panel([method], logits, labels, "abcd", np.arange(200), np.arange(200, 300), names.tolist())
    splits = list(map(np.flatnonzero, panel.test_sets(method.id, 6)))
    assert len({tuple(sorted(test)) for test in splits}) == 6
    for test, errors in zip(splits, panel.resplit_errors(method.id, 6, grid(20)), strict=True):
        assert predictor == "marginal" or sorted(labels[np.unique(test)]) == sorted(labels[200:])
        rest = np.setdiff1d(np.arange(300), test)
        fitted = jaxcore.conformalize(
            logits[rest], labels[rest], score, predictor, smoothed=smoothed, names=names[rest]
        )
        found = fitted.outcomes(
            logits[test], labels[test], grid(20), never_empty=never_empty, names=names[test]
        )
        assert errors.tolist() == (~found.covered).sum(axis=0).tolist()


def test_resplits_count_alike_by_threshold_and_by_example():
    """A few ε take the one way and many the other. The rare class is a group of its own."""
    logits, labels = tied(3000, leaves=40)
    labels = np.where((labels == 3) & (np.arange(3000) % 200 > 0), 0, labels)
    method = Method(Scoring("raps"), "clustered", False, Target())
    panel = Panel([method], logits, labels, "abcd", np.arange(2400), np.arange(2400, 3000))
    cluster = panel.fitted[method.id].groups.of_class.tolist()
    assert cluster.count(cluster[3]) == 1
    few, many = (panel.resplit_errors(method.id, 8, grid(steps)) for steps in (10, 1000))
    np.testing.assert_array_equal(few, many[:, ::100])
    assert len(set(few[:, 5])) > 1


def test_resplits_of_more_rows_than_21_bits_count_keep_each_groups_size():
    group = np.arange(2**21 + 3000) % 3 * 1000
    (test,) = draw_test_sets(group, 3000, 1, seed=0)
    assert np.unique(group[test], return_counts=True)[1].tolist() == [1000] * 3
    assert np.flatnonzero(test).mean() == pytest.approx(len(group) / 2, rel=0.05)
