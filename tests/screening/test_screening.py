"""Copies and training examples are found before they can flatter an audit."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageEnhance, ImageOps
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

import jaxcore
from jaxcore.data.images.measures import look_of
from jaxcore.errors import InputError
from jaxcore.screening import pictures
from jaxcore.screening.groups import _components
from jaxcore.screening.versions import sources_of
from tests.support import ROOT, SHARED, needs_shared, patients, seeded, simulation, slow, tied
from tests.support.scenes import ONE, picture, write


def aside(study):
    return {one.name: one.reason for one in study.run.set_aside}


def saved_again(image, quality):
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def thumbs(images):
    return np.array([look_of(image, "") for image in images])["thumb"]


@slow
@needs_shared
def test_altered_photographs_are_found_and_no_others():
    photos = [Image.open(path).convert("RGB") for path in sorted(SHARED.glob("imagenet-val-1300/data/*"))]
    rng, originals = np.random.default_rng(0), thumbs(photos)
    assert not pictures.alike(originals).size
    changes = [
        (0.95, lambda image: saved_again(image, 40)),
        (0.95, lambda image: image.reduce(2)),
        (0.95, lambda image: ImageEnhance.Brightness(image).enhance(1.2)),
        (0.95, ImageOps.mirror),
        (0.85, lambda image: ImageOps.crop(image, 11)),
        (0.85, lambda image: image.crop((11, 11, 227, 227))),
        (0.85, lambda image: image.rotate(rng.uniform(-4, 4), Image.BILINEAR)),
    ]
    copies = thumbs(
        change(photos[150 * at + row]) for at, (_, change) in enumerate(changes) for row in range(150)
    )
    first, second = np.sort(pictures.alike(np.concatenate([originals, copies])), axis=0)
    np.testing.assert_array_equal(second - first, 1300)
    found = np.isin(np.arange(len(copies)), first).reshape(-1, 150).mean(axis=1)
    assert (found >= [least for least, _ in changes]).all(), found


@slow
def test_few_of_the_demos_pictures_are_taken_for_copies():
    pixels = np.load(ROOT / "jaxcore" / "data" / "assets" / "fashion-mnist.npz")["pixels"]
    pairs = pictures.alike(thumbs(Image.fromarray(255 - one).convert("RGB") for one in pixels))
    assert len(np.unique(pairs)) < 0.015 * len(pixels)


def test_a_small_batch_of_few_classes_is_not_taken_for_copies():
    demo, rng = np.load(ROOT / "jaxcore" / "data" / "assets" / "fashion-mnist.npz"), np.random.default_rng(0)
    trousers_sneakers_bags, lost = demo["pixels"][np.isin(demo["labels"], [1, 7, 8])], []
    for _ in range(10):
        batch = [
            Image.fromarray(255 - one).convert("RGB") for one in rng.permutation(trousers_sneakers_bags)[:60]
        ]
        lost.append(60 - len(set(_components(60, pictures.alike(thumbs(batch))))))
    assert np.mean(lost) < 3
    versions = [saved_again(one, quality) for one in batch[:10] for quality in range(70, 100, 5)]
    groups = _components(60, pictures.alike(thumbs(versions))).reshape(10, 6)
    assert (groups == groups[:, :1]).all()


def test_the_quick_search_finds_what_comparing_all_pairs_does(monkeypatch):
    rng = np.random.default_rng(0)
    originals = [picture(rng) for _ in range(1300)]
    some = thumbs([*originals, *(ImageOps.mirror(one).rotate(2, Image.BILINEAR) for one in originals[:200])])
    exact = set(map(frozenset, pictures.alike(some).T.tolist()))
    monkeypatch.setattr(pictures, "EXACT_UP_TO", 0)
    monkeypatch.setattr(pictures, "LEAF", 200)
    assert exact == set(map(frozenset, pictures.alike(some).T.tolist()))
    assert exact == {frozenset([row, 1300 + row]) for row in range(200)}


def test_groups_are_connected_components():
    for seed in range(20):
        pairs = np.random.default_rng(seed).integers(60, size=(2, 40))
        theirs = connected_components(coo_array((np.ones(40), pairs), shape=(60, 60)), directed=False)[1]
        ours = _components(60, pairs)
        np.testing.assert_array_equal(ours[:, None] == ours, theirs[:, None] == theirs)


def test_file_names_that_mark_versions():
    names = [f"x_jpg.rf.{digit * 32}.jpg" for digit in "012"] + [
        "a.jpg",
        "a - Copy (2).jpg",
        "a_flip_aug3.jpg",
    ]
    assert sources_of(names, "ccdccc") == ["c/x_jpg", "c/x_jpg", "d/x_jpg", "c/a", "c/a", "c/a"]
    others = [
        "img (1).jpg",
        "img (2).jpg",
        "trip_aug_12.jpg",
        "trip_aug_13.jpg",
        "apple_rot_1.jpg",
        "apple.jpg",
    ]
    assert not any(sources_of(others, "cccccc"))


def pixel_model(pixels):
    """Features enough to learn every picture by heart."""
    return np.float32(pixels[:, 3::4, 3::4].reshape(len(pixels), -1)) / 255


@slow
def test_versions_of_one_picture_do_not_lie_on_both_sides_of_the_head(tmp_path, engine):
    rng = np.random.default_rng(0)
    sources = [picture(rng) for _ in range(60)]
    write(tmp_path / "photos", {
        f"{'abc'[at % 3]}/{at}-{version}.png": one.rotate(rng.uniform(-4, 4), Image.BILINEAR)
        for at, one in enumerate(sources) for version in range(10)
    })  # fmt: skip
    model = engine.model()
    recipe = model.backbone.recipe
    model = type(model)(**vars(model) | {"backbone": type(model)(recipe, pixel_model, batch_size=50)})
    how = {"model": model, "store": tmp_path / "store", "test_fraction": 0.5, **ONE}
    study = jaxcore.evaluate(tmp_path / "photos", **how)
    kept = [name.split("/")[1].split("-")[0] for name in (*study.run.names, *study.run.head_part.names)]
    assert sorted(map(int, kept)) == list(range(60))
    assert study.run.top1 < 0.6
    assert [len(one.subject) for one in study.findings if one.kind == "copies"] == [540]
    assert jaxcore.evaluate(tmp_path / "photos", keep_copies=True, **how).run.top1 > 0.9
    # That store's head has seen most of the pictures, and their other versions must go.
    with pytest.raises(InputError, match=r"left|Too few"):
        jaxcore.evaluate(tmp_path / "store", test_fraction=0.01, **ONE)


@pytest.fixture
def untidy(tmp_path):
    """Photos, of which some copy each other and some copy the training folder."""
    rng = np.random.default_rng(1)
    photos = {f"{['tench', 'goldfish'][at % 2]}/{at}.png": picture(rng) for at in range(60)}
    write(
        tmp_path / "train",
        {"x/a.jpg": photos["tench/0.png"], "x/b.png": photos["goldfish/1.png"], "x/c.png": picture(rng)},
    )
    copies = {"tench/twin.png": "tench/2.png", "goldfish/wrong.png": "tench/4.png"}
    write(tmp_path / "photos", photos | {name: photos[of] for name, of in copies.items()})
    write(tmp_path / "photos", {"tench/mirror.jpg": ImageOps.mirror(photos["tench/6.png"])})
    return tmp_path / "photos"


def test_an_untidy_folder(untidy, engine, tmp_path):
    how = {"model": engine.model(), "store": tmp_path / "store", **ONE}
    found = aside(study := jaxcore.evaluate(untidy, trained_on=tmp_path / "train", **how))
    assert [found.pop(name) for name in ("tench/0.png", "goldfish/1.png")] == ["training"] * 2
    assert [found.pop(name) for name in ("tench/4.png", "goldfish/wrong.png")] == ["conflict"] * 2
    assert len(found) == 2
    for pair in ({"tench/2.png", "tench/twin.png"}, {"tench/6.png", "tench/mirror.jpg"}):
        assert [found[name] for name in pair & set(found)] == ["copy"]
    assert study.run.count == 57
    (leaks,) = (one for one in study.findings if one.kind == "leakage")
    assert dict(zip(leaks.subject, leaks.originals, strict=True))["tench/0.png"] == "x/a.jpg"
    assert {"copies", "leakage", "labels"} <= {one.kind for one in study.findings}
    seen = engine.images_seen
    assert aside(jaxcore.evaluate(tmp_path / "store", trained_on=tmp_path / "train", **ONE)) == aside(study)
    assert engine.images_seen == seen
    kept = jaxcore.evaluate(untidy, trained_on=tmp_path / "train", keep_copies=True, **how)
    assert aside(kept) == {"tench/0.png": "training", "goldfish/1.png": "training"}
    stays = {name for seed in range(6) for name in jaxcore.evaluate(untidy, seed=seed, **how).run.names}
    assert {"tench/2.png", "tench/twin.png"} <= stays


def test_an_older_store_is_screened_as_far_as_it_can_be(untidy, engine, tmp_path):
    store = tmp_path / "store"
    whole = aside(jaxcore.evaluate(untidy, model=engine.model(), store=store, **ONE))
    shutil.rmtree(store / "looks")
    assert aside(jaxcore.evaluate(store, **ONE)) == whole
    shutil.rmtree(store / "looks")
    untidy.rename(tmp_path / "moved")
    blind = jaxcore.evaluate(store, **ONE)
    assert len(aside(blind)) == len(whole) - 1
    assert "63 of the 63 pictures have moved or changed" in blind.report()
    assert aside(jaxcore.evaluate(store, images=tmp_path / "moved", **ONE)) == whole


def test_copies_within_a_unit_stay(untidy, engine):
    names = sorted(path.relative_to(untidy).as_posix() for path in untidy.rglob("*.*"))
    owners = {"tench/twin.png": "tench/2.png"}
    study = jaxcore.evaluate(
        untidy,
        model=engine.model(),
        meta={"patient": [owners.get(one, one) for one in names]},
        unit="patient",
        **ONE,
    )
    assert {"tench/2.png", "tench/twin.png"} <= set(study.run.names)
    assert sorted(aside(study).values()) == ["conflict", "conflict", "copy"]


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


def test_equal_rows_of_a_network_are_copies_and_keep_their_places():
    logits, labels = seeded(1000, 6)
    rows = np.r_[:1000, :150, 500]
    labels = labels[rows]
    labels[-1] = (labels[-1] + 1) % 6
    study = jaxcore.evaluate({"a": logits[rows], "b": 2 * logits[rows]}, labels, **ONE)
    for (one,) in study.studies.values():
        assert one.run.count == 999
        assert {name for name, why in aside(one).items() if why == "conflict"} == {"row 500", "row 1150"}
        places = [int(name[4:]) for name in one.run.row_names]
        np.testing.assert_array_equal(one.run.guesses, logits[rows][places].argmax(axis=1))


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
