"""Examples of no known class calibrate no set, and are errors for automation."""

import numpy as np
import pytest

import jaxcore
from jaxcore.errors import InputError
from tests.support import quick_site, simulation, slow
from tests.support.dark_photos import colours, dark_folder

NAMES = ["cat", "dog", "fox", "owl"]
ONE = {"score": "lac", "predictor": "marginal"}


def world(rows=3000, seed=0, share=0.15):
    """Tied logits. The model takes each stranger for some class, a little less surely than a true one."""
    rng = np.random.default_rng(seed)
    looks_like = rng.integers(4, size=rows)
    strange = rng.random(rows) < share
    logits = rng.normal(size=(rows, 4)) + np.where(strange, 2, 5)[:, None] * np.eye(4)[looks_like]
    return logits.round(1), np.where(strange, "Other", np.take(NAMES, looks_like)), strange


LOGITS, LABELS, STRANGE = world()
HOW = {"class_names": NAMES, "unknown": "other"}


def test_they_change_no_set_and_their_own_sets_are_counted():
    names = np.array([f"{row}.png" for row in range(3000)])
    study = jaxcore.evaluate(LOGITS, LABELS, names=names, **HOW, **ONE)
    without = jaxcore.evaluate(
        LOGITS[~STRANGE], LABELS[~STRANGE], names=names[~STRANGE], class_names=NAMES, **ONE
    )
    assert study.table() == without.table()
    sizes = np.asarray(study.predictor().sets(LOGITS[STRANGE])).sum(axis=1)
    shares = {"empty": np.mean(sizes == 0), "singletons": np.mean(sizes == 1), "accepted": None}
    assert study.summary["unknown"] == {"examples": STRANGE.sum(), **shares}
    assert (study.summary["counts"]["found"], study.summary["counts"]["unknown"]) == (3000, STRANGE.sum())


@pytest.mark.parametrize("predictor", ["marginal", "class-conditional"])
def test_in_the_test_of_automation_each_that_is_accepted_is_an_error(predictor):
    test, test_labels, strange = world(1500, seed=1, share=0.5)
    study = jaxcore.evaluate(
        LOGITS,
        LABELS,
        test=test,
        test_labels=test_labels,
        max_error=0.03,
        score="lac",
        predictor=predictor,
        **HOW,
    )
    accepted = study.predictor().automation.accepts(test)
    wrong = np.take(NAMES, test.argmax(axis=1)) != test_labels
    assert study.summary["automation"]["error"] == pytest.approx(wrong[accepted].mean())
    assert study.summary["unknown"]["accepted"] == pytest.approx(accepted[strange].mean())
    assert accepted[strange].any()


@slow
@simulation
def test_the_limit_holds_among_strangers_and_fails_if_they_are_deleted():
    fresh, truth, _ = world(40_000, seed=999)
    wrong = np.take(NAMES, fresh.argmax(axis=1)) != truth
    failed = {"named": 0, "deleted": 0}
    for seed in range(40):
        logits, labels, strange = world(2000, seed)
        for way, rows in {"named": ..., "deleted": ~strange}.items():
            study = jaxcore.evaluate(logits[rows], labels[rows], max_error=0.03, score="lac", **HOW)
            accepted = study.predictor().automation.accepts(fresh)
            assert accepted.mean() > 0.3
            failed[way] += wrong[accepted].mean() > 0.03
    assert failed["named"] <= 2
    assert failed["deleted"] >= 20


def test_a_saved_predictor_that_never_met_them_fails_its_audit(tmp_path):
    known = LOGITS[~STRANGE], LABELS[~STRANGE]
    jaxcore.evaluate(*known, class_names=NAMES, max_error=0.03, **ONE).predictor().save(tmp_path / "p.npz")
    logits, labels, _ = world(seed=1)
    study = jaxcore.evaluate(logits, labels, load_predictor=tmp_path / "p.npz", unknown="other")
    assert [row["rule"] for row in study.check().failures] == ["automation"]


def test_with_units_groups_a_shifted_set_and_a_site(tmp_path):
    meta = {"patient": np.arange(3000) // 3, "site": np.array(["East", "West"])[np.arange(3000) // 3 % 2]}
    later, later_labels, strange = world(600, seed=2)
    later_meta = {"patient": np.arange(600) + 5000, "site": meta["site"][:600]}
    how = {"meta": meta, "unit": "patient", "within": "site", "max_error": 0.1, **HOW, **ONE}
    study = jaxcore.evaluate(LOGITS, LABELS, shifted={"later": (later, later_labels, later_meta)}, **how)
    tested = study.test.cohort.everyone.run
    calibrated = {study.run.meta["patient"][row] for row in study.parts.calibration}
    assert calibrated.isdisjoint(tested.meta["patient"])
    assert 0.1 < np.sum(tested.labels < 0) / STRANGE.sum() < 0.3
    assert [one.examples for one in study.findings if one.condition and one.kind == "unknown"] == [
        strange.sum()
    ]
    assert quick_site(LOGITS, LABELS, tmp_path / "site", **how).exists()


def test_a_label_that_is_no_class_points_to_the_flag_and_an_idle_flag_is_said():
    with pytest.raises(InputError, match="unknown"):
        jaxcore.evaluate(LOGITS, LABELS, class_names=NAMES, **ONE)
    study = jaxcore.evaluate(LOGITS, LABELS, class_names=NAMES, unknown=["other", "blank"], **ONE)
    assert [note.subject for note in study.run.notes] == [("--unknown",)]


def test_classes_of_the_model_can_stand_in_for_strangers():
    labels = LOGITS.argmax(axis=1)
    labels[::7] = 0
    study = jaxcore.evaluate(
        LOGITS, labels, class_names=NAMES, unknown="owl", only_present_classes=True, **ONE
    )
    assert study.run.classes.names == NAMES[:3]
    np.testing.assert_array_equal(study.run.unknown.logits, np.float32(LOGITS[labels == 3, :3]))


def test_pictures_of_no_class_fit_no_head_and_stay_in_the_store(tmp_path):
    photos = dark_folder(tmp_path / "photos", 150)
    how = {"model": colours, "size": 8, "crop": 1, "classes": "own", **ONE}
    study = jaxcore.evaluate(photos, unknown="blue", store=tmp_path / "store", **how)
    assert (study.run.classes.names, study.summary["unknown"]["examples"]) == (["green", "red"], 50)
    assert jaxcore.evaluate(tmp_path / "store", **ONE).summary["unknown"] == study.summary["unknown"]
    study.predictor().save(tmp_path / "p.npz")
    later = dark_folder(tmp_path / "later", 240)
    again = jaxcore.evaluate(later, load_predictor=tmp_path / "p.npz", model=colours, unknown="blue")
    assert again.summary["unknown"]["examples"] == 80
    jaxcore.evaluate(photos, store=tmp_path / "all", **how)
    with pytest.raises(InputError, match="has learnt blue"):
        jaxcore.evaluate(tmp_path / "all", unknown="blue", **ONE)
