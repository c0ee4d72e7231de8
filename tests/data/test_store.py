"""The logit store: reuse, the head, and faults."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import split_dataset
from jaxcore.data.images import reading
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.listing import list_images
from jaxcore.data.source import Source
from jaxcore.data.store import Store
from jaxcore.errors import InputError
from jaxcore.model.extract import compute_store
from jaxcore.model.options import ModelOptions
from jaxcore.recipe import Recipe
from tests.support import ROOT, slow

FISH = ["tench", "goldfish", "stingray"]


@pytest.fixture(autouse=True)
def only_the_store(monkeypatch):
    """The cache would make up for what a store lost."""
    monkeypatch.setenv("CONFORMAL_LENS_CACHE_GB", "0")


def load(path="store"):
    return Store(Path(path)).load()


def test_only_what_changed_is_computed_again(run, photos, engine):
    folder = photos(FISH)

    def computed(**changes):
        engine.use(**changes)
        before = engine.images_seen
        run("logits", folder, "--out", "store")
        return engine.images_seen - before

    assert (computed(), computed()) == (12, 0)
    first, changed = load(), folder / "goldfish" / "0.png"
    times = changed.stat()
    shutil.copyfile(photos(FISH, name="others", seed=1) / "tench" / "0.png", changed)
    os.utime(changed, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert computed() == 1
    assert (load().logits != first.logits).any(axis=1).tolist() == [True] + [False] * 11
    (folder / "tench" / "3.png").rename(folder / "goldfish" / "moved.png")
    assert computed() == 0
    assert np.bincount(load().labels)[:2].tolist() == [3, 5]
    for changes in ({"size": 64}, {"crop": 0.9}, {"precision": "bfloat16"}, {"weights": "other"}):
        assert computed(**changes) == 12
    assert computed() == computed(model="another name") == 0
    for image in folder.glob("*/*.png"):
        image.write_bytes(image.read_bytes() + b" ")
    assert computed() == 12
    assert len(list(Path("store/chunks").glob(f"{load().recipe.key}-*"))) == 3


def test_each_file_is_read_once_and_only_new_ones_are_decoded(run, photos, engine, monkeypatch):
    folder, read, decoded = photos(FISH), Mock(wraps=ImageFile.read), Mock(wraps=reading.decode)
    monkeypatch.setattr(ImageFile, "read", lambda image: read(image))
    monkeypatch.setattr(reading, "decode", decoded)
    run("logits", folder, "--out", "store")
    assert (read.call_count, decoded.call_count, engine.images_seen) == (12, 12, 12)
    for copy in ("a.png", "b.png"):
        shutil.copyfile(photos(FISH, name="others", seed=1) / "tench" / "0.png", folder / "tench" / copy)
    run("logits", folder, "--out", "store")
    assert (read.call_count, engine.images_seen, len(load().labels)) == (12 + 14, 13, 14)
    assert decoded.call_count <= 14


def test_an_unreadable_image_stops_the_run_or_is_skipped(run, photos, engine):
    folder = photos(FISH)
    (folder / "stingray" / "2.png").write_text("not a picture")
    run("logits", folder, "--out", "store", fails="stingray/2.png is not an image")
    run("evaluate", "store", fails="unfinished")
    said = run("logits", folder, "--out", "store", "--skip-unreadable").stderr
    assert "Skipped 1 unreadable images: stingray/2.png" in said
    assert "6 of 12 images are already" in said, "those before the failure were kept"
    assert len(load().labels) == 11


def test_the_head_keeps_its_examples_out_of_every_split(run, photos, engine):
    folder = photos(["red", "green", "blue"], each=10)
    run("logits", folder, "--out", "store")
    first = load()
    assert (first.head_examples, len(first.names)) == (9, 21)
    assert first.logits.argmax(axis=1).tolist() == first.labels.tolist()
    run("logits", folder, "--out", "store", "--seed", 5)
    assert load().names == first.names
    assert sorted(np.concatenate(split_dataset(load(), Options(seed=9)))) == list(range(21))
    used = sorted({f"red/{number}.png" for number in range(10)} - set(first.names))
    shutil.copyfile(folder / used[0], folder / "red" / "copy.png")
    (folder / next(name for name in first.names if name.startswith("red"))).unlink()
    run("logits", folder, "--out", "store")
    assert "red/copy.png" not in load().names
    (folder / used[1]).rename(folder / "blue" / "relabelled.png")
    assert "Fitting a linear head" in run("logits", folder, "--out", "store").stderr


def test_two_own_classes_and_an_own_test_set(run, photos, engine):
    run("logits", photos(["a", "b"]), "--test", photos(["a", "b"], 3, "held", seed=1), "--out", "store")
    dataset = load()
    assert (dataset.head_examples, dataset.is_test.sum()) == (4, 6)
    assert dataset.logits.argmax(axis=1).tolist() == dataset.labels.tolist()


@slow
def test_kill_9_loses_no_finished_chunk_and_serves_nothing(run, photos, engine):
    folder = photos(FISH)
    engine.use(size=64)
    run("logits", folder, "--out", "store")
    engine.use()
    arguments = [
        sys.executable,
        "-m",
        "tests.support.stand_in",
        "logits",
        folder,
        "--out",
        Path("store").resolve(),
    ]
    killed = subprocess.run(arguments, cwd=ROOT, capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    run("build", "store", "--out", "site", fails="store is unfinished")
    assert "8 of 12 images are already" in run("logits", folder, "--out", "store").stderr
    run("logits", folder, "--out", "fresh")
    np.testing.assert_array_equal(load().logits, load("fresh").logits)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:3000], lambda data: data[:3000] + b"\0\1\2" + data[3003:]]
)
def test_a_damaged_chunk_is_refused_and_then_repaired(damage, run, photos, engine):
    run("logits", photos(FISH), "--out", "store")
    whole, chunk = load(), min(Path("store/chunks").iterdir())
    chunk.write_bytes(damage(chunk.read_bytes()))
    run("evaluate", "store", fails=f"{chunk} is missing or damaged")
    run("logits", "photos", "--out", "store")
    assert engine.images_seen == 16
    np.testing.assert_array_equal(load().logits, whole.logits)


def test_a_full_disk_keeps_finished_work(run, photos, engine, monkeypatch):
    def fsync(descriptor):
        if len(list(Path("store/chunks").glob("*.npz"))) == 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        run("logits", photos(FISH), "--out", "store", fails=".npz: No space left on device")
    assert not list(Path("store").rglob("*.partial"))
    assert "8 of 12 images are already" in run("logits", "photos", "--out", "store").stderr


def test_a_second_run_leaves_the_first_alone(run, photos, engine):
    with Store(Path("store")).writing():
        run("logits", photos(FISH), "--out", "store", fails="Another run is writing store")
    assert engine.images_seen == 0


def test_other_folders_and_later_formats_are_left_alone(run, photos, engine):
    run("logits", photos(FISH), "--out", "photos/tench", fails="not a logit store")
    run("logits", "photos", "--out", "store")
    manifest = Path("store/store.json")
    manifest.write_text(later := json.dumps({**json.loads(manifest.read_text()), "version": 99}))
    run("logits", "photos", "--out", "store", fails="format version 99")
    assert manifest.read_text() == later


def test_each_model_keeps_its_run_and_its_head(run, photos, engine):
    run("logits", photos(["red", "green"], each=6), "--out", "store")
    first, store = load(), Store(Path("store"))
    engine.use(weights="other", size=16)
    run("logits", "photos", "--out", "store")
    second = load()
    assert store.recipes() == [second.recipe, first.recipe]
    assert not np.array_equal(first.logits, second.logits)
    for expected in (first, second):
        np.testing.assert_array_equal(store.load(expected.recipe).logits, expected.logits)
    with pytest.raises(InputError, match="holds no run"):
        store.load(first.recipe._replace(size=99))
    engine.use()
    assert "Fitting" not in run("logits", "photos", "--out", "store").stderr
    assert (engine.images_seen, store.recipes()) == (24, [first.recipe, second.recipe])


def test_a_store_of_format_1_keeps_its_run_beside_a_new_one(run, photos, engine):
    released = load(shutil.copytree(ROOT / "tests" / "format-1" / "store", "store"))
    run("logits", photos(["red", "green"]), "--out", "store")
    assert load().recipe.model == "stand-in"
    np.testing.assert_array_equal(Store(Path("store")).load(released.recipe).logits, released.logits)


def test_later_fields_change_the_key_only_where_they_are_set():
    recipe = Recipe("any name", "digest of microsoft/resnet-50", 224, 0.95, "float32", "features")
    assert recipe.key == "91bb5f200a4a" != recipe._replace(condition="noise").key


def test_columns_about_the_examples_are_kept(photos, engine, tmp_path):
    folder = photos(["red", "green"])
    rows = [f"{x}/{n}.png,{x},{x.upper()}/{n}.PNG!" for x in ("red", "green") for n in range(4)]
    (tmp_path / "labels.csv").write_text("\n".join(["file,label,ward", *rows]))
    listing = list_images(Source(folder, labels=tmp_path / "labels.csv"))
    found = compute_store(listing, tmp_path / "store", ModelOptions(engine.model())).load()
    assert found.meta == {"ward": [f"{name.upper()}!" for name in found.names]}
    assert len(found.names) == 4


@slow
def test_a_flipped_bit_is_refused_or_harmless_and_the_same_command_repairs_it(run, photos, engine):
    run("logits", photos(["red", "green"]), "--out", "store")
    whole, rng, refused = load(), np.random.default_rng(0), 0
    for file in sorted(Path("store").rglob("*.*[nz]")):
        content = file.read_bytes()
        for place in rng.integers(len(content), size=120):
            file.write_bytes(
                content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :]
            )
            try:
                found = load()
            except InputError as error:
                refused += "store" in str(error)
            else:
                assert (found.names, found.labels.tolist()) == (whole.names, whole.labels.tolist())
                np.testing.assert_array_equal(found.logits, whole.logits)
        file.write_bytes(content[:-30])
        run("logits", "photos", "--out", "store")
        np.testing.assert_array_equal(load().logits, whole.logits)
    assert refused > 300
    Path("store/store.json").unlink()
    run("evaluate", "store", fails="store.json is not the manifest of a logit store, or is damaged")
    assert "8 of 8 images are already" in run("logits", "photos", "--out", "store").stderr


def test_a_damaged_manifest_of_format_1_is_refused(tmp_path):
    manifest = shutil.copytree(ROOT / "tests" / "format-1" / "store", tmp_path / "store") / "store.json"
    whole = manifest.read_text()
    for old, new in [
        ('"labels": [0,', '"labels": [4,'),
        ('"labels": [0,', '"labels": ['),
        ('"crop"', '"cros"'),
    ]:
        manifest.write_text(whole.replace(old, new))
        with pytest.raises(InputError, match=r"store\.json is .* damaged"):
            load(manifest.parent)


def test_the_store_of_format_2():
    store = Store(ROOT / "tests" / "format-2" / "store")
    expected = json.loads((store.path.parent / "store-expected.json").read_text())
    assert [recipe.model for recipe in store.recipes()] == list(expected) == ["colours", "stand-in"]
    for recipe in store.recipes():
        found, (names, labels, logits) = store.load(recipe), expected[recipe.model]
        assert (found.names, found.labels.tolist()) == (names, labels)
        assert found.meta == {"ward": ["north" if "0" in name else "south" for name in names]}
        np.testing.assert_allclose(found.logits, logits, atol=1e-6)
