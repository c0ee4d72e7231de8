"""What people who come from other libraries will type."""

import numpy as np
import pandas
import pytest
from scipy.special import softmax

import jaxcore
from tests.support import seeded

(LOGITS, LABELS), (NEW, TRUTH) = seeded(1500, 4), seeded(1000, 4, seed=1)
NAMES = np.array(["dog", "cat", "eel", "ant"])


def test_lac_and_alpha():
    expected = jaxcore.conformalize(LOGITS, LABELS).sets(NEW, 0.3)
    fitted = jaxcore.conformalize(LOGITS, LABELS, "LAC")
    np.testing.assert_array_equal(fitted.sets(NEW, alpha=0.3), expected)
    np.testing.assert_array_equal(jaxcore.conformalize(LOGITS, LABELS, alpha=0.3).sets(NEW), expected)
    np.testing.assert_array_equal(jaxcore.model_sets(NEW, alpha=0.3), jaxcore.model_sets(NEW, 0.3))
    study = jaxcore.evaluate(LOGITS, LABELS, test_logits=NEW, test_labels=TRUTH, score="lac", alpha=0.3)
    assert (
        study.table()[0]["mean_size"]
        == fitted.audit(NEW, TRUTH, alpha=0.3).mean_size
        == int(expected.sum()) / 1000
    )
    with pytest.raises(ValueError, match="give one of them"):
        fitted.sets(NEW, 0.1, alpha=0.2)


@pytest.mark.parametrize("wrap", [np.asarray, list, pandas.Series, pandas.Categorical])
def test_text_labels_and_sets_of_names(wrap):
    fitted = jaxcore.conformalize(LOGITS, wrap(NAMES[LABELS]), class_names=wrap(NAMES))
    plain = jaxcore.conformalize(LOGITS, LABELS)
    assert fitted.sets(NEW, as_names=True) == [NAMES[row].tolist() for row in np.asarray(plain.sets(NEW))]
    assert fitted.audit(NEW, wrap(NAMES[TRUTH]), 0.1).coverage == plain.audit(NEW, TRUTH, 0.1).coverage
    with pytest.raises(ValueError, match="row 1 is 'cow'"):
        fitted.audit(NEW[:2], wrap(["cat", "cow"]))


def test_probabilities_given_as_new_logits_are_refused():
    probabilities = softmax(NEW, axis=1)
    for sets in (jaxcore.conformalize(LOGITS, LABELS).sets, jaxcore.model_sets):
        with pytest.raises(ValueError, match="look like probabilities"):
            sets(probabilities)
