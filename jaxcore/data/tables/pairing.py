"""Give each row of outputs its label, where the labels are kept apart."""

import logging
from collections import Counter
from pathlib import Path

import numpy as np

from jaxcore.data.classes import imagenet
from jaxcore.data.images.sources import is_image_name, name_matcher
from jaxcore.data.tables.array_files import Outputs
from jaxcore.data.tables.label_files import Entry, meta_of
from jaxcore.errors import InputError, first_few

log = logging.getLogger(__name__)


def _by_name(wanted: list[str], entries: list[Entry], path: Path) -> list[Entry]:
    names = [entry.name for entry in entries]
    match, by_name = name_matcher(names), dict(zip(names, entries, strict=True))
    # The labels may name each image without its extension.
    found = [
        match(name) or (match(name.rpartition(".")[0]) if is_image_name(name) else []) for name in wanted
    ]
    if len(by_name) < len(entries):
        raise InputError(f"{path} names {Counter(names).most_common(1)[0][0]} more than once.")
    if lost := [name for name, matches in zip(wanted, found, strict=True) if len(matches) != 1]:
        raise InputError(f"{path} must have one label for {lost[0]}.")
    return [by_name[matches[0]] for matches in found]


def _check_order(outputs: Outputs, entries: list[Entry], path: Path) -> None:
    """A column that both files have shows whether their rows are in the same order."""
    ours = {**outputs.meta, **dict.fromkeys(outputs.parts.get("name", ()), outputs.names or [])}
    for title, cells in {
        "name": [entry.name for entry in entries],
        **meta_of([entry.meta for entry in entries]),
    }.items():
        for own_title, own in ours.items():
            # Two columns of numbers may both count the rows, and have nothing else in common.
            same = title == own_title or (len(set(own)) == len(own) and not own[0].isdecimal())
            if same and own != cells and sorted(own) == sorted(cells):
                raise InputError(
                    f"{path} has its rows in another order than the outputs, to judge by {own_title!r}. "
                    "Pass --name-column with a column that names each row in both files."
                )


def with_labels(outputs: Outputs, entries: list[Entry], path: Path) -> tuple[Outputs, list[int]]:
    """Labels go with rows by name where both have names, and otherwise in order. Gives their lines too."""
    names = [entry.name for entry in entries]
    if not (outputs.names and all(names)):
        _check_order(outputs, entries, path)
    elif outputs.names != names:
        entries = _by_name(outputs.names, entries, path)
    named = all(names) and (is_image_name(names[0]) or len(set(names)) == len(names))
    labelled = outputs._replace(
        labels=[entry.label for entry in entries],
        names=outputs.names or (names if named else None),
        meta={**outputs.meta, **meta_of([entry.meta for entry in entries])},
        parts={role: titles for role, titles in outputs.parts.items() if role != "label"},
    )
    return labelled, [entry.line for entry in entries]


def folder_classes(outputs: Outputs, path: Path) -> Outputs:
    """ImageFolder and Keras number class folders in the order of their names, so that 10 comes before 2."""
    folders = sorted(set(outputs.labels or ()))
    if outputs.class_names or outputs.values.shape[1:] != (len(folders),) or folders == imagenet().ids:
        return outputs
    orders = [folders, sorted(folders, key=int)] if all(map(str.isdecimal, folders)) else [folders]
    guesses = outputs.values.argmax(axis=1)
    names = max(orders, key=lambda order: np.sum(np.take(order, guesses) == outputs.labels))
    log.info("The classes are the folders of %s, in the order %s.", path, first_few(names, 12))
    return outputs._replace(class_names=names)
