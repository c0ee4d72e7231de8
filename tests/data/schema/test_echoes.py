"""Columns that restate the outputs are left out, and columns that just matter a lot are not."""

import numpy as np
import pytest
from scipy.special import entr, softmax
from scipy.stats import rankdata

import jaxcore
from jaxcore.analysis.findings.weak import WeakSlice
from jaxcore.data.schema.echoes import centred_ranks
from tests.support import simulation
from tests.support.scenes import ONE
from tests.support.tables import drawn, findings, roles, with_columns

ROWS = 3000


def echoes(logits, labels):
    probabilities = softmax(logits, axis=1)
    second, top = np.sort(probabilities)[:, -2:].T
    true = probabilities[np.arange(len(labels)), labels]
    answer = logits.argmax(axis=1)
    numbers = {
        "top": top,
        "true": true,
        "loss": -np.log(true),
        "margin": top - second,
        "logit margin": np.log(top / second),
        "entropy": entr(probabilities).sum(axis=1),
        "of one class": probabilities[:, 1],
        "top logit": logits.max(axis=1),
    }
    rounded = {f"{name} to {digits}": numbers[name].round(digits) for name in numbers for digits in (2, 3)}
    coarse = {"top to 1": top.round(1), "true to 1": true.round(1), "percent": (100 * top).round()}
    words = {"answer": answer, "in words": [f"n{one}" for one in answer], "wrong": answer != labels}
    return numbers | rounded | coarse | words


@pytest.mark.parametrize(("classes", "clarity", "scale"), [(2, 1.5, 1), (3, 2.5, 1), (3, 2.5, 4), (40, 3, 2)])
def test_a_column_that_restates_the_outputs_is_ignored(classes, clarity, scale):
    logits, labels = drawn(clarity, classes=classes)
    columns = echoes(scale * logits, labels)
    assert roles(with_columns(scale * logits, labels, **columns)) == dict.fromkeys(columns, "ignored")


def test_such_columns_give_no_weak_slice_unless_the_user_asks():
    logits, labels = drawn()
    meta = echoes(logits, labels)
    assert not findings(jaxcore.evaluate(logits, labels, meta=meta, **ONE), WeakSlice)
    asked = jaxcore.evaluate(logits, labels, meta=meta, column={"true": "measure"}, **ONE)
    assert findings(asked, WeakSlice)[0].subject == ("true",)


@simulation
@pytest.mark.parametrize("seed", range(5))
def test_a_column_that_drives_the_errors_is_kept(seed):
    rng = np.random.default_rng(seed)
    level = rng.random(ROWS)
    hard = level < 0.1
    for clarity, column in [
        (8 * level, level),
        (10 * level, (30 * level).round()),
        (12 * level, (4 * level).round()),
        # The model is sure of every example without it, and of none with it.
        (np.where(hard, 0, 15), np.where(hard, rng.random(ROWS), 0)),
        (np.where(hard, 0, 15), (~hard).astype(int)),
    ]:
        assert roles(with_columns(*drawn(clarity, seed=seed), confidence=column))["confidence"] != "ignored"


def test_the_label_is_no_echo_of_a_model_that_is_never_wrong():
    logits, labels = drawn(20)
    assert roles(with_columns(logits, labels, species=labels)) == {"species": "category"}


def test_centred_ranks_agree_with_scipy():
    values = np.random.default_rng(0).integers(30, size=200).astype(float)
    np.testing.assert_allclose(centred_ranks(values), rankdata(values) - 100.5)
