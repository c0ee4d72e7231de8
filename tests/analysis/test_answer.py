"""The answer tells a good model from a poor and a lopsided one, on one population, and in few words."""

import json
import re

import numpy as np
import pytest
from scipy.special import log_softmax
from scipy.stats import mannwhitneyu

import jaxcore
from jaxcore.analysis.findings.chance import AtChance, mean_auc
from jaxcore.analysis.findings.classes import HardClasses, LongTail, WeakClasses
from jaxcore.analysis.findings.labels import SuspectLabels
from jaxcore.analysis.findings.promise import PromiseFails
from jaxcore.analysis.findings.weak import WeakSlice, WeakSubgroups
from tests.analysis.conftest import of_kind

ONE = {"score": "lac", "predictor": "marginal"}
NAMES = ["shirt", "coat", *"abcdefgh"]


def model(signal, rows=4000, seed=0, classes=10, mix=None):
    """Logits whose true label is ahead by `signal`: one number, or one for each class."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(classes, rows, p=mix)
    ahead = np.broadcast_to(signal, classes)[labels]
    return rng.normal(size=(rows, classes)) + ahead[:, None] * np.eye(classes)[labels], labels


def lopsided():
    logits, labels = model([0] + [4] * 9)
    logits[labels == 0, 1] += 3
    return logits, labels


def rare_finding(seed, rows=6000):
    """The best possible model of a 1% finding, with an AUC of 0.85."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(rows) < 0.01).astype(int)
    odds = 1.47 * (rng.normal(size=rows) + 1.47 * labels) - 1.47**2 / 2 + np.log(0.01 / 0.99)
    return np.c_[0 * odds, odds], labels


@pytest.mark.parametrize(
    ("signal", "limits", "colour"),
    [
        (0.6, {}, "neutral"),
        (0.6, {"require_yes": True, "check_classes": True}, "neutral"),
        (0.6, {"min_accuracy": 0.8}, "red"),
        (3, {}, "neutral"),
        (3, {"min_accuracy": 0.8, "max_size": 2}, "green"),
        ([0] + [4] * 9, {"min_accuracy": 0.8}, "amber"),
        ([0] + [4] * 9, {"min_accuracy": 0.8, "check_classes": True}, "red"),
    ],
)
def test_only_limits_that_are_met_make_it_green(signal, limits, colour):
    study = jaxcore.evaluate(*model(signal), **ONE, **limits)
    assert (study.summary["colour"], study.check().passed) == (colour, colour != "red")
    # Limits that come only with the check give the same report.
    plain = jaxcore.evaluate(*model(signal), **ONE)
    assert plain.report("json", plain.check(**limits)) == study.report("json", study.check())


@pytest.mark.parametrize("predictor", ["class-conditional", "marginal"])
def test_a_class_that_the_model_hardly_gets_right_leads_and_is_named_once(predictor):
    logits, labels = lopsided()
    study = jaxcore.evaluate(logits, labels, class_names=NAMES, score="lac", predictor=predictor)
    (finding,) = study.findings
    (hard,) = finding.hard
    right = logits.argmax(axis=1)[labels == 0] == 0
    assert hard == ("shirt", pytest.approx(right.mean()), len(right), "coat", True)
    assert bool(finding.missed) == (predictor == "marginal")
    assert np.array_equal(finding.rows, np.flatnonzero(labels == 0))
    assert [row["rule"] for row in study.check(check_classes=True).failures] == ["classes"]


@pytest.mark.slow
def test_no_class_is_called_hard_by_luck():
    """Of 50 equal classes with 12 examples each, one is nearly always under half the accuracy."""
    called = naive = 0
    for seed in range(30):
        logits, labels = model(2, 600, seed, classes=50)
        study = jaxcore.evaluate(np.round(logits), labels, **ONE)
        called += bool(of_kind(study, HardClasses))
        naive += min(row["accuracy"] for row in study.class_table()) < study.summary["top1"] / 2
    assert called <= 2 < 20 <= naive


def test_findings_of_one_level_come_in_the_order_of_their_harm():
    logits, labels = model([1.8] + [3] * 9, rows=8000)
    lamp = np.random.default_rng(1).choice(list("uvwx"), 8000)

    def kinds(dimmed):
        dim = logits - dimmed * (lamp == "x")[:, None] * np.eye(10)[labels]
        findings = jaxcore.evaluate(dim, labels, meta={"lamp": lamp}, **ONE).findings
        return [type(finding) for finding in findings if finding.level == "weak"]

    assert kinds(0.6) == [WeakClasses, WeakSlice]
    assert kinds(2)[0] == WeakSlice


def test_the_auc_is_mann_and_whitneys_with_ties():
    logits, labels = model(0.5, 300, classes=2)
    scores = log_softmax(np.round(logits) * [0, 1], axis=1)[:, 1]
    areas = mannwhitneyu(scores[labels == 1], scores[labels == 0]).statistic / np.prod(np.bincount(labels))
    assert mean_auc(np.round(logits) * [0, 1], labels) == pytest.approx(areas)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_sound_model_of_a_rare_finding_is_audited_by_its_sensitivity(order):
    logits, labels = rare_finding(1)
    names = np.take(["healthy", "sick"], order)
    study = jaxcore.evaluate(
        logits[:, order], np.take(order, labels), kind="logits", class_names=names, score="lac"
    )
    assert not of_kind(study, AtChance)
    assert study.summary["diagnostics"][0]["name"] == "sick"
    assert study.metrics()["sensitivity"] == pytest.approx(np.mean(logits[labels == 1].argmax(axis=1)))
    shuffled = np.random.default_rng(0).permutation(labels)
    assert of_kind(jaxcore.evaluate(logits, shuffled, kind="logits", **ONE), AtChance)


def test_after_a_random_split_every_row_counts_and_with_a_test_set_only_those():
    logits, labels = model(2)
    site = np.random.default_rng(1).choice(["East", "West"], 4000)
    summary = jaxcore.evaluate(logits, labels, meta={"site": site}, by="site", **ONE).summary
    right = logits.argmax(axis=1) == labels
    assert summary["top1"] == right.mean()
    assert [row["accuracy"] for row in summary["classes"]] == pytest.approx(
        [right[labels == y].mean() for y in range(10)]
    )
    # Each row is judged against all the others, by the definition.
    scores = -log_softmax(logits, axis=1)[np.arange(4000), labels]
    covered = (scores >= scores[:, None]).mean(axis=1) > 0.1
    assert [row["covered"] for row in summary["classes"]] == np.bincount(labels, covered).tolist()
    whole = {row["value"]: row["coverage"] for row in summary["subgroups"] if not row["label"]}
    assert whole == pytest.approx({value: covered[site == value].mean() for value in whole})
    apart = jaxcore.evaluate(
        logits[:3000], labels[:3000], test=logits[3000:], test_labels=labels[3000:], **ONE
    ).summary
    assert (apart["top1"], sum(row["test"] for row in apart["classes"])) == (right[3000:].mean(), 1000)


def test_the_headline_the_verdict_and_the_table_name_one_worst_class():
    study = jaxcore.evaluate(*model([2] * 7 + [1.2] + [2] * 22, classes=30), **ONE)
    (finding,) = of_kind(study, WeakClasses)
    worst = study.summary["worst_classes"][0]
    assert (worst["name"], worst["coverage"], worst["test"], worst["verdict"]) == (
        *finding.covered[0],
        "too low",
    )
    assert worst["name"] in study.summary["verdict"]["worst"]


def test_nothing_is_ranked_on_a_handful_of_examples():
    summary = jaxcore.evaluate(*model(3, 600, classes=300), **ONE).summary
    assert summary["hardest_classes"] == summary["confused"] == []


def test_a_costly_class_that_fails_is_broken_however_many_the_other_classes():
    logits, labels = model(4, 6000, classes=100)
    test_logits, test_labels = model(4, 1200, seed=1, classes=100)
    costly = np.flatnonzero(test_labels == 0)
    test_logits[costly, 0] = np.where(np.arange(len(costly)) < 0.3 * len(costly), -5, 9)
    study = jaxcore.evaluate(
        logits, labels, test=test_logits, test_labels=test_labels, class_epsilon={0: 0.02}, score="lac"
    )
    assert of_kind(study, PromiseFails)[0].subject == ("class 0",)


@pytest.mark.parametrize("by", [["hospital"], []])
def test_a_weak_hospital_is_named_in_a_shifted_set_that_is_too_small_to_tell(by, tmp_path):
    logits, labels = model(3, 200)
    new_logits, new_labels = model(3, 160, seed=1)
    hospital = np.repeat(["West", "East"], [20, 140])
    new_logits[np.arange(160), new_labels] += np.where(hospital == "West", -1.6, 2)
    np.savez(tmp_path / "night.npz", logits=new_logits, labels=new_labels, hospital=hospital)
    meta = {"hospital": np.tile(["West", "East"], 100)}
    study = jaxcore.evaluate(
        logits, labels, meta=meta, by=by, shifted={"night": tmp_path / "night.npz"}, epsilon=0.05, **ONE
    )
    (weak,) = [one for one in of_kind(study, (WeakSubgroups, WeakSlice)) if one.condition]
    assert study.findings[0].level == "unproven"
    assert "West" in weak.headline
    assert "West" in study.headline


@pytest.mark.parametrize(("classes", "wrong"), [(10, 0), (10, 0.03), (2, 0), (2, 0.03)])
def test_suspects_get_a_note_only_if_the_models_mistakes_cannot_explain_them(classes, wrong):
    logits, labels = model(3, classes=classes)
    flipped = np.where(np.arange(4000) < wrong * 4000, (labels + 1) % classes, labels)
    assert bool(of_kind(jaxcore.evaluate(logits, flipped, **ONE), SuspectLabels)) == bool(wrong)


@pytest.mark.parametrize("rare_signal", [3, 2])
def test_a_long_tail_gets_a_note_only_if_the_rare_classes_suffer(rare_signal):
    mix = np.repeat([30, 5, 1], 20) / 720
    study = jaxcore.evaluate(*model(np.repeat([3, 3, rare_signal], 20), classes=60, mix=mix))
    assert bool(of_kind(study, LongTail)) == (rare_signal < 3)


def test_the_text_is_short_until_methods_or_automation_are_asked_for():
    text = jaxcore.evaluate(*lopsided()).report()
    assert len(text.splitlines()) <= 15
    assert not re.search("CovGap|SSCV|review", text)
    text = jaxcore.evaluate(*lopsided(), score="aps", max_error=0.05).report()
    assert "CovGap" in text
    assert "Automation" in text


def test_the_markdown_opens_with_the_decision_and_what_changed():
    logits, labels = lopsided()
    models = {"old": model(2.5)[0], "new": logits}
    comparison = jaxcore.evaluate(
        models, labels, class_names=NAMES, epsilon=[0.01 * k for k in range(5, 12)], no_worse=True, **ONE
    )
    opening, folded = comparison.report("markdown", comparison.check()).split("<details>")
    assert len(opening.splitlines()) <= 15
    assert opening.startswith("**Check failed.**")
    assert "shirt" in opening
    assert folded.endswith("</details>")
    assert "CovGap" in folded


def test_a_training_run_gets_a_row_each_in_the_order_of_its_numbers():
    epochs = {f"epoch{epoch}": model(epoch / 6)[0] for epoch in (10, 15, 20, 5)}
    comparison = jaxcore.evaluate(epochs, model(1)[1], no_worse=True)
    lines = comparison.report().splitlines()
    assert [line.split()[0] for line in lines[2:6]] == ["epoch5", "epoch10", "epoch15", "epoch20"]
    assert len(lines) <= 15
    assert comparison.check()


def test_a_baseline_that_was_put_first_stays_the_baseline():
    epochs = {f"v{epoch}": model(epoch / 6)[0] for epoch in (20, 5, 10, 15)}
    comparison = jaxcore.evaluate(epochs, model(1)[1], **ONE)
    assert {row["against"] for row in json.loads(comparison.report("json"))["changes"]} == {"v20"}
    assert not comparison.check(no_worse=True)


def test_build_takes_the_limits_and_a_failure_saves_no_predictor(run, tmp_path):
    logits, labels = model(2, 600, classes=3)
    np.savez("outputs.npz", logits=logits, labels=labels)
    flags = ["--score", "lac", "--predictor", "marginal", "--no-plots", "--save-predictor", "p.npz"]
    result = run(
        "build", "outputs.npz", "--out", "site", *flags, "--min-accuracy", "0.99", fails="Check failed"
    )
    assert (result.exit_code, "summary.html" in result.stdout) == (3, True)
    assert (tmp_path / "site/summary.html").exists()
    assert not (tmp_path / "p.npz").exists()


@pytest.mark.parametrize(("sick", "level"), [(10, "broken"), (4, "unproven")])
def test_automation_never_passes_while_it_clears_a_class_that_is_too_small_to_guard(sick, level):
    labels = (np.arange(1000) < sick).astype(int)
    odds = 1.8 * (np.random.default_rng(1).normal(size=1000) + 1.8 * labels) - 9
    study = jaxcore.evaluate(np.c_[0 * odds, odds], labels, kind="logits", max_error=0.05, score="lac")
    assert study.summary["predictor"] == "marginal"
    assert [(one.level, one.subject) for one in study.findings if one.kind == "automation"] == [
        (level, ("class 1",))
    ]


def test_with_units_the_classes_accuracies_average_to_the_models():
    logits, labels = model(4, 1000, classes=3)
    night = (np.arange(1000) < 400) & (labels == 0)
    logits[night, 0] -= 8
    study = jaxcore.evaluate(
        logits, labels, meta={"u": np.where(night, -1, np.arange(1000))}, unit="u", **ONE
    )
    accuracies, examples = ([row[key] for row in study.class_table()] for key in ("accuracy", "examples"))
    assert np.average(accuracies, weights=examples) == pytest.approx(study.summary["top1"])


@pytest.mark.parametrize("names", [["malignant", "benign"], ["benign", "malignant"]])
def test_sensitivity_is_never_that_of_the_all_clear(names):
    study = jaxcore.evaluate(*model(2, 600, classes=2), class_names=names, **ONE)
    assert study.summary["diagnostics"][0]["name"] == "malignant"
