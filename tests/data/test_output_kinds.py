"""Files of outputs that were softmaxed twice, have a background column or are multi-label."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, log_softmax, softmax

from jaxcore.data.source import Source
from jaxcore.data.tables.outputs import read_dataset
from jaxcore.errors import InputError
from tests.support import seeded
from tests.support.networks import accuracy


def read(**arrays):
    np.savez("outputs.npz", **{name: values for name, values in arrays.items() if name != "kind"})
    return read_dataset(Source(Path("outputs.npz"), kind=arrays.get("kind", "auto")))


@pytest.mark.parametrize("classes", [2, 10, 1000])
def test_a_second_softmax_is_told_from_an_unsure_model(classes, run, caplog):
    logits, labels = seeded(400, classes, signal=4, scale=3)
    for honest in (1, 0.1, 0.01):
        read(probabilities=softmax(honest * logits, axis=1), labels=labels)
    assert "twice" not in caplog.text
    once = softmax(logits, axis=1)
    read(probabilities=softmax(once, axis=1), labels=labels)
    read(logits=log_softmax(once, axis=1), labels=labels)
    assert caplog.text.count(f"twice, so no class can get more than {np.e / (np.e + classes - 1):.1%}") == 2


@pytest.mark.parametrize("classes", [3, 1000])
def test_a_background_column_is_named_and_both_remedies_work(classes, run):
    logits, labels = seeded(600, classes, signal=5)
    padded, right = np.insert(logits, 0, -9, axis=1), np.mean(logits.argmax(axis=1) == labels)
    with pytest.raises(InputError, match=rf"background class.* {right:.1%} if .*outputs\[:, 1:\]"):
        read(logits=padded, labels=labels)
    assert accuracy(read(logits=padded[:, 1:], labels=labels)) == right
    assert accuracy(read(logits=padded, labels=labels + 1)) == right


def test_a_bad_batch_of_one_class_is_not_an_offset(run):
    assert accuracy(read(logits=np.tile([-1.5, 2.5, 0], (50, 1)), labels=np.zeros(50, int))) == 0


@pytest.mark.parametrize("kind", ["auto", "probabilities"])
def test_multi_label_outputs_are_audited_one_class_at_a_time(kind, run):
    rng, names = np.random.default_rng(0), np.array(["rust", "mould", "scab"])
    truth = rng.random((200, 3)) < 0.3
    sigmoids = expit(rng.normal(size=truth.shape) + 4 * truth - 2)
    labels = ["|".join(names[row]) or "healthy" for row in truth]
    with pytest.raises(InputError, match=r"names several classes\. Multi-label.*column alone"):
        read(probabilities=sigmoids, labels=labels, kind=kind)
    alone = read(probabilities=sigmoids[:, 0], labels=truth[:, 0].astype(int))
    assert accuracy(alone) == np.mean((sigmoids[:, 0] > 0.5) == truth[:, 0])
