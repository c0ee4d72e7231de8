"""Coverage in each hospital or the like, and calibration within each."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest

import jaxcore
from jaxcore.analysis.findings.promise import PromiseFails
from jaxcore.analysis.findings.weak import WeakSubgroups
from tests.analysis.conftest import (
    HOSPITAL,
    QUICK,
    Y,
    Z,
)
from tests.support import (
    patients,
)


def test_a_failing_hospital_is_named_and_calibrating_within_mends_it(run, table):
    flags = ["evaluate", table, *QUICK, "--unit", "patient"]
    worst = json.loads(run(*flags, "--by", "hospital", "--json").stdout)["findings"][0]
    assert (worst["kind"], worst["level"], worst["subject"]) == ("subgroup", "weak", ["hospital West"])
    assert worst["flags"] == ["--within hospital"]
    found = json.loads(run(*flags, "--within", "hospital", "--json").stdout)["subgroups"]
    assert len(found) == 12
    assert {row["verdict"] for row in found if not row["label"]} == {"within chance"}
    run(*flags, "--within", "patient", "--by", "file", fails="no column called file")


def test_a_broken_promise_in_one_group_is_a_no():
    new, truth, _, where = patients(3000, seed=1, each=1, harder=0.7)
    z, y, _, hospital = patients(6000, each=1)
    new[where != "West", truth[where != "West"]] += 0.5
    settings = {"score": "ratio", "predictor": "marginal", "meta": {"hospital": [*hospital, *where]}}
    for option, answer, kind in (("by", "Yes", WeakSubgroups), ("within", "No", PromiseFails)):
        study = jaxcore.evaluate(z, y, test_logits=new, test_labels=truth, **settings, **{option: "hospital"})
        assert study.lead.verdicts[0].answer == answer
        assert (type(study.findings[0]), study.findings[0].subject) == (kind, ("hospital West",))
        assert study.findings[0].rows.tolist() == (6000 + np.flatnonzero(where == "West")).tolist()


def test_all_of_it_combines_and_reaches_predict(run, table):
    flags = ["--unit", "patient", "--within", "hospital", "--delta", 0.1, "--class-epsilon", "Malignant=0.05"]
    run("evaluate", table, "--score", "lac", *flags, "--max-error", 0.1, "--save-predictor", "p")
    found = json.loads(run("evaluate", table, "--score", "lac", *flags, "--json").stdout)
    assert (found["delta"], found["class_epsilon"]) == (0.1, {"malignant": 0.05})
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
        study.fitting.panel.test_sets(study.lead.name, 3),
        study.fitting.panel.resplit_errors(study.lead.name, 3, [0.2, 0.6]),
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
