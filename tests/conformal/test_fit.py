"""What `conformalize` refuses."""

import numpy as np
import pytest

import jaxcore
from tests.support import (
    seeded,
)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"predictor": "marginal", "class_epsilon": {1: 0.01}}, "needs the class-conditional predictor"),
        ({"class_epsilon": {7: 0.01}}, "not one of the classes"),
        ({"smoothed": True, "delta": 0.05}, "cannot be combined with smoothing"),
        ({"delta": 0.95}, "at most 0.5"),
        ({"units": [1, 2]}, "one value for each"),
        ({"units": [1.0] * 49 + [np.nan]}, "blank in row 49"),
    ],
)
def test_what_has_no_guarantee_is_refused(settings, message):
    with pytest.raises(jaxcore.InputError, match=message):
        jaxcore.conformalize(*seeded(50, 3), **settings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": [0, 3]}, "row 1 is 3"),
        ({"labels": [-1, 0]}, "row 0 is -1"),
        ({"labels": [0, 0.5]}, "row 1 is 0.5"),
        ({"labels": [0]}, "1 labels for 2 rows"),
        ({"labels": ["a", "b"]}, "must be numbers"),
        ({"logits": [[0, 1, 2], [0, np.nan, 1]]}, "row 1 holds NaN"),
        ({"logits": [[0, 1, 2], [0, 1]]}, "row 1 has 2 values"),
        ({"logits": [0, 1]}, "a row per example"),
        ({"score": "hinge"}, "Unknown score"),
        ({"predictor": "mondrian"}, "Unknown predictor"),
        ({"lam": -1}, "lam must be"),
        ({"temperature": 0}, "temperature must be"),
        ({"seed": -1}, "seed must be"),
        ({"names": ["one"]}, "one name for each"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(ValueError, match=message):
        jaxcore.conformalize(**{"logits": [[0, 1, 2], [2, 1, 0]], "labels": [0, 1], **change})
