"""Python does all that the commands do, features combine, and no argument is ignored."""

import inspect
import json
import re
from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure

import jaxcore
from jaxcore import calibration, shift
from jaxcore.conformal import Share
from jaxcore.data.listing import list_images
from jaxcore.data.store import Store
from jaxcore.model.extract import compute_store
from tests.support import (
    ROOT,
    cifar,
    needs_shared,
    patients,
    quick_site,
    seeded,
    simulation,
    slow,
    small_groups,
)
from tests.support.readers import load  # noqa: F401

ONE = {"score": "negprob", "predictor": "marginal"}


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


def test_a_study_shows_its_verdict_and_draws():
    study = jaxcore.evaluate(
        *seeded(2000, 3), class_names=["<b>", "$x$", "c"], predictor="marginal", score="lac"
    )
    assert study.headline in repr(study)
    assert "<b>," not in (html := study._repr_html_())
    assert study.findings[0].level.capitalize() in html
    ax = Figure().add_subplot()
    assert study.plot(ax) is ax
    x, y = ax.lines[0].get_data()
    assert np.interp(0.1, x, y) == pytest.approx(study.summary["coverage"])


def test_a_plain_yes_says_how_little_it_shows():
    logits, labels = seeded(3000, 3, seed=1, signal=2)
    assert "would hold for any model" in jaxcore.evaluate(logits, labels).headline
    own = jaxcore.evaluate(logits[:2000], labels[:2000], test=logits[2000:], test_labels=labels[2000:])
    assert own.headline == "Yes, the sets keep their promise on these 1,000 test examples."
    assert len(own.report().splitlines()) <= 24


def test_a_wrong_keyword_is_named():
    with pytest.raises(jaxcore.InputError, match=r"no argument called epsilom\. Did you mean epsilon"):
        jaxcore.evaluate(*seeded(100, 3), epsilom=0.1)
    study = jaxcore.evaluate(*seeded(500, 3), size=64, score="lac")
    assert any("--size has no effect" in one.text for one in study.findings)


def public_functions():
    for module in (jaxcore, calibration, shift):
        for name in module.__all__:
            found = getattr(module, name)
            if inspect.isfunction(found):
                yield found
            elif found in (
                jaxcore.Predictor,
                jaxcore.Study,
                jaxcore.Comparison,
                shift.Monitor,
                shift.AdaptiveEpsilon,
            ):
                yield from (
                    one for key, one in inspect.getmembers(found, inspect.isfunction) if key in DOCUMENTED
                )
    yield from (list_images, compute_store, Store.load)


DOCUMENTED = {
    name for page in ROOT.glob("docs/*.md") for name in re.findall(r"[`.](\w+)\(", page.read_text("utf-8"))
}


def test_every_public_function_documents_its_parameters():
    lacking = {
        function.__qualname__: missing
        for function in public_functions()
        if (
            missing := [
                name
                for name in inspect.signature(function).parameters
                if name != "self"
                and not re.search(
                    rf"^ +(\w+, )*{name}(, \w+)*: \S|`{name}`", function.__doc__ or "", re.MULTILINE
                )
            ]
        )
    }
    assert not lacking


def test_no_argument_is_ignored():
    (logits, labels), new = seeded(1000, 5), seeded(500, 5, 1)
    fitted = jaxcore.conformalize(logits, labels, predictor="marginal")
    covered = np.asarray(fitted.sets(new[0], 0.2))[np.arange(500), new[1]]
    assert fitted.audit(*new, epsilon=0.2).coverage.tolist() == [pytest.approx(covered.mean())]
    np.testing.assert_array_equal(np.asarray(fitted.outcomes(*new, epsilon=0.2).covered).ravel(), covered)

    def mine(logits, u):
        return -logits

    ours, theirs = (
        jaxcore.evaluate(logits, labels, scores=one, predictor="marginal") for one in ({"raps": mine}, mine)
    )
    assert ours.summary["mean_size"] == theirs.summary["mean_size"]
    with pytest.warns(UserWarning, match="NegProb has no lam"):
        jaxcore.conformalize(logits, labels, lam=0.1)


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
    assert ("shift", "broken") in [one[:2] for one in study.findings]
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


@simulation
@small_groups
def test_the_clustered_predictor_keeps_its_promise_on_a_long_tail():
    mix, clarity = 1 / np.arange(1, 301) ** 1.1, np.linspace(7, 1, 300)

    def draw(rng, rows):
        labels, logits = rng.choice(300, rows, p=mix / mix.sum()), rng.normal(size=(rows, 300))
        logits[np.arange(rows), labels] += clarity[labels] + rng.normal(0, 1.5, rows)
        return logits.round(1).astype(np.float32), labels

    found = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        fitted = jaxcore.conformalize(*draw(rng, 4000), predictor="clustered", seed=seed)
        found.append(fitted.audit(*draw(rng, 2000), 0.1).coverage[0])
    assert np.mean(found) >= 0.893


@slow
@needs_shared
@pytest.mark.parametrize("score", ["raps", "saps"])
def test_saving_changes_few_sets_where_scores_crowd(score, tmp_path):
    logits, labels = cifar()
    fitted = jaxcore.conformalize(3 * logits[:8000], labels[:8000], score, "clustered")
    fitted.save(tmp_path / "p.npz")
    before, after = (
        np.asarray(one.sets(3 * logits[8000:]))
        for one in (fitted, jaxcore.Predictor.load(tmp_path / "p.npz"))
    )
    assert np.mean((before != after).any(axis=1)) < 0.005


def test_saving_changes_few_sets_of_an_own_score_that_crowds(tmp_path):
    def crowding(logits, u):
        return 1 - 1e-3 * logits

    (logits, labels), new = seeded(3000, 10), seeded(2000, 10, 1)[0]
    (fitted := jaxcore.conformalize(logits, labels, crowding, "marginal")).save(tmp_path / "p.npz")
    loaded = jaxcore.Predictor.load(tmp_path / "p.npz", crowding)
    assert np.mean((np.asarray(fitted.sets(new)) != loaded.sets(new)).any(axis=1)) < 0.005


def test_the_interval_of_accuracy_allows_for_large_units():
    ours = naive = 0
    for seed in range(400):
        rng = np.random.default_rng(seed)
        large = rng.random(200) < 0.1
        units = np.repeat(np.arange(200), np.where(large, 40, 1))
        right = (rng.random(200) < np.where(large, 0.6, 0.9))[units]
        truth = (4 * 0.6 + 0.9 * 0.9) / 4.9
        low, high = Share.of(right, units).interval()
        ours, naive = (
            ours + (low <= truth <= high),
            naive + (abs(right.mean() - truth) < 2 * np.sqrt(0.23 / 200)),
        )
    assert ours / 400 >= 0.94 > 0.7 > naive / 400
    logits, labels, patient, _ = patients(300)
    study = jaxcore.evaluate(logits, labels, meta={"patient": patient}, unit="patient", **ONE)
    rows = study.parts.test
    assert (
        study.summary["top1_interval"]
        == Share.of((logits.argmax(axis=1) == labels)[rows], patient[rows]).interval()
    )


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


@pytest.mark.parametrize("delay", [1, 50, 500])
def test_the_adaptive_bound_holds_when_labels_come_late(delay):
    adaptive, waiting, rng = shift.AdaptiveEpsilon(0.05, 0.005), [], np.random.default_rng(0)
    for step in range(5000):
        waiting.append(not adaptive.sets(rng.random() * (0.01 if step // 700 % 2 else 1)))
        if len(waiting) == delay:
            adaptive.update(waiting.pop(0))
            assert abs(adaptive.error - 0.05) <= adaptive.bound


@small_groups
def test_a_group_that_calibration_never_saw_gets_every_label_when_smoothed():
    logits, labels = seeded(600, 3)
    fitted = jaxcore.conformalize(logits, labels, smoothed=True, groups=np.arange(600) % 2)
    assert np.asarray(fitted.sets(logits, 0.4, groups="new")).all()


@pytest.mark.parametrize("name", ["guarded", "macro"])
def test_the_predictors_of_format_3_and_their_rules_of_version_2(name, load):  # noqa: F811
    fitted = jaxcore.Predictor.load(ROOT / "tests" / "format-3" / f"{name}.npz")
    expected = json.loads((ROOT / "tests" / "format-3" / f"{name}-expected.json").read_text())
    rule, logits, groups = (
        load(ROOT / "tests" / "rule-2" / f"{name}.json"),
        expected["logits"],
        expected["groups"],
    )
    for reader in (fitted, rule):
        assert np.asarray(reader.sets(logits, groups=groups)).tolist() == expected["sets"]
    for reader in (fitted.automation, rule):
        assert np.asarray(reader.accepts(logits, groups=groups)).tolist() == expected["accepted"]
    assert (len(fitted.traces), int(fitted.guess_counts.sum()), fitted.examples) == (
        expected["examples"],
    ) * 3
