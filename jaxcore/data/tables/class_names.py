"""Class names: one a line, with or without an index or a WordNet id, or a list or mapping."""

import ast
import csv
import json
import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from jaxcore.data.classes import WORDNET_ID, Classes
from jaxcore.data.schema.headings import LABEL_HEADERS, find_column, heading
from jaxcore.data.tables.array_files import as_texts, read_arrays
from jaxcore.data.tables.header import Layout
from jaxcore.data.tables.text import SAMPLE_ROWS, Row, read_lines, suffix, text_rows, whole_number
from jaxcore.errors import InputError

NUMBER_HEADERS = {"index", "idx", "id", "classidx"}
NAME_FIRST = ("name", "classname", "labelname", "names", "classes", "classnames", *LABEL_HEADERS, "0", "x")
HEADERS = {*NAME_FIRST} - {"true", "gt", "obs", "y", "0", "x"}
UNNAMED = (",0", ",x", '"x"', '"","x"')
KEY_FIRST = re.compile(r'"?(?P<key>n\d{8}|\d+)"?(?:\s*[,;:|\t]\s*|\s+)(?P<name>.+)')
KEY_LAST = re.compile(r'(?P<name>.+?)(?:\s*[,;:|\t]\s*| +)"?(?P<key>\d+)"?')


def _counts(numbers: Sequence[int | None]) -> bool:
    return any(set(numbers) == set(range(base, base + len(numbers))) for base in (0, 1))


def classes_from(what: str, data: Any) -> Classes:
    """From a list of names, or a mapping: of index to name or, as in Keras, of name to index."""
    if isinstance(data, Mapping):
        data = data.get("id2label") or data.get("label2id") or data
        indices = [int(index) for index in data.values() if isinstance(index, Integral)]
        if len(indices) == len(data) > 0 and _counts(indices):
            data = sorted(data, key=data.get)
        elif data and all(str(key).isdecimal() for key in data) and _counts([int(key) for key in data]):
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
    """Under a header, a column of names may stand beside indices, WordNet ids and anything else."""
    columns = {c: [row.cell(c) for row in rows] for c in range(header.filled[-1] + 1)}
    numbers = {c: [whole_number(cell) for cell in cells] for c, cells in columns.items()}
    counting = [c for c in columns if _counts(numbers[c])]
    ids = [c for c, cells in columns.items() if all(map(WORDNET_ID.fullmatch, cells))]
    index = next((c for c in counting if header.cell(c)), counting[0] if counting else None)
    titles = [header.cell(c) if c not in (index, *ids) else "" for c in columns]
    if (name := find_column(titles, NAME_FIRST)) is None:
        name = next((c for c in columns if titles[c]), ids[0] if ids else index or 0)
    if index is None and NUMBER_HEADERS & {heading(titles[c]) for c in columns if numbers[c][0] is not None}:
        raise InputError(f"{path}: the indices must count from 0 or 1, with no gap and none twice.")
    rows = rows if index is None else sorted(rows, key=lambda row: whole_number(row.cell(index)) or 0)
    # Synonyms in the last column may have commas, and no quotes.
    last = name == len(columns) - 1
    names = [", ".join(row.cell(c) for c in row.filled if c == name or (last and c > name)) for row in rows]
    if not all(names):
        raise InputError(f"{path}, line {rows[names.index('')].line} has no name.")
    return Classes(names, [row.cell(ids[0]) for row in rows] if ids else None)


def _from_lines(path: Path, lines: list[str]) -> Classes:
    if not (rows := list(text_rows(path, lines, phrases=True))):
        return Classes([])
    header = (layout := Layout(rows[:SAMPLE_ROWS], (), lambda p: 0 < p < len(rows) - 2 or None)).header
    # Any word can name a class, so a header must have a known heading, or the one that pandas or R gives.
    if header and (HEADERS & {*map(heading, header.cells)} or lines[header.line - 1].strip() in UNNAMED):
        if layout.body and re.search(r"[,;|\t]", lines[header.line - 1]):
            return _from_table(path, header, layout.body + rows[SAMPLE_ROWS:])
        lines = lines[header.line :]
    lines = [line.strip(",; \t\r\n") for line in lines if line.strip(",; \t\r\n")]
    # Comments stand above or below the names.
    plain = [place for place, line in enumerate(lines) if not line.startswith("# ")]
    lines = lines[plain[0] : plain[-1] + 1] if plain else lines
    if len(lines) == 1:
        return Classes([name.strip() for name in next(csv.reader(lines, skipinitialspace=True))])
    for form in (KEY_FIRST, KEY_LAST):
        keyed = [match for line in lines if (match := form.fullmatch(line))]
        keys, names = [match["key"] for match in keyed], [_unquoted(match["name"]) for match in keyed]
        if keyed and len(keyed) == len(lines) and all(key.startswith("n") for key in keys):
            return Classes(names, keys)
        numbers = [int(key) for key in keys if key.isdigit()]
        # In "1 star" or "grade 1", the number is part of the name.
        if 2 * len(numbers) <= len(lines) or min(numbers) > 1 or 2 * len(set(names)) <= len(names):
            continue
        if len(numbers) == len(lines) and _counts(numbers):
            if _counts([whole_number(name) for name in names]) and names != keys:
                raise InputError(f"{path}: either column may be the index. Give one name a line, in order.")
            return Classes([name for _, name in sorted(zip(numbers, names, strict=True))])
        if form is KEY_FIRST:
            raise InputError(f"{path}: most lines start with an index, but not each with its own, in a run.")
    return Classes([_unquoted(line) for line in lines])


def read_class_names(path: Path | Classes, encoding: str | None = None) -> Classes:
    if isinstance(path, Classes):
        return path
    if suffix(path) == ".npy":
        return classes_from(str(path), read_arrays(path).values)
    text = "".join(lines := list(read_lines(path, encoding, 2**25)))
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
