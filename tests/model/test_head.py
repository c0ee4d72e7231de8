"""A head is fitted on whole groups, so that it is never tested on what it has learnt."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import jaxcore
from jaxcore.data.classes import numbered
from jaxcore.data.examples import Examples
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.store import Store
from jaxcore.errors import InputError
from jaxcore.model.head import ensure_head, head_part
from jaxcore.model.options import ModelOptions
from jaxcore.recipe import Recipe
from tests.support import slow
from tests.support.scenes import ONE, picture, write

RECIPE = Recipe("stand-in", "its weights", 32, 0.95, "float32", "features")
SOURCES = np.repeat(np.arange(60), 10)
LABELS = SOURCES % 3


def stored(path, listing, features, **options):
    """The run of a store that holds these features, and no pictures in which to look for copies."""
    store = Store(path)
    with store.writing():
        store.add_chunk(RECIPE, dict(zip(listing.digests, np.float32(features), strict=True)))
        ensure_head(store, RECIPE, listing, ModelOptions(**options))
        store.finish(RECIPE, listing)
    return store.load()


def listed(form, labels=LABELS, **more):
    names = [form.format(label=label, source=SOURCES[row], row=row) for row, label in enumerate(labels)]
    images = [ImageFile(name) for name in names]
    fields = {
        "names": names,
        "images": images,
        "digests": [f"{row:032}" for row in range(len(labels))],
    } | more
    return Examples(labels=labels, classes=numbered(3), **fields)


def versions(spread):
    """Features that say nothing of the label, so that only a head that has learnt a version can be right."""
    rng = np.random.default_rng(0)
    return rng.normal(size=(60, 300))[SOURCES] + rng.normal(0, spread, (600, 300))


@pytest.mark.parametrize(
    ("form", "meta", "spread"),
    [
        ("{label}/{source}-{row}.png", {}, 1.2),
        ("{label}/clip{source}/{row}.png", {}, 1.2),
        (
            "{row}.png",
            {"ref": [f"P{source}" for source in SOURCES], "day": [f"d{row % 23}" for row in range(600)]},
            1.2,
        ),
        ("{row}.png", {}, 0.4),
    ],
    ids=["prefix", "folder", "column", "features"],
)
def test_versions_that_are_no_copies_lie_on_one_side(form, meta, spread, tmp_path):
    listing = listed(form, meta=meta)
    assert stored(tmp_path, listing, versions(spread), keep_copies=True).top1 > 0.75
    run = stored(tmp_path, listing, versions(spread))
    sides = [{SOURCES[listing.names.index(name)] for name in part.names} for part in (run, run.head_part)]
    assert (len(sides[0]), len(sides[1]), run.count + run.head_examples) == (42, 18, 600)
    assert run.top1 < 0.55
    assert not jaxcore.evaluate(run, **ONE).run.set_aside


def test_unrelated_examples_keep_the_plain_split(tmp_path):
    rng = np.random.default_rng(0)
    listing = listed(
        "{label}/{source}-{row}.png", meta={"town": [f"t{one}" for one in rng.integers(30, size=600)]}
    )
    run = stored(tmp_path, listing, rng.normal(size=(600, 300)) + 3 * np.eye(300)[LABELS])
    assert run.head_part.names == [listing.names[row] for row in head_part(listing, 0.3, 0)]


def test_a_column_whose_values_are_audited_is_on_both_sides(tmp_path):
    listing = listed("{row}.png", meta={"camera": [f"c{source}" for source in SOURCES]}, no_units=("camera",))
    assert len(set(stored(tmp_path, listing, versions(1.2)).meta["camera"])) == 60


def test_the_relatives_of_a_stored_head_are_leaks(tmp_path):
    listing = listed("{row}.png", meta={"patient": [f"P{row // 2}" for row in range(600)]})
    run = stored(tmp_path / "pairs", listing, versions(1.2), keep_copies=True)
    study = jaxcore.evaluate(tmp_path / "pairs", unit="patient", **ONE)
    learnt = np.isin(run.meta["patient"], run.head_part.meta["patient"])
    assert [(one.name, one.reason) for one in study.run.set_aside] == [
        (name, "training") for name in np.array(run.names)[learnt]
    ]
    assert not study.check(require_yes=True)
    listing = listed("{label}/clip{source}/{row}.png")
    listing = replace(
        listing,
        names=[
            f"{label}/clip{source // 6}/{row}.png"
            for row, (label, source) in enumerate(zip(LABELS, SOURCES, strict=True))
        ],
    )
    stored(tmp_path / "clips", listing, versions(0.4), keep_copies=True)
    with pytest.raises(InputError, match="fitted on other images of the same folder"):
        jaxcore.evaluate(tmp_path / "clips", **ONE)


def test_blank_frames_never_go_to_the_head(tmp_path):
    digests = [f"{row * (row % 10 > 2):032}" for row in range(600)]
    for seed in range(4):
        run = stored(tmp_path / str(seed), listed("{row}.png", digests=digests), versions(3), seed=seed)
        assert run.digests.count(digests[0]) == 180


@pytest.mark.parametrize("marked", [False, True])
def test_held_out_files_that_equal_the_heads_are_counted_as_leaks(marked, tmp_path):
    digests = [f"{row if row < 400 or row >= 490 else row - 400:032}" for row in range(600)]
    labels = np.r_[LABELS[:400], LABELS[:90], LABELS[490:]]
    split = (
        {"meta": {"split": ["train"] * 400 + ["val"] * 200}} if marked else {"is_test": np.arange(600) >= 400}
    )
    features = np.random.default_rng(0).normal(size=(600, 8)) + np.eye(8)[labels]
    study = jaxcore.evaluate(
        stored(tmp_path, listed("{row}.png", labels, digests=digests, **split), features), **ONE
    )
    assert [(one.name, one.match) for one in study.run.set_aside] == [
        (f"{row}.png", "exact") for row in range(400, 490)
    ]
    assert study.summary["counts"]["found"] == 600


def pixel_model(pixels):
    """Features enough to learn every picture by heart."""
    return np.float32(pixels[:, 3::4, 3::4].reshape(len(pixels), -1)) / 255


@slow
@pytest.mark.parametrize("unit", ["", "prefix", "copies"])
def test_sixty_pictures_in_ten_versions(unit, tmp_path, engine):
    rng = np.random.default_rng(0)
    sources = [picture(rng) for _ in range(60)]
    turn = 0 if unit == "copies" else 4
    write(tmp_path / "photos", {
        f"{'abc'[at % 3]}/{at}-{version}.png": one.rotate(rng.uniform(-turn, turn), Image.BILINEAR)
        for at, one in enumerate(sources) for version in range(10)
    })  # fmt: skip
    model = engine.model()
    model = replace(model, backbone=type(model)(model.backbone.recipe, pixel_model, batch_size=50))
    study = jaxcore.evaluate(tmp_path / "photos", model=model, unit=unit, test_fraction=0.5, **ONE)
    sides = [{name.split("-")[0] for name in part.names} for part in (study.run, study.run.head_part)]
    assert (len(sides[0]), len(sides[1]), study.summary["counts"]["found"]) == (42, 18, 600)
    assert study.run.top1 < 0.6
    assert unit or "related" in [one.kind for one in study.findings] or study.run.count == 42
