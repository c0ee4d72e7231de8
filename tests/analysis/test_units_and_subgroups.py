"""Patients, hospitals and costly classes, from a table to a decision."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest

import jaxcore
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import split_dataset
from jaxcore.data.store import Store
from tests.support import patients, write_patients

QUICK = ["--score", "ratio", "--predictor", "marginal"]
Z, Y, PATIENT, HOSPITAL = patients(900, harder=2.5)
META = {"patient": PATIENT, "hospital": HOSPITAL}


@pytest.fixture
def table(run):
    write_patients("table.csv", Z, Y, PATIENT, HOSPITAL)
    return "table.csv"


def test_a_unit_must_be_named(run, table):
    run("evaluate", table, *QUICK, fails="Pass --unit patient. If new examples will have these same")
    assert "units" not in run("evaluate", table, *QUICK, "--unit", "none").stdout
    said = run("evaluate", table, *QUICK, "--unit", "Patient")
    assert "of 720 and 180 units" in said.stdout
    run("evaluate", table, "--unit", "video", fails="no column called video")
    write_patients("later.csv", Z[:50] + 1, Y, PATIENT + 895, HOSPITAL)
    Path("later.csv").write_text(Path("later.csv").read_text().replace("scan", "later"))
    run("evaluate", table, "--test", "later.csv", "--unit", "patient", fails="coverage: P895, P896")
    ages = jaxcore.evaluate(
        Z, Y, score="ratio", meta={"age": PATIENT % 70, "hospital": HOSPITAL, "dose": PATIENT / 7}
    )
    assert [one["column"] for one in ages.slices()] == ["hospital"]


def test_no_unit_lies_on_two_sides_of_any_split():
    study = jaxcore.evaluate(Z, Y, score="ratio", meta=META, unit="patient", temperature="fit")
    calibration, test, tuning = (set(PATIENT[rows]) for rows in study.parts)
    assert [len(part) for part in (calibration, test, tuning)] == [576, 180, 144]
    assert len(calibration | test | tuning) == 900
    kept = study.panel.calibrating["ratio.clustered"]
    assert set(PATIENT[kept]).isdisjoint(PATIENT[np.setdiff1d(study.parts.calibration, kept)])
    assert len(set(PATIENT[kept])) < 576


def test_the_head_takes_whole_units(run, photos, engine):
    folder = photos(["red", "green", "blue"], each=40)
    rows = [
        f"{colour}/{n}.png,{colour},{colour}{n // 4}"
        for colour in ("red", "green", "blue")
        for n in range(40)
    ]
    Path("labels.csv").write_text("\n".join(["file,label,patient", *rows]))
    flags = ["evaluate", folder, "--labels", "labels.csv", *QUICK]
    run(*flags)
    run(
        "evaluate",
        "photos.store",
        *QUICK,
        "--unit",
        "patient",
        fails="fitted on other images of the same patient",
    )
    assert "Fitting a linear head" in run(*flags, "--unit", "patient").stderr
    stored = Store(Path("photos.store")).load()
    assert (len(set(stored.head_part.meta["patient"])), len(set(stored.meta["patient"]))) == (9, 21)
    assert len(split_dataset(stored, Options(unit="patient")).test) % 4 == 0


def test_a_failing_hospital_is_named_and_calibrating_within_mends_it(run, table):
    flags = ["evaluate", table, *QUICK, "--unit", "patient"]
    said = run(*flags, "--by", "hospital").stdout
    assert "Yes overall, but not in hospital West (" in said
    assert "unless you calibrate with --within hospital" in said
    found = json.loads(run(*flags, "--within", "hospital", "--json").stdout)["subgroups"]
    assert len(found) == 12
    assert {row["verdict"] for row in found if not row["label"]} == {"within chance"}
    run(*flags, "--within", "patient", "--by", "file", fails="no column called file")


def test_a_broken_promise_in_one_group_is_a_no():
    new, truth, _, where = patients(3000, seed=1, each=1, harder=0.7)
    z, y, _, hospital = patients(6000, each=1)
    new[where != "West", truth[where != "West"]] += 0.5
    settings = {"score": "ratio", "predictor": "marginal", "meta": {"hospital": [*hospital, *where]}}
    for option, answer in (("by", "Yes"), ("within", "No")):
        study = jaxcore.evaluate(z, y, test_logits=new, test_labels=truth, **settings, **{option: "hospital"})
        verdict = study.lead.verdicts[0]
        assert (verdict.answer, "hospital West" in verdict.subgroups) == (answer, True)


def test_all_of_it_combines_and_reaches_predict(run, table):
    flags = ["--unit", "patient", "--within", "hospital", "--delta", 0.1, "--class-epsilon", "Malignant=0.05"]
    said = run(
        "evaluate", table, "--score", "lac", *flags, "--max-error", 0.1, "--save-predictor", "p"
    ).stdout
    assert "90% is promised (95% for malignant) with 90% confidence" in said
    assert "for each group by itself" in said
    saved = jaxcore.Predictor.load("p")
    rows = list(csv.DictReader(io.StringIO(run("predict", "p", table, "--format", "csv").stdout)))
    expected = saved.aimed(delta=None, class_epsilon={}).sets(
        Z, groups=HOSPITAL, delta=0.1, class_epsilon={2: 0.05}
    )
    assert [int(row["size"]) for row in rows] == expected.sum(axis=1).tolist()
    assert [row["accepted"] == "True" for row in rows] == saved.automation.accepts(
        Z, groups=HOSPITAL
    ).tolist()
    np.save("new.npy", Z[:3])
    run("predict", "p", "new.npy", fails="say which they are from with --group")
    assert "No calibration example is from East" in run("predict", "p", "new.npy", "--group", "East").stderr
    run("evaluate", table, *QUICK, "--class-epsilon", "malignant=0.01", fails="needs the class-conditional")
    run(
        "evaluate",
        table,
        "--unit",
        "patient",
        "--class-epsilon",
        "tumour=0.01",
        fails="not one of the classes: normal, benign",
    )
    run("evaluate", table, "--delta", 0.05, "--smoothed", fails="cannot be combined")


@pytest.mark.parametrize(
    ("within", "headings"),
    [("site", "Site,site"), ("Hôpital", "ward,HO\u0302PITAL")],
    ids=["twins", "unicode"],
)
def test_predict_finds_the_column_that_calibrated(run, within, headings):
    jaxcore.evaluate(Z, Y, score="ratio", meta={within: HOSPITAL}, within=within).predictor().save("p")
    rows = [f"North,West,{','.join(map(str, row))}" for row in Z[:40]]
    Path("new.csv").write_text("\n".join([f"{headings},logit_0,logit_1,logit_2", *rows]), encoding="utf-8")
    answer = run("predict", "p", "new.csv", "--format", "csv").stdout
    assert answer == run("predict", "p", "new.csv", "--format", "csv", "--group", "West").stdout
    assert answer != run("predict", "p", "new.csv", "--format", "csv", "--group", "North").stdout


def test_resplits_within_groups_measure_the_sets_of_each():
    z, y, _, hospital = patients(600, each=1, harder=1)
    names = np.arange(600).astype(str)
    aim = {"delta": 0.2, "class_epsilon": {2: 0.3}, "never_empty": True}
    study = jaxcore.evaluate(z, y, score="aps", names=names, meta={"site": hospital}, within="site", **aim)
    pool = np.append(study.parts.calibration, study.parts.test)
    for test, errors in zip(
        study.panel.test_sets(study.lead.name, 3),
        study.panel.resplit_errors(study.lead.name, 3, [0.2, 0.6]),
        strict=True,
    ):
        new, rest = pool[test], np.delete(pool, test)
        fitted = jaxcore.conformalize(
            z[rest], y[rest], "aps", names=names[rest], groups=hospital[rest], **aim
        )
        covered = fitted.outcomes(z[new], y[new], [0.2, 0.6], names=names[new], groups=hospital[new]).covered
        assert errors.tolist() == (~covered).sum(axis=0).tolist()


def test_a_class_that_meets_a_cautious_promise_is_not_too_low():
    z, y, *_ = patients(120, each=1)
    new, truth, *_ = patients(3000, seed=1, each=1)
    wrong = np.flatnonzero(truth == 0)[:150]
    new[wrong, 0] -= 20
    study = jaxcore.evaluate(z, y, test_logits=new, test_labels=truth, score="ratio", epsilon=0.3, delta=1e-6)
    assert study.class_table()[0]["covered"] < 0.86 * study.class_table()[0]["test"]
    assert [row["verdict"] for row in study.class_table()] == ["within chance"] * 3


def test_too_little_evidence_does_not_hide_a_failing_hospital():
    how = {"meta": {"patient": PATIENT, "hospital": HOSPITAL}, "unit": "patient", "by": "hospital"}
    study = jaxcore.evaluate(Z, Y, score="lac", class_epsilon={2: 0.02}, **how)
    assert study.findings[0].level == "unproven"
    assert "Coverage also falls short in hospital West (" in study.headline
