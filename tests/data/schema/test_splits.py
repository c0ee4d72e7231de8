"""Which columns mark the rows that trained the model."""

import numpy as np
import pytest

import jaxcore
from jaxcore.analysis.findings.weak import WeakSlice
from jaxcore.data.schema.further import training_rows
from tests.support import simulation
from tests.support.scenes import ONE
from tests.support.tables import drawn, findings, roles, with_columns

FIRST = np.arange(3000) % 3 == 0
AS_EASY = drawn(2)
EASIER = drawn(np.where(FIRST, 5, 2))
HARDER = drawn(np.where(FIRST, 0.5, 3))


def marked(outputs, heading, cells):
    run = with_columns(*outputs, **{heading: cells * 1000})
    return roles(run)[heading], training_rows(run).tolist()


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("origin", ["train", "val", "test"]),
        ("x", ["TRAINING", "held out", "NA"]),
        ("split", ["train", "", ""]),
    ],
)
def test_names_of_splits_mark_training_rows_however_those_fare(heading, cells):
    for outputs in (AS_EASY, EASIER, HARDER):
        assert marked(outputs, heading, cells) == ("split", FIRST.tolist())


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("Subset", ["TRAINING", "holdout", "x"]),
        ("is_training_image", [1, 0, 0]),
        ("is_valid", [False, True, True]),
        ("not_train", ["no", "yes", "NA"]),
    ],
)
def test_a_hint_marks_training_rows_only_if_those_are_easier(heading, cells):
    assert marked(EASIER, heading, cells) == ("split", FIRST.tolist())
    for outputs in (AS_EASY, HARDER):
        assert marked(outputs, heading, cells) == ("category", [False] * 3000)
    study = jaxcore.evaluate(*AS_EASY, meta={heading: cells * 1000}, column={heading: "split"}, **ONE)
    assert [example.name for example in study.run.set_aside] == [f"row {row}" for row in range(0, 3000, 3)]


@pytest.mark.parametrize(
    ("heading", "cells"),
    [("vehicle", ["train", "car", "bus"]), ("smoker", [1, 0, 0]), ("split", ["not_train", "val", "test"])],
)
def test_other_columns_mark_nothing_even_where_rows_are_easier(heading, cells):
    assert not any(marked(EASIER, heading, cells)[1])


@simulation
def test_luck_seldom_makes_a_hint_a_split():
    assert sum(marked(drawn(seed=seed), "is_train", [1, 0, 0])[0] == "split" for seed in range(100)) <= 1


def test_a_train_among_vehicles_stays_and_is_a_weak_slice():
    study = jaxcore.evaluate(*HARDER, meta={"transport_mode": ["train", "bus", "car"] * 1000}, **ONE)
    (weak,) = findings(study, WeakSlice)
    assert (study.run.count, roles(study.run)) == (3000, {"transport_mode": "category"})
    assert (weak.subject, weak.rows.tolist()) == (("transport_mode",), np.flatnonzero(FIRST).tolist())
