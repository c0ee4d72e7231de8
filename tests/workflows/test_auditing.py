"""Python does all that the commands do, and its features combine."""

import json
from functools import partial

import numpy as np
import pytest

import jaxcore
from tests.support import patients, quick_site, seeded, slow, small_groups

ONE = {"score": "negprob", "predictor": "marginal"}
(LOGITS, LABELS), (NEW, TRUTH) = seeded(1500, 4), seeded(1000, 4, seed=1)


@small_groups
def test_from_photos_to_an_exported_rule(photos, engine, run, tmp_path):
    folder, model = photos(["red", "green", "blue"], each=30), engine.model()
    found = jaxcore.run_images(folder, model, store=tmp_path / "store")
    studies = [
        jaxcore.evaluate(one, **how, **ONE)
        for one, how in ((folder, {"model": model}), (found, {}), ("store", {}))
    ]
    printed = json.loads(
        run("evaluate", folder, "--score", "negprob", "--predictor", "marginal", "--json").stdout
    )
    for study in studies:
        assert (study.headline, study.table()[0]["mean_size"]) == (printed["headline"], printed["mean_size"])
    fitted = studies[1].predictor()
    answers = jaxcore.predict(fitted, [one.path for one in found.images[:5]], model=model)
    assert [[one["class"] for one in row["set"]] for row in answers] == [
        np.flatnonzero(row).tolist() for row in np.asarray(fitted.sets(found.logits[:5]))
    ]
    assert jaxcore.conformalize(found).recipe == fitted.recipe == found.recipe
    assert fitted.export(tmp_path / "rule")[0].name == "rule.json"
    # Another store has a head of its own, and its features go through the predictor's.
    later = photos(["red", "green", "blue"], each=10, name="later", seed=1)
    jaxcore.run_images(later, model, store=tmp_path / "later.store")
    audits = [jaxcore.evaluate(one, load_predictor=fitted, model=model) for one in (later, "later.store")]
    np.testing.assert_allclose(audits[0].run.logits, audits[1].run.logits, atol=1e-5)
    assert audits[1].run.count == 30


@slow
def test_a_saved_predictor_combines_with_shift_a_costly_class_and_a_site(tmp_path):
    fitted = jaxcore.evaluate(*seeded(4000, 3), score="lac", max_error=0.1).predictor()
    batch, worse = seeded(1500, 3, 1), seeded(800, 3, 2, signal=1)
    how = {"load_predictor": fitted, "shifted": {"winter": worse}, "class_epsilon": {1: 0.02}}
    study = jaxcore.evaluate(*batch, **how)
    for (logits, labels), row in zip((batch, worse), study.shift_table(), strict=True):
        sets = np.asarray(fitted.sets(logits, class_epsilon={1: 0.02}))
        assert row["coverage"] == pytest.approx(sets[np.arange(len(labels)), labels].mean())
    assert study.summary["automation"]["accepted"] == pytest.approx(
        fitted.automation.accepts(batch[0]).mean()
    )
    assert ("winter", "broken") in [(one.condition, one.level) for one in study.findings]
    page = quick_site(*batch, tmp_path / "site", **how)
    assert page.with_name("shift.html").exists()


def test_shift_combines_with_units_groups_and_several_models():
    (logits, labels, patient, site), later = patients(600), patients(200, 1, harder=2)
    meta = {"patient": later[2] + 600, "site": later[3]}
    shifted = {"later": {name: (scale * later[0], later[1], meta) for name, scale in (("a", 1), ("b", 2))}}
    how = {"meta": {"patient": patient, "site": site}, "unit": "patient", "within": "site", **ONE}
    both = jaxcore.evaluate({"a": logits, "b": 2 * logits}, labels, shifted=shifted, **how)
    for scale, (study,) in enumerate(both.studies.values(), 1):
        sets = np.asarray(study.predictor().sets(scale * later[0], groups=later[3]))
        assert study.shift_table()[1]["coverage"] == pytest.approx(sets[np.arange(1600), later[1]].mean())
    assert not both.check().passed


@slow
def test_a_predictor_reports_one_count_of_calibration_examples(tmp_path):
    study = jaxcore.evaluate(*seeded(4000, 40), score="lac", predictor="clustered")
    study.predictor().save(tmp_path / "p.npz")
    saved = jaxcore.evaluate(*seeded(500, 40, 1), load_predictor=tmp_path / "p.npz")
    assert study.summary["calibration_examples"] == saved.summary["calibration_examples"] == 3200


@slow
def test_a_fitted_lambda_costs_other_scores_nothing():
    audit = partial(jaxcore.evaluate, *seeded(2000, 10), scores=["lac", "raps"], predictor="marginal")
    fitted, plain = audit(raps_lambda="fit"), audit()
    assert fitted.table()[0] == plain.table()[0]
    assert [one.predictor("raps.marginal").examples for one in (fitted, plain)] == [1280, 1600]


def test_a_fitted_temperature_spends_the_same_part_as_the_commands():
    fitted = jaxcore.conformalize(LOGITS, LABELS, "aps", temperature="fit")
    study = jaxcore.evaluate(
        LOGITS, LABELS, test_logits=NEW, test_labels=TRUTH, score="aps", temperature="fit"
    )
    assert fitted.group_sizes.sum() == 1200
    assert fitted.scoring.temperature == study.predictor().scoring.temperature != 1
    np.testing.assert_array_equal(fitted.groups.keys.main, study.predictor().groups.keys.main)
