"""Which examples calibrate and test, when they come in units; and the ranges of a numeric column."""

import json
from pathlib import Path

import numpy as np

import jaxcore
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import split_dataset
from jaxcore.data.store import Store
from tests.analysis.conftest import HOSPITAL, META, PATIENT, QUICK, Y, Z
from tests.support import seeded, write_patients
from tests.support.scenes import ONE


def test_a_unit_is_named_by_its_column_and_stays_out_of_the_users_test_set(run, table):
    found = json.loads(run("evaluate", table, *QUICK, "--unit", "Patient", "--json").stdout)
    assert (found["calibration_units"], found["test_units"]) == (720, 180)
    run("evaluate", table, "--unit", "video", fails="no column called video")
    write_patients("later.csv", Z[:50] + 1, Y, PATIENT + 895, HOSPITAL)
    Path("later.csv").write_text(Path("later.csv").read_text().replace("scan", "later"))
    run("evaluate", table, "--test", "later.csv", "--unit", "patient", fails="coverage: P895, P896")


def test_no_unit_lies_on_two_sides_of_any_split():
    study = jaxcore.evaluate(Z, Y, score="ratio", meta=META, unit="patient", temperature="fit")
    calibration, test, tuning = (set(PATIENT[rows]) for rows in study.parts)
    assert [len(part) for part in (calibration, test, tuning)] == [576, 180, 144]
    assert len(calibration | test | tuning) == 900
    kept = study.fitting.panel.calibrating["ratio.clustered"]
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
    cut = run("evaluate", "photos.store", *QUICK, "--unit", "patient", "--json").stdout
    assert {row["match"] for row in json.loads(cut)["set_aside"]} == {"related"}
    assert "Fitting a linear head" in run(*flags, "--unit", "patient").stderr
    stored = Store(Path("photos.store")).load()
    assert (len(set(stored.head_part.meta["patient"])), len(set(stored.meta["patient"]))) == (9, 21)
    assert len(split_dataset(stored, Options(unit="patient")).test) % 4 == 0


def test_a_numeric_column_is_audited_in_ranges_that_a_shifted_set_shares():
    rng, (logits, labels) = np.random.default_rng(0), seeded(3000, 3)
    meta = {"age": rng.uniform(18, 90, 3000).round(1), "site": rng.integers(15, size=3000)}
    later = (*seeded(300, 3, 1), {"age": np.full(300, 95)})
    study = jaxcore.evaluate(logits, labels, meta=meta, by=["age", "site"], shifted={"old": later}, **ONE)
    rows = [row for row in study.subgroup_table() if not row["label"]]
    ages = {row["value"]: row["test"] for row in rows if row["column"] == "age"}
    assert (len(ages), len(rows)) == (5, 20)
    (top,) = (value for value in ages if value.endswith("or more"))
    assert ages[top] == np.sum(meta["age"] >= float(top.split()[0]))
    assert study.shifted[0].cohort.columns["age"].values == (top,)
