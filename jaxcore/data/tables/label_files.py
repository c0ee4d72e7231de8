"""Labels that are kept apart, in a table, a list, arrays, JSON, folders or a devkit; and whose each is."""

import json
import logging
import posixpath
import re
from collections import Counter
from pathlib import Path, PurePosixPath

from jaxcore.columns import folded
from jaxcore.data.classes import WORDNET_ID, imagenet
from jaxcore.data.images.sources import Match, find_images, is_image_name, name_matcher
from jaxcore.data.schema.labels import label_table_columns, labels_in
from jaxcore.data.schema.roles import Role, headings_with, main_columns_text, schema_of
from jaxcore.data.source import Source
from jaxcore.data.tables.array_files import ARRAY_SUFFIXES, read_arrays
from jaxcore.data.tables.contents import Labels, Outputs, as_texts
from jaxcore.data.tables.devkit import devkit_labels, is_devkit
from jaxcore.data.tables.table import Frame, read_table
from jaxcore.data.tables.text import Row, read_lines, suffix, whole_number
from jaxcore.errors import InputError, first_few
from jaxcore.findings import note

log = logging.getLogger(__name__)
LISTED_ABSENT = 20


def _from_table(table: Frame, source: Source, match: Match | None) -> Labels:
    label, name, further = label_table_columns(table, source, match)
    labels = labels_in(table, label.columns)
    names = table.texts(name.columns[0]) if name.columns else None
    if blank := [cells.index("") for cells in (labels, names or []) if "" in cells]:
        raise InputError(f"{table.where(min(blank))} lacks a file or a label.")
    schema = schema_of(table.titles, {Role.LABEL: label, Role.NAME: name})
    log.info("Read %s: %s labels (%s).", table.origin, f"{len(labels):,}", main_columns_text(schema))
    # Kaggle follows each WordNet id with its boxes.
    labels = [re.sub(rf"^({WORDNET_ID.pattern}) \d.*", r"\1", text) for text in labels]
    return Labels(table.origin, labels, names, table.lines, table.meta(further), schema)


def _from_json(path: Path, encoding: str | None) -> Labels:
    """From a list, or a map from name to label. FiftyOne keeps its map under "labels", beside "classes"."""
    text = "".join(read_lines(path, encoding))
    try:
        data = json.loads(text)
        classes: list[str] = []
        if isinstance(data, dict) and isinstance(data.get("labels"), dict):
            classes = data.get("classes") or []
            data = data["labels"]
        names = list(data) if isinstance(data, dict) else []
        entries = data.values() if names else data
        labels = [entry["label"] if names and isinstance(entry, dict) else entry for entry in entries]
        spelling = dict([(None, ""), *enumerate(classes)])
        return Labels(path, [str(spelling.get(label, label)).strip() for label in labels], names or None)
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
    return Labels(path, [name.split("/")[min(depth, name.count("/") - 1)] for name in names], names)


def read_labels(path: Path, source: Source, count: int = 0, match: Match | None = None) -> Labels:
    """The labels of `count` rows of outputs, or of the images that `match` finds."""
    if is_devkit(path):
        by_name = devkit_labels(path)
        return Labels(path, list(by_name.values()), list(by_name))
    if path.is_dir():
        return _from_folders(path)
    if suffix(path) == ".json":
        return _from_json(path, source.encoding)
    if suffix(path) in ARRAY_SUFFIXES:
        arrays = read_arrays(path, source, labels_only=True)
        labels = arrays.labels or as_texts(str(path), arrays.values)
        return Labels(path, labels, arrays.names, meta=arrays.meta, schema=arrays.schema)

    def is_spare(row: Row, rows_left: int) -> bool | None:
        return not any(map(match, row.cells)) if match else {count: False, count + 1: True}.get(rows_left)

    table = read_table(path, source, is_spare)
    if not table.headed and len(table.sample[0]) == 1 and len(table.titles) == count:
        return Labels(path, [cells[0] for cells in table.sample])  # all on one line
    return _from_table(table, source, match)


def rows_of_images(given: Labels, names: list[str], match: Match) -> tuple[dict[str, int], list[int]]:
    """The first row that labels each image, and the rows whose `names` match no image."""
    row_of: dict[str, int] = {}
    absent = []
    for row, (name, label) in enumerate(zip(names, given.labels, strict=True)):
        matches = match(name)
        if len(matches) > 1:
            raise InputError(
                f"{given.where(row)}: {name} could be {matches[0]} or {matches[1]}. Give more of its path."
            )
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


def check_absent(given: Labels, names: list[str], absent: list[int], root: Path, source: Source) -> None:
    """Refuse the rows whose `names` are `absent` from `root`; or with --skip-unreadable, list them."""
    if absent and not source.skip_unreadable:
        others = f", nor are {len(absent) - 1:,} more" if absent[1:] else ""
        raise InputError(
            f"{given.where(absent[0])}: {names[absent[0]]} is not in {root}{others}. "
            "--skip-unreadable goes on with the images that are."
        )
    if absent:
        listed = first_few([names[row] for row in absent], LISTED_ABSENT)
        note(f"Skipped what is not in {root}: {listed}.", given.origin)


def _rows_by_name(wanted: list[str], names: list[str], origin: object) -> list[int]:
    """The place of each `wanted` name among the `names` in a file of labels."""
    match = name_matcher(names)
    row_of = {name: row for row, name in enumerate(names)}
    if len(row_of) < len(names):
        raise InputError(f"{origin} names {Counter(names).most_common(1)[0][0]} more than once.")
    rows = []
    for name in wanted:
        # The labels may name each image without its extension.
        matches = match(name) or (match(name.rpartition(".")[0]) if is_image_name(name) else [])
        if len(matches) != 1:
            raise InputError(
                f"{origin} must have one label for {name}, but names {first_few(matches or names, 2)}. Name "
                "the rows alike in both files, or pass --name-column none if they are in the same order."
            )
        rows.append(row_of[matches[0]])
    if len(set(rows)) < len(set(wanted)):
        shared = names[Counter(rows).most_common(1)[0][0]]
        raise InputError(f"{origin}: {shared} could be several rows of the outputs. Give more of its path.")
    return rows


def _check_order(outputs: Outputs, given: Labels) -> None:
    """Refuse to join two files by the order of their rows, if a column that both have is in another order."""
    names = dict.fromkeys(headings_with(outputs.schema, Role.NAME), outputs.names or [])
    for title, cells in {**outputs.meta, **names}.items():
        # Two columns of numbers may both count the rows, and have nothing else in common.
        identifies_rows = len(set(cells)) == len(cells) > 0 and not cells[0].isdecimal()
        for other_title, other in {"name": given.names or [], **given.meta}.items():
            if (
                (identifies_rows or title == other_title)
                and cells != other
                and sorted(cells) == sorted(other)
            ):
                raise InputError(
                    f"{given.origin} has its rows in another order than the outputs, to judge by {title!r}. "
                    "Pass --name-column with a column that names each row in both files."
                )


def with_labels(outputs: Outputs, given: Labels) -> Outputs:
    """Join outputs with their labels: by name where both have names, and otherwise in order."""
    names = given.names
    rows = list(range(len(given.labels)))
    if not (outputs.names and names):
        _check_order(outputs, given)
    elif outputs.names != names:
        rows = _rows_by_name(outputs.names, names, given.origin)
    are_names = names and (is_image_name(names[0]) or len(set(names)) == len(names))
    return outputs._replace(
        labels=[given.labels[row] for row in rows],
        names=outputs.names or (names if are_names else None),
        meta={**outputs.meta, **{title: [cells[row] for row in rows] for title, cells in given.meta.items()}},
        schema=tuple(column for column in outputs.schema if column.role != Role.LABEL),
        label_file=given._replace(lines=given.lines and [given.lines[row] for row in rows]),
    )


def folder_classes(outputs: Outputs) -> Outputs:
    """With the labels' folders as the classes, sorted by name, as ImageFolder and Keras have them."""
    origin = outputs.label_origin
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
