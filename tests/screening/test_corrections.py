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
from jaxcore.screening.corrections import record_of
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


PAGE = "name,label,decision,about,old_label"


def test_the_pages_file_is_read_whole_and_each_decision_is_kept_for_the_next_review():
    forms = ["{new},relabel,label", "{old},keep,label", ",drop,label", ",confirm,copy", ",keep,copy"]
    files = [listed(PAGE, f"{{name}},{form},{{old}}", [row], f"{row}.csv") for row, form in enumerate(forms)]
    rows = [Path(file).read_text("utf-8").splitlines()[1] for file in files]
    for study in (audit(*files), audit(write("all.csv", "\n".join([PAGE, *rows])))):
        assert_relabelled(study, [0])
        assert record_of(study.run).decisions == {
            ("label", "0.jpg"): ("relabel", OTHERS[0]),
            ("label", "1.jpg"): ("keep", None),
            ("label", "2.jpg"): ("drop", None),
            ("copy", "3.jpg"): ("confirm", None),
            ("copy", "4.jpg"): ("keep", None),
        }


@pytest.mark.parametrize(
    ("rows", "overruled", "relabelled"),
    [
        (["{old},keep,label"], False, False),
        ([",confirm,copy"], False, False),
        ([",keep,copy"], True, False),
        (["{old},keep,"], True, False),
        (["{new},relabel,label", ",keep,copy"], True, True),
        ([",keep,copy", ",undo,copy"], False, False),
        (["{new},relabel,label", ",undo,label"], False, False),
    ],
)
def test_a_kept_label_overrules_no_copy_and_an_overruled_copy_keeps_its_new_label(
    rows, overruled, relabelled
):
    logits = LOGITS[[0, 0, *range(2, 3000)]]
    labels = LABELS[[0, 0, *range(2, 3000)]]
    files = [
        listed("name,label,decision,about", f"{{name}},{row}", [0], f"{at}.csv")
        for at, row in enumerate(rows)
    ]
    run = jaxcore.evaluate(logits, labels, names=FILES, class_names=CLASSES, corrections=files, **ONE).run
    assert (run.copies[0] != run.copies[1], bool(run.relabelled)) == (overruled, relabelled)


def test_a_label_that_was_kept_is_in_doubt_no_longer():
    before = [row["name"] for row in audit().suspects()]
    kept = listed("name,label,decision", "{name},{old},keep", map(FILES.index, before[:5]))
    assert [row["name"] for row in audit(kept).suspects()] == before[5:]


def test_a_decision_spares_the_namesake_in_the_test_set():
    for name, rows in (("a", slice(1500)), ("b", slice(1500, None))):
        np.savez(name, logits=LOGITS[rows], labels=LABELS[rows], files=FILES[:1500])
    path = write("fix.csv", "name,decision\n0.jpg,drop\ntest/1.jpg,drop\n")
    run = jaxcore.evaluate("a.npz", test="b.npz", corrections=path, **ONE).run
    assert [one.name for one in run.set_aside] == ["0.jpg", "test/1.jpg"]


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("{name},,drop,label,{new}", "0.jpg was reviewed with the label"),
        ("{name},{new},keep,label,{old}", "it says to keep"),
        ("{name},,relabel,label,{old}", "it says to relabel, but gives no label"),
        ("{name},{new},relabel,copy,{old}", "a decision about a copy must be"),
    ],
)
def test_rows_that_would_be_misapplied_are_refused(form, cause):
    with pytest.raises(InputError, match=rf"fix\.csv, line 2: {cause}"):
        audit(listed(PAGE, form))


def test_a_label_that_was_mended_at_its_source_since_is_no_obstacle():
    assert not audit(listed(PAGE, "{name},{old},relabel,label,{new}")).run.relabelled


def test_a_row_about_an_example_of_the_heads_is_said_to_have_no_effect(photos, engine):
    folder = photos(["mine", "yours"], each=30)
    run = jaxcore.evaluate(folder, model=engine.model(), **ONE).run
    path = write("fix.csv", f"name,decision\n{run.names[0]},drop\n{run.head_part.names[0]},drop\n")
    study = jaxcore.evaluate(folder, model=engine.model(), corrections=path, **ONE)
    assert list(record_of(study.run).decisions) == [("label", run.names[0])]
    assert ("fix.csv",) in [note.subject for note in findings(study, InputNote)]


def test_a_row_about_an_example_of_no_known_class_is_said_to_have_no_effect():
    labels = np.where(np.arange(3000) % 10, np.take(CLASSES, LABELS), "other")
    path = listed(PAGE, "{name},,drop,label,{old}", [0, 1])
    how = {"names": FILES, "class_names": CLASSES, "unknown": "other", **ONE}
    study = jaxcore.evaluate(LOGITS, labels, corrections=path, **how)
    assert ([one.name for one in study.run.set_aside], study.run.unknown.count) == (["1.jpg"], 300)
    assert ("fix.csv",) in [note.subject for note in findings(study, InputNote)]
