"""Labelled images: class folders, or a folder and a table."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxcore.columns import folded
from jaxcore.data.classes import classes_of_images
from jaxcore.data.examples import Examples
from jaxcore.data.images.sources import ImageFile, find_images, name_matcher
from jaxcore.data.schema.splits import split_named
from jaxcore.data.source import Source
from jaxcore.data.tables.class_names import read_class_names
from jaxcore.data.tables.label_files import meta_of, read_labels
from jaxcore.data.tables.text import whole_number
from jaxcore.errors import InputError, first_few
from jaxcore.findings import note

LISTED_ABSENT = 20
IMAGENET_FILE = re.compile(r"ILSVRC2012_val_\d{8}|n\d{8}_\d+\.")


class _Labelled(NamedTuple):
    name: str
    image: ImageFile
    label: str
    where: str
    meta: Mapping[str, str] = {}


def _refuse_parts(source: Path, folders: list[list[str]]) -> None:
    """Folders such as Training and Testing, each with the classes inside, would pass for two classes."""
    below: dict[str, set[str]] = {}
    for top, *rest in folders:
        below.setdefault(top, set()).update(rest[:1])
    parts = sorted(top for top in below if split_named(top))
    alike = len(parts) > 1 and set.intersection(*(below[part] for part in parts))
    if len(parts) == len(below) or alike:
        raise InputError(
            f"{source} holds parts ({', '.join(parts)}), not classes. Give one that the model was not "
            "trained on. To test on another such part, add it with --test."
        )


def _by_folder(source: Path, images: dict[str, ImageFile]) -> list[_Labelled]:
    paths = {name: name.split("/") for name in images}
    depth = 0
    # An archive usually wraps its class folders in one more.
    while len({parts[depth] for parts in paths.values()}) == 1 and min(map(len, paths.values())) > depth + 2:
        depth += 1
    inside = {name: parts[depth] for name, parts in paths.items() if len(parts) > depth + 1}
    if len(set(inside.values())) < 2 and max(map(len, paths.values())) <= depth + 2:
        raise InputError(f"{source} has fewer than two class folders. For a flat folder, pass --labels FILE.")
    _refuse_parts(source, [parts[depth:-1] for parts in paths.values() if len(parts) > depth + 1])
    if strays := [name for name in images if name not in inside]:
        note(f"Left out {len(strays):,} images that are in no class folder, such as {strays[0]}.", source)
    return [_Labelled(name, images[name], label, str(source / label)) for name, label in inside.items()]


def by_table(source: Path, images: dict[str, ImageFile], table: Path, how: Source) -> list[_Labelled]:
    match, labelled = name_matcher(list(images)), dict[str, _Labelled]()
    given, absent = read_labels(table, how, match=match), []
    if given.names is None:
        raise InputError(f"{table}: no row names one of the images. Each row needs a file and a label.")
    for row, (name, label) in enumerate(zip(given.names, given.labels, strict=True)):
        found, where = match(name), f"{table}, line {given.lines[row]}" if given.lines else str(table)
        if len(found) > 1:
            raise InputError(f"{where}: {name} could be {found[0]} or {found[1]}. Give more of its path.")
        if not label:
            raise InputError(f"{where}: {name} has no label.")
        if not found:
            absent.append((where, name))
            continue
        meta = {title: cells[row] for title, cells in given.meta.items()}
        first = labelled.setdefault(found[0], _Labelled(found[0], images[found[0]], label, where, meta))
        if len({whole_number(text) or folded(text) for text in (first.label, label)}) > 1:
            raise InputError(f"{where}: {name} is {label!r} here, but {first.label!r} in {first.where}.")
    if not labelled:
        raise InputError(
            f"{table} names none of the images in {source}: it has {given.names[0]}, where they have names "
            f"such as {next(iter(images))}. Name them alike, or pass --name-column with a column that does."
        )
    if absent and not how.skip_unreadable:
        others = f", nor are {len(absent) - 1:,} more" if absent[1:] else ""
        raise InputError(
            f"{absent[0][0]}: {absent[0][1]} is not in {source}{others}. "
            "--skip-unreadable goes on with the images that are."
        )
    if absent:
        listed = first_few([name for _, name in absent], LISTED_ABSENT)
        note(f"Skipped what is not in {source}: {listed}.", table)
    if strays := [name for name in images if name not in labelled]:
        note(f"Left out {len(strays):,} images that {table} does not name, such as {strays[0]}.", table)
    return sorted(labelled.values())


def labelled_images(path: Path, table: Path | None, how: Source) -> list[_Labelled]:
    images = find_images(path)
    return _by_folder(path, images) if table is None else by_table(path, images, table, how)


def list_images(source: Source) -> Examples:
    """Every labelled image of a `source`, sorted by name; those of `source.test`, if given, come last."""
    examples = labelled_images(source.path, source.labels, source)
    is_test = None
    if source.test is not None:
        tests = labelled_images(source.test, source.test_labels, source)
        if shared := {example.image for example in examples} & {example.image for example in tests}:
            raise InputError(f"{min(shared)} is in both the calibration and the test set.")
        is_test = np.arange(len(examples) + len(tests)) >= len(examples)
        examples += [example._replace(name=f"test/{example.name}") for example in tests]
    # ImageNet's own files show whose classes the numbers are.
    theirs = not source.class_names and all(IMAGENET_FILE.search(example.name) for example in examples)
    numeric = source.classes == "auto" and theirs and whole_number(examples[0].label) is not None
    classes, labels = classes_of_images(
        [example.label for example in examples],
        lambda row: examples[row].where,
        "imagenet" if numeric else source.classes,
        source.label_base,
        read_class_names(source.class_names, source.encoding) if source.class_names else None,
        merge_case=source.labels is not None,
    )
    names, images = [example.name for example in examples], [example.image for example in examples]
    about, meta = {"title": source.path.resolve().name}, meta_of([example.meta for example in examples])
    return Examples(
        names=names, images=images, labels=labels, classes=classes, is_test=is_test, meta=meta, about=about
    )
