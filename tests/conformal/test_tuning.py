"""λ fitted on a part of its own."""

import numpy as np
import pytest
from scipy.special import softmax

import jaxcore
from jaxcore.scores import SCORES
from tests.support import seeded, slow


def by_hand(score, logits, labels, lam, k_reg):
    """Labels in all the unrandomized marginal sets at ε = 0.1, calibrated on the same examples."""
    p, ranks = -np.sort(-softmax(np.float64(logits), axis=1)), np.arange(1, logits.shape[1] + 1)
    every = (
        p.cumsum(1) + lam * np.maximum(ranks - k_reg, 0) if score == "raps" else p[:, :1] + lam * (ranks - 1)
    )
    true = every[np.arange(len(p)), true_ranks(logits, labels) - 1]
    return (every <= np.sort(true)[len(p) - (len(p) + 1) // 10]).sum()


def true_ranks(logits, labels):
    return (logits >= logits[np.arange(len(labels)), labels, None]).sum(axis=1)


@slow
@pytest.mark.parametrize("score", ["raps", "saps"])
def test_the_smallest_sets_on_the_tuning_part_decide(score):
    logits, labels = seeded(2000, 12, signal=2)
    settings = {"score": score, "predictor": "marginal", "randomized": False, f"{score}_lambda": "fit"}
    study = jaxcore.evaluate(logits, labels, **settings)
    calibration, test, tuning = study.parts[:3]
    assert (len(calibration), len(test), len({*calibration, *test, *tuning})) == (1600, 400, 2000)
    assert study.predictor().examples == 1280
    scoring, ranks = study.predictor().scoring, true_ranks(logits[tuning], labels[tuning])
    sizes = {
        lam: by_hand(score, logits[tuning], labels[tuning], lam, scoring.k_reg) for lam in SCORES[score].lams
    }
    assert sizes[scoring.lam] == min(sizes.values()) < max(sizes.values())
    if score == "raps":
        assert np.mean(ranks < scoring.k_reg) < 0.9 <= np.mean(ranks <= scoring.k_reg)
    # Nothing outside the tuning part has a say.
    logits[np.setdiff1d(np.arange(2000), tuning)] *= 3
    assert jaxcore.evaluate(logits, labels, **settings).predictor().scoring == scoring


def test_conformalize_spends_a_fifth_and_keeps_a_given_k_reg():
    logits, labels = seeded(1000, 12, signal=4)
    fitted = jaxcore.conformalize(logits, labels, "raps", "marginal", lam="fit")
    assert (fitted.group_sizes[0], fitted.scoring.k_reg) == (800, 1)
    assert jaxcore.conformalize(logits, labels, "raps", lam="fit", k_reg=5).scoring.k_reg == 5
    with pytest.raises(jaxcore.InputError, match="no other score has a λ"):
        jaxcore.conformalize(logits, labels, "aps", lam="fit")


def test_an_unused_score_costs_no_examples():
    study = jaxcore.evaluate(*seeded(500, 12), score="raps", predictor="marginal", saps_lambda="fit")
    assert not len(study.parts.tuning)
