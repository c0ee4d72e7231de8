"""Slices, suspect labels, corrections, and what changed between two models."""

import json
import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest, fisher_exact
from sklearn.metrics import average_precision_score, confusion_matrix

import jaxcore
from jaxcore.analysis.fixes.misses import tail
from jaxcore.analysis.fixes.slices import slices_of
from jaxcore.errors import InputError
from tests.support import (
    cifar,
    contents,
    needs_shared,
    patients,
    seeded,
    simulation,
    slow,
    small_groups,
    tied,
)
from tests.support.dark_photos import COLOURS, colours, dark_folder, retrained
from tests.support.scenes import FLAGS, ONE


def test_the_exact_test_is_fishers_and_counts_every_draw_within_groups():
    assert tail(30, *np.array([[2000], [200], [150]])) == pytest.approx(
        fisher_exact([[30, 120], [170, 1680]], "greater").pvalue
    )
    missed, drawn = [[1, 1, 0, 0, 0], [1, 1, 1, 0], [0, 0]], [2, 3, 1]
    totals = np.zeros(1, int)
    for group, count in zip(missed, drawn, strict=True):
        totals = np.add.outer(totals, [sum(one) for one in combinations(group, count)]).ravel()
    for misses in range(7):
        found = tail(misses, np.array([5, 4, 2]), np.array([2, 3, 0]), np.array(drawn))
        assert found == pytest.approx(np.mean(totals >= misses))


@small_groups
@pytest.mark.parametrize("predictor", ["marginal", "class-conditional"])
def test_every_row_is_missed_as_a_predictor_of_all_the_others_would_miss_it(predictor):
    (logits, labels), site = tied(120, 30), np.arange(120) % 2
    study = jaxcore.evaluate(
        logits, labels, score="negprob", predictor=predictor, epsilon=0.25, meta={"site": site}, within="site"
    )
    scores, expected = np.asarray(study.predictor().scores(logits))[np.arange(120), labels], []
    for row in range(120):
        others = (
            (site == site[row])
            & ((labels == labels[row]) | (predictor == "marginal"))
            & (np.arange(120) != row)
        )
        expected.append((np.sum(scores[others] >= scores[row]) + 1) / (others.sum() + 1) > 0.25)
    np.testing.assert_array_equal(study.population.misses(study.lead).steps > 0, expected)


def columns(rows, seed):
    rng = np.random.default_rng([seed, 7])
    numbers = {name: rng.normal(size=rows) for name in ("light", "dose", "tilt", "zoom")}
    return numbers | {"age": rng.integers(20, 90, size=rows), "camera": rng.choice(list("abcde"), rows)}


@slow
@simulation
def test_a_tenth_covered_at_70_percent_is_named_first():
    named, covered = [], []
    for seed in range(40):
        (logits, labels), meta = seeded(2000, 10, seed), columns(2000, seed)
        dark = meta["light"] <= np.quantile(meta["light"], 0.1)
        logits[dark, labels[dark]] -= 1.45
        found = jaxcore.evaluate(logits, labels, meta=meta, seed=seed, **ONE).slices()
        named.append(found[0]["name"].startswith("the lowest tenth by light") and len(found) < 3)
        covered.append(found[0]["coverage"])
    assert np.mean(covered) == pytest.approx(0.7, abs=0.025)
    assert np.mean(named) >= 0.95


@slow
@simulation
@pytest.mark.parametrize("kind", ["ties", "units", "own test"])
def test_where_nothing_differs_a_slice_is_seldom_reported(kind):
    reported = naive = 0
    for seed in range(50):
        how = {"meta": columns(1200, seed), "seed": seed, "score": "negprob"}
        if kind == "units":
            logits, labels, patient, _ = patients(150, seed)
            how["meta"] = {name: one[patient] for name, one in how["meta"].items()} | {"patient": patient}
            study = jaxcore.evaluate(logits, labels, unit="patient", predictor="marginal", **how)
            naive += bool(jaxcore.evaluate(logits, labels, unit="none", predictor="marginal", **how).slices())
        elif kind == "ties":
            study = jaxcore.evaluate(*tied(1200, 40, seed), predictor="class-conditional", **how)
        else:  # A small calibration set is often unlucky, which is no slice's fault.
            logits, labels = seeded(1200, 3, seed)
            study = jaxcore.evaluate(
                logits[:19],
                labels[:19],
                test=logits[19:],
                test_labels=labels[19:],
                predictor="marginal",
                **how,
            )
            missed, tried = ~study.lead.outcomes.covered[:, 0], study.population.slices
            tails = [
                binomtest(missed[one.inside].sum(), one.inside.sum(), 0.1, "greater").pvalue for one in tried
            ]
            naive += min(tails) < 0.05 / len(tried)
        reported += bool(study.slices())
    assert reported <= 3
    assert kind == "ties" or naive >= 6


def test_columns_that_derive_from_the_outputs_are_no_slices():
    logits, labels = seeded(2000, 5)
    p, right = softmax(logits, axis=1), logits.argmax(axis=1) == labels
    meta = {
        "a": -np.log(p[np.arange(2000), labels]),
        "b": p.max(axis=1),
        "c": right,
        "d": logits.argmax(axis=1),
    }
    meta |= {"e": labels % 2, "old_loss": np.arange(2000) % 7, "weight": np.arange(2000) % 97}
    study = jaxcore.evaluate(logits, labels, meta=meta, unit="none", **ONE)
    assert {one.columns for one in slices_of(study.run)} == {("weight",)}


def test_all_the_rows_show_a_weak_class_that_the_test_part_cannot():
    logits, labels = seeded(3000, 60, signal=4)
    logits[labels == 7, 7] -= 3.2
    study = jaxcore.evaluate(logits, labels, test_fraction=0.05, **ONE)
    assert study.class_table()[7]["verdict"] != "too low"
    assert "but not for class 7 (" in study.headline
    assert (study.check().passed, study.check(check_classes=True).passed) == (True, False)


def test_dark_photos_are_named_and_a_retrain_is_credited(tmp_path):
    both = jaxcore.evaluate(
        dark_folder(tmp_path / "photos"), model={"old": colours, "new": retrained}, **COLOURS
    )
    (old,), (new,) = both.studies.values()
    assert old.headline.startswith("Yes overall, but not in the darkest tenth (")
    assert old.slices()[0]["accuracy"] < 0.7 < 0.9 < old.slices()[0]["accuracy_elsewhere"]
    assert (old.check(check_groups=True).passed, new.slices()) == (False, [])
    assert "In the darkest tenth, new fixes" in both.report()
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
    assert "on the 59 examples that they share: a has 60, b has 59" in both.report()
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


@slow
@simulation
def test_equal_models_seldom_fail_no_worse_even_with_units():
    failed = {"patient": 0, "none": 0}
    for seed in range(40):
        (old, labels, patient, _), rng = patients(150, seed), np.random.default_rng([seed, 3])
        models = {name: (old + rng.normal(size=(150, 3))[patient]).round(1) for name in ("old", "new")}
        meta = {name: one[patient] for name, one in columns(150, seed).items()} | {"patient": patient}
        for unit in failed:
            failures = (
                jaxcore.evaluate(models, labels, meta=meta, unit=unit, **ONE).check(no_worse=True).failures
            )
            failed[unit] += any(one["rule"] == "worse" for one in failures)
    assert failed["patient"] <= 2
    assert failed["none"] >= 15


def test_suspects_and_confusions_follow_their_definitions():
    (first, labels), second = seeded(900, 5), seeded(900, 5)[0] + seeded(900, 5, 1, signal=0)[0]
    both = jaxcore.evaluate({"a": first, "b": second}, labels, **ONE)
    heats = [one.calibration.fit.temperature for (one,) in both.studies.values()]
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
    assert any(one.kind == "labels" for one in study.findings)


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
    assert "The corrections changed 1 label." in study.report()
    assert contents(".") == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,label\ncam/1.png,cat\ngone.png,cat", "line 3: no example is called 'gone.png'"),
        ("name,label\ncam/1.png,cow", "line 2: the label 'cow' is not one of the 3"),
        ("name,label\ncam/1.png,cat\ncam/1.png,dog", "line 3: an earlier row decides otherwise"),
        ("name,label,decision\ncam/1.png,cat,perhaps", "line 2: the decision must be"),
        ("what,why\ncam/1.png,cat", "needs a header with the columns name and label"),
    ],
)
def test_bad_corrections_are_refused(text, cause, noisy):
    Path("fix.csv").write_text(text)
    with pytest.raises(InputError, match=f"fix.csv.*{cause}"):
        jaxcore.evaluate("a.npz", corrections="fix.csv", **ONE)


def test_a_numeric_column_is_audited_in_ranges_that_a_shifted_set_shares():
    rng, (logits, labels) = np.random.default_rng(0), seeded(3000, 3)
    meta = {"age": rng.uniform(18, 90, 3000).round(1), "site": rng.integers(15, size=3000)}
    later = (*seeded(300, 3, 1), {"age": np.full(300, 95)})
    study = jaxcore.evaluate(logits, labels, meta=meta, by=["age", "site"], shifted={"old": later}, **ONE)
    rows = [row for row in study.subgroup_table() if not row["label"]]
    ages = {row["value"]: row["test"] for row in rows if row["column"] == "age"}
    assert (len(ages), len(rows)) == (5, 20)
    (top,) = (value for value in ages if value.endswith("or more"))
    assert ages[top] == np.sum(meta["age"][study.parts.test] >= float(top.split()[0]))
    assert study.shifted[0].cohort.columns["age"].values == (top,)
