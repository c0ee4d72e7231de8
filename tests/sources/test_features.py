"""Embeddings get a head; and a column of splits beside outputs."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import jaxcore
from jaxcore.errors import InputError
from tests.support import quick_site, seeded, simulation, slow
from tests.support.data_sets import write_table
from tests.support.scenes import FLAGS, ONE

NAMES = np.array(["cat", "dog", "fox", "other"])
SPLITS = np.repeat(["train", "val", "test"], [240, 240, 120])


def embeddings(count=600, seed=0, classes=3, width=384):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(count) % classes
    centres = np.random.default_rng(99).normal(size=(4, width)) * 2.2 / width**0.5
    return np.float32(centres[labels] + rng.normal(size=(count, width))), labels


FEATURES, LABELS = embeddings()


def test_the_training_split_fits_the_head_as_scikit_learn_would():
    study = jaxcore.evaluate(FEATURES, NAMES[LABELS], kind="features", meta={"split": SPLITS}, **ONE)
    assert (study.run.head_examples, len(study.parts.calibration), len(study.parts.test)) == (240, 240, 120)
    assert study.run.classes.names == ["cat", "dog", "fox"]
    peer = LogisticRegression().fit(FEATURES[:240], LABELS[:240])
    assert np.mean(study.run.guesses == peer.predict(FEATURES[240:])) > 0.93


@pytest.mark.parametrize("labels", [LABELS, NAMES[LABELS]])
def test_embeddings_are_never_audited_as_384_classes(labels):
    with pytest.raises(InputError, match='kind="features"'):
        jaxcore.evaluate(FEATURES, labels, **ONE)


def test_logits_of_which_the_labels_use_few_are_not_taken_for_embeddings():
    logits, labels = seeded(3000, 40)
    assert jaxcore.evaluate(logits[labels < 4], labels[labels < 4], **ONE).run.logits.shape[1] == 40


def test_strangers_fit_no_head_and_go_through_it(tmp_path):
    features, labels = embeddings(classes=4)
    how = {"kind": "features", "unknown": "other", "meta": {"split": SPLITS}}
    study = jaxcore.evaluate(features, labels, class_names=NAMES.tolist(), **how, **ONE)
    assert study.run.classes.names == ["cat", "dog", "fox"]
    held_out = (labels == 3) & (SPLITS != "train")
    np.testing.assert_allclose(study.run.unknown.logits, study.run.head.logits(features[held_out]), atol=1e-5)
    np.testing.assert_array_equal(study.run.unknown.tested, SPLITS[held_out] == "test")
    study.predictor().save(tmp_path / "p.npz")
    later, labels = embeddings(80, seed=1, classes=4)
    run = jaxcore.evaluate(later, NAMES[labels], load_predictor=tmp_path / "p.npz", unknown="other").run
    np.testing.assert_allclose(run.unknown.logits, study.run.head.logits(later[labels == 3]), atol=1e-5)


def test_files_give_the_audit_of_arrays_and_a_saved_predictor_takes_them(run):
    features, labels = embeddings(width=12)
    study = jaxcore.evaluate(features, NAMES[labels], kind="features", **ONE)
    np.savez("set.npz", embeddings=features, labels=NAMES[labels])
    rows = [[label, *row] for label, row in zip(NAMES[labels], features.tolist(), strict=True)]
    write_table("set.csv", [["label", *(f"f{column}" for column in range(12))], *rows])
    for file in ("set.npz", "set.csv"):
        np.testing.assert_array_equal(
            jaxcore.evaluate(file, kind="features", **ONE).run.logits, study.run.logits
        )
    run("evaluate", "set.npz", "--kind", "features", "--save-predictor", "p.npz", *FLAGS)
    np.save("new.npy", features[:50])
    sets = np.asarray(study.predictor().sets(study.run.head.logits(features[:50])))
    assert [{one["name"] for one in row["set"]} for row in jaxcore.predict("p.npz", "new.npy")] == [
        set(NAMES[:3][one]) for one in sets
    ]
    np.save("narrow.npy", features[:5, :7])
    run("predict", "p.npz", "narrow.npy", fails="takes 12 features")


@slow
def test_two_sets_of_embeddings_are_compared_in_a_site(tmp_path):
    both = {"wide": FEATURES, "narrow": FEATURES[:, :40]}
    studies = jaxcore.evaluate(both, LABELS, kind="features", **ONE).studies
    wide, narrow = (studies[name][0].run for name in both)
    assert (wide.row_names, wide.top1 > narrow.top1) == (narrow.row_names, True)
    quick_site(both, LABELS, tmp_path / "site", kind="features", **ONE)
    assert (tmp_path / "site" / "compare.html").exists()


@slow
@simulation
def test_fresh_embeddings_are_covered_and_would_not_be_if_the_heads_rows_calibrated():
    fresh, truth = embeddings(4000, seed=999)
    ours, naive = [], []
    for seed in range(15):
        features, labels = embeddings(300, seed)
        study = jaxcore.evaluate(np.round(features), labels, kind="features", **ONE)
        head = study.run.head
        careless = jaxcore.evaluate(head.logits(np.round(features)), labels, **ONE)
        for rates, one in ((ours, study), (naive, careless)):
            sets = np.asarray(one.predictor().sets(head.logits(np.round(fresh))))
            rates.append(sets[np.arange(len(truth)), truth].mean())
    assert np.mean(ours) == pytest.approx(0.9, abs=0.018)
    assert np.mean(naive) < 0.88


def test_a_column_of_splits_beside_logits():
    logits, labels = seeded(600, 4)
    how = {"class_names": NAMES.tolist(), "meta": {"split": SPLITS}, **ONE}
    study = jaxcore.evaluate(logits, labels, **how)
    np.testing.assert_array_equal(study.run.logits[study.parts.test], logits[SPLITS == "test"])
    np.testing.assert_array_equal(study.run.logits[study.parts.calibration], logits[SPLITS == "val"])
    assert jaxcore.evaluate(logits, labels, test_fraction=0.5, **how).run.is_test is None
    unknown = jaxcore.evaluate(logits, labels, unknown="other", **how).run.unknown
    np.testing.assert_array_equal(unknown.logits, logits[(labels == 3) & (SPLITS != "train")])
