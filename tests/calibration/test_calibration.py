"""Calibration figures against reference values, peers and brute force."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from scipy import optimize, special, stats
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, log_loss

from jaxcore import calibration, logits_from_probabilities
from tests.support import SHARED, cifar, needs_shared, seeded, slow


def softmax(logits, temperature=1.0):
    return special.softmax(np.float64(logits) / temperature, axis=1)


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
    p, hot = softmax(logits, 1.5).ravel(), np.eye(classes)[labels].ravel()
    np.testing.assert_array_equal(edges, np.linspace(0, 1 + 1e-8, bins + 1)[1:])
    np.testing.assert_array_equal(binned, np.digitize(p, edges))
    for b in range(bins):
        mask = binned == b
        expected = (hot[mask].mean(), p[mask].mean(), mask.sum()) if mask.any() else (0, 0, 0)
        assert (accuracy[b], confidence[b], sizes[b]) == pytest.approx(expected, rel=1e-10, abs=1e-15)
    assert {part.dtype for part in (edges, accuracy, confidence, sizes)} == {np.dtype(np.float64)}
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize(("binning", "strategy"), [("width", "uniform"), ("mass", "quantile")])
@pytest.mark.parametrize("reading", ["top-label", "all-class"])
def test_bins_agree_with_scikit_learn(reading, binning, strategy):
    logits, labels = seeded(3000, 12)
    p = softmax(logits)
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
    p = softmax(logits, 2)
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
        p = softmax(logits[rows])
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


def test_edges_and_extremes(tmp_path):
    assert calibration.calc_bins([0, 0], [[3, 3], [1e4, -1e4]], 10)[1].tolist() == [4, 4, 9, 0]
    assert calibration.reliability([0, 1], [[np.log(19), 0], [0, -np.inf]], 10).ece == pytest.approx(0.475)
    figures = calibration.analyze([0, 1], [[1e4, -1e4, 0], [1e4, -1e4, 0]], 10, tmp_path / "plot.png")
    assert figures == pytest.approx((1 / 3, 0.5, 1e4))


def test_counts_stay_exact_past_2_to_the_24():
    sizes = calibration.calc_bins(np.zeros(16_795, int), np.zeros((16_795, 999), np.float16), 2)[4]
    assert sizes.tolist() == [16_795 * 999, 0]
    assert sizes[0] > 2**24


class Tensor:
    """What matters of a torch tensor that needs gradients."""

    dtype = "torch.float32"

    def __init__(self, values):
        self.values = values

    def detach(self):
        return self

    def numpy(self):
        return self.values


@pytest.mark.parametrize("convert", [np.ndarray.tolist, jnp.asarray, Tensor])
def test_any_array_type(convert):
    logits, labels = seeded(50, 4)
    half = logits.astype(np.float16)
    assert calibration.nll(convert(labels), convert(half)) == pytest.approx(
        calibration.nll(labels, np.float64(half)), rel=1e-12
    )


@slow
@pytest.mark.parametrize("rows", [400, 9000])
@pytest.mark.parametrize("factor", [0.2, 1, 5, 1e4, 1e-4])
def test_the_temperature_scales_with_the_logits(factor, rows):
    logits, labels = seeded(rows, 10)
    best = optimize.minimize_scalar(
        lambda t: log_loss(labels, softmax(logits, t)), bounds=(0.2, 5), options={"xatol": 1e-9}
    ).x
    fit = calibration.fit_temperature(labels, logits * factor)
    assert fit.success
    assert fit.temperature == pytest.approx(best * factor, rel=1e-5)
    assert calibration.nll(labels, logits * factor, temperature=fit.temperature) <= calibration.nll(
        labels, logits * factor
    )


@pytest.mark.parametrize(
    ("choose", "steps", "reason"),
    [
        (np.argmax, 99, "Every example is right"),
        (np.argmin, 99, "no better than chance"),
        (None, 1, "max_iter"),
    ],
)
def test_no_optimum_says_why(choose, steps, reason, tmp_path):
    logits, labels = seeded(100, 4, scale=9)
    with pytest.warns(RuntimeWarning, match=reason):
        temperature, success = calibration.find_optimal_temperature(
            choose(logits, axis=1) if choose else labels, logits, tmp_path / "new" / "course.png", steps
        )
    assert (temperature.tolist(), success) == ([1.0], False)
    assert (tmp_path / "new" / "course.png").exists()


def test_the_reliability_plot(tmp_path, monkeypatch):
    calibration.draw_reliability_plot([1.0], [0.4], tmp_path / "one.png", title=r"$\oops{$ 猫 שלום")
    with Image.open(tmp_path / "one.png") as image:
        assert image.width == image.height
    drawn = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: drawn.extend(figure.axes))
    calibration.draw_reliability_plot([0.5, 1], [0.1, 0.9], tmp_path / "two.png", ece=0.0, nll=1.5)
    assert [text.get_text() for text in drawn[0].get_legend().texts] == [
        "Model",
        "Ideal",
        "ECE = 0%",
        "NLL = 1.5000",
    ]
    bars = [(bar.get_x(), bar.get_height(), bar.get_hatch()) for bar in drawn[0].patches]
    assert bars == [(0, 0.1, None), (0.5, 0.9, None), (0, 0.25, "//"), (0.5, 0.75, "//")]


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


@pytest.mark.parametrize("zero_as", ["probability", "minus infinity"])
def test_true_labels_of_probability_zero_are_left_out_of_the_fit(zero_as):
    logits, labels = seeded(500, 4)
    probabilities = softmax(logits)
    probabilities[range(4), labels[:4]] = 0
    given = logits_from_probabilities(probabilities)
    if zero_as == "minus infinity":
        given = np.where(probabilities == 0, -np.inf, logits)
    best = optimize.minimize_scalar(lambda t: log_loss(labels[4:], softmax(logits[4:], t)), bounds=(0.1, 10))
    fit = calibration.fit_temperature(labels, given)
    assert fit.temperature == pytest.approx(best.x, rel=1e-3)
    assert fit.success
    assert "without 4 of 500 rows" in fit.message
    # Logits that are merely large are no zeros.
    scaled = calibration.fit_temperature(labels[4:], 1000 * logits[4:])
    assert (scaled.temperature, scaled.message) == (pytest.approx(1000 * best.x, rel=1e-3), "Converged.")
