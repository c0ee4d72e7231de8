"""Data sets that the library `datasets` wrote, read without it."""

import subprocess
import sys
from pathlib import Path

import pytest

import jaxcore
from jaxcore.data.listing import list_images
from jaxcore.data.source import Source
from jaxcore.errors import InputError
from tests.support import slow
from tests.support.data_sets import (
    BY_COLOUR,
    assert_holds,
    assert_splits_serve,
    dataset_dict,
    library,
    mapped_and_shuffled,
    of_split,
    parquet_shards,
    rows_of,
    saved_folder,
)
from tests.support.networks import COLOURS, SMALL, colour
from tests.support.scenes import ONE

datasets = library("datasets")


def test_a_mapped_data_set_is_read_where_it_lies_and_its_transform_is_ignored(tmp_path):
    part = mapped_and_shuffled(tmp_path)["val"].filter(lambda row: row["ward"] == "east")
    run = jaxcore.evaluate(part.with_transform(lambda _: 1 / 0), **BY_COLOUR).run
    assert_holds(run, [row for row in of_split("val") if row.ward == "east"])
    assert {Path(image.path).suffix for image in run.images} == {".arrow"}


def test_shards_of_one_size_are_told_apart_and_no_picture_is_copied(tmp_path):
    contents = [bytes([row]) * 1000 for row in range(20)]
    features = datasets.Features(image=datasets.Image(decode=False), label=datasets.Value("int64"))
    cells = [{"image": {"bytes": content}, "label": content[0] % 2} for content in contents]
    datasets.Dataset.from_list(cells, features).save_to_disk(tmp_path, num_shards=2)
    assert len({path.stat().st_size for path in tmp_path.glob("*.arrow")}) == 1
    images = list_images(Source(tmp_path)).images
    assert [image.read() for image in images] == contents
    assert {Path(image.path) for image in images} == set(tmp_path.glob("*.arrow"))


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    sources = [form(tmp_path / form.__name__) for form in (saved_folder, parquet_shards)]
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    for source in sources:
        with pytest.raises(InputError, match=r"conformal-lens\[parquet\]"):
            jaxcore.evaluate(source, **BY_COLOUR)


def test_listing_parquet_reads_no_picture(tmp_path, monkeypatch):
    monkeypatch.setenv("CONFORMAL_LENS_CACHE", str(tmp_path / "cache"))
    listing = list_images(Source(parquet_shards(tmp_path / "data")))
    assert not list(tmp_path.glob("cache/*/*"))
    assert listing.images[-1].read() == of_split("test")[-1].content
    assert len(list(tmp_path.glob("cache/*/*"))) == 1


def test_one_parquet_file_calibrates_and_another_tests(tmp_path):
    for split, part in dataset_dict().items():
        part.to_parquet(tmp_path / f"{split}.parquet")
    paths = {split: tmp_path / f"{split}.parquet" for split in ("train", "val", "test")}
    study = jaxcore.evaluate(paths["val"], test=paths["test"], trained_on=paths["train"], **BY_COLOUR)
    assert_splits_serve(study)


def test_plain_bytes_in_parquet(tmp_path):
    rows = of_split("val")
    columns = {"img": [row.content for row in rows], "label": [row.label for row in rows]}
    library("pandas").DataFrame(columns).to_parquet(tmp_path / "set.parquet")
    assert_holds(jaxcore.evaluate(tmp_path / "set.parquet", **BY_COLOUR).run, rows)


def test_outputs_without_names_are_in_the_order_of_the_class_label():
    parts = dataset_dict()
    study = jaxcore.evaluate(parts["val"], test=parts["test"], model=colour, **SMALL, **ONE)
    assert study.run.classes.names == COLOURS
    assert_splits_serve(study)


def test_a_data_set_serves_as_a_shifted_set_and_under_corruption():
    parts = dataset_dict()
    run = jaxcore.evaluate(parts["val"], shifted={"later": parts["test"]}, corrupt="noise", **BY_COLOUR).run
    assert_holds(run.shifted[-1], of_split("test"))
    assert run.shifted[0].condition == "noise"


def test_only_a_training_split_is_refused_with_a_way_that_works():
    rows = rows_of({"train": 45})
    with pytest.raises(InputError, match='"split": "ignored"'):
        jaxcore.evaluate(dataset_dict(rows=rows), **BY_COLOUR)
    assert_holds(
        jaxcore.evaluate(dataset_dict(rows=rows), column={"split": "ignored"}, **BY_COLOUR).run, rows
    )


def test_a_stream_and_a_table_without_pictures_are_refused():
    part = dataset_dict()["test"]
    with pytest.raises(InputError, match="streaming=False"):
        jaxcore.evaluate(part.to_iterable_dataset(), **BY_COLOUR)
    with pytest.raises(InputError, match="no column of pictures"):
        jaxcore.evaluate(part.remove_columns("image"), **BY_COLOUR)


@pytest.mark.parametrize("form", [saved_folder, parquet_shards])
def test_a_cut_file_is_refused(form, tmp_path):
    file = sorted(form(tmp_path).glob("*/*-of-*"))[0]
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(InputError, match="is damaged"):
        list_images(Source(tmp_path))


def test_a_shard_of_a_saved_folder_points_to_the_folder(tmp_path):
    with pytest.raises(InputError, match="give its folder"):
        jaxcore.evaluate(next(saved_folder(tmp_path).glob("val/*.arrow")), **BY_COLOUR)


@slow
def test_the_library_is_not_needed(tmp_path):
    code = (
        "import sys; sys.modules['datasets'] = None; from pathlib import Path\n"
        "from jaxcore.data.listing import list_images; from jaxcore.data.source import Source\n"
        "print(list_images(Source(Path(sys.argv[1]))).count)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, saved_folder(tmp_path)], text=True)
    assert printed == "87\n"
