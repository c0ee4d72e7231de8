"""Suspect labels, confused classes, and the corrections that follow a review."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import average_precision_score, confusion_matrix

import jaxcore
from jaxcore.analysis.findings.data import Relabelled
from jaxcore.analysis.findings.labels import MixedUpClasses, SuspectLabels
from jaxcore.analysis.findings.rows import SetAside
from jaxcore.errors import InputError
from tests.analysis.conftest import of_kind
from tests.support import cifar, contents, needs_shared, seeded
from tests.support.scenes import FLAGS, ONE


def test_suspects_and_confusions_follow_their_definitions():
    (first, labels), second = seeded(900, 5), seeded(900, 5)[0] + seeded(900, 5, 1, signal=0)[0]
    both = jaxcore.evaluate({"a": first, "b": second}, labels, **ONE)
    heats = [one.fitting.temperature for (one,) in both.studies.values()]
    p = np.mean(
        [softmax(np.float64(z) / heat, axis=1) for z, heat in zip((first, second), heats, strict=True)], 0
    )
    order = [row for row in np.argsort(p[np.arange(900), labels]) if p[row].argmax() != labels[row]]
    assert [(row["name"], row["label"], row["suggested"]) for row in both.suspects()] == [
        (f"row {row}", f"class {labels[row]}", f"class {p[row].argmax()}") for row in order
    ]
    counts = confusion_matrix(labels, first.argmax(axis=1))
    found = {
        (int(row["name"][6:]), int(row["taken_for"][6:])): (row["count"], row["back"])
        for row in both.confusions("a")
    }
    assert found == {(a, b): (counts[a, b], counts[b, a]) for a, b in np.argwhere(counts) if a != b}


def test_two_classes_that_the_model_cannot_tell_apart_are_named():
    logits, labels = seeded(2000, 5, signal=5)
    merged = labels >= 3
    labels[merged] = np.random.default_rng(1).integers(3, 5, merged.sum())
    (finding,) = of_kind(jaxcore.evaluate(logits, labels, **ONE), MixedUpClasses)
    counts = confusion_matrix(labels, logits.argmax(axis=1))
    assert finding.pairs == (("class 3", "class 4", counts[3, 4] + counts[4, 3]),)
    assert finding.rows.tolist() == np.flatnonzero(merged).tolist()


@needs_shared
def test_changed_labels_rank_first_on_cifar():
    (logits, labels), rng = cifar(), np.random.default_rng(0)
    changed = rng.random(10_000) < 0.05
    study = jaxcore.evaluate(
        logits, np.where(changed, (labels + rng.integers(1, 100, 10_000)) % 100, labels), **ONE
    )
    score = np.zeros(10_000)
    score[[int(row["name"][4:]) for row in study.suspects()]] = np.arange(len(study.suspects()), 0, -1)
    assert average_precision_score(changed, score) > 0.8
    (finding,) = of_kind(study, SuspectLabels)
    assert changed[finding.rows].sum() > 0.7 * changed.sum()


@pytest.fixture
def noisy(run):
    logits, labels = seeded(600, 3)
    labels[0] = 0
    names = ["=first.png", *(f"cam/{row}.png" for row in range(1, 600))]
    np.savez("a", logits=logits, labels=labels, files=names, class_names=["cat", "dog", "fox"])
    return labels


@pytest.mark.parametrize(
    "text",
    [
        "name,label,decision\n'=first.png,fox,relabel\ncam/1.png,,drop\ncam/2.png,cat,keep\n",
        "My review\n\nFile;Old label;Correction\n=first.png;x;FOX\n\n1.png;x;Drop\n2.png;x;\n",
    ],
)
def test_corrections_change_the_audit_and_no_file(text, noisy, run):
    Path("fix.csv").write_text(text)
    before = contents(".")
    study = jaxcore.evaluate("a.npz", corrections="fix.csv", **ONE)
    assert study.run.labels.tolist() == [2, *noisy[2:]]
    found = json.loads(run("evaluate", "a.npz", "--corrections", "fix.csv", "--json", *FLAGS).stdout)
    assert (found["relabelled"], [one["name"] for one in found["set_aside"]]) == (1, ["cam/1.png"])
    (relabelled,) = of_kind(study, Relabelled)
    assert (relabelled.subject, relabelled.rows.tolist()) == (("=first.png",), [0])
    assert [(one.reason, one.subject) for one in of_kind(study, SetAside)] == [("dropped", ("cam/1.png",))]
    assert contents(".") == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,label\ncam/1.png,cat\ngone.png,cat", "line 3: no example is called 'gone.png'"),
        ("name,label\ncam/1.png,cow", "line 2: the label 'cow' is not one of the 3"),
        ("name,label\ncam/1.png,cat\ncam/1.png,dog", "line 3: an earlier row decides otherwise"),
        ("name,label,decision\ncam/1.png,cat,perhaps", "line 2: the decision must be"),
        ("what,why\nsomething,cat", "no example is called"),
    ],
)
def test_bad_corrections_are_refused(text, cause, noisy):
    Path("fix.csv").write_text(text)
    with pytest.raises(InputError, match=f"fix.csv.*{cause}"):
        jaxcore.evaluate("a.npz", corrections="fix.csv", **ONE)
