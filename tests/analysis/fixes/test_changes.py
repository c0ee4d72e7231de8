"""What one model fixes and breaks, against another."""

import shutil

import numpy as np
import pytest
from scipy.stats import binomtest, permutation_test

import jaxcore
from jaxcore.analysis.findings.weak import WeakSlice
from jaxcore.analysis.fixes.changes import net_gain_test
from tests.analysis.conftest import irrelevant_columns
from tests.support import patients, seeded, simulation, slow
from tests.support.dark_photos import COLOURS, colours, dark_folder, retrained
from tests.support.scenes import ONE


def test_dark_photos_are_named_and_a_retrain_is_credited(tmp_path):
    both = jaxcore.evaluate(
        dark_folder(tmp_path / "photos"), model={"old": colours, "new": retrained}, **COLOURS
    )
    (old,), (new,) = both.studies.values()
    assert isinstance(old.findings[0], WeakSlice)
    assert (old.findings[0].subject, old.findings[0].name) == (("brightness",), "the darkest tenth")
    assert old.slices()[0]["accuracy"] < 0.7 < 0.9 < old.slices()[0]["accuracy_elsewhere"]
    assert (old.check(check_groups=True).passed, new.slices()) == (False, [])
    assert ("the darkest tenth", "better") in [(row["name"], row["verdict"]) for row in both.audits().changes]
    assert both.check(no_worse=True).passed
    turned = jaxcore.evaluate({"new": new.run, "old": old.run}, **ONE)
    assert (turned.check().passed, turned.check(no_worse=True).passed) == (True, False)


def test_sources_are_matched_by_content_and_compared_on_what_they_share(tmp_path):
    how = {key: one for key, one in COLOURS.items() if key not in ONE}
    before = jaxcore.run_images(photos := dark_folder(tmp_path / "photos", 60), colours, **how)
    (photos / "red/3.png").rename(photos / "red/moved.png")
    (photos / "red/6.png").rename(photos / "blue/6.png")
    (photos / "red/9.png").unlink()
    shutil.move(photos / "green", photos / "Green")
    both = jaxcore.evaluate({"a": before, "b": jaxcore.run_images(photos, colours, **how)}, **ONE)
    assert [both.changes()[0][key] for key in ("examples", "fixed", "broken")] == [59, 0, 0]
    assert [(one.summary["counts"]["unshared"], one.run.count) for (one,) in both.studies.values()] == [
        (1, 59),
        (0, 59),
    ]
    assert "label 1 picture differently" in both.report()
    run = both.studies["a"][0].run
    assert run.labels[run.names.index("red/6.png")] == 2


def test_changes_are_mcnemars():
    (old, labels), site = seeded(1500, 4), np.arange(1500) % 3
    new = (
        old + np.random.default_rng(1).normal(size=old.shape) + 2.0 * (site == 0)[:, None] * np.eye(4)[labels]
    )
    found = jaxcore.evaluate(
        {"old": old, "new": new}, labels, meta={"site": site}, by="site", **ONE
    ).changes()
    was, now = (one.argmax(axis=1) == labels for one in (old, new))
    parts = {"all the examples": labels >= 0, **{f"site {n}": site == n for n in range(3)}}
    parts |= {f"class {y}": labels == y for y in range(4)}
    for row, (name, rows) in zip(
        [row for row in found if row["scope"] != "slice"], parts.items(), strict=True
    ):
        fixed, broken = (int(one[rows].sum()) for one in (now & ~was, was & ~now))
        assert (row["name"], row["fixed"], row["broken"]) == (name, fixed, broken)
        assert row["p_value"] == pytest.approx(binomtest(fixed, fixed + broken).pvalue)
    assert found[1]["verdict"] == "better"


@pytest.mark.parametrize("seed", range(5))
def test_the_test_of_net_gains_is_the_exact_permutation_test(seed):
    gains = np.random.default_rng(seed).integers(-3, 7, size=11)
    exact = permutation_test(
        (gains,), np.sum, permutation_type="samples", n_resamples=np.inf, vectorized=True
    )
    assert net_gain_test(gains) == pytest.approx(exact.pvalue)


def from_answers(right, labels, classes):
    """Logits whose top label is the true one just where `right` says so."""
    noise = np.random.default_rng(1).normal(size=(len(labels), classes)) / 2
    return noise + 5 * np.eye(classes)[np.where(right, labels, (labels + 1) % classes)]


def test_a_few_units_that_are_lost_whole_outweigh_many_small_gains():
    patient, place = np.divmod(np.arange(6000), 10)
    labels = np.random.default_rng(0).integers(4, size=6000)
    answers = {"old": (patient >= 150) | (place > 0), "new": patient < 540}
    models = {name: from_answers(right, labels, 4) for name, right in answers.items()}
    both = jaxcore.evaluate(models, labels, meta={"patient": patient}, unit="patient", **ONE)
    assert both.changes()[0]["verdict"] == "worse"
    assert not both.check(no_worse=True)


def test_a_class_that_collapses_fails_no_worse_though_accuracy_rises():
    labels = np.arange(3000) % 10
    luck = np.random.default_rng(0).random(3000)
    answers = {"old": luck < 0.74, "new": luck < np.where(labels == 0, 0.4, 0.9)}
    both = jaxcore.evaluate(
        {name: from_answers(right, labels, 10) for name, right in answers.items()}, labels, **ONE
    )
    assert both.changes()[0]["verdict"] == "better"
    (failure,) = [row for row in both.check(no_worse=True).failures if row["rule"] == "worse"]
    assert "class 0" in failure["message"]


@slow
@simulation
def test_an_equal_model_fails_no_worse_at_most_one_time_in_twenty():
    failed = naive = 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        labels = rng.integers(20, size=2000)
        models = {name: from_answers(rng.random(2000) < 0.7, labels, 20) for name in ("old", "new")}
        rows = jaxcore.evaluate(models, labels, meta=irrelevant_columns(2000, seed), **ONE).changes()
        failed += any(row["verdict"] == "worse" for row in rows)
        naive += any(row["p_value"] < 0.05 and row["broken"] > row["fixed"] for row in rows)
    assert failed <= 10
    assert naive >= 60


@slow
@simulation
def test_equal_models_seldom_fail_no_worse_even_with_units():
    failed = {"patient": 0, "none": 0}
    for seed in range(40):
        (old, labels, patient, _), rng = patients(150, seed), np.random.default_rng([seed, 3])
        models = {name: (old + rng.normal(size=(150, 3))[patient]).round(1) for name in ("old", "new")}
        meta = {name: one[patient] for name, one in irrelevant_columns(150, seed).items()} | {
            "patient": patient
        }
        for unit in failed:
            failures = (
                jaxcore.evaluate(models, labels, meta=meta, unit=unit, **ONE).check(no_worse=True).failures
            )
            failed[unit] += any(one["rule"] == "worse" for one in failures)
    assert failed["patient"] <= 2
    assert failed["none"] >= 15
