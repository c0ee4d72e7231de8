"""Files of corrections, as the Fix page and as people save them."""

from pathlib import Path

import numpy as np
import pytest

import jaxcore
from jaxcore.analysis.findings.data import Relabelled
from jaxcore.analysis.findings.rows import SetAside
from jaxcore.data.tables.text import csv_text
from jaxcore.errors import InputError
from jaxcore.findings import InputNote
from tests.support.scenes import ONE
from tests.support.tables import columns, drawn, findings, save, write

pytestmark = pytest.mark.usefixtures("run")  # for its empty folder
LOGITS, LABELS = drawn()
CLASSES = ["Bär", "Fuchs", "Löwe"]
FILES = [f"{row}.jpg" for row in range(3000)]
OTHERS = (LABELS + 1) % 3


def audit(*files):
    return jaxcore.evaluate(LOGITS, LABELS, names=FILES, class_names=CLASSES, corrections=list(files), **ONE)


def listed(header, form, rows=range(20), path="fix.csv"):
    cells = ({"name": FILES[row], "old": CLASSES[LABELS[row]], "new": CLASSES[OTHERS[row]]} for row in rows)
    lines = [form.format(**row, index=CLASSES.index(row["new"])) for row in cells]
    return write(path, "\n".join([header, *lines]) + "\n")


def assert_relabelled(study, rows):
    (finding,) = findings(study, Relabelled)
    assert finding.subject == tuple(FILES[row] for row in rows)
    kept = [FILES.index(name) for name in study.run.names[:100]]
    assert study.run.labels[:100].tolist() == [(OTHERS if row in rows else LABELS)[row] for row in kept]


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("name,label", "{name},{new}"),
        ("", "{name},{new}"),
        ("name,label", "{name},{index}"),
        ("name,label,true_label", "{name},{old},{new}"),
        ("name,label,fixed_label", "{name},{old},{new}"),
        ("name,label,suggested,decision", "{name},{old},{new},relabel"),
        ("name,label,suggested", "{name},{new},{old}"),
        ("name,label,reviewer", "{name},{new},1"),
        ("Bild;Klasse;Korrektur", "{name};{old};{new}"),
    ],
)
def test_the_new_labels_are_found_under_any_heading(header, form):
    assert_relabelled(audit(listed(header, form)), range(20))


def test_a_suggestion_counts_only_where_it_is_taken():
    rows = [f"{FILES[row]},{CLASSES[LABELS[row]]},{CLASSES[OTHERS[row]]}," for row in range(4)]
    lines = map(str.__add__, rows, ["keep", "Relabel", "drop", "relabel"])
    study = audit(write("fix.csv", "\n".join(["name,label,suggested,decision", *lines])))
    assert_relabelled(study, [1, 3])
    assert [(aside.reason, aside.subject) for aside in findings(study, SetAside)] == [("dropped", ("2.jpg",))]


def test_an_undecided_suggestion_is_not_taken():
    rows = [f"{FILES[row]},{CLASSES[LABELS[row]]},{CLASSES[OTHERS[row]]}," for row in range(3)]
    lines = map(str.__add__, rows, ["", "relabel", ""])
    assert_relabelled(audit(write("fix.csv", "\n".join(["name,label,suggested,decision", *lines]))), [1])


def test_two_files_both_count_and_the_later_one_stands():
    first = listed("name,label", "{name},{new}", range(10), "first.csv")
    second = listed("name,label", "{name},{new}", range(10, 15), "second.csv")
    assert_relabelled(audit(first, second), range(15))
    undone = listed("name,label,decision", "{name},{old},keep", range(5), "undone.csv")
    assert_relabelled(audit(first, undone), range(5, 10))
    assert_relabelled(audit(undone, first), range(10))


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("name,label", "{name},{old}"),
        ("name,label,decision", "{name},{old},keep"),
        ("name,label,new_label", "{name},{old},"),
        # The labels were corrected at their source since.
        ("name,old_label,label", "{name},{new},{old}"),
    ],
)
def test_a_file_that_changes_nothing_is_said_to(header, form):
    study = audit(listed(header, form))
    assert [note.subject for note in findings(study, InputNote)] == [("fix.csv",)]
    np.testing.assert_array_equal(study.run.labels, LABELS)


@pytest.mark.parametrize(
    ("header", "form", "cause"),
    [
        ("name,first,second", "{name},{new},{new}", "in first, second"),
        ("name,label,correct", "{name},{old},0", "in correct"),
        ("name,label,rating", "{name},{old},2", "in rating"),
    ],
)
def test_columns_that_may_or_may_not_be_new_labels_are_refused(header, form, cause):
    with pytest.raises(InputError, match=rf"fix\.csv: cannot tell .* {cause}"):
        audit(listed(header, form))


def test_a_first_row_that_names_no_file_is_not_skipped():
    path = listed("name,label\nthat one,Fuchs", "{name},{new}")
    with pytest.raises(InputError, match="line 2: no example is called 'that one'"):
        audit(path)


def test_the_download_of_suspects_is_refused():
    write("suspects.csv", csv_text(audit().suspects()))
    with pytest.raises(InputError, match=r"suspects\.csv: cannot tell .* in suggested"):
        audit("suspects.csv")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_corrections_are_in_the_sources_encoding_unless_they_have_a_mark(encoding):
    save({"file": FILES, "label": np.take(CLASSES, LABELS)} | columns(LOGITS, CLASSES), encoding="cp1252")
    path = Path(listed("name,label,decision", "{name},{new},relabel"))
    path.write_text(path.read_text("utf-8"), encoding)
    assert_relabelled(jaxcore.evaluate("t.csv", encoding="cp1252", corrections=path, **ONE), range(20))
