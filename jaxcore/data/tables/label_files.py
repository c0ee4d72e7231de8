"""Labels from a table of file and label, a plain list, class folders, or the ILSVRC2012 devkit."""

import logging
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from jaxcore.data.classes import WORDNET_ID
from jaxcore.data.images.sources import find_images, is_image_name
from jaxcore.data.source import Source
from jaxcore.data.tables import headings
from jaxcore.data.tables.array_files import as_texts, read_arrays
from jaxcore.data.tables.devkit import devkit_labels, is_devkit
from jaxcore.data.tables.foreign import refuse_foreign
from jaxcore.data.tables.headings import LABEL_HEADERS, NAME_HEADERS, ROW_NUMBERS, find_column, flagged
from jaxcore.data.tables.table import PARQUET_SUFFIXES, read_parquet
from jaxcore.data.tables.text import Row, suffix, text_rows, whole_number
from jaxcore.errors import InputError, first_few

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    line: int
    name: str
    label: str
    meta: Mapping[str, str] = {}


def meta_of(rows: Sequence[Mapping[str, str]]) -> dict[str, list[str]]:
    """From each example's `Entry.meta` to the columns that all of them have."""
    shared = [key for key in rows[0] if all(key in row for row in rows)]
    return {key: headings.as_meta([row[key] for row in rows]) for key in shared}


def _listed(labels: Mapping[str, str]) -> list[Entry]:
    return [Entry(line, name, label) for line, (name, label) in enumerate(labels.items(), 1)]


def _rows(path: Path, source: Source, delimiters: str = "\t;,| ") -> list[Row]:
    refuse_foreign(path)
    if suffix(path) not in PARQUET_SUFFIXES:
        return list(text_rows(path, source.encoding, delimiters))
    table = read_parquet(path)
    cells = zip(*table.read([], range(len(table.titles)))[1].values(), strict=True)
    return [Row(line, list(row)) for line, row in enumerate([table.titles, *cells], 1)]


def _header_place(rows: list[Row], source: Source) -> int | None:
    """Where the header is among the first rows, under any title."""
    usual = [title for title in LABEL_HEADERS if title != "true"]  # which is more often a label
    known = [headings.heading(source.label_column)] if source.label_column else usual
    places = [i for i, row in enumerate(rows[:20]) if find_column(row.cells, known) is not None]
    # A title can be "Labels", but then a wider header follows.
    return max(places, key=lambda place: (len(rows[place].filled), -place), default=None)


def _entries(
    path: Path, header: Row | None, rows: list[Row], files: list[int], source: Source
) -> list[Entry]:
    """`files` are the columns that could name each row, where the headings do not say."""
    rows = [row for row in rows if not header or row.cells != header.cells]
    if not rows:
        raise InputError(f"{path} holds no labels.")
    width = max(row.filled[-1] + 1 for row in (rows[0], header or rows[0]))
    titles = [header.cell(c) if header else f"column {c + 1}" for c in range(width)]
    if header and len(header.cells) == width - 1:  # R's write.table gives its row names no heading
        titles = ["", *titles[:-1]]
    used = [c for c in range(width) if not ROW_NUMBERS.fullmatch(titles[c]) and (header or rows[0].cell(c))]
    name, label = find_column(titles, NAME_HEADERS), None
    if source.label_column:
        label = flagged(path, titles, "--label-column", source.label_column)[0]
    elif header:
        label = headings.label_column(path, titles, [[row.cell(c) for row in rows] for c in range(width)])
    files = [c for c in files if c != label]
    if source.name_column == headings.NO_NAMES and label is not None:
        name = None
    elif source.name_column and headings.places(titles, source.name_column):
        name = flagged(path, titles, "--name-column", source.name_column)[0]
    elif files and name not in files:
        name = next((c for c in files if c in used), files[0])
    others = [c for c in used if c not in (name, label)]
    if label is None:
        if not others:
            raise InputError(f"{path}, line {rows[0].line} has a file but no label.")
        if len(others) > 1:
            raise InputError(
                f"{path}, line {rows[0].line}: cannot tell which of {len(used)} columns is the label. "
                f"Pass --label-column with one of {first_few([titles[c] for c in others], 8)}."
            )
        label = others.pop()
    roles = {"label": [label], "name": [] if name is None else [name], "metadata": others}
    said = [f"{role}: {first_few([titles[c] for c in found], 8)}" for role, found in roles.items() if found]
    log.info("Read %s: %s labels (%s).", path, f"{len(rows):,}", "; ".join(said))
    entries = []
    for row in rows:
        if not row.cell(label) or (name is not None and not row.cell(name)) or row.filled[-1] >= width:
            cause = (
                "has more cells than the first row" if row.filled[-1] >= width else "lacks a file or a label"
            )
            raise InputError(f"{path}, line {row.line} {cause}: {' | '.join(row.cells)[:80]!r}.")
        # Kaggle follows each WordNet id with its boxes.
        boxed = re.match(rf"({WORDNET_ID.pattern}) \d", row.cell(label))
        text, meta = boxed[1] if boxed else row.cell(label), {titles[c]: row.cell(c) for c in others}
        entries.append(Entry(row.line, "" if name is None else row.cell(name), text, meta))
    return entries


def read_label_table(
    path: Path, match: Callable[[str], list[str]], source: Source | None = None
) -> list[Entry]:
    """A file and a label a row. `match` says which images a cell could name."""
    if is_devkit(path):
        return _listed(devkit_labels(path))
    source = source or Source(path)
    rows = _rows(path, source)

    def file_columns(row: Row) -> list[int]:
        with_suffix = [column for column in row.filled if is_image_name(row.cell(column))]
        return with_suffix or [column for column in row.filled if match(row.cell(column))]

    first = next((place for place, row in enumerate(rows) if file_columns(row)), None)
    if first is None:
        raise InputError(f"{path}: no row names one of the images. Each row needs a file and a label.")
    files, place = file_columns(rows[first]), _header_place(rows[:first], source)
    if place is None or len(rows[place].filled) < 2:
        wide = [i for i in range(first) if len(rows[i].filled) >= max(len(rows[first].filled) - 1, 2)]
        place = wide[-1] if wide else None
    if source.name_column and not (
        place is not None and headings.places(rows[place].cells, source.name_column)
    ):
        files = flagged(path, rows[place or 0].cells, "--name-column", source.name_column)
    header, body = (None, rows[first:]) if place is None else (rows[place], rows[place + 1 :])
    return _entries(path, header, body, files, source)


def _from_folders(path: Path) -> list[Entry]:
    names = [name for name in find_images(path) if "/" in name]
    if not names:
        raise InputError(f"{path} has no class folders, and is not the ILSVRC2012 devkit.")
    # The class folders may be wrapped in others.
    depth = len(PurePosixPath(posixpath.commonpath([posixpath.dirname(name) for name in names])).parts)
    return _listed({name: name.split("/")[min(depth, name.count("/") - 1)] for name in names})


def _list_header(rows: list[Row], spare: int, source: Source) -> int | None:
    """Where the header is, in a list that has `spare` more rows than there are examples."""
    place, last = _header_place(rows[: spare or 1], source), [row.cell(row.filled[-1]) for row in rows]
    if not spare:
        return None if last[0] in last[1:] else place  # a class may be called "target"
    if place is not None:
        return place
    # A header may say anything, but those of pandas and R aside, it is not like the labels.
    above = rows[spare - 1].cells
    unnamed = spare == 1 and (above in (["0"], ["x"], ["0", "1"]) or not above[0])
    if whole_number(last[-1]) is None:
        unlike = spare == 1 and last[0] not in last[1:]
    else:
        unlike = all(whole_number(cell) is None for cell in last[:spare])
    return spare - 1 if unnamed or unlike else None


def read_label_list(path: Path, count: int, source: Source) -> list[Entry]:
    """Labels for `count` rows of logits: one a line, or a table or folders that name each row too."""
    if is_devkit(path):
        return _listed(devkit_labels(path))
    if path.is_dir():
        return _from_folders(path)
    if suffix(path) == ".npy":
        return [Entry(0, "", label) for label in as_texts(str(path), read_arrays(path).values)]
    rows = _rows(path, source)
    # Spaces part columns only after a file name or before a number; otherwise they are part of a label.
    if not all(
        len(row.filled) == 2 and (is_image_name(row.cell(0)) or whole_number(row.cell(1)) is not None)
        for row in rows[len(rows) // 2 :]
    ):
        spaced, rows = rows, _rows(path, source, "\t;,|")
        if len(spaced) == 1 and len(spaced[0].filled) == count:
            return [Entry(spaced[0].line, "", spaced[0].cell(column)) for column in spaced[0].filled]
    if not rows:
        raise InputError(f"{path} holds no labels.")
    place = _list_header(rows, max(len(rows) - count, 0), source)
    if place is None or len(rows[place].filled) < len(rows[-1].filled) - 1:
        body = rows if place is None else rows[place + 1 :]
        return _entries(path, None, body, body[0].filled[:-1][:1], source)
    body = rows[place + 1 :]
    # Under pandas' header "0", the label 0 is no second header.
    header = rows[place] if len(body) > count else Row(0, [f"{cell} " for cell in rows[place].cells])
    pictures = [c for row in body[:1] for c in row.filled if is_image_name(row.cell(c))]
    unlabelled = find_column(header.cells, LABEL_HEADERS) is None and len(header.filled) == 2
    return _entries(path, header, body, pictures or (header.filled[:1] if unlabelled else []), source)
