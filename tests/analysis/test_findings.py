"""The one list of findings: its order, each finding's rows, and how its remedy is given."""

import html
import logging

import numpy as np
import pytest

import jaxcore
from jaxcore.analysis.findings.classes import HardClasses
from jaxcore.analysis.findings.data import ZeroProbabilities
from jaxcore.analysis.findings.evidence import BarelyTestedClass, RelatedExamples
from jaxcore.analysis.findings.promise import PromiseFails
from jaxcore.analysis.findings.weak import WeakSlice, WeakSubgroups
from jaxcore.findings import InputNote, Use
from tests.analysis.conftest import HOSPITAL, META, QUICK, Y, Z, of_kind
from tests.support import patients, seeded
from tests.support.scenes import FLAGS, ONE


def test_related_examples_are_a_finding_and_stop_only_a_false_confidence(run, table):
    study = jaxcore.evaluate(table, **ONE)
    (related,) = of_kind(study, RelatedExamples)
    assert (related.kind, related.level, related.subject) == ("related", "note", ("patient",))
    assert related.settings == (Use("unit", "patient"),)
    assert 900 <= related.worth < related.examples / 4
    for unit in ("none", "patient"):
        assert not of_kind(jaxcore.evaluate(table, unit=unit, **ONE), RelatedExamples)
    for flag in ("--delta", "--max-error"):
        run("evaluate", table, *QUICK, flag, 0.1, fails="Pass --unit patient")
        run("evaluate", table, *QUICK, flag, 0.1, "--unit", "none")


def test_related_examples_that_are_worth_too_few_are_unproven():
    logits, labels, patient, _ = patients(60, each=40)
    (related,) = of_kind(jaxcore.evaluate(logits, labels, meta={"id": patient}, **ONE), RelatedExamples)
    assert (related.level, related.subject) == ("unproven", ("id",))


def test_too_little_evidence_does_not_hide_a_failing_hospital():
    study = jaxcore.evaluate(
        Z, Y, score="lac", class_epsilon={2: 0.02}, meta=META, unit="patient", by="hospital"
    )
    assert (type(study.findings[0]), study.findings[0].level) == (BarelyTestedClass, "unproven")
    weak = next(finding for finding in study.findings if finding.level == "weak")
    assert set(HOSPITAL[weak.rows]) == {"West"}
    assert weak.headline[1:] in study.headline
    ranks = [finding.level.rank for finding in study.findings]
    assert ranks == sorted(ranks)


@pytest.fixture(scope="module")
def faulty():
    """Outputs in which class 4 and the south are hard, and two true labels have a probability of 0."""
    logits, labels = seeded(6000, 12)
    meta = {"ward": np.where(np.arange(6000) % 5 == 0, "the south", "the north")}
    logits[labels == 4, 4] -= 3
    logits[::5][np.arange(1200), labels[::5]] -= 2
    logits[[3, 5999], labels[[3, 5999]]] = -np.inf
    return logits, labels, meta


@pytest.mark.parametrize("own_test", [False, True])
@pytest.mark.parametrize(("by", "kind"), [("ward", WeakSubgroups), ((), WeakSlice)])
def test_rows_count_among_all_the_audited_examples(own_test, by, kind, faulty):
    logits, labels, meta = faulty
    first = 4000 if own_test else 0
    test = {"test": logits[first:], "test_labels": labels[first:]} if own_test else {}
    study = jaxcore.evaluate(
        logits[: first or None], labels[: first or None], meta=meta, by=by, **test, **ONE
    )
    judged = np.arange(6000) >= first
    (classes,) = of_kind(study, HardClasses)
    assert classes.subject[0] == "class 4"
    in_subject = np.isin(labels, [int(name.split()[1]) for name in classes.subject])
    assert classes.rows.tolist() == np.flatnonzero(judged & in_subject).tolist()
    (south,) = of_kind(study, kind)
    assert np.array_equal(south.row_sets[0], np.flatnonzero(judged & (meta["ward"] == "the south")))
    (zeros,) = of_kind(study, ZeroProbabilities)
    assert (zeros.rows.tolist(), zeros.figures) == ([3, 5999], {"examples": 2})


def test_a_finding_on_a_shifted_set_has_its_name_and_its_rows():
    logits, labels = seeded(2000, 12, seed=1)
    logits[labels == 7, 7] -= 6
    study = jaxcore.evaluate(*seeded(6000, 12), shifted={"night": (logits, labels)}, **ONE)
    (classes,) = (finding for finding in of_kind(study, HardClasses) if finding.condition == "night")
    assert classes.subject[0] == "class 7"
    assert classes.row_sets[0].tolist() == np.flatnonzero(labels == 7).tolist()
    (fails,) = of_kind(study, PromiseFails)
    assert (fails.kind, fails.condition, fails.subject, fails.rows.size) == ("shift", "night", (), 0)
    # That verdict is the shifted set's, so the report still gives the test part's.
    assert study.summary["verdict"]["reason"] in study.report()


def test_the_verdict_is_given_once():
    for study in (jaxcore.evaluate(*seeded(rows, 12), **ONE) for rows in (60, 3000)):
        assert study.report().count(study.summary["verdict"]["reason"]) == 1


def test_the_findings_do_not_depend_on_what_is_logged(faulty, caplog):
    logits, labels, meta = faulty
    found = []
    for level in (logging.INFO, logging.ERROR):
        caplog.clear()
        with caplog.at_level(level), caplog.at_level(level, "jaxcore"):
            # No score here has a λ, which is worth a note.
            study = jaxcore.evaluate(logits, labels, meta=meta, raps_lambda=0.5, **ONE)
        assert bool(caplog.records) == (level == logging.INFO)
        assert of_kind(study, InputNote)
        found.append(study.findings)
    assert found[0] == found[1]


def test_a_remedy_has_flags_in_the_command_and_keywords_in_python(faulty, run):
    logits, labels, meta = faulty
    np.savez("z.npz", logits=logits, labels=labels, **{"the ward": meta["ward"]})
    study = jaxcore.evaluate("z.npz", **ONE)
    (weak,) = of_kind(study, WeakSlice)
    assert weak.settings == (Use("within", "the ward"),)
    flag = "--within 'the ward'"
    keyword = "within='the ward'"
    for printed in (run("evaluate", "z.npz", *FLAGS).stdout, study.report()):
        assert (flag in printed, keyword in printed) == (True, False)
    for shown in (repr(study), repr(weak), html.unescape(study._repr_html_())):
        assert (flag in shown, keyword in shown) == (False, True)
    assert weak.as_fields()["flags"] == [flag]
    assert not of_kind(jaxcore.evaluate("z.npz", **dict(weak.settings), **ONE), WeakSlice)
