"""Automation keeps a class's own ε and the limit on all accepted examples, and the gate audits it."""

from pathlib import Path

import numpy as np
import pytest

import jaxcore
from jaxcore.analysis.findings.automation import ErrorsInSubgroups, LostClass, TooManyErrors
from jaxcore.analysis.findings.evidence import BarelyTestedClass
from tests.analysis.conftest import of_kind
from tests.support import cifar, needs_shared, seeded, simulation, slow
from tests.support.readers import load  # noqa: F401

CLASSES = ["normal", "benign", "malignant"]


def scans(rows, seed, clarity=(4, 4, 2.5)):
    """Rounded, so that many rows tie. Malignant cases are rare and hard."""
    rng = np.random.default_rng(seed)
    labels, logits = rng.choice(3, rows, p=[0.5, 0.35, 0.15]), rng.normal(size=(rows, 3))
    logits[np.arange(rows), labels] += np.take(clarity, labels)
    return logits.round(1).astype(np.float32), labels


def crowded(count, seed):
    """A tenth of the patients are hard, and have twelve images in place of one."""
    rng = np.random.default_rng(seed)
    hard = rng.random(count) < 0.1
    patient = np.repeat(np.arange(count), np.where(hard, 12, 1))
    labels, hard = rng.integers(3, size=count)[patient], hard[patient, None]
    logits = rng.normal(size=(len(labels), 3)) * (1 + hard) + (4.5 - 2.5 * hard) * np.eye(3)[labels]
    return logits.round(1).astype(np.float32), labels, patient


def error_of(rule, logits, labels):
    accepted = rule.accepts(logits)
    return np.sum(accepted & (logits.argmax(axis=1) != labels)) / max(accepted.sum(), 1)


def lost(rule, logits, labels):
    return np.mean((rule.accepts(logits) & (logits.argmax(axis=1) != 2))[labels == 2])


@slow
@simulation
def test_both_promises_hold_together():
    new, found = scans(40_000, 999), []
    for seed in range(40):
        guarded = jaxcore.automation(*scans(4000, seed), 0.05, class_epsilon={2: 0.01}, seed=seed)
        plain = jaxcore.automation(*scans(4000, seed), 0.05)
        found.append(
            [lost(guarded, *new), lost(plain, *new), error_of(guarded, *new), guarded.accepts(new[0]).mean()]
        )
    guarded, plain, errors, accepted = np.transpose(found)
    assert guarded.mean() <= 0.011 < 0.04 < plain.mean()
    assert np.mean(errors > 0.05) <= 0.05
    assert accepted.mean() > 0.5


def test_a_class_too_small_for_its_epsilon_is_never_ruled_out():
    logits, labels = scans(1000, 0)
    accepted = jaxcore.automation(logits, labels, 0.3, class_epsilon={2: 0.001}).accepts(logits)
    assert set(logits[accepted].argmax(axis=1)) == {2}


@simulation
def test_with_units_the_limit_holds_for_every_accepted_image():
    new, found = crowded(20_000, 999)[:2], []
    for seed in range(20):
        logits, labels, patient = crowded(4000, seed)
        first = np.unique(patient, return_index=True)[1]
        rules = (
            jaxcore.automation(logits, labels, 0.05, units=patient),
            jaxcore.automation(logits[first], labels[first], 0.05),
        )
        found.append([error_of(rule, *new) for rule in rules])
    ours, one_image_each = np.transpose(found)
    assert np.mean(ours > 0.05) <= 0.05
    assert (one_image_each > 0.1).all()


@needs_shared
def test_the_accepted_share_on_cifar_is_that_of_learn_then_test():
    logits, labels = cifar()
    rule = jaxcore.automation(logits[:8000], labels[:8000], 0.05)
    assert rule.accepts(logits[8000:]).sum() >= 1046


def test_the_guard_reaches_predict_and_both_readers(load, tmp_path):  # noqa: F811
    (logits, labels), new, site = scans(8000, 0), scans(600, 1)[0], np.array(["a", "b"])[np.arange(8000) % 2]
    how = {"class_epsilon": {"malignant": 0.02}, "max_error": 0.05, "meta": {"site": site}, "within": "site"}
    study = jaxcore.evaluate(logits, labels, class_names=CLASSES, score="lac", **how)
    study.predictor().save(tmp_path / "p.npz")
    accepted, groups = study.automation.accepts(new, groups=site[:600]), site[:600].tolist()
    assert [
        row["accepted"] for row in jaxcore.predict(tmp_path / "p.npz", new, groups=groups)
    ] == accepted.tolist()
    rule = load(jaxcore.Predictor.load(tmp_path / "p.npz").export(tmp_path / "rule")[0])
    np.testing.assert_array_equal(rule.accepts(new, groups=groups), accepted)
    unguarded = jaxcore.automation(logits, labels, 0.05, groups=site).accepts(new, groups=groups)
    assert 0 < accepted.sum() < unguarded.sum()


def test_a_rule_that_fails_fails_the_gate_and_saves_nothing(run):
    """At so large an ε the sets still hold, and only the rule is wrong."""
    np.savez("old", logits=scans(4000, 0, (5, 5, 5))[0], labels=scans(4000, 0)[1])
    logits, labels = scans(2000, 1, (5, 5, 5))
    labels[:150] = (labels[:150] + 1) % 3
    np.savez("new", logits=logits, labels=labels)
    flags = [
        "evaluate",
        "old.npz",
        "--test",
        "new.npz",
        "--score",
        "lac",
        "--predictor",
        "marginal",
        "--epsilon",
        "0.6",
    ]
    study = jaxcore.evaluate(
        "old.npz", test="new.npz", score="lac", predictor="marginal", epsilon=0.6, max_error=0.02
    )
    (finding,) = of_kind(study, TooManyErrors)
    assert (finding.kind, finding.level, finding.limit) == ("automation", "broken", 0.02)
    assert finding.error == pytest.approx(error_of(study.automation, logits, labels))
    run(*flags, "--max-error", 0.02, "--check", "--save-predictor", "p.npz", fails="p.npz was not written")
    assert not Path("p.npz").exists()
    saved = jaxcore.evaluate("new.npz", load_predictor=study.predictor())
    assert "automation" in [one["rule"] for one in saved.check().failures]


def test_every_audited_column_is_checked():
    (logits, labels), rows = seeded(12_000, 3, signal=5), np.arange(12_000)
    labels = np.where((rows % 20 == 0) & (rows % 120 < 40), (labels + 1) % 3, labels)
    meta = {"sex": rows // 7 % 2, "hospital": np.where(rows % 20 == 0, "West", "North")}
    study = jaxcore.evaluate(logits, labels, meta=meta, by=["sex", "hospital"], max_error=0.05, score="lac")
    (weak,) = (one for one in study.findings if one.kind == "automation")
    assert (type(weak), weak.level, weak.subject) == (ErrorsInSubgroups, "weak", ("hospital West",))
    assert (study.check().passed, study.check(check_groups=True).passed) == (True, False)


def test_a_costly_class_without_a_test_case_is_unproven():
    (logits, labels), (new, truth) = scans(6000, 0), scans(1000, 1)
    tests = {"test": new[truth != 2], "test_labels": truth[truth != 2]}
    study = jaxcore.evaluate(logits, labels, class_names=CLASSES, class_epsilon={"malignant": 0.02}, **tests)
    worst = study.findings[0]
    assert (type(worst), worst.subject, worst.tested) == (BarelyTestedClass, ("malignant",), 0)
    assert (study.check().passed, study.check(require_yes=True).passed) == (True, False)
    assert study.check().remarks[0]["message"] == worst.headline


def test_a_guarded_class_that_is_accepted_as_another_is_broken():
    logits, labels = scans(3000, 1, clarity=(4, 4, 0))
    how = {"class_epsilon": {"malignant": 0.02}, "max_error": 0.05, "class_names": CLASSES, "score": "lac"}
    study = jaxcore.evaluate(*scans(6000, 0), test=logits, test_labels=labels, **how)
    (finding,) = of_kind(study, LostClass)
    assert (finding.level, finding.subject, finding.guarded) == ("broken", ("malignant",), True)
    assert finding.lost == pytest.approx(lost(study.automation, logits, labels))
