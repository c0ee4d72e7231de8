"""Shifted and corrupted sets in `evaluate`, and the test for shift beside its verdict."""

import json
from pathlib import Path

import numpy as np
import pytest

import jaxcore
from jaxcore import shift
from jaxcore.analysis.findings.promise import PromiseFails
from jaxcore.data.images.decode import decode, model_pixels
from jaxcore.data.store import Store
from tests.commands.conftest import KNOWN, SAME, WORSE
from tests.support import patients, seeded, write_patients
from tests.support.networks import COLOURS, QUICK


def test_each_shifted_set_gets_a_row_that_equals_the_library(run, files):
    np.save("labels", WORSE[1])
    sets = ["--shifted", "a|b=worse.npz", "--shifted", "bare=worse.npy", "--shifted", "paired=worse.npy"]
    command = [
        "evaluate",
        "known.npz",
        "--test",
        "same.npz",
        *QUICK,
        *sets,
        "--shifted-labels=paired=labels.npy",
    ]
    clean, labelled, bare, paired = rows = json.loads(run(*command, "--json").stdout)["shifted"]
    members = np.asarray(jaxcore.conformalize(*KNOWN, predictor="marginal").sets(WORSE[0]))
    assert labelled["coverage"] == members[np.arange(400), WORSE[1]].mean() < labelled["coverage_low"]
    assert labelled["mean_size"] == bare["mean_size"] == members.sum(axis=1).mean()
    assert labelled["p_value"] == bare["p_value"] == shift.exchangeability_test(KNOWN[0], WORSE[0]).p_value
    assert [(row["answer"], row["differs"]) for row in rows[:3]] == [
        ("Yes", False),
        ("No", True),
        (None, True),
    ]
    assert bare["coverage"] is bare["top1"] is None
    assert paired | {"name": "a|b", "title": "a|b"} == labelled
    study = jaxcore.evaluate(
        *KNOWN,
        test_logits=SAME[0],
        test_labels=SAME[1],
        score="negprob",
        predictor="marginal",
        shifted={"a|b": WORSE, "bare": WORSE[0]},
    )
    assert study.shift_table() == [clean, labelled, bare]
    line = next(line for line in run(*command).stdout.splitlines() if line.startswith("a|b"))
    assert {f"{labelled['coverage']:.1%}", "No", "differs"} <= set(line.split())
    assert r"| a\|b " in run(*command, "--format", "markdown").stdout
    assert not study.check().passed
    assert (type(worst := study.findings[0]), worst.condition, worst.level) == (PromiseFails, "a|b", "broken")


@pytest.mark.parametrize(("test", "words"), [("same", "no difference"), ("worse", "these examples differ")])
def test_the_test_stands_beside_the_verdict_and_ends_predict(test, words, run, files):
    expected = shift.exchangeability_test(KNOWN[0], np.load(f"{test}.npy")).p_value
    for command in (
        ["known.npz", "--test", f"{test}.npz", *QUICK],
        [f"{test}.npz", "--load-predictor", "p.npz"],
    ):
        assert run("evaluate", *command).stdout.count(f"Exchangeability test: {words}") == 1
        assert (
            json.loads(run("evaluate", *command, "--json").stdout)["exchangeability"]["p_value"] == expected
        )
    assert words in run("predict", "p.npz", f"{test}.npy").stdout.splitlines()[-1]
    as_csv = run("predict", "p.npz", f"{test}.npy", "--format", "csv")
    assert words in as_csv.stderr
    assert len(as_csv.stdout.splitlines()) == 401
    answer = json.loads(run("predict", "p.npz", f"{test}.npy", "--json").stdout)
    assert answer["summary"]["exchangeability"]["p_value"] == expected
    assert answer["summary"]["mean_size"] == np.mean([len(one["set"]) for one in answer["predictions"]])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--corrupt", "blur"], "holds only its outputs"),
        (["--shifted", "worse.npz"], "needs a name and a value"),
        (["--shifted", "a=gone.npz"], "gone.npz: no such"),
        (["--shifted", "a=."], "Give that model's outputs"),
        (["--shifted", "a=worse.npz", "--shifted", "A=same.npz"], "cannot be called 'A'"),
        (["--shifted", "a=wide.npy"], "wide.npy has 4 columns"),
        (["--shifted-labels", "a=same.npy"], "no --shifted does"),
        (["--shifted", "a=worse.npz", "--within", "site"], "site, which the shifted set a lacks"),
        (["same.npz", "--shifted", "a=worse.npz"], "cannot serve several"),
    ],
)
def test_what_has_no_meaning_is_refused(arguments, cause, run, files):
    np.save("wide", seeded(5, 4)[0])
    run("evaluate", "known.npz", *arguments, fails=cause)


def test_a_batch_of_patients_is_tested_on_one_example_of_each(run):
    logits, labels, patient, hospital = patients(40)
    write_patients("batch.csv", logits, labels, patient, hospital)
    classes = ["normal", "benign", "malignant"]
    jaxcore.conformalize(*patients(400, 1, each=1)[:2], predictor="marginal", class_names=classes).save("p")
    audit = ["evaluate", "batch.csv", "--load-predictor", "p", "--json"]
    findings = json.loads(run(*audit).stdout)["findings"]
    assert [one["flags"] for one in findings if one["kind"] == "related"] == [["--unit patient"]]
    assert json.loads(run(*audit, "--unit", "patient").stdout)["exchangeability"]["new_examples"] == 40


def test_corruptions_are_the_models_outputs_on_damaged_pixels_and_are_stored(run, photos, engine):
    photos(COLOURS, each=10)
    command = ["evaluate", "photos", *QUICK, "--test-fraction", 0.3, "--json"]
    plain = json.loads(run(*command).stdout)
    rows = json.loads(run(*command, "--corrupt", "contrast").stdout)["shifted"]
    assert engine.images_seen == 30 + 3 * plain["test_examples"]
    assert rows[0]["coverage"] == plain["coverage"]
    assert json.loads(run(*command, "--corrupt", "contrast").stdout)["shifted"] == rows
    assert engine.images_seen == 30 + 3 * plain["test_examples"]
    stored = Store(Path("photos.store")).load()
    study = jaxcore.evaluate(
        stored.logits, stored.labels, names=stored.names, score="negprob", test_fraction=0.3
    )
    images = [stored.images[row] for row in study.parts.test]
    pixels = np.stack([model_pixels(decode(one.read(), one), 32) for one in images])
    logits = stored.head.logits(engine.model().backbone.call(shift.corrupt(pixels, "contrast", 3)))
    expected = shift.exchangeability_test(stored.logits[study.parts.calibration], logits)
    assert rows[3]["mean_top_probability"] == expected.new_top < rows[0]["mean_top_probability"]


def test_shifted_images_are_labelled_by_class_folders_only(run, photos, engine):
    photos(COLOURS, each=10)
    photos(["Red"], name="winter/january", seed=1)
    photos(["01", "02"], name="days", seed=2)
    command = ["evaluate", "photos", *QUICK, "--json", "--shifted", "winter=winter", "--shifted", "days=days"]
    _, winter, days = json.loads(run(*command).stdout)["shifted"]
    assert (winter["examples"], winter["top1"], days["examples"], days["top1"]) == (4, 1, 8, None)
    seen = engine.images_seen
    run(*command)
    assert engine.images_seen == seen
    photos(["violet"], name="winter/january", seed=3)
    run(*command, fails="'violet' is not one of the 3 classes")
