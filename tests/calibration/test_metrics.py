"""Bins, losses and intervals, against scikit-learn and SciPy."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, log_loss

from jaxcore import calibration
from tests.support import seeded
from tests.support.definitions import softmax64


@pytest.mark.parametrize(("binning", "strategy"), [("width", "uniform"), ("mass", "quantile")])
@pytest.mark.parametrize("reading", ["top-label", "all-class"])
def test_bins_agree_with_scikit_learn(reading, binning, strategy):
    logits, labels = seeded(3000, 12)
    p = softmax64(logits)
    pairs = (
        (p.argmax(axis=1) == labels, p.max(axis=1))
        if reading == "top-label"
        else (np.eye(12)[labels].ravel(), p.ravel())
    )
    found = calibration.reliability(labels, logits, 10, reading=reading, binning=binning)
    used = found.counts > 0
    np.testing.assert_allclose(
        [found.accuracy[used], found.confidence[used]],
        calibration_curve(*pairs, n_bins=10, strategy=strategy),
    )


def test_losses_and_per_class_ece_agree_with_scikit_learn():
    logits, labels = seeded(3000, 12)
    p = softmax64(logits, 2)
    assert calibration.nll(labels, logits, temperature=2) == pytest.approx(log_loss(labels, p))
    brier = sum(brier_score_loss(labels == y, p[:, y]) for y in range(12))
    assert calibration.brier_score(labels, logits, temperature=2) == pytest.approx(brier)
    for y, found in enumerate(calibration.per_class_ece(labels, logits, 10, temperature=2)):
        accuracy, confidence = calibration_curve(labels == y, p[:, y], n_bins=10, strategy="uniform")
        counts = np.histogram(p[:, y], 10, (0, 1))[0]
        assert found == pytest.approx(counts[counts > 0] @ np.abs(accuracy - confidence) / 3000)


def test_intervals_agree_with_scipy():
    logits, labels = seeded(500, 6, scale=4)

    def ece(rows):
        p = softmax64(logits[rows])
        gaps = (p.argmax(axis=1) == labels[rows]) - p.max(axis=1)
        return np.abs(np.bincount((p.max(axis=1) * 15 / (1 + 1e-8)).astype(int), gaps)).sum() / 500

    peer = stats.bootstrap([np.arange(500)], ece, method="percentile", n_resamples=2000, random_state=0)
    assert calibration.ece_interval(labels, logits, resamples=2000) == pytest.approx(
        peer.confidence_interval, abs=0.004
    )
    found = calibration.reliability(labels, logits)
    last = stats.binomtest(
        round(found.accuracy[-1] * found.counts[-1]), int(found.counts[-1])
    ).proportion_ci()
    assert [bound[-1] for bound in found.intervals()] == pytest.approx(last)


class Tensor:
    """What matters of a torch tensor that needs gradients."""

    dtype = "torch.float32"

    def __init__(self, values):
        self.values = values

    def detach(self):
        return self

    cpu = detach

    def numpy(self):
        return self.values


@pytest.mark.parametrize("convert", [np.ndarray.tolist, jnp.asarray, Tensor])
def test_any_array_type(convert):
    logits, labels = seeded(50, 4)
    half = logits.astype(np.float16)
    assert calibration.nll(convert(labels), convert(half)) == pytest.approx(
        calibration.nll(labels, np.float64(half)), rel=1e-12
    )
