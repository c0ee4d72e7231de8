"""One small set of coloured pictures in splits, which the tests save in every form that is read."""

import csv
import os
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from PIL import Image

from tests.support.image_files import saved
from tests.support.networks import COLOURS, SMALL
from tests.support.scenes import ONE, picture

SIZES = {"train": 24, "val": 45, "test": 18}
STRANGER = "grey"


def library(name):
    """A library that CI must have. Elsewhere its tests skip without it."""
    return import_module(name) if os.environ.get("CI") else pytest.importorskip(name)


class Row(NamedTuple):
    split: str
    label: str
    file: str
    ward: str
    image: Image.Image

    @property
    def content(self):
        return saved(self.image, "PNG")


def rows_of(sizes=SIZES, labels=COLOURS, seed=0):
    rng, rows = np.random.default_rng(seed), []
    for split, count in sizes.items():
        for number in range(count):
            label = labels[number % len(labels)]
            tint = np.array([label == colour for colour in COLOURS])
            image = Image.fromarray(np.uint8(0.6 * np.asarray(picture(rng)) + 60 * tint))
            rows.append(Row(split, label, f"{len(rows):04d}.png", str(rng.choice(["east", "west"])), image))
    return rows


ROWS = rows_of()
WITH_STRANGERS = rows_of({"train": 24, "val": 48, "test": 20}, [*COLOURS, STRANGER])


def of_split(split, rows=ROWS):
    return [row for row in rows if row.split == split]


def by_colour(pixels):
    return np.float32(pixels.mean(axis=(1, 2)) / 20)


by_colour.classes = COLOURS
BY_COLOUR = {"model": by_colour, **SMALL, **ONE}


def logits_of(rows):
    """What `by_colour` gives, worked out apart from the product."""
    return by_colour(np.stack([row.image.resize((8, 8), Image.Resampling.BICUBIC) for row in rows]))


def assert_holds(run, rows, places=None):
    """The `run`, or some `places` of it, has just these rows' logits and labels, in any order."""
    run = run if places is None else run.take(places.tolist())
    ours, theirs = (np.lexsort(one.round(3).T) for one in (run.logits, logits_of(rows)))
    np.testing.assert_allclose(run.logits[ours], logits_of(rows)[theirs], atol=1e-4)
    assert [run.classes.names[run.labels[row]] for row in ours] == [rows[row].label for row in theirs]
    if "ward" in run.meta:
        assert [run.meta["ward"][row] for row in ours] == [rows[row].ward for row in theirs]


def assert_splits_serve(study, rows=ROWS):
    """Val calibrated, and test tested."""
    known = [row for row in rows if row.label != STRANGER]
    assert_holds(study.run, of_split("val", known), study.parts.calibration)
    assert_holds(study.run, of_split("test", known), study.parts.test)


def write_files(folder, rows, path_of):
    for row in rows:
        (path := Path(folder, path_of(row))).parent.mkdir(parents=True, exist_ok=True)
        row.image.save(path)
    return Path(folder)


def write_table(path, rows):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def split_folders(folder, rows=ROWS):
    return write_files(folder, rows, lambda row: f"{row.split}/{row.label}/{row.file}")


def metadata_in_splits(folder, rows=ROWS):
    write_files(folder, rows, lambda row: f"{row.split}/{row.file}")
    for split in {row.split for row in rows}:
        lines = [(row.file, row.label, row.ward) for row in of_split(split, rows)]
        write_table(Path(folder, split, "metadata.csv"), [("file_name", "label", "ward"), *lines])
    return Path(folder)


def split_column(folder, rows=ROWS):
    write_files(folder, rows, lambda row: row.file)
    lines = [(row.file, row.label, row.ward, row.split) for row in rows]
    write_table(Path(folder, "metadata.csv"), [("file_name", "label", "ward", "subset"), *lines])
    return Path(folder)


def dataset_dict(_=None, rows=ROWS):
    datasets = library("datasets")
    names = list(dict.fromkeys([*COLOURS, *(row.label for row in rows if row.label != -1)]))
    kinds = {"image": datasets.Image(), "label": datasets.ClassLabel(names=names)}
    features = datasets.Features(**kinds, ward=datasets.Value("string"))

    def part(some):
        cells = [
            {"image": {"bytes": row.content, "path": None}, "label": row.label, "ward": row.ward}
            for row in some
        ]
        return datasets.Dataset.from_list(cells, features)

    splits = dict.fromkeys(row.split for row in rows)
    return datasets.DatasetDict({split: part(of_split(split, rows)) for split in splits})


def saved_folder(folder, rows=ROWS):
    parts = dataset_dict(rows=rows)
    parts.save_to_disk(folder, num_shards=dict.fromkeys(parts, 2))
    return Path(folder)


def mapped_and_shuffled(folder, rows=ROWS):
    return library("datasets").load_from_disk(saved_folder(folder, rows)).shuffle(seed=0)


def parquet_shards(folder, rows=ROWS):
    """As the Hub holds a data set."""
    for split, part in dataset_dict(rows=rows).items():
        for shard in range(2):
            part.shard(2, shard).to_parquet(Path(folder, "data", f"{split}-{shard:05d}-of-00002.parquet"))
    return Path(folder)


def torch_datasets(_=None, rows=ROWS):
    names = list(dict.fromkeys(row.label for row in rows))

    class Pictures(library("torch").utils.data.Dataset):
        classes = names

        def __init__(self, split):
            self.rows = of_split(split, rows)

        def __len__(self):
            return len(self.rows)

        def __getitem__(self, place):
            return self.rows[place].image, names.index(self.rows[place].label)

    return {split: Pictures(split) for split in dict.fromkeys(row.split for row in rows)}


# Each takes a folder that it may write, and some rows, and gives a source.
FORMS = (
    split_folders,
    metadata_in_splits,
    split_column,
    dataset_dict,
    saved_folder,
    mapped_and_shuffled,
    parquet_shards,
    torch_datasets,
)
