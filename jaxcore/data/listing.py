"""Labelled images: class folders, or a folder and a table."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxcore.columns import folded
from jaxcore.data.classes import classes_of_images
from jaxcore.data.examples import Examples
from jaxcore.data.images.choosing import included, refuse_masks
from jaxcore.data.images.sources import ImageFile, Match, find_images, name_matcher
from jaxcore.data.schema.roles import Schema
from jaxcore.data.schema.splits import split_named
from jaxcore.data.source import Source
from jaxcore.data.tables.class_names import read_class_names
from jaxcore.data.tables.contents import Labels
from jaxcore.data.tables.label_files import read_labels
from jaxcore.data.tables.text import whole_number
from jaxcore.data.unknown import known_rows, merged, parted, unknown_codes
from jaxcore.errors import InputError, first_few
from jaxcore.findings import note

LISTED_ABSENT = 20
IMAGENET_FILE = re.compile(r"ILSVRC2012_val_\d{8}|n\d{8}_\d+\.")


class LabelledImages(NamedTuple):
    """Images with their labels as they were written."""

    names: list[str]
    images: list[ImageFile]
    labels: list[str]
    places: list[str]  # where each label was written, for messages
    meta: Mapping[str, list[str]] = {}
    schema: Schema = ()

    def followed_by(self, test: "LabelledImages") -> "LabelledImages":
        """With a test set at the end, and the further columns that both have."""
        if shared := set(self.images) & set(test.images):
            raise InputError(f"{min(shared)} is in both the calibration and the test set.")
        return LabelledImages(
            self.names + [f"test/{name}" for name in test.names],
            self.images + test.images,
            self.labels + test.labels,
            self.places + test.places,
            {title: cells + test.meta[title] for title, cells in self.meta.items() if title in test.meta},
            self.schema,
        )


def _refuse_parts(root: Path, folders: list[list[str]]) -> None:
    """Refuse folders such as Training and Testing, which hold the classes and would pass for two."""
    below: dict[str, set[str]] = {}
    for top, *rest in folders:
        below.setdefault(top, set()).update(rest[:1])
    parts = sorted(top for top in below if split_named(top))
    share_classes = len(parts) > 1 and set.intersection(*(below[part] for part in parts))
    if len(parts) == len(below) or share_classes:
        raise InputError(
            f"{root} holds parts ({', '.join(parts)}), not classes. Give one that the model was not "
            "trained on. To test on another such part, add it with --test."
        )


def _by_folder(root: Path, images: dict[str, ImageFile]) -> LabelledImages:
    paths = {name: name.split("/") for name in images}
    depth = 0
    # An archive usually wraps its class folders in one more.
    while len({parts[depth] for parts in paths.values()}) == 1 and min(map(len, paths.values())) > depth + 2:
        depth += 1
    folders = {name: parts[depth:-1] for name, parts in paths.items() if len(parts) > depth + 1}
    labels = [parts[0] for parts in folders.values()]
    if len(set(labels)) < 2 and max(map(len, paths.values())) <= depth + 2:
        raise InputError(f"{root} has fewer than two class folders. For a flat folder, pass --labels FILE.")
    _refuse_parts(root, list(folders.values()))
    if strays := [name for name in images if name not in folders]:
        note(f"Left out {len(strays):,} images that are in no class folder, such as {strays[0]}.", root)
    places = [str(root / label) for label in labels]
    return LabelledImages(list(folders), [images[name] for name in folders], labels, places)


def _rows_of_images(given: Labels, names: list[str], match: Match) -> tuple[dict[str, int], list[int]]:
    """The first row that labels each image, and the rows whose `names` match no image."""
    row_of: dict[str, int] = {}
    absent = []
    for row, (name, label) in enumerate(zip(names, given.labels, strict=True)):
        matches = match(name)
        if len(matches) > 1:
            raise InputError(
                f"{given.where(row)}: {name} could be {matches[0]} or {matches[1]}. Give more of its path."
            )
        if not label:
            raise InputError(f"{given.where(row)}: {name} has no label.")
        if not matches:
            absent.append(row)
            continue
        first = row_of.setdefault(matches[0], row)
        if len({whole_number(text) or folded(text) for text in (given.labels[first], label)}) > 1:
            raise InputError(
                f"{given.where(row)}: {name} is {label!r} here, but {given.labels[first]!r} in "
                f"{given.where(first)}."
            )
    return row_of, absent


def _by_table(
    root: Path, images: dict[str, ImageFile], match: Match, table: Path, source: Source
) -> LabelledImages:
    """`match` knows all the folder's files, as the table may name some that --include leaves out."""
    given = read_labels(table, source, match=match)
    if given.names is None:
        raise InputError(f"{table}: no row names one of the images. Each row needs a file and a label.")
    row_of, absent = _rows_of_images(given, given.names, match)
    row_of = {name: row for name, row in row_of.items() if name in images}
    if not row_of:
        raise InputError(
            f"{table} names none of the images in {root}: it has {given.names[0]}, where they have names "
            f"such as {next(iter(images))}. Name them alike, or pass --name-column with a column that does."
        )
    if absent and not source.skip_unreadable:
        others = f", nor are {len(absent) - 1:,} more" if absent[1:] else ""
        raise InputError(
            f"{given.where(absent[0])}: {given.names[absent[0]]} is not in {root}{others}. "
            "--skip-unreadable goes on with the images that are."
        )
    if absent:
        listed = first_few([given.names[row] for row in absent], LISTED_ABSENT)
        note(f"Skipped what is not in {root}: {listed}.", table)
    if strays := [name for name in images if name not in row_of]:
        note(f"Left out {len(strays):,} images that {table} does not name, such as {strays[0]}.", table)
    names = sorted(row_of)
    rows = [row_of[name] for name in names]
    return LabelledImages(
        names,
        [images[name] for name in names],
        [given.labels[row] for row in rows],
        [given.where(row) for row in rows],
        {title: [cells[row] for row in rows] for title, cells in given.meta.items()},
        given.schema,
    )


def labelled_images(root: Path, table: Path | None, source: Source) -> LabelledImages:
    """The images of a folder or an archive, sorted by name, and labelled by a `table` or their folders."""
    found = find_images(root)
    names = list(found)
    images = {names[row]: found[names[row]] for row in included(names, source.include, root)}
    if table is None:
        return _by_folder(root, images)
    return _by_table(root, images, name_matcher(names), table, source)


def list_images(source: Source) -> Examples:
    """Every labelled image of a `source`, sorted by name; those of `source.test`, if given, come last."""
    listed = labelled_images(source.path, source.labels, source)
    is_test = None
    if source.test is not None:
        tests = labelled_images(source.test, source.test_labels, source)
        is_test = np.repeat([False, True], [len(listed.names), len(tests.names)])
        listed = listed.followed_by(tests)
    if not source.include and not source.labels:
        refuse_masks(listed.names, source.path)
    # ImageNet's own files show whose classes the numbers are.
    from_imagenet = not source.class_names and all(map(IMAGENET_FILE.search, listed.names))
    are_indices = source.classes == "auto" and from_imagenet and whole_number(listed.labels[0]) is not None
    codes = unknown_codes(listed.labels, source.unknown_labels)
    rows = known_rows(codes, source.path)
    classes, labels = classes_of_images(
        [listed.labels[row] for row in rows],
        lambda at: listed.places[rows[at]],
        "imagenet" if are_indices else source.classes,
        source.label_base,
        read_class_names(source.class_names, source.encoding) if source.class_names else None,
        merge_case=source.labels is not None,
    )
    examples = Examples(
        names=listed.names,
        images=listed.images,
        labels=merged(codes, labels),
        classes=classes,
        is_test=is_test,
        meta=dict(listed.meta),
        schema=listed.schema,
        no_units=source.no_units,
        about={"title": source.path.resolve().name},
    )
    return parted(examples, source.unknown_labels)
