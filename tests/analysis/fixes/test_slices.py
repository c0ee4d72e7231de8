"""Which slices are tried."""

from itertools import combinations

import numpy as np
from scipy.special import softmax

import jaxcore
from jaxcore.analysis.fixes.slices import slices_of
from tests.analysis.conftest import categories
from tests.support import seeded
from tests.support.scenes import ONE


def test_columns_that_derive_from_the_outputs_are_no_slices():
    logits, labels = seeded(2000, 5)
    p, right = softmax(logits, axis=1), logits.argmax(axis=1) == labels
    meta = {
        "a": -np.log(p[np.arange(2000), labels]),
        "b": p.max(axis=1),
        "c": right,
        "d": logits.argmax(axis=1),
    }
    meta |= {"old_loss": np.arange(2000) % 7, "weight": np.arange(2000) % 97}
    study = jaxcore.evaluate(logits, labels, meta=meta, unit="none", **ONE)
    # The values decide, and not a heading that sounds like an output.
    assert {one.columns for one in slices_of(study.run)} == {("old_loss",), ("weight",)}


def test_every_category_and_every_pair_is_tried_once():
    meta = {
        name: values for name, values in categories(600, 0).items() if name in ("camera", "lamp", "shift")
    }
    study = jaxcore.evaluate(*seeded(600, 3), meta=meta, **ONE)
    expected = {}
    for names in (*combinations(meta, 1), *combinations(meta, 2)):
        for row, values in enumerate(zip(*(meta[name] for name in names), strict=True)):
            expected.setdefault((names, values), []).append(row)
    tried = slices_of(study.run)
    assert len(tried) == 8 + 21
    assert {(one.columns, one.values): one.rows.tolist() for one in tried} == expected
