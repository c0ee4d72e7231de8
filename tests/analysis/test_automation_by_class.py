"""The audit of automation gives the error of each class, and names those that are lost or unguarded."""

from dataclasses import replace

import numpy as np
import pytest

import jaxcore
from jaxcore.analysis.automation import Automated
from jaxcore.analysis.findings.automation import LostClass, MostlyLost, NoGuard, OtherSets
from jaxcore.conformal import Automation, Cases, Sureness, Target
from tests.analysis.conftest import of_kind
from tests.support import patients, seeded
from tests.support.rare_findings import CLASSES, lost_by_class, rare_finding

HOW = {"score": "lac", "max_error": 0.05}


def accepting_all(logits, labels):
    classes = tuple("abcdef"[: logits.shape[1]])
    rule = Automation(0.05, 0.05, (-np.inf,), len(classes))
    return Automated(rule, Sureness.of(logits), Cases(labels), {}, "", Target(), classes)


def test_a_rare_finding_goes_to_a_person_and_an_unguarded_rule_for_it_is_broken():
    logits, labels = rare_finding(10_000, 0)
    predictors = ["class-conditional", "marginal"]
    study = jaxcore.evaluate(logits, labels, class_names=CLASSES, predictor=predictors, **HOW)
    rows = jaxcore.predict(study.predictor(), logits[labels == 1])
    assert np.mean([row["accepted"] and row["top"] == "clear" for row in rows]) <= 0.1
    assert (of_kind(study, LostClass), study.check().passed) == ([], True)
    assert study.predictor("negprob.marginal").automation.accepts(logits).all()

    marginal = jaxcore.evaluate(logits, labels, class_names=CLASSES, predictor="marginal", **HOW)
    (finding,) = of_kind(marginal, LostClass)
    assert (type(finding), finding.level, finding.subject) == (MostlyLost, "broken", ("pneumothorax",))
    assert finding.lost > 0.8
    assert [one["rule"] for one in marginal.check().failures] == ["automation"]


def test_every_class_has_its_figures_and_the_costly_come_first():
    (logits, labels), (new, truth) = seeded(6000, 4), seeded(2000, 4, 1)
    how = {"class_epsilon": {2: 0.05}, "max_error": 0.1, "score": "lac"}
    study = jaxcore.evaluate(logits, labels, test=new, test_labels=truth, **how)
    accepted, order = study.automation.accepts(new), [2, 0, 1, 3]
    rows = study.summary["automation"]["by_class"]
    assert [row["name"] for row in rows] == [study.predictor().classes[y] for y in order]
    assert [(row["epsilon"], row["guarded"]) for row in rows] == [(0.05, True)] + [(0.1, True)] * 3
    for row, label in zip(rows, order, strict=True):
        assert row["test"] == np.sum(truth == label)
        assert row["lost"] == pytest.approx(lost_by_class(accepted, new, truth)[label])
        assert row["accepted"] == pytest.approx(accepted[truth == label].mean())
        assert row["error"] == pytest.approx(
            np.mean(new[accepted & (truth == label)].argmax(axis=1) != label)
        )


def test_a_patient_counts_once_in_a_class():
    logits, labels, patient, _ = patients(300)
    cases = Cases.of(labels, None, patient, None, 0)
    row = replace(accepting_all(logits, labels), cases=cases).by_class[1]
    of_class = [(patient == one) & (labels == 1) for one in np.unique(patient[labels == 1])]
    assert row["test"] == len(of_class)
    assert row["lost"] == pytest.approx(np.mean([np.mean(logits[at].argmax(axis=1) != 1) for at in of_class]))


@pytest.mark.parametrize(
    ("lost", "of", "broken"), [(1, 1, 0), (2, 2, 0), (11, 20, 0), (9, 9, 1), (70, 100, 1)]
)
def test_over_half_of_a_class_is_lost_only_beyond_luck(lost, of, broken):
    labels = np.repeat([0, 1], [500, of])
    logits = 5 * np.eye(2, dtype=np.float32)[np.repeat([0, 1], [500 + lost, of - lost])]
    assert [row["name"] for row in accepting_all(logits, labels).lost_classes] == ["b"] * broken


def test_an_example_of_no_known_class_is_an_error_of_no_class():
    logits = 5 * np.eye(2, dtype=np.float32)[np.arange(100) % 2]
    automated = accepting_all(logits, np.where(np.arange(100) < 20, -1, np.arange(100) % 2))
    assert (automated.overall["error"], automated.overall["exceeded"]) == (0.2, True)
    assert [(row["test"], row["lost"]) for row in automated.by_class] == [(40, 0), (40, 0)]


def test_guarded_classes_that_are_lost_after_a_shift_share_one_finding():
    (logits, labels), (new, truth) = seeded(6000, 5, signal=4), seeded(3000, 5, 1, signal=4)
    truth = np.where((truth == 0) & (np.arange(3000) % 5 < 3), 3 + np.arange(3000) % 2, truth)
    study = jaxcore.evaluate(logits, labels, test=new, test_labels=truth, class_names=list("abcde"), **HOW)
    (finding,) = of_kind(study, LostClass)
    assert (finding.level, sorted(finding.subject), finding.limit) == ("broken", ["d", "e"], 0.1)
    assert finding.lost > finding.others[0][0] > 0.1


def test_classes_too_small_for_a_guard_share_one_unproven_finding():
    logits, labels = seeded(5000, 5, signal=5)
    rows = (labels < 3) | (np.arange(5000) < 30)
    how = {"class_names": list("abcde"), "predictor": "class-conditional", **HOW}
    study = jaxcore.evaluate(logits[rows], labels[rows], **how)
    (finding,) = of_kind(study, LostClass)
    assert (type(finding), finding.level, finding.subject) == (NoGuard, "unproven", ("d", "e"))
    assert [row["guarded"] for row in study.summary["automation"]["by_class"]] == [True] * 3 + [False] * 2
    answers = jaxcore.predict(study.predictor(), logits[:50])
    assert any(row["accepted"] for row in answers)
    assert finding.text in answers.about["warnings"]


def test_a_saved_rule_beside_larger_sets_is_unproven():
    fitted = jaxcore.evaluate(*seeded(4000, 3, signal=4), **HOW).predictor()
    batch = seeded(2000, 3, 1, signal=4)
    assert not of_kind(jaxcore.evaluate(*batch, load_predictor=fitted), LostClass)
    (finding,) = of_kind(jaxcore.evaluate(*batch, load_predictor=fitted, epsilon=0.01), LostClass)
    assert (type(finding), finding.level) == (OtherSets, "unproven")
