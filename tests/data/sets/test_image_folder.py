"""Folders of splits, and an image folder's table of metadata."""

import gc
import json
import shutil

import pytest

import jaxcore
from jaxcore.data.listing import list_images
from jaxcore.data.parts import SEARCHED, with_parts
from jaxcore.data.source import Source
from jaxcore.data.store import Store
from jaxcore.errors import InputError
from tests.support import ROOT
from tests.support.data_sets import (
    BY_COLOUR,
    ROWS,
    assert_holds,
    library,
    metadata_in_splits,
    of_split,
    split_folders,
    write_files,
    write_table,
)
from tests.support.image_files import labels_of, pack, touch


def uses(folder, **how):
    """The first folders of what trained, what calibrates, and what tests."""
    source = Source(folder, **how)
    listing = with_parts(list_images(source), source, SEARCHED)
    tops = [name.split("/")[-3] for name in listing.names]
    return (
        {name.split("/")[-3] for name in listing.trained.names} if listing.trained else set(),
        {top for top, tests in zip(tops, listing.tested, strict=True) if not tests},
        {top for top, tests in zip(tops, listing.tested, strict=True) if tests},
    )


def with_splits(folder, *splits):
    return touch(folder, *(f"{split}/{label}/{split}.png" for split in splits for label in ("red", "green")))


@pytest.mark.parametrize(
    "names",
    [
        ("train", "val", "test"),
        ("Training", "Validation", "Testing"),
        ("train_set", "valid_set", "test_set"),
        ("TRAIN", "dev", "holdout"),
        ("train2017", "val2017", "test2017"),
        ("train_images", "calibration", "val"),
        ("seg_train", "validation", "eval"),
    ],
)
def test_the_usual_spellings(names, tmp_path):
    assert uses(with_splits(tmp_path, *names)) == tuple({name} for name in names)


def test_an_archive_and_a_split_at_random(tmp_path):
    folder = with_splits(tmp_path / "data", "train", "val", "test")
    assert uses(pack(folder, tmp_path / "data.tar", inside="data")) == ({"train"}, {"val"}, {"test"})
    assert uses(folder, pooled=True) == ({"train"}, {"val", "test"}, set())


def test_a_flat_test_folder_is_refused_with_a_way_that_works(tmp_path):
    folder = touch(with_splits(tmp_path, "train", "val"), "test/1.png", "test/2.png")
    with pytest.raises(InputError, match=r"test has no labels.* --include 'train/\*' --include 'val/\*'"):
        uses(folder)
    assert uses(folder, include=["train/*", "val/*"]) == ({"train"}, {"val"}, set())


def test_a_class_that_train_lacks_is_said_and_still_learnt(tmp_path):
    rows = [row for row in ROWS if (row.split, row.label) != ("train", "blue")]
    study = jaxcore.evaluate(split_folders(tmp_path, rows), classes="own", **BY_COLOUR)
    assert ("blue",) in [note.subject for note in study.run.notes]
    assert (len(study.parts.test), study.run.top1 > 0.9) == (18, True)


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # The library leaves its tables open.
def test_metadata_is_read_as_datasets_reads_it(tmp_path):
    folder = metadata_in_splits(tmp_path / "data")
    theirs = library("datasets").load_dataset("imagefolder", data_dir=str(folder), cache_dir=tmp_path / "hf")
    gc.collect()
    ours = list_images(Source(folder))
    assert [ours.classes.names[label] for label in ours.labels] == [
        label for split in ("train", "validation", "test") for label in theirs[split]["label"]
    ]
    assert_holds(jaxcore.evaluate(theirs["validation"], **BY_COLOUR).run, of_split("val"))


def test_json_lines_and_a_table_that_only_adds_columns(tmp_path):
    rows = of_split("test")
    folder = write_files(tmp_path, rows, lambda row: f"{row.label}/{row.file}")
    lines = [{"file_name": f"{row.label}/{row.file}", "ward": row.ward, "box": [1, 2]} for row in rows]
    (folder / "metadata.jsonl").write_text("\n".join(map(json.dumps, lines)))
    run = jaxcore.run_images(folder, BY_COLOUR["model"], size=8, crop=1)
    assert list(run.meta) == ["ward"]
    assert_holds(run, rows)


def test_a_row_of_metadata_without_its_picture_is_refused(tmp_path):
    folder = metadata_in_splits(tmp_path)
    (folder / "val" / of_split("val")[1].file).unlink()
    with pytest.raises(InputError, match=r"metadata.csv, line 3: 0025.png is not in"):
        labels_of(folder)


def test_labels_of_minus_one_are_none_unless_they_are_a_class_or_unknown(tmp_path):
    def labels(cells, **how):
        write_table(tmp_path / "metadata.csv", [("file_name", "label"), *zip(names, cells, strict=True)])
        listing = list_images(Source(tmp_path, classes="own", **how))
        return [listing.classes.names[label] for label in listing.labels], listing.unknown

    names = ["a.png", "b.png", "c.png"]
    touch(tmp_path, *names)
    assert labels([0, 1, -1]) == (["0", "1"], None)
    assert labels([1, 1, -1]) == (["1", "1", "-1"], None)
    assert labels([0, 1, -1], unknown=-1)[1].names == ["c.png"]


def test_a_store_of_format_3_keeps_its_training_split_and_its_strangers(tmp_path):
    sample = ROOT / "tests" / "format-3"
    expected = json.loads((sample / "store-expected.json").read_text())
    run = Store(shutil.copytree(sample / "store", tmp_path / "store")).load()
    assert {
        "names": run.names,
        "logits": run.logits.tolist(),
        "is_test": run.is_test.tolist(),
        "trained": run.trained.names,
        "unknown": run.unknown.logits.tolist(),
    } == expected
