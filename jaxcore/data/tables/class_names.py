"""Class names: one a line, with or without an index or a WordNet id, or a list or mapping."""

import ast
import csv
import json
import re
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

from jaxcore.data.classes import Classes
from jaxcore.data.schema.lists import class_columns, heads_class_names
from jaxcore.data.source import Source
from jaxcore.data.tables.array_files import read_arrays
from jaxcore.data.tables.contents import as_texts
from jaxcore.data.tables.header import find_layout
from jaxcore.data.tables.text import SAMPLE_ROWS, Row, counts_up, read_lines, suffix, text_rows, whole_number
from jaxcore.errors import InputError

MAX_BYTES = 2**25
# The header that pandas or R writes above a column without a name.
UNNAMED = (",0", ",x", '"x"', '"","x"')
KEY_FIRST = re.compile(r'"?(?P<key>n\d{8}|\d+)"?(?:\s*[,;:|\t]\s*|\s+)(?P<name>.+)')
KEY_LAST = re.compile(r'(?P<name>.+?)(?:\s*[,;:|\t]\s*| +)"?(?P<key>\d+)"?')


def classes_from(what: str, data: Any) -> Classes:
    """From a list of names, or a mapping: of index to name or, as in Keras, of name to index."""
    if isinstance(data, Mapping):
        data = data.get("id2label") or data.get("label2id") or data
        indices = [int(index) for index in data.values() if isinstance(index, Integral)]
        if len(indices) == len(data) > 0 and counts_up(indices):
            data = sorted(data, key=data.get)
        elif data and all(str(key).isdecimal() for key in data) and counts_up([int(key) for key in data]):
            data = [data[key] for key in sorted(data, key=int)]
        else:
            raise InputError(f"{what} must map each index, from 0 with no gap, to a name, or the reverse.")
    if isinstance(data, list) and all(isinstance(entry, list) and len(entry) == 2 for entry in data):
        return Classes([str(name) for _, name in data], [str(wnid) for wnid, _ in data])
    if isinstance(data, list | tuple) and any(isinstance(entry, list | dict) for entry in data):
        raise InputError(f"{what} must be a flat list of names.")
    return Classes(as_texts(what, data))


def _unquoted(text: str) -> str:
    return next(csv.reader([text]))[0].strip() if text.startswith('"') else text


def _from_table(path: Path, header: Row, rows: list[Row]) -> Classes:
    width = header.filled[-1] + 1
    titles = [header.cell(column) for column in range(width)]
    columns = [[row.cell(column) for row in rows] for column in range(width)]
    name, index, ids = class_columns(path, titles, columns)
    rows = rows if index is None else sorted(rows, key=lambda row: whole_number(row.cell(index)) or 0)
    # Synonyms in the last column may have commas, and no quotes.
    end = None if name == width - 1 else name + 1
    names = [", ".join(filter(None, map(str.strip, row.cells[name:end]))) for row in rows]
    if not all(names):
        raise InputError(f"{path}, line {rows[names.index('')].line} has no name.")
    return Classes(names, None if ids is None else [row.cell(ids) for row in rows])


def _from_keyed_lines(path: Path, lines: list[str]) -> Classes | None:
    """From lines that each have an index or a WordNet id beside the name; or None if these do not."""
    for form in (KEY_FIRST, KEY_LAST):
        matches = [match for line in lines if (match := form.fullmatch(line))]
        keys = [match["key"] for match in matches]
        names = [_unquoted(match["name"]) for match in matches]
        if matches and len(matches) == len(lines) and all(key.startswith("n") for key in keys):
            return Classes(names, keys)
        numbers = [int(key) for key in keys if key.isdigit()]
        # In "1 star" or "grade 1", the number is part of the name.
        if 2 * len(numbers) <= len(lines) or min(numbers) > 1 or 2 * len(set(names)) <= len(names):
            continue
        if len(numbers) == len(lines) and counts_up(numbers):
            if counts_up([whole_number(name) for name in names]) and names != keys:
                raise InputError(f"{path}: either column may be the index. Give one name a line, in order.")
            return Classes([name for _, name in sorted(zip(numbers, names, strict=True))])
        if form is KEY_FIRST:
            raise InputError(f"{path}: most lines start with an index, but not each with its own, in a run.")
    return None


def _from_lines(path: Path, lines: list[str]) -> Classes:
    if not (rows := list(text_rows(path, lines, phrases=True))):
        return Classes([])
    header, _, body, _ = find_layout(rows[:SAMPLE_ROWS], (), lambda place: 0 < place < len(rows) - 2 or None)
    # Any word can name a class, so a header must have a known heading, or the one that pandas or R gives.
    if header and (heads_class_names(header.cells) or lines[header.line - 1].strip() in UNNAMED):
        if body and re.search(r"[,;|\t]", lines[header.line - 1]):
            return _from_table(path, header, body + rows[SAMPLE_ROWS:])
        lines = lines[header.line :]
    lines = list(filter(None, (line.strip(",; \t\r\n") for line in lines)))
    # Comments stand above or below the names.
    named = [place for place, line in enumerate(lines) if not line.startswith("# ")]
    lines = lines[named[0] : named[-1] + 1] if named else lines
    if len(lines) == 1:
        return Classes([name.strip() for name in next(csv.reader(lines, skipinitialspace=True))])
    return _from_keyed_lines(path, lines) or Classes([_unquoted(line) for line in lines])


def read_class_names(path: Path | Classes, encoding: str | None = None) -> Classes:
    """The classes of --class-names, unless they were read already."""
    if isinstance(path, Classes):
        return path
    if suffix(path) == ".npy":
        return classes_from(str(path), read_arrays(path, Source(path)).values)
    lines = list(read_lines(path, encoding, MAX_BYTES))
    text = "".join(lines)
    # Python's print of a list or a dict is as common as JSON.
    if suffix(path) == ".json" or re.match(r"""\s*(\[\s*['"]|\{)""", text):
        try:
            data = (json.loads if suffix(path) == ".json" else ast.literal_eval)(text.strip())
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError) as error:
            raise InputError(f"{path} must hold a JSON list of names, or a map of indices.") from error
        classes = classes_from(str(path), data)
    else:
        classes = _from_lines(path, lines)
    if len(classes.names) < 2:
        raise InputError(f"{path} must name two or more classes, one a line.")
    return classes
