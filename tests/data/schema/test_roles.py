"""Each column's role comes with its reason, and --column overrules the guess in every kind of source."""

import json
import logging

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import jaxcore
from jaxcore.analysis.findings.weak import WeakSlice
from jaxcore.data.schema.roles import BY_HEADING, BY_THE_USER, Role
from jaxcore.errors import InputError
from jaxcore.settings.table import ROLES
from tests.support.scenes import FLAGS, ONE
from tests.support.tables import (
    FILES,
    NAMES,
    WORDS,
    P,
    Y,
    Z,
    check,
    columns,
    drawn,
    findings,
    read,
    roles,
    save,
)

RANDOM = np.random.default_rng(0)
WARD = RANDOM.choice(["a", "b"], 3000, p=[0.1, 0.9])
LOGITS, LABELS = drawn(np.where(WARD == "a", 0.5, 3))
CASES = [f"case {row}" for row in range(3000)]
META = {
    "ward": WARD,
    "visit": np.arange(3000) // 3,
    "seen": np.arange(3000) % 2,
    "lot": RANDOM.integers(100, 120, 3000),
    "grade": RANDOM.integers(5, size=3000),
}


def in_csv(**how):
    return jaxcore.evaluate(save({"label": LABELS} | columns(LOGITS, "logit_{}") | META), **how, **ONE)


def in_npz(**how):
    np.savez("a.npz", logits=LOGITS, labels=LABELS, **META)
    return jaxcore.evaluate("a.npz", **how, **ONE)


def in_labels(**how):
    np.save("z.npy", LOGITS)
    return jaxcore.evaluate("z.npy", labels=save({"label": LABELS} | META), **how, **ONE)


def in_meta(**how):
    return jaxcore.evaluate(LOGITS, LABELS, meta=META, **how, **ONE)


def in_frame(**how):
    return jaxcore.evaluate(pd.DataFrame(columns(LOGITS, "logit_{}") | META), LABELS, **how, **ONE)


every_source = pytest.mark.parametrize("audit", [in_csv, in_npz, in_labels, in_meta, in_frame])


def reasons(run):
    """Each column's role, and whether the user, its heading or its values decided that."""
    by = {BY_THE_USER: "user", BY_HEADING: "heading"}
    return {heading: f"{role} by {by.get(why, 'values')}" for heading, role, why in run.schema}


def test_the_flag_offers_every_role():
    assert list(ROLES) == list(Role)


@every_source
def test_each_further_role_overrules_the_guess(audit):
    guessed = audit(by=["lot"])
    assert [reasons(guessed.run)[name] for name in META] == [
        f"{role} by values" for role in ("category", "measure", "category", "measure", "category")
    ]
    assert (guessed.run.count, list(guessed.run.edges)) == (3000, ["lot"])
    assert findings(guessed, WeakSlice)[0].subject == ("ward",)

    given = {"ward": "ignored", "seen": "split", "lot": "category", "grade": "measure"}
    study = audit(by=["lot"], column=given)
    assert [reasons(study.run)[name] for name in given] == [f"{role} by user" for role in given.values()]
    assert not findings(study, WeakSlice)
    assert (study.run.count, set(study.run.meta["seen"])) == (1500, {"0"})
    assert len({row["value"] for row in study.subgroup_table()}) == 20
    assert not any("grade" in part.where for part in study.population.slices)

    by_visit = audit(column={"visit": "unit"})
    assert reasons(by_visit.run)["visit"] == "unit by user"
    assert not set(META["visit"][by_visit.parts.test]) & set(META["visit"][by_visit.parts.calibration])


@pytest.mark.parametrize("kind", ["csv", "npz", "labels"])
def test_the_name_the_label_and_the_outputs_can_be_given(kind):
    table = {
        "case": CASES,
        "file": [f"{row}.png" for row in range(3000)],
        "dx": LABELS,
        "class": META["grade"],
    }
    given = {"case": "name", "dx": "label"}
    how = {}
    if kind == "npz":
        table["files"] = table.pop("file")
        np.savez(path := "a.npz", logits=-LOGITS, last=LOGITS, **table)
        given["last"] = "output"
    else:
        outputs = columns(-LOGITS, "logit_{}") | columns(LOGITS, "z{}")
        path = save(outputs | (table if kind == "csv" else {}))
        how = {} if kind == "csv" else {"labels": save(table, "y.csv")}
        given |= {"z0": "output", "z1": "output", "z2": "output"}
    run = jaxcore.evaluate(path, column=given, **how, **ONE).run
    check(run, LOGITS, LABELS)
    assert run.names == CASES
    assert [reasons(run)[name] for name in given] == [f"{role} by user" for role in given.values()]


def test_a_role_keeps_a_column_from_being_taken_for_another():
    age = RANDOM.uniform(20, 90, len(Y))
    table = {"mask": [f"m{name}" for name in FILES], "scan": FILES, "truth": Y[::-1], "label": Y, "age": age}
    save(table | columns(Z, NAMES))
    given = {"mask": "ignored", "truth": "category", "age": "measure"}
    for left_out in ("truth", "age"):
        with pytest.raises(InputError, match=left_out):
            read(column={name: role for name, role in given.items() if name != left_out})
    for outputs in (None, "age:malignant"):
        run = read(column=given, outputs=outputs)
        check(run, names=NAMES)
        assert (run.names, list(run.meta)) == (FILES, list(given))
    np.savez("a.npz", logits=Z, labels=Y, truth=Y[::-1])
    with pytest.raises(InputError, match=r"a\.npz: 'labels' and 'truth' differ"):
        read("a.npz")
    check(read("a.npz", column={"truth": "ignored"}))


@every_source
@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"column": {"wart": "category"}}, "names wart.*ward, visit"),
        ({"column": {"ward": "measure"}}, "ward cannot be a measure"),
        ({"column": {"ward": "split"}}, "ward cannot be a split"),
        ({"column": {"wart": "name"}}, "wart"),
        ({"column": {"wart": "label"}}, "wart"),
        ({"column": {"wart": "output"}}, "wart"),
    ],
)
def test_a_role_that_cannot_be_obeyed_is_refused(audit, how, cause):
    with pytest.raises(InputError, match=cause):
        audit(**how)


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"column": {"ward": "group"}}, "Unknown role 'group'"),
        ({"column": "ward=unit"}, "dictionary of roles"),
        ({"column": ["ward=unit"]}, "dictionary of roles"),
        ({"column": [("ward", "unit"), ("ward", "ignored")]}, "ward two roles"),
        ({"column": {"ward": "unit"}, "unit": "visit"}, "both visit and ward"),
        ({"column": {"grade": "label"}, "label_column": "label"}, "different columns"),
    ],
)
def test_contradictory_roles_are_refused(how, cause):
    with pytest.raises(InputError, match=cause):
        in_csv(**how)


@pytest.mark.parametrize(
    ("table", "flags", "expected"),
    [
        (
            {"id": range(len(Y)), "label": Y} | columns(Z, "logit_{}"),
            {},
            {"logit_0": "output by heading", "label": "label by heading", "id": "name by heading"},
        ),
        (
            {"scan": FILES, "dx": WORDS} | columns(P, NAMES),
            {},
            {"normal": "output by values", "dx": "label by values", "scan": "name by values"},
        ),
        (
            {"scan": FILES, "dx": WORDS} | columns(P, NAMES),
            {"outputs": "3:5", "label_column": "dx", "name_column": "scan"},
            {"normal": "output by user", "dx": "label by user", "scan": "name by user"},
        ),
        ({"label": Y, "z": Z.tolist()}, {}, {"z": "output by values"}),
    ],
)
def test_the_reasons_in_a_table_of_outputs(table, flags, expected):
    assert reasons(read(save(table), **flags)).items() >= expected.items()


def test_the_reasons_in_arrays_and_in_a_table_of_labels():
    np.savez("a.npz", x=Z, labels=Y, ids=FILES)
    expected = {"x": "output by values", "labels": "label by heading", "ids": "name by heading"}
    assert reasons(read("a.npz")) == expected
    assert reasons(read("a.npz", outputs="x"))["x"] == "output by user"
    np.savez("a.npz", logits=Z)
    for heading, flags, by in [
        ("dx", {}, "values"),
        ("label", {}, "heading"),
        ("dx", {"label_column": "dx"}, "user"),
    ]:
        run = read("a.npz", labels=save({"scan": FILES, heading: Y}, "y.csv"), **flags)
        assert reasons(run) == {
            "logits": "output by heading",
            heading: f"label by {by}",
            "scan": "name by values",
        }


def test_the_reasons_of_images_outlast_their_store(photos, engine, run):
    folder = photos(["tench", "goldfish"], 10)
    files = sorted(path.relative_to(folder).as_posix() for path in folder.glob("*/*"))
    save({"scan": files, "dx": [name.split("/")[0] for name in files], "ward": list("ab") * 10}, "y.csv")
    flags = ["--labels", "y.csv", "--column", "dx=label", "--column", "ward=ignored", "--store", "store"]
    first = json.loads(run("evaluate", folder, *flags, *FLAGS, "--json").stdout)["columns"]
    assert [(column["name"], column["role"], column["why"] == BY_THE_USER) for column in first] == [
        ("dx", "label", True),
        ("scan", "name", False),
        ("ward", "ignored", True),
    ]
    again = reasons(jaxcore.evaluate("store", **ONE).run)
    assert again == {"dx": "label by user", "scan": "name by values", "ward": "category by values"}
    run("logits", folder, "--column", "ward=ignored", "--out", "other", fails="no such further column")
    run("evaluate", folder, "--column", "dx=label", *FLAGS, fails="gives dx the role label")


def test_a_column_may_share_its_heading_with_the_label_of_another_file():
    save({"label": WARD} | columns(LOGITS, "logit_{}"))
    study = jaxcore.evaluate("t.csv", labels=save({"label": LABELS}, "y.csv"), **ONE)
    assert findings(study, WeakSlice)[0].subject == ("label",)


def test_two_columns_with_one_heading_are_both_kept():
    table = pd.DataFrame({"label": LABELS, "ward": WARD, "lot": META["lot"]} | columns(LOGITS, "logit_{}"))
    study = jaxcore.evaluate(save(table.rename(columns={"lot": "ward"})), **ONE)
    assert list(study.run.meta) == ["ward", "ward (column 3)"]
    assert findings(study, WeakSlice)[0].subject == ("ward",)


@every_source
def test_each_column_is_told_once(audit, caplog):
    with caplog.at_level(logging.INFO):
        audit(column={"seen": "ignored"})
    assert [" ".join(caplog.messages).count(name) for name in META] == [1] * len(META)


def top_classes(count):
    logits, labels = drawn(3, rows=300, classes=10)
    best = np.argsort(-logits)
    top = -np.sort(-softmax(3 * logits, axis=1))
    if count == 1:
        return {"true_label": labels, "pred_label": best[:, 0], "confidence": top[:, 0]}
    pairs = ({f"top{k + 1}_label": best[:, k], f"top{k + 1}_prob": top[:, k]} for k in range(count))
    return {"gt": labels} | {title: cells for pair in pairs for title, cells in pair.items()}


def test_the_top_classes_alone_are_refused_with_the_advice_to_save_all():
    pd.DataFrame(top_classes(5)).to_json("t.json")
    for path in (save(top_classes(1)), save(top_classes(3), "three.csv"), "t.json"):
        with pytest.raises(InputError, match="output of every class"):
            read(path)


@pytest.mark.parametrize("heading", ["prednisone", "pred_id"])
def test_a_column_before_a_binary_output_is_no_top_class(heading):
    logits, labels = drawn(classes=2)
    run = read(save({"label": labels, heading: META["grade"], "prob": softmax(logits, axis=1)[:, 1]}))
    check(run, logits, labels)
    assert roles(run) == {"prob": "output", "label": "label"}
