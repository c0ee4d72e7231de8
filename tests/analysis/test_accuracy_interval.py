"""The interval of the accuracy, where examples come in units."""

import numpy as np

import jaxcore
from jaxcore.conformal import Share
from tests.support import patients

ONE = {"score": "negprob", "predictor": "marginal"}


def test_the_interval_of_accuracy_allows_for_large_units():
    ours = naive = 0
    for seed in range(400):
        rng = np.random.default_rng(seed)
        large = rng.random(200) < 0.1
        units = np.repeat(np.arange(200), np.where(large, 40, 1))
        right = (rng.random(200) < np.where(large, 0.6, 0.9))[units]
        truth = (4 * 0.6 + 0.9 * 0.9) / 4.9
        low, high = Share.of(right, units).interval()
        ours, naive = (
            ours + (low <= truth <= high),
            naive + (abs(right.mean() - truth) < 2 * np.sqrt(0.23 / 200)),
        )
    assert ours / 400 >= 0.94 > 0.7 > naive / 400
    logits, labels, patient, _ = patients(300)
    study = jaxcore.evaluate(logits, labels, meta={"patient": patient}, unit="patient", **ONE)
    assert study.summary["top1_interval"] == Share.of(logits.argmax(axis=1) == labels, patient).interval()
