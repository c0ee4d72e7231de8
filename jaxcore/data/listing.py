"""Labelled images, from any kind of data set in `sets`, and perhaps a table of --labels."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from jaxcore.data.classes import classes_of_images, imagenet, indices_in
from jaxcore.data.examples import Examples
from jaxcore.data.images.choosing import included, refuse_masks
from jaxcore.data.images.sources import Match, find_images, name_matcher
from jaxcore.data.in_memory import with_meta
from jaxcore.data.schema.further import with_roles
from jaxcore.data.schema.splits import split_named, stage_of
from jaxcore.data.sets import hugging_face
from jaxcore.data.sets.held import DataSet
from jaxcore.data.sets.image_folder import in_folders, with_metadata
from jaxcore.data.sets.listed import Listed, joined
from jaxcore.data.source import Held, Source
from jaxcore.data.tables.class_names import read_class_names
from jaxcore.data.tables.label_files import check_absent, read_labels, rows_of_images
from jaxcore.data.tables.text import whole_number
from jaxcore.data.unknown import known_rows, merged, parted, unknown_codes, with_known_classes
from jaxcore.errors import InputError, first_few
from jaxcore.findings import note

IMAGENET_FILE = re.compile(r"ILSVRC2012_val_\d{8}|n\d{8}_\d+\.")
# Beside Parquet files of pictures, so few image files only illustrate the data set.
ILLUSTRATIONS = 20
# How data sets mark a picture whose label is withheld.
NO_LABEL = "-1"


def _by_table(listed: Listed, match: Match, table: Path, source: Source) -> Listed:
    """`match` knows all the source's images, as the table may name some that --include leaves out."""
    root = source.path
    given = read_labels(table, source, match=match)
    if given.names is None:
        raise InputError(f"{table}: no row names one of the images. Each row needs a file and a label.")
    if "" in given.labels:
        row = given.labels.index("")
        raise InputError(f"{given.where(row)}: {given.names[row]} has no label.")
    line_of, absent = rows_of_images(given, given.names, match)
    if not (rows := [row for row, name in enumerate(listed.names) if name in line_of]):
        raise InputError(
            f"{table} names none of the images in {root}: it has {given.names[0]}, where they have names "
            f"such as {listed.names[0]}. Name them alike, or pass --name-column with a column that does."
        )
    check_absent(given, given.names, absent, root, source)
    if strays := [name for name in listed.names if name not in line_of]:
        note(f"Left out {len(strays):,} images that {table} does not name, such as {strays[0]}.", table)
    named = listed.take(rows)
    lines = [line_of[name] for name in named.names]
    return replace(
        named,
        labels=[given.labels[line] for line in lines],
        places=[given.where(line) for line in lines],
        meta={
            **named.meta,
            **{title: [cells[line] for line in lines] for title, cells in given.meta.items()},
        },
        schema=given.schema,
        # A table of one split's labels chooses that split, as giving its folder would.
        parts=() if strays and len(set(named.parts)) == 1 else named.parts,
        classes=None,
    )


def _without_marks(listed: Listed, source: Source) -> Listed:
    """With no label in place of −1, unless that is a class beside 1, or --unknown names it."""
    if unknown_codes([NO_LABEL], source.unknown_labels).any() or set(listed.labels) == {NO_LABEL, "1"}:
        return listed
    return replace(listed, labels=["" if label == NO_LABEL else label for label in listed.labels])


def found_images(source: Source, labelled: bool = False) -> Listed:
    """The images of a source that --include chooses, with the labels, splits and columns that it has.

    If they are to be `labelled`, a table that labels an absent image is refused.
    """
    root = source.path
    files = {}
    if source.held and isinstance(source.held.outputs, DataSet):
        whole = source.held.outputs.listed(source)
    elif hugging_face.is_saved(root):
        whole = hugging_face.read_saved(source)
    else:
        files = find_images(root, needed=False) if root.is_dir() else {}
        if tables := hugging_face.parquet_files(source) if len(files) <= ILLUSTRATIONS else []:
            files = {}
            whole = hugging_face.read_parquet(tables, source)
        else:
            files = files or find_images(root)
            whole = in_folders(root, files)
    listed = whole.take(included(whole.names, source.include, root)) if source.include else whole
    if files and source.include and not whole.parts:  # Class folders may lie in the one that was chosen.
        listed = in_folders(root, dict(zip(listed.names, listed.images, strict=True)))
    if source.labels:
        return _by_table(listed, name_matcher(whole.names), source.labels, source)
    return _without_marks(with_metadata(listed, whole.names, source, labelled) if files else listed, source)


def _known_parts(listed: Listed, root: Path) -> Listed:
    """The splits in the order of their use. Parts that are no splits, such as "extra", are left out."""
    stages = {part: stage_of(part) for part in dict.fromkeys(listed.parts) if split_named(part)}
    if not stages:
        return listed
    if others := [part or "its top" for part in dict.fromkeys(listed.parts) if part not in stages]:
        count = sum(part not in stages for part in listed.parts)
        note(f"Left out {count:,} images of {root} that are in no split: {first_few(others, 5)}.", root)
    rows = (row for row, part in enumerate(listed.parts) if part in stages)
    return listed.take(sorted(rows, key=lambda row: stages[listed.parts[row]]))


def _refuse_unlabelled_splits(listed: Listed, root: Path) -> None:
    """Refuse a split, whether it is a part or a column's value, of which no image has a label."""
    columns = [cells for cells in listed.meta.values() if all(map(split_named, set(cells)))]
    for cells in filter(None, (listed.parts, *columns)):
        labelled = dict.fromkeys(cell for cell, label in zip(cells, listed.labels, strict=True) if label)
        if bare := [cell for cell in dict.fromkeys(cells) if cell not in labelled]:
            flags = " ".join(f"--include '{part}/*'" for part in labelled)
            way = f"leave it out with {flags}" if cells is listed.parts else "leave its images out"
            raise InputError(f"{root}: the split {bare[0]} has no labels. Label it, or {way}.")


def only_labelled(listed: Listed, source: Source) -> Listed:
    """The `listed` images that have a label. A source or a split that has none is refused."""
    root = source.path
    listed = _known_parts(listed, root)
    if not any(listed.labels):
        if listed.meta and not listed.has_label_column:
            way = f"Pass --label-column with one of {first_few(list(listed.meta), 8)}, or --labels FILE."
            raise InputError(f"{root} has no class folders, and no column that is plainly its labels. {way}")
        if listed.has_label_column or source.held or listed.images[0].size < 0:
            raise InputError(f"{root} has no labels. An audit needs each picture's true class.")
        raise InputError(f"{root} has fewer than two class folders. For a flat folder, pass --labels FILE.")
    _refuse_unlabelled_splits(listed, root)
    if strays := [name for name, label in zip(listed.names, listed.labels, strict=True) if not label]:
        lack = "have no label" if listed.has_label_column else "are in no class folder"
        note(f"Left out {len(strays):,} images that {lack}, such as {strays[0]}.", root)
        return listed.take([row for row, label in enumerate(listed.labels) if label])
    return listed


def labelled_images(source: Source) -> Listed:
    """The images of a source that have labels, split by split."""
    return only_labelled(found_images(source, labelled=True), source)


def _test_of(source: Source) -> Source | None:
    """The user's own test set, as a source by itself."""
    if source.test is not None:
        return replace(source, path=source.test, labels=source.test_labels, held=None)
    if source.held and (test := source.held.test_outputs) is not None:
        return replace(source, path=Path(test.name), labels=source.test_labels, held=Held(test))
    return None


def _followed_by(listed: Listed, tests: Listed) -> Listed:
    """With a test set at the end, under names of its own."""
    if shared := set(listed.images) & set(tests.images):
        raise InputError(f"{min(shared)} is in both the calibration and the test set.")
    tests = tests.within("test")
    while not set(listed.names).isdisjoint(tests.names):
        tests = tests.within("test")
    return joined([listed, tests])


class Found(NamedTuple):
    """Labelled images, before their labels are read as any model's classes."""

    listed: Listed
    is_test: Bool[np.ndarray, " n"] | None


def find_labelled(source: Source) -> Found:
    """Every labelled image of a `source`, of all its splits; those of `source.test`, if given, come last."""
    listed = labelled_images(source)
    is_test = None
    if test := _test_of(source):
        tests = labelled_images(test)
        is_test = np.repeat([False, True], [len(listed.names), len(tests.names)])
        listed = _followed_by(listed, tests)
    if not source.include and not source.labels and not listed.has_label_column:
        refuse_masks(listed.names, source.path)
    return Found(listed, is_test)


def list_images(source: Source, found: Found | None = None) -> Examples:
    """The labelled images of a `source` with their classes. They are looked for, unless they are `found`."""
    listed, is_test = found or find_labelled(source)
    # ImageNet's own files show whose classes the numbers are.
    from_imagenet = not source.class_names and all(map(IMAGENET_FILE.search, listed.names))
    are_indices = source.classes == "auto" and from_imagenet and whole_number(listed.labels[0]) is not None
    codes = unknown_codes(listed.labels, source.unknown_labels)
    known = listed.take(known_rows(codes, source.path))
    classes, labels = classes_of_images(
        known.labels,
        known.places.__getitem__,
        "imagenet" if are_indices else source.classes,
        source.label_base,
        read_class_names(source.class_names, source.encoding) if source.class_names else None,
        merge_case=source.labels is not None or listed.has_label_column,
    )
    if own_order := bool(listed.classes and not source.class_names and classes != imagenet()):
        classes = listed.classes or classes
        labels = indices_in(classes, known.labels, known.places, None)
    examples = Examples(
        names=listed.names,
        images=listed.images,
        labels=merged(codes, labels),
        classes=classes,
        is_test=is_test,
        meta=listed.columns,
        schema=listed.schema,
        own_order=own_order,
        no_units=source.no_units,
        about={"title": source.path.resolve().name},
    )
    examples = parted(with_roles(with_meta(examples, source.meta), source.roles), source.unknown_labels)
    return with_known_classes(examples, source.unknown_labels) if own_order else examples
