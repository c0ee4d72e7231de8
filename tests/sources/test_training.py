"""The tables of --trained-on: lists of names whatever else they hold, and outputs where they hold those."""

import logging

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import jaxcore
from jaxcore.analysis.findings.rows import SetAside, TrainingNamesakes
from jaxcore.data.images.sources import name_matcher
from jaxcore.errors import InputError
from jaxcore.findings import InputNote
from tests.support.scenes import ONE
from tests.support.tables import columns, drawn, findings, save, write

pytestmark = pytest.mark.usefixtures("run")  # for its empty folder
LOGITS, LABELS = drawn(classes=2)
FILES = [f"{row}.jpg" for row in range(3000)]
QUALITY = np.random.default_rng(0).random(1000).round(3)
SEEN = {"file": FILES[2000:], "label": LABELS[2000:]}


def audit(trained_on, names=FILES):
    return jaxcore.evaluate(LOGITS, LABELS, names=names, trained_on=trained_on, **ONE)


def leaks(study):
    return [name for aside in findings(study, SetAside) if aside.kind == "leakage" for name in aside.subject]


@pytest.mark.parametrize(
    "further",
    [
        {},
        {"quality": QUALITY},
        {"quality": QUALITY, "blur": QUALITY[::-1]},
        {"score": 100 * QUALITY},
        {"id": range(1000)},
    ],
    ids=",".join,
)
def test_a_table_that_names_examples_is_a_list_of_names(further, caplog):
    pd.DataFrame(SEEN | further).to_parquet("t.parquet")
    for path in (save(SEEN | further, index=True), save(SEEN | further, "t.txt", sep=" "), "t.parquet"):
        with caplog.at_level(logging.INFO):
            study = audit(path)
        assert leaks(study) == FILES[2000:]
        assert not findings(study, InputNote)
        assert f"Read {path}" not in caplog.text


@pytest.mark.parametrize("line", ["{name}", "{name} 1", "1 {name}", "{name} 1 0.5", "{name},1", '"{name}" 1'])
@pytest.mark.parametrize("form", ["IMG {}.jpg", "my scan of {}{}.png"])
def test_names_may_hold_spaces(form, line):
    names = [form.format(row, " again" * (row % 7 == 0)) for row in range(3000)]
    path = write("train.txt", "".join(line.format(name=name) + "\n" for name in names[2000:]))
    assert leaks(audit(path, names)) == names[2000:]


@pytest.mark.parametrize("form", ["case {}", "Smith, {}.jpg", "{}"])
def test_a_plain_list_of_any_names(form):
    names = [form.format(row) for row in range(3000)]
    assert leaks(audit(write("train.txt", "\n".join(names[2000:])), names)) == names[2000:]


@pytest.mark.parametrize("further", [{}, {"quality": QUALITY}, {"id": range(1000)}], ids=",".join)
@pytest.mark.parametrize("sep", ", ")
def test_labels_and_row_numbers_name_no_example(further, sep):
    table = {"scan": [f"other{row}.jpg" for row in range(1000)], "label": LABELS[:1000]} | further
    study = audit(save(table, index=sep == ",", sep=sep))
    assert study.run.count == 3000
    assert [note.subject for note in findings(study, InputNote)] == [("t.csv",)]


@pytest.mark.parametrize("outputs", [columns(LOGITS, "logit_{}"), columns(LOGITS, ["a", "b"])])
def test_outputs_are_matched_as_well_as_names(outputs):
    table = pd.DataFrame({"file": FILES} | outputs)[2000:]
    table.iloc[:500, 0] = [f"renamed{row}.jpg" for row in range(500)]
    table.iloc[500:, 1:] += 1  # as by an earlier checkpoint
    assert sorted(leaks(audit(save(table)))) == FILES[2000:]
    study = audit(save(table[:500]))
    assert (leaks(study), findings(study, InputNote)) == (FILES[2000:2500], [])
    assert leaks(audit(save(table.iloc[:500, 1:].assign(ward=LABELS[:500])))) == FILES[2000:2500]
    assert leaks(audit(save(table), names=None)) == [f"row {row}" for row in range(2000, 2500)]


def test_one_column_is_a_binary_models_output_if_its_heading_says_so():
    probability = softmax(LOGITS, axis=1)[:, 1]
    path = save({"file": [f"renamed{row}.jpg" for row in range(1000)], "prob": probability[2000:]})
    assert leaks(jaxcore.evaluate(probability, LABELS, names=FILES, trained_on=path, **ONE)) == FILES[2000:]


def test_two_lists_both_count():
    lists = [write("train.txt", "\n".join(FILES[2000:2900])), write("val.txt", "\n".join(FILES[2900:]))]
    assert leaks(audit(lists)) == FILES[2000:]


def test_a_table_that_cannot_be_compared_is_refused():
    with pytest.raises(InputError, match=r"neither pictures nor names.*t\.csv"):
        audit(save(SEEN | {"quality": QUALITY}), names=None)
    with pytest.raises(InputError, match=r"t\.csv has 3 columns"):
        audit(save(columns(drawn()[0], "logit_{}")))


@pytest.mark.parametrize("holder", [list, set, np.array, pd.Series])
def test_names_may_be_given_in_python(holder):
    assert leaks(audit(holder(FILES[2000:]))) == FILES[2000:]


def test_a_misspelt_path_is_not_taken_for_a_name():
    for paths in (["trian"], [write("train.txt", FILES[0]), "vall.txt"]):
        with pytest.raises(InputError, match=f"{paths[-1]}: no such folder"):
            audit(paths)


@pytest.mark.parametrize("form", ["/data/set/images/{}.jpg", "C:\\set\\images\\{}.png"])
def test_the_same_names_under_another_root_are_leaks_or_a_doubt(form):
    names = [f"/mnt/audit/images/{row}.jpg" for row in range(3000)]
    path = write("train.txt", "\n".join(["file", *map(form.format, range(500))]))
    learnt = drawn(np.where(np.arange(3000) < 500, 8, 1.2))
    assert leaks(jaxcore.evaluate(*learnt, names=names, trained_on=path, **ONE)) == names[:500]
    study = audit(path, names)
    assert [(one.level, one.namesakes) for one in findings(study, TrainingNamesakes)] == [("unproven", 500)]
    assert (study.run.count, study.check(require_yes=True).passed) == (3000, False)


def test_splits_that_each_number_their_files_are_no_doubt():
    study = audit([f"set/train/{name}" for name in FILES], [f"set/val/{name}" for name in FILES])
    assert (study.run.count, study.check(require_yes=True).passed) == (3000, True)


def test_paths_that_end_alike_are_each_compared_with_few_others():
    names = [f"valid/patient{row}/view1.jpg" for row in range(30_000)]
    match = name_matcher(names)
    # Comparing all pairs would take minutes.
    assert all(match(f"/data/{name}".upper()) == [name] for name in names)
    assert (match("patient7/view1"), match("train/patient7/view1.jpg")) == ([names[7]], [])
    assert len(match("view1.jpg")) == 30_000
