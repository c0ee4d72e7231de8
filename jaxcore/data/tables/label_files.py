"""Labels that are kept apart, in a table, a list, arrays, JSON, folders or a devkit; and whose each is."""

import json
import logging
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from jaxcore.data.classes import WORDNET_ID, imagenet
from jaxcore.data.images.sources import find_images, is_image_name, name_matcher
from jaxcore.data.schema.headings import NO_NAMES, ROW_NUMBERS, as_meta, places
from jaxcore.data.schema.labels import TICKS, label_columns, labels_in, name_column
from jaxcore.data.schema.roles import set_apart
from jaxcore.data.source import Source
from jaxcore.data.tables.array_files import ARRAY_SUFFIXES, Outputs, as_texts, read_arrays
from jaxcore.data.tables.devkit import devkit_labels, is_devkit
from jaxcore.data.tables.table import Frame, read_table
from jaxcore.data.tables.text import Row, read_lines, suffix
from jaxcore.errors import InputError, first_few

log = logging.getLogger(__name__)
# From a name as someone wrote it to the images that it could mean.
Match = Callable[[str], list[str]]


class Labels(NamedTuple):
    labels: list[str]
    names: list[str] | None = None
    lines: list[int] | None = None  # of each row, in a text file
    meta: Mapping[str, list[str]] = {}


def meta_of(rows: Sequence[Mapping[str, str]]) -> dict[str, list[str]]:
    """From each example's further cells to the columns that all of them have."""
    return {key: [row[key] for row in rows] for key in rows[0] if all(key in row for row in rows)}


def _from_table(table: Frame, source: Source, match: Match | None) -> Labels:
    path, titles, sample = table.origin, table.titles, table.sample
    apart = set_apart(titles, source.roles)
    filled = [c for c in range(len(titles)) if (table.headed or any(sample[c])) and c not in apart]
    label, wanted = label_columns(table, source.label_column, filled), source.name_column
    free = [c for c in filled if c not in label]
    others = [c for c in free if not ROW_NUMBERS.fullmatch(titles[c])]
    ticked = {c for c in others if {cell.lower() for cell in sample[c]} <= {*TICKS}}
    # Beside outputs, --name-column may be about their file alone.
    name = name_column(table, wanted if match or places(titles, wanted or "") else None, free)
    if match and not wanted and (name is None or not any(map(match, sample[name]))):
        hits = {c: len(set(filter(match, sample[c]))) for c in (*others, *free)}
        name = max(hits, key=hits.__getitem__) if any(hits.values()) else name
    elif name is None and len(others + label) > 1 and {*others} != ticked:
        name = others[0] if not table.headed or (not label and len(others) == 2) else None
    others = [c for c in others if c != name]
    one_hot = {*others} <= ticked and (table.headed or name is None)
    if not (label := label or (others if one_hot or len(others) == 1 else [])):
        raise InputError(
            f"{table.where(0)}: cannot tell which of {len(filled)} columns is the label. Pass --label-column "
            f"with one of {first_few([titles[c] for c in others or filled], 8)}, or FIRST:LAST if one-hot."
        )
    others, name = [c for c in others if c not in label], None if wanted == NO_NAMES and not match else name
    others += apart
    labels, names = labels_in(table, label), None if name is None else table.texts(name)
    if blank := [cells.index("") for cells in (labels, names or []) if "" in cells]:
        raise InputError(f"{table.where(min(blank))} lacks a file or a label.")
    roles = {"label": label, "name": [] if name is None else [name], "metadata": others}
    said = [f"{role}: {first_few([titles[c] for c in found], 8)}" for role, found in roles.items() if found]
    log.info("Read %s: %s labels (%s).", path, f"{len(labels):,}", "; ".join(said))
    # Kaggle follows each WordNet id with its boxes.
    labels = [re.sub(rf"^({WORDNET_ID.pattern}) \d.*", r"\1", text) for text in labels]
    return Labels(labels, names, table.lines, {titles[c]: as_meta(table.texts(c)) for c in others})


def _from_json(path: Path, encoding: str | None) -> Labels:
    """A list, or a map from name to label. FiftyOne keeps its map under "labels", beside "classes"."""
    text = "".join(read_lines(path, encoding))
    try:
        data = json.loads(text)
        wrapped = isinstance(data, dict) and isinstance(data.get("labels"), dict)
        classes, data = (data.get("classes"), data["labels"]) if wrapped else (None, data)
        names, labels = (list(data), data.values()) if isinstance(data, dict) else (None, data)
        labels = [one["label"] if names and isinstance(one, dict) else one for one in labels]
        named = dict([(None, ""), *enumerate(classes or ())])
        return Labels([str(named.get(one, one)).strip() for one in labels], names or None)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(
            f"{path} is not JSON with a list of labels, a map from file to label, or FiftyOne's labels. "
            "Save it as CSV, with a column of files and one of labels. pandas.read_json reads records."
        ) from error


def _from_folders(path: Path) -> Labels:
    names = [name for name in find_images(path) if "/" in name]
    if not names:
        raise InputError(f"{path} has no class folders, and is not the ILSVRC2012 devkit.")
    # The class folders may be wrapped in others.
    depth = len(PurePosixPath(posixpath.commonpath([posixpath.dirname(name) for name in names])).parts)
    return Labels([name.split("/")[min(depth, name.count("/") - 1)] for name in names], names)


def read_labels(path: Path, source: Source, count: int = 0, match: Match | None = None) -> Labels:
    """The labels of `count` rows of outputs, or of the images that `match` finds."""
    if is_devkit(path):
        return Labels(list((found := devkit_labels(path)).values()), list(found))
    if path.is_dir():
        return _from_folders(path)
    if suffix(path) == ".json":
        return _from_json(path, source.encoding)
    if suffix(path) in ARRAY_SUFFIXES:
        arrays = read_arrays(path, source, labels_only=True)
        return Labels(arrays.labels or as_texts(str(path), arrays.values), arrays.names, None, arrays.meta)

    def spare(row: Row, rows: int) -> bool | None:
        return not any(map(match, row.cells)) if match else {count: False, count + 1: True}.get(rows)

    table = read_table(path, source, spare)
    if not table.headed and len(table.sample[0]) == 1 and len(table.titles) == count:
        return Labels([cells[0] for cells in table.sample])  # all on one line
    return _from_table(table, source, match)


def _rows_by_name(wanted: list[str], names: list[str], path: Path) -> list[int]:
    match, places = name_matcher(names), {name: row for row, name in enumerate(names)}
    if len(places) < len(names):
        raise InputError(f"{path} names {Counter(names).most_common(1)[0][0]} more than once.")
    rows = []
    for name in wanted:
        # The labels may name each image without its extension.
        found = match(name) or (match(name.rpartition(".")[0]) if is_image_name(name) else [])
        if len(found) != 1:
            raise InputError(
                f"{path} must have one label for {name}, but names {first_few(found or names, 2)}. Name the "
                "rows alike in both files, or pass --name-column none if they are in the same order."
            )
        rows.append(places[found[0]])
    if len(set(rows)) < len(set(wanted)):
        shared = names[Counter(rows).most_common(1)[0][0]]
        raise InputError(f"{path}: {shared} could be several rows of the outputs. Give more of its path.")
    return rows


def _check_order(outputs: Outputs, given: Labels, path: Path) -> None:
    """A column that both files have shows whether their rows are in the same order."""
    ours = {**outputs.meta, **dict.fromkeys(outputs.parts.get("name", ()), outputs.names or [])}
    for title, cells in {"name": given.names or [], **given.meta}.items():
        for own_title, own in ours.items():
            # Two columns of numbers may both count the rows, and have nothing else in common.
            same = title == own_title or (len(set(own)) == len(own) and not own[0].isdecimal())
            if same and own != cells and sorted(own) == sorted(cells):
                raise InputError(
                    f"{path} has its rows in another order than the outputs, to judge by {own_title!r}. "
                    "Pass --name-column with a column that names each row in both files."
                )


def with_labels(outputs: Outputs, given: Labels, path: Path) -> tuple[Outputs, list[int] | None]:
    """Labels go with rows by name where both have names, and otherwise in order. Gives their lines too."""
    names, rows = given.names, list(range(len(given.labels)))
    if not (outputs.names and names):
        _check_order(outputs, given, path)
    elif outputs.names != names:
        rows = _rows_by_name(outputs.names, names, path)
    named = names and (is_image_name(names[0]) or len(set(names)) == len(names))
    labelled = outputs._replace(
        labels=[given.labels[row] for row in rows],
        names=outputs.names or (names if named else None),
        meta={**outputs.meta, **{title: [cells[row] for row in rows] for title, cells in given.meta.items()}},
        parts={role: titles for role, titles in outputs.parts.items() if role != "label"},
    )
    return labelled, given.lines and [given.lines[row] for row in rows]


def folder_classes(outputs: Outputs, origin: object) -> Outputs:
    """ImageFolder and Keras number class folders in the order of their names."""
    folders = sorted(set(outputs.labels or ()))
    if outputs.class_names or outputs.values.shape[1:] != (len(folders),) or folders == imagenet().ids:
        return outputs
    if all(map(str.isdecimal, folders)) and folders != sorted(folders, key=int):
        raise InputError(
            f"{origin}: folders named by numbers may have been sorted as text in training, with 10 before 2. "
            "Pass --class-names FILE, with the folders' names in the order of the outputs."
        )
    log.info("The classes are the folders of %s, in the order %s.", origin, first_few(folders, 12))
    return outputs._replace(class_names=folders)
