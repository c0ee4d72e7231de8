"""Copies and leaks: which of them leave an audit, and what is said of them."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import softmax

import jaxcore
from jaxcore.analysis.findings.rows import Conflicts, Copies, SetAside
from jaxcore.errors import InputError
from jaxcore.findings import InputNote, Level
from tests.support import contents, patients, quick_site, read_shard, seeded, simulation, slow, tied
from tests.support.scenes import ONE, picture, write
from tests.support.tables import drawn, findings


def aside(study):
    return {one.name: one.reason for one in study.run.set_aside}


def counts(study):
    """The counts that are not 0, which must add up."""
    found = json.loads(study.report("json"))["counts"]
    assert 2 * found["found"] == sum(found.values())
    return {key: count for key, count in found.items() if count}


@pytest.fixture
def untidy(tmp_path):
    """Photos, of which some copy each other and some copy the training folder."""
    rng = np.random.default_rng(1)
    photos = {f"{['tench', 'goldfish'][at % 2]}/{at}.png": picture(rng) for at in range(60)}
    seen = {
        "x/secret.jpg": "tench/0.png",
        "goldfish/b.png": "goldfish/1.png",
        "tench/c.png": "goldfish/3.png",
    }
    write(tmp_path / "train", {name: photos[of] for name, of in seen.items()} | {"x/d.png": picture(rng)})
    copies = {
        "tench/twin.png": "tench/2.png",
        "goldfish/wrong.png": "tench/4.png",
        "tench/again.jpg": "tench/6.png",
    }
    write(tmp_path / "photos", photos | {name: photos[of] for name, of in copies.items()})
    return tmp_path / "photos"


def copies_in(study):
    return {
        frozenset(pair)
        for one in findings(study, Copies)
        for pair in zip(one.subject, one.originals, strict=True)
    }


def test_an_untidy_folder(untidy, engine, tmp_path):
    how = {"model": engine.model(), "store": tmp_path / "store", "trained_on": tmp_path / "train", **ONE}
    study = jaxcore.evaluate(untidy, **how)
    # The training folder calls goldfish/3.png a tench, so it stays.
    assert [one[:1] + one[3:6] for one in study.run.set_aside] == [
        ("goldfish/1.png", "training", "exact", "goldfish/b.png"),
        ("tench/0.png", "training", "alike", "x/secret.jpg"),
    ]
    assert ("goldfish/3.png",) in [one.subject for one in findings(study, InputNote)]
    assert counts(study) == {"found": 63, "audited": 61, "training": 2}
    assert "63 found = 61 audited + 2 " in study.report()
    assert copies_in(study) == {
        frozenset(["tench/2.png", "tench/twin.png"]),
        frozenset(["tench/6.png", "tench/again.jpg"]),
    }
    (conflict,) = findings(study, Conflicts)
    assert conflict.subject == conflict.originals[::-1] == ("goldfish/wrong.png", "tench/4.png")
    listed = [(row["name"], row["suggested"], row["probability"]) for row in study.suspects()]
    assert listed[:2] == [("goldfish/wrong.png", "tench", None), ("tench/4.png", "goldfish", None)]
    assert len({name for name, *_ in listed}) == len(listed)
    (leaks,) = findings(study, SetAside)
    assert (leaks.exact, leaks.alike, leaks in study.findings[:2]) == (1, 1, True)
    seen = engine.images_seen
    assert aside(jaxcore.evaluate(tmp_path / "store", trained_on=tmp_path / "train", **ONE)) == aside(study)
    assert engine.images_seen == seen
    kept = jaxcore.evaluate(untidy, keep_copies=True, **how)
    assert (aside(kept), copies_in(kept)) == (aside(study), set())


def test_a_keep_row_overrules_a_copy_or_a_leak(untidy, engine, tmp_path):
    rows = ["tench/0.png,keep", "tench/twin.png,keep", "goldfish/wrong.png,keep"]
    (table := tmp_path / "fix.csv").write_text("\n".join(["name,decision", *rows]))
    study = jaxcore.evaluate(
        untidy, model=engine.model(), trained_on=tmp_path / "train", corrections=table, **ONE
    )
    assert aside(study) == {"goldfish/1.png": "training"}
    assert (len(copies_in(study)), findings(study, Conflicts)) == (1, [])
    subjects = [one.subject for one in findings(study, InputNote)]
    assert ("goldfish/wrong.png", "tench/0.png", "tench/twin.png") in subjects
    assert (str(table),) not in subjects


@slow
def test_a_site_gives_the_counts_and_no_training_name(untidy, engine, tmp_path):
    how = {"model": engine.model(), "trained_on": tmp_path / "train", "resplits": 5, **ONE}
    site = quick_site(untidy, out=tmp_path / "site", **how).parent
    for name, content in contents(site).items():
        assert b"secret" not in (read_shard(site / name) if name.startswith("data/") else content), name
    for page in ("summary.html", "notes.html"):
        assert "63 found = 61 audited + 2 " in (site / page).read_text("utf-8")


def test_an_older_store_is_screened_as_far_as_it_can_be(untidy, engine, tmp_path):
    store = tmp_path / "store"
    whole = copies_in(jaxcore.evaluate(untidy, model=engine.model(), store=store, **ONE))
    shutil.rmtree(store / "looks")
    assert copies_in(jaxcore.evaluate(store, **ONE)) == whole
    shutil.rmtree(store / "looks")
    untidy.rename(tmp_path / "moved")
    blind = jaxcore.evaluate(store, **ONE)
    assert copies_in(blind) == {frozenset(["tench/2.png", "tench/twin.png"])}
    assert "63 of the 63 pictures have moved or changed" in blind.report()
    assert copies_in(jaxcore.evaluate(store, images=tmp_path / "moved", **ONE)) == whole


def test_pictures_that_calibrated_do_not_test(untidy, engine, run):
    rng = np.random.default_rng(2)
    write("later", {f"{name}/new{at}.png": picture(rng) for at in range(5) for name in ("tench", "goldfish")})
    write("later", {"tench/old.jpg": Image.open(untidy / "tench/8.png")})
    study = jaxcore.evaluate(untidy, test="later", model=engine.model(), **ONE)
    assert (aside(study)["test/tench/old.jpg"], len(study.parts.test)) == ("calibration", 10)
    study.predictor().save("p.npz")
    shutil.copytree(untidy, "again")
    run("evaluate", "again", "--load-predictor", "p.npz", fails="No example is left to test")
    run("evaluate", untidy, "--test", "again", fails="No example is left to test")
    shutil.copy(untidy / "tench/10.png", "later/tench/renamed.png")
    batch = jaxcore.evaluate("later", load_predictor="p.npz", model=engine.model())
    assert aside(batch) == {"tench/renamed.png": "calibration"}


def fresh_coverage(study, logits, labels):
    return np.asarray(study.predictor().sets(logits))[np.arange(len(labels)), labels].mean()


@slow
@simulation
def test_training_rows_and_copies_do_not_flatter_the_sets(tmp_path):
    fresh, found = seeded(20_000, 5, seed=99, signal=1.5), []
    for seed in range(6):
        held, seen = seeded(600, 5, seed, signal=1.5), seeded(1400, 5, seed + 50, signal=6)
        logits, labels = (np.concatenate([*both, both[1][:300]]) for both in zip(held, seen, strict=True))
        split, names = np.repeat(["val", "Train"], [600, 1700]), [f"{row}.jpg" for row in range(2300)]
        pd.DataFrame({"file": names[600:2000]}).to_csv(listed := tmp_path / "train.csv", index=False)
        studies = [
            jaxcore.evaluate(logits, labels, keep_copies=True, **ONE),
            jaxcore.evaluate(logits, labels, meta={"split": split}, **ONE),
            jaxcore.evaluate(logits, labels, trained_on=seen[0], **ONE),
            jaxcore.evaluate(logits, labels, names=names, trained_on=listed, **ONE),
        ]
        assert [one.run.count for one in studies] == [2300, 600, 600, 600]
        found.append([fresh_coverage(one, *fresh) for one in studies])
    naive, *mended = np.mean(found, axis=0)
    assert naive < 0.75
    assert mended == pytest.approx([0.9] * 3, abs=0.02)


def test_a_patient_who_trained_the_model_is_set_aside_whole():
    logits, labels, patient, _ = patients(100)
    split = np.where(np.arange(800) % 80 == 0, "train", "val")
    study = jaxcore.evaluate(logits, labels, meta={"patient": patient, "split": split}, unit="patient", **ONE)
    assert set(map(int, study.run.meta["patient"])) == {one for one in range(100) if one % 10}
    with pytest.raises(InputError, match=r"No example is left.*800 examples"):
        jaxcore.evaluate(logits, labels, meta={"split": ["train"] * 800}, **ONE)


def votes(rows, seed):
    logits, labels = seeded(rows, 4, seed)
    return np.random.default_rng(seed).multinomial(20, softmax(np.float64(logits), axis=1)) / 20, labels


def rounded(rows, seed):
    logits, labels = seeded(rows, 2, seed, signal=4)
    return softmax(logits, axis=1).round(4), labels


MODELS = {
    "network": lambda rows, seed: seeded(rows, 3, seed),
    "binary": lambda rows, seed: seeded(rows, 2, seed),
    "tree": lambda rows, seed: tied(rows, 40, seed),
    "deep tree": lambda rows, seed: tied(rows, 1500, seed),
    "votes": votes,
    "rounded": rounded,
}


@slow
@pytest.mark.parametrize("kind", MODELS)
def test_only_the_rows_that_calibrated_leave_a_test_set(kind, run):
    old, new = MODELS[kind](2000, 0), MODELS[kind](100, 1)
    files = {"old": [f"old{row}" for row in range(2000)], "new": [f"new{row}" for row in range(100)]}
    np.savez("old", outputs=old[0], labels=old[1], files=files["old"])
    both = [np.concatenate(pair) for pair in zip(old, new, strict=True)]
    np.savez("log", outputs=both[0], labels=both[1], files=files["old"] + files["new"])
    assert not aside(jaxcore.evaluate(*old, **ONE))
    counted = {"names": [*map(str, range(2000)), *(f"test/{row}" for row in range(100))]}
    assert not aside(jaxcore.evaluate(*old, test=new[0], test_labels=new[1], **counted, **ONE))
    study = jaxcore.evaluate("old.npz", test="log.npz", **ONE)
    assert (len(study.parts.calibration), len(study.parts.test)) == (2000, 100)
    study.predictor().save("p.npz")
    assert jaxcore.evaluate("log.npz", load_predictor="p.npz").run.names == files["new"]
    shifted = jaxcore.evaluate("old.npz", shifted={"log": "log.npz"}, **ONE)
    assert shifted.shifted[0].run.count == 400 + 100
    if kind in ("network", "binary"):
        assert len(jaxcore.evaluate(*old, test=both[0], test_labels=both[1], **ONE).parts.test) == 100
        plain = jaxcore.conformalize(*old, **ONE)
        assert jaxcore.evaluate(*both, load_predictor=plain).run.count in (99, 100)


def test_equal_rows_are_thinned_only_if_they_flatter_and_keep_their_places():
    logits, labels = seeded(1000, 6)
    by_ease = np.argsort(softmax(logits, axis=1)[np.arange(1000), labels])
    for copied, audited in ((by_ease[:150], 1150), (by_ease[-150:], 1000)):
        rows = np.r_[:1000, copied]
        both = jaxcore.evaluate({"a": logits[rows], "b": 2 * logits[rows]}, labels[rows], **ONE)
        for (study,) in both.studies.values():
            assert (counts(study)["found"], study.run.count) == (1150, audited)
            places = [int(name[4:]) for name in study.run.row_names]
            assert set(rows[places]) == set(range(1000))
            np.testing.assert_array_equal(study.run.guesses, logits[rows][places].argmax(axis=1))
    (thinned,) = findings(study, SetAside)
    right = logits.argmax(axis=1) == labels
    assert (thinned.reason, thinned.level, thinned.accuracy) == ("copy", Level.NOTE, 1)
    assert (thinned.accuracy_without, thinned.accuracy_with) == pytest.approx(
        (right.mean(), right[rows].mean())
    )


def test_rows_are_copies_only_if_equal_under_every_model():
    logits, labels = seeded(1000, 6)
    dead = logits.copy()
    dead[:25] = dead[0]
    assert findings(jaxcore.evaluate(dead, labels, **ONE), Conflicts)
    for models in ({"weak": dead, "good": logits}, {"good": logits, "weak": dead}):
        assert not findings(jaxcore.evaluate(models, labels, **ONE), Conflicts | Copies | SetAside)


@pytest.mark.parametrize("noise", [0.01, 0.2])
def test_rows_that_come_again_by_name_are_leaks_in_any_precision(noise):
    old, new = drawn(rows=600), drawn(rows=600, seed=1)
    rerun = old[0][:100] + np.random.default_rng(0).normal(0, noise, (100, 3))
    names = [*map(str, range(600)), *(f"test/{row}" for row in (*range(100), *range(600, 1100)))]
    test = {"test": np.vstack([rerun, new[0][100:]]), "test_labels": np.r_[old[1][:100], new[1][100:]]}
    study = jaxcore.evaluate(*old, names=names, **test, **ONE)
    assert aside(study) == {f"test/{row}": "calibration" for row in range(100)}


def test_blank_frames_stay_though_easy_leaks_leave():
    (old, old_labels), (new, labels) = drawn(rows=1000), drawn(rows=1000, seed=1)
    old[:30] = new[:100] = [4, 0.1, 0.2]
    new[100:200], labels[100:200] = old[100:200], old_labels[100:200]
    study = jaxcore.evaluate(old, old_labels, test=new, test_labels=labels, **ONE)
    assert aside(study) == {f"test row {row}": "calibration" for row in range(100, 200)}
    (leaks,) = findings(study, SetAside)
    right = new.argmax(axis=1) == labels
    figures = right[100:200].mean(), np.delete(right, np.s_[100:200]).mean(), right.mean()
    assert (leaks.accuracy, leaks.accuracy_without, leaks.accuracy_with) == pytest.approx(figures)


@pytest.mark.parametrize(("leaked", "level"), [(150, Level.NOTE), (250, Level.UNPROVEN)])
def test_a_guess_that_removes_over_a_fifth_is_unproven_and_the_users_word_is_not(leaked, level):
    logits, labels = drawn(np.where(np.arange(1000) < leaked, 8, 2), rows=1000)
    (guessed,) = findings(jaxcore.evaluate(logits, labels, trained_on=logits[:leaked], **ONE), SetAside)
    split = np.where(np.arange(1000) < leaked, "train", "val")
    (marked,) = findings(jaxcore.evaluate(logits, labels, meta={"split": split}, **ONE), SetAside)
    assert (guessed.level, marked.level, guessed.subject) == (level, Level.NOTE, marked.subject)


def failed(check):
    return {row["rule"] for row in check.failures}


def test_the_limits_judge_the_examples_that_the_corrections_drop(tmp_path):
    logits, labels = drawn(1.8, rows=4000)
    whole = jaxcore.evaluate(logits, labels, **ONE)

    def dropping(count):
        rows = [f"{row['name']},drop" for row in whole.suspects()[:count]]
        (tmp_path / "c.csv").write_text("\n".join(["name,decision", *rows]))
        return jaxcore.evaluate(logits, labels, corrections=tmp_path / "c.csv", **ONE)

    study = dropping(300)
    judged = study.summary["with_set_aside"]
    assert judged == pytest.approx(
        {"examples": 300, "top1": whole.run.top1, "mean_size": whole.summary["mean_size"]}, rel=0.01
    )
    size = (study.summary["mean_size"] + judged["mean_size"]) / 2
    assert study.summary["top1"] > 0.87
    assert failed(study.check(min_accuracy=0.87, max_size=size)) == {"accuracy", "size"}
    assert study.check(min_accuracy=0.82, max_size=2)
    assert [one.level for one in findings(study, SetAside)] == [Level.UNPROVEN]
    assert [one.level for one in findings(dropping(20), SetAside)] == [Level.NOTE]


def test_the_limits_judge_the_examples_that_another_model_lacks(run):
    logits, labels = drawn(2, rows=2000)
    names = np.array([f"{row}.jpg" for row in range(2000)])
    sure = np.random.default_rng(0).permutation(np.argsort(np.diff(np.sort(logits))[:, -1])[1000:])
    np.savez("old", logits=logits, labels=labels, files=names)
    np.savez("new", logits=logits[sure], labels=labels[sure], files=names[sure])
    for sources in (["old.npz", "new.npz"], ["new.npz", "old.npz"]):
        both = jaxcore.evaluate(sources, **ONE)
        (old,), (new,) = both.studies["old"], both.studies["new"]
        np.testing.assert_array_equal(old.run.logits, new.run.logits)
        assert counts(old) == {"found": 2000, "audited": 1000, "unshared": 1000}
        assert old.summary["with_set_aside"]["top1"] == np.mean(logits.argmax(axis=1) == labels)
        assert (failed(both.check(min_accuracy=0.95)), failed(both.check(require_yes=True))) == (
            {"accuracy"},
            {"input"},
        )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda z, y: (z[:, ::-1], y), "in reverse order: read as l, k, j"),
        (lambda z, y: (z, (y + 1) % 12), "off by one"),
        (lambda z, y: (z[:, np.argsort(np.arange(12).astype(str))][:, [1, 0, *range(2, 12)]], y), "order"),
        (lambda z, y: (z, np.roll(y, 1)), "one row down"),
        (lambda z, y: (np.roll(z, 7, axis=0) + 30 * np.eye(12)[3], y), "examples d, as when its inputs"),
        (lambda z, y: (np.roll(z, 7, axis=0), y), "No other order"),
    ],
)
def test_accuracy_at_chance_is_diagnosed(change, cause):
    study = jaxcore.evaluate(*change(*seeded(2000, 12)), class_names=list("abcdefghijkl"), **ONE)
    assert (study.findings[0].level, study.check().passed) == ("broken", False)
    assert cause in study.findings[0].text


def test_following_the_advice_about_the_order_mends_it():
    (logits, labels), names = seeded(900, 3, signal=4), np.array(["cat", "dog", "fox"])
    wrong = jaxcore.evaluate(logits[:, [1, 2, 0]], names[labels], class_names=names, **ONE)
    order = wrong.findings[0].text.partition("read as ")[2].partition(", they")[0].split(", ")
    assert jaxcore.evaluate(logits[:, [1, 2, 0]], names[labels], class_names=order, **ONE).run.top1 > 0.95
