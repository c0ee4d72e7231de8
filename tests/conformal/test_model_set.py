"""The model's own sets, against their definition and the reference values."""

import numpy as np
import pytest

import jaxcore
from jaxcore.conformal import model_outcomes, model_set_sizes
from tests.support import (
    cifar,
    definitions,
    needs_shared,
)
from tests.support.definitions import awkward


@needs_shared
def test_reference_model_sets():
    logits, labels = cifar()
    sizes, covered = model_outcomes(logits[8000:], labels[8000:], 0.1)
    assert (covered.sum(), sizes.sum()) == (1897, 20487)


@pytest.mark.parametrize("kind", ["plain", "saturated", "tied"])
def test_model_sets_follow_the_definition(kind):
    rows = np.vstack([awkward(kind)[2], np.zeros((1, 7), np.float32)])
    for epsilon, temperature in [(0, 1), (0.01, 1), (0.1, 2), (0.5, 1), (0.99, 0.5), (1, 1)]:
        found = [np.flatnonzero(row).tolist() for row in jaxcore.model_sets(rows, epsilon, temperature)]
        assert found == [sorted(definitions.model_set(row, epsilon, temperature)) for row in rows]


def test_a_total_equal_to_the_line_does_not_exceed_it():
    assert model_set_sizes(np.zeros((1, 10)), [0.1, 0.3, 0.9]).tolist() == [[10, 8, 2]]
    assert model_set_sizes(np.log(np.float32([[0.5, 0.25, 0.25]])), [0.25, 0.5]).tolist() == [[3, 2]]
