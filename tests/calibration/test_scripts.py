"""The functions that existing scripts call, against reference values and brute force."""

import json

import jax
import numpy as np
import pytest

from jaxcore import calibration
from tests.support import SHARED, cifar, needs_shared, seeded, slow
from tests.support.definitions import softmax64


@slow
@needs_shared
@pytest.mark.parametrize("which", [0, 1])
def test_reference_values(which, tmp_path):
    reference = list(json.loads((SHARED / "reference" / "calibration.json").read_text()).values())[which]
    with np.load(SHARED / "reference" / "resnet50-imagenet-val-1300.npz") as photos:
        logits, labels = (photos["logits"], photos["labels"]) if which else cifar()
    temperature, success = calibration.find_optimal_temperature(labels, logits, tmp_path / "course.png")
    assert success
    assert temperature == pytest.approx([reference["temperature"]], abs=1e-6)
    for at in reference["at"]:
        figures = calibration.analyze(
            labels, logits, 15, tmp_path / "plot.png", np.array([at["temperature"]])
        )
        assert figures == pytest.approx((at["ece"], at["mce"], at["nll"]), rel=1e-9)
        _, _, accuracy, confidence, sizes = calibration.calc_bins(labels, logits, 15, at["temperature"])
        assert sizes.tolist() == at["bin_sizes"]
        np.testing.assert_allclose([accuracy, confidence], [at["bin_accs"], at["bin_confs"]], rtol=1e-9)
        top = calibration.reliability(labels, logits, temperature=at["temperature"])
        assert top.ece == pytest.approx(at["top_label_ece"], rel=1e-9)


@slow
@pytest.mark.parametrize(
    ("classes", "bins", "scale"), [(2, 10, 1), (40, 1, 2), (40, 7, 2), (40, 50, 0.3), (5, 15, 1e4)]
)
def test_calc_bins_is_one_mask_per_bin(classes, bins, scale):
    logits, labels = seeded(1300, classes, scale=scale)
    edges, binned, accuracy, confidence, sizes = calibration.calc_bins(labels, logits, bins, 1.5)
    p, hot = softmax64(logits, 1.5).ravel(), np.eye(classes)[labels].ravel()
    np.testing.assert_array_equal(edges, np.linspace(0, 1 + 1e-8, bins + 1)[1:])
    np.testing.assert_array_equal(binned, np.digitize(p, edges))
    for b in range(bins):
        mask = binned == b
        expected = (hot[mask].mean(), p[mask].mean(), mask.sum()) if mask.any() else (0, 0, 0)
        assert (accuracy[b], confidence[b], sizes[b]) == pytest.approx(expected, rel=1e-10, abs=1e-15)
    assert {part.dtype for part in (edges, accuracy, confidence, sizes)} == {np.dtype(np.float64)}
    assert not jax.config.jax_enable_x64


def test_edges_and_extremes(tmp_path):
    assert calibration.calc_bins([0, 0], [[3, 3], [1e4, -1e4]], 10)[1].tolist() == [4, 4, 9, 0]
    assert calibration.reliability([0, 1], [[np.log(19), 0], [0, -np.inf]], 10).ece == pytest.approx(0.475)
    figures = calibration.analyze([0, 1], [[1e4, -1e4, 0], [1e4, -1e4, 0]], 10, tmp_path / "plot.png")
    assert figures == pytest.approx((1 / 3, 0.5, 1e4))


def test_counts_stay_exact_past_2_to_the_24():
    sizes = calibration.calc_bins(np.zeros(16_795, int), np.zeros((16_795, 999), np.float16), 2)[4]
    assert sizes.tolist() == [16_795 * 999, 0]
    assert sizes[0] > 2**24


@pytest.mark.parametrize(
    ("labels", "logits", "bins", "message"),
    [
        ([0, 1], [[0, 3], [np.nan, 3]], 5, "row 1 holds NaN"),
        ([0, 2], [[0, 3], [0, 3]], 5, "row 1 is 2"),
        ([0], [[0, 3], [0, 3]], 5, "row 1 has no partner"),
        ([0], [[0, 3]], 0, "num_bins must be"),
        ([], np.zeros((0, 2)), 5, "no rows"),
    ],
)
def test_bad_input_names_the_row(labels, logits, bins, message):
    with pytest.raises(ValueError, match=message):
        calibration.calc_bins(labels, logits, bins)
