"""The `predict` command, and the rows that it streams."""

import csv
import io
import json
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import jaxcore
from jaxcore.cli import main
from jaxcore.commands import predictions
from jaxcore.conformal.saving import TOLERANCE
from jaxcore.data.store import Store
from tests.support import ROOT, patients, seeded, slow, small_groups
from tests.support.networks import QUICK

CLASSES = ["=sum(A1)", 'a,"b"|c', "é\n"]


def test_predict_keeps_the_audited_settings(run, parts):
    run("evaluate", "cal.npz", *QUICK, "--epsilon", 0.45, "--never-empty", "--save-predictor", "p.npz")
    fitted, new = jaxcore.Predictor.load("p.npz"), parts[1][0]
    assert not fitted.sets(new, never_empty=False).any(axis=1).all()
    for flags, epsilon, never_empty in [
        ([], 0.45, True),
        (["--allow-empty"], 0.45, False),
        (["--epsilon", 0.2], 0.2, True),
    ]:
        printed = run("predict", "p.npz", "test.npz", "--format", "csv", *flags).stdout
        sizes = fitted.sets(new, epsilon, never_empty=never_empty).sum(axis=1).tolist()
        assert [
            (int(row["size"]), float(row["epsilon"])) for row in csv.DictReader(io.StringIO(printed))
        ] == [(size, epsilon) for size in sizes]


def test_the_set_column_reads_back_whatever_the_names(run):
    names = ["a|b", "a", "b\\", "c"]
    np.savez(
        "z.npz", **dict(zip(("logits", "labels"), seeded(300, 4, signal=1), strict=True)), class_names=names
    )
    run("evaluate", "z.npz", *QUICK, "--save-predictor", "p")
    for row in csv.DictReader(io.StringIO(run("predict", "p", "z.npz", "--format", "csv").stdout)):
        found = next(csv.reader([row["set"]], delimiter="|", escapechar="\\"))
        assert found == [names[int(y)] for y in row["set_classes"].split()]


def test_predict_from_logits(run, parts):
    Path("names.txt").write_text("\n".join(f"=SUM({y})" for y in range(30)))
    run(
        "evaluate",
        "cal.npz",
        "--test",
        "test.npz",
        "--score",
        "aps",
        "--class-names",
        "names.txt",
        "--save-predictor",
        "p.npz",
    )
    fitted, new = replace(jaxcore.conformalize(*parts[0], "aps"), tolerance=TOLERANCE), parts[1][0]
    found = json.loads(run("predict", "p.npz", "test.npz", "--json").stdout)["predictions"]
    np.testing.assert_allclose([one["p_values"] for one in found], fitted.p_values(new), rtol=1e-6)
    np.testing.assert_allclose([one["confidence"] for one in found], fitted.confidence(new), rtol=1e-6)
    assert [sorted(y["class"] for y in one["set"]) for one in found] == [
        np.flatnonzero(row).tolist() for row in fitted.sets(new)
    ]
    rows = list(csv.DictReader(io.StringIO(run("predict", "p.npz", "test.npz", "--format", "csv").stdout)))
    assert [int(row["size"]) for row in rows] == fitted.sets(new).sum(axis=1).tolist()
    assert not any(cell.startswith("=") for row in rows for cell in (*row, *row.values()))
    strict = run("predict", "p.npz", "test.npz", "--epsilon", 0.001, "--json")
    (warning,) = json.loads(strict.stdout)["warnings"]
    assert "999" in warning
    assert warning in strict.stderr
    run("predict", "p.npz", "cat.png", fails="no model to run on cat.png")
    run("predict", "cal.npz", "test.npz", fails="cal.npz is not a saved predictor")


@pytest.mark.parametrize(
    ("classes", "flags"),
    [(["red", "green", "blue"], []), (["tench", "goldfish", "stingray"], ["--only-present-classes"])],
)
def test_predict_from_images(classes, flags, run, photos, engine):
    run("evaluate", photos(classes, each=20), *QUICK, *flags, "--save-predictor", "p.npz")
    dataset = Store(Path("photos.store")).load()
    dataset = dataset.only_present_classes() if flags else dataset
    answer = json.loads(run("predict", "p.npz", "photos", "--json").stdout)
    found = {one["name"]: one["p_values"] for one in answer["predictions"]}
    expected = jaxcore.Predictor.load("p.npz").p_values(dataset.logits)
    np.testing.assert_allclose([found[f"photos/{name}"] for name in dataset.names], expected, rtol=1e-6)
    assert sorted(answer["classes"]) == sorted(classes)
    assert "credibility" in run("predict", "p.npz", f"photos/{classes[0]}/0.png").stdout
    run("predict", "p.npz", "gone.png", fails="gone.png cannot be read")
    engine.use(weights="other")
    run("predict", "p.npz", "photos", fails="other weights")


@slow
@small_groups
@pytest.mark.parametrize("rows", [3, 2500])
@pytest.mark.parametrize("how", [{}, {"smoothed": True}, {"never_empty": True, "predictor": "marginal"}])
def test_streamed_rows_are_the_predictors_own_answers(how, rows, run):
    logits, labels, _, hospital = patients(900, each=1)
    how = {"predictor": "class-conditional"} | how
    fitted = jaxcore.conformalize(logits, labels, "aps", class_names=CLASSES, groups=hospital, **how)
    fitted.save("p.npz")
    fitted = jaxcore.Predictor.load("p.npz")
    # Equal rows lie in different blocks, and one hospital is new.
    new, groups = np.resize(logits[:40], (rows, 3)), np.resize(["North", "West", "East"], rows)
    np.savez("new", logits=new, groups=groups)
    sets, p_values = np.asarray(fitted.sets(new, groups=groups)), fitted.p_values(new, groups=groups)
    table = jaxcore.predict("p.npz", "new.npz")
    np.testing.assert_allclose([one["p_values"] for one in table], p_values, rtol=1e-6)
    members = [[label["class"] for label in one["set"]] for one in table]
    for labels, inside, one, z in zip(members, sets, table, new, strict=True):
        assert labels == sorted(np.flatnonzero(inside), key=lambda y: (-one["p_values"][y], -z[y]))
    printed = run("predict", "p.npz", "new.npz", "--json").stdout
    assert printed == json.dumps(table.about | {"predictions": table}) + "\n"
    header, *lines = csv.reader(io.StringIO(run("predict", "p.npz", "new.npz", "--format", "csv").stdout))
    assert header[7:] == [f"p {title}" for title in CLASSES]
    assert [line[7:] for line in lines] == [list(map(repr, one["p_values"])) for one in table]
    assert [line[3] for line in lines] == [" ".join(map(str, labels)) for labels in members]
    assert not [line for line in lines if line[2].startswith("=")]


@slow
@pytest.mark.parametrize("form", predictions.FORMATS)
def test_printing_holds_no_more_for_more_rows(form, monkeypatch):
    monkeypatch.setattr("jaxcore.blocks.BLOCK_CELLS", 2**13)
    fitted, peaks = jaxcore.conformalize(*seeded(300, 200, signal=6), "negprob", "marginal"), []
    for rows in (400, 400, 1600):
        answers = jaxcore.predict(fitted, seeded(rows, 200, signal=6)[0], lazy=True)
        tracemalloc.start()
        assert sum(map(len, predictions.FORMATS[form](answers))) > 30 * rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 1200 * 200 * 2


def test_a_predictor_of_format_1_says_how_to_get_the_test(run):
    old = ROOT / "tests" / "format-1" / "tied-predictor.npz"
    np.save("new", seeded(5, len(jaxcore.Predictor.load(old).classes))[0])
    assert "Make it again" in run("predict", old, "new.npy").stdout
    run("monitor", old, "new.npy", "--state", "state.npz", fails="Make it again")
    assert not Path("state.npz").exists()


def test_one_hospital_alone_is_flagged_with_the_reason(run):
    logits, labels, _, hospital = patients(1200, each=1, harder=1.5)
    jaxcore.conformalize(logits[:600], labels[:600], "lac", "marginal", groups=hospital[:600]).save("p.npz")
    np.save("all", logits[600:])
    np.save("west", logits[600:][hospital[600:] == "West"])
    assert "pooled" not in run("predict", "p.npz", "all.npy", "--group", "West").stdout
    assert "Every group is pooled" in run("predict", "p.npz", "west.npy", "--group", "West").stdout
    watched = CliRunner().invoke(main, ["monitor", "p.npz", "west.npy"], catch_exceptions=False)
    assert (watched.exit_code, "Every group is pooled" in watched.stdout) == (4, True)
