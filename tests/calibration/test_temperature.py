"""The fitted temperature, against SciPy's optimizer."""

import numpy as np
import pytest
from scipy import optimize
from sklearn.metrics import log_loss

from jaxcore import calibration, logits_from_probabilities
from tests.support import seeded, slow
from tests.support.definitions import softmax64


@slow
@pytest.mark.parametrize("rows", [400, 9000])
@pytest.mark.parametrize("factor", [0.2, 1, 5, 1e4, 1e-4])
def test_the_temperature_scales_with_the_logits(factor, rows):
    logits, labels = seeded(rows, 10)
    best = optimize.minimize_scalar(
        lambda t: log_loss(labels, softmax64(logits, t)), bounds=(0.2, 5), options={"xatol": 1e-9}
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


@pytest.mark.parametrize("zero_as", ["probability", "minus infinity"])
def test_true_labels_of_probability_zero_are_left_out_of_the_fit(zero_as):
    logits, labels = seeded(500, 4)
    probabilities = softmax64(logits)
    probabilities[range(4), labels[:4]] = 0
    given = logits_from_probabilities(probabilities)
    if zero_as == "minus infinity":
        given = np.where(probabilities == 0, -np.inf, logits)
    best = optimize.minimize_scalar(
        lambda t: log_loss(labels[4:], softmax64(logits[4:], t)), bounds=(0.1, 10)
    )
    fit = calibration.fit_temperature(labels, given)
    assert fit.temperature == pytest.approx(best.x, rel=1e-3)
    assert fit.success
    assert "without 4 of 500 rows" in fit.message
    # Logits that are merely large are no zeros.
    scaled = calibration.fit_temperature(labels[4:], 1000 * logits[4:])
    assert (scaled.temperature, scaled.message) == (pytest.approx(1000 * best.x, rel=1e-3), "Converged.")
