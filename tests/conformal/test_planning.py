"""How many labels a calibration needs, against SciPy's beta distribution."""

import numpy as np
import pytest
from scipy import stats

import jaxcore


@pytest.mark.parametrize(
    ("epsilon", "delta", "tolerance"),
    [(0.1, 0.1, 0.05), (0.1, 0.05, 0.02), (0.01, 0.01, 0.02), (0.5, 0.5, 0.1)],
)
def test_the_calibration_size(epsilon, delta, tolerance):
    size = jaxcore.calibration_size(epsilon, delta, tolerance)
    n = np.arange(1, 6 * size + 100)
    c = (n + 1) * round(100 * epsilon) // 100
    error = stats.beta(np.maximum(c, 1), n + 1 - c)
    within = np.where(
        c > 0, error.cdf(epsilon + tolerance) - error.cdf(epsilon - tolerance), epsilon <= tolerance
    )
    assert size == n[within < 1 - delta].max() + 1
