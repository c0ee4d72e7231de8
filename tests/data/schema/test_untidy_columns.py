"""A column as people really keep it shows the same weak part as a tidy one, and no other."""

import numpy as np
import pandas as pd
import pytest

import jaxcore
from tests.support import seeded

ONE = {"score": "lac", "predictor": "marginal"}
ROWS = 3000
AMOUNT = np.random.default_rng(0).permutation(ROWS)
DAYS = np.datetime64("2024-01-01") + AMOUNT // 10


def hard_where(hard, seed=1):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=len(hard))
    return rng.normal(size=(len(hard), 3)) + np.where(hard, 0.3, 3.5)[:, None] * np.eye(3)[labels], labels


def weak_columns(study):
    return {finding.subject for finding in study.findings if finding.kind == "slice"}


@pytest.mark.parametrize(
    ("cells", "name"),
    [
        (["<0.1", ".", *(AMOUNT[2:] / 10)], "the lowest tenth by x (29.8 or less)"),
        ([f"{amount / 10}%" for amount in AMOUNT], "the lowest tenth by x (29.9 or less)"),
        (DAYS.astype(str), "the earliest tenth by x (2024-01-30 or before)"),
        (AMOUNT + 1_700_000_000, "the lowest tenth by x (1700000299 or less)"),
    ],
)
def test_a_weak_range_is_found_and_named(cells, name):
    study = jaxcore.evaluate(*hard_where(AMOUNT < 300), meta={"x": np.array(cells, object)}, **ONE)
    assert study.slices()[0]["name"] == name


def test_dates_are_audited_in_ranges():
    study = jaxcore.evaluate(*hard_where(AMOUNT < 600), meta={"day": DAYS.astype(str)}, by="day", **ONE)
    assert study.subgroup_table()[0]["value"] == "under 2024-02-29"


def test_a_column_that_restates_the_model_may_have_gaps_and_percent_signs():
    logits, labels = seeded(ROWS, 3)
    top = np.exp(logits).max(axis=1) / np.exp(logits).sum(axis=1)
    meta = {
        "a": [None, *(logits.argmax(axis=1) == labels)[1:]],
        "b": [None, *logits.argmax(axis=1)[1:]],
        "c": [f"{share:.1%}" for share in top],
    }
    study = jaxcore.evaluate(logits, labels, meta=meta, max_error=0.1, **ONE)
    assert {column.role for column in study.run.schema if column.heading in meta} == {"ignored"}


@pytest.mark.parametrize("heading", [None, "Site"])
def test_a_column_of_the_test_set_is_tried_whatever_the_calibration_set_calls_it(heading, tmp_path):
    site = np.where(AMOUNT < 300, "West", "East")
    logits, labels = hard_where(AMOUNT < 300)
    np.savez(tmp_path / "test.npz", logits=logits, labels=labels, site=site)
    logits, labels = hard_where(AMOUNT < 300, seed=2)
    np.savez(tmp_path / "old.npz", logits=logits, labels=labels, **({heading: site} if heading else {}))
    study = jaxcore.evaluate(tmp_path / "old.npz", test=tmp_path / "test.npz", **ONE)
    assert weak_columns(study) == {(heading or "site",)}


def test_an_array_that_cannot_be_a_column_is_named(tmp_path):
    logits, labels = seeded(200, 3)
    np.savez(
        tmp_path / "a.npz", logits=logits, labels=labels, site=np.full(200, "W", object), age=AMOUNT[:199]
    )
    findings = jaxcore.evaluate(tmp_path / "a.npz", **ONE).findings
    assert {finding.subject for finding in findings if finding.kind == "input"} == {("site",), ("age",)}


def test_an_index_of_words_that_repeat_is_a_column(tmp_path):
    logits, labels = hard_where(AMOUNT < 300)
    frame = pd.DataFrame(logits, np.where(AMOUNT < 300, "West", "East"), ["logit_0", "logit_1", "logit_2"])
    frame.assign(label=labels).to_csv(tmp_path / "a.csv")
    assert weak_columns(jaxcore.evaluate(tmp_path / "a.csv", **ONE)) == {("column 1",)}


def test_one_column_in_place_of_meta_is_refused():
    with pytest.raises(jaxcore.InputError, match="meta must be a data frame"):
        jaxcore.evaluate(*seeded(30, 3), meta=pd.Series(range(30)))
