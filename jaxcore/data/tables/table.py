"""A table, read once: from text, Parquet or a data frame. Each column can then be had as numbers or text."""

import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxcore.arrays import check_shape
from jaxcore.columns import without_point_zero
from jaxcore.data.images.parquet import opened_parquet
from jaxcore.data.source import Source
from jaxcore.data.tables import text
from jaxcore.data.tables.contents import row_place
from jaxcore.data.tables.foreign import refuse_foreign
from jaxcore.data.tables.header import Layout, find_layout
from jaxcore.errors import InputError
from jaxcore.files import check_file

log = logging.getLogger(__name__)
PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (*text.TEXT_SUFFIXES, *PARQUET_SUFFIXES)
# From a row, and the number of rows from it to the end, to whether it is one too many; or to None.
IsSpare = Callable[[text.Row, int], bool | None]


def _column_sort(cells: list[str]) -> str:
    """What most of a column's cells are: text, whole, fraction or packed.

    A column with a few misspelt numbers is still one of numbers, so that they are refused and not dropped.
    """
    sorts = Counter(text.cell_sort(cell) for cell in cells if re.search(r"\w", cell))
    if sorts["text"] > sorts["whole"] + sorts["fraction"] + sorts["packed"]:
        return "text"
    return "packed" if sorts["packed"] else "fraction" if sorts["fraction"] else "whole"


def _text(value: Any) -> str:
    if isinstance(value, list | np.ndarray):
        return f"[{value[0]} ...]" if len(value) else ""
    missing = not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")
    return "" if missing else str(value).strip()


def _unpacked(value: Any) -> Any:
    """The numbers in one cell, with None for what is no number."""
    if isinstance(value, list | np.ndarray):
        return value
    packed = text.PACKED.fullmatch(cell := _text(value))
    return [text.number(part) for part in (re.split(r"[\s,]+", packed[1]) if packed else [cell])]


class Frame:
    """A table with its `titles`, a `sample` of each column's first cells, and the `sorts` of those.

    A column is kept as an array, or as its cells' text joined by NUL, which takes a sixth of a list's memory.
    """

    headed = True  # if not, the titles are "column 1" and so on
    lines: list[int] | None = None  # of each row in a text file

    def __init__(self, origin: object, titles: Sequence[Any], columns: Sequence[np.ndarray | str]) -> None:
        self.origin = origin
        self.titles = [str(title).strip() for title in titles]
        self.columns = columns
        self.sample = [self.texts(column, text.SAMPLE_ROWS) for column in range(len(columns))]
        self.sorts = [_column_sort(cells) for cells in self.sample]
        if not any(self.sample):
            raise InputError(f"{origin} holds no rows.")

    @property
    def filled(self) -> list[int]:
        """The columns that count: all of them under a header, and otherwise those that are not empty."""
        return [column for column, cells in enumerate(self.sample) if self.headed or any(cells)]

    def of_sorts(self, *sorts: str) -> list[int]:
        return [column for column, sort in enumerate(self.sorts) if sort in sorts]

    def titles_of(self, columns: Iterable[int]) -> list[str]:
        return [self.titles[column] for column in columns]

    def where(self, row: int) -> str:
        return f"{self.origin}, {row_place(self.lines, row)}"

    def meta(self, columns: Iterable[int]) -> dict[str, list[str]]:
        """The cells of these further columns, by heading. A repeated heading gets its column's position."""
        meta = {}
        for column in columns:
            title = self.titles[column]
            title = title or f"column {column + 1}"
            title = f"{title} (column {column + 1})" if title in meta else title
            meta[title] = list(map(without_point_zero, self.texts(column)))
        return meta

    def texts(self, column: int, most: int | None = None) -> list[str]:
        if isinstance(cells := self.columns[column], str):
            return [cell.strip() for cell in cells.split("\0", most or -1)[:most]]
        return [_text(value) for value in cells[:most]]

    def numbers(self, column: int) -> Float[np.ndarray, "n k"]:
        """A column's numbers, with NaN for what is none. Only a packed column gives more than one a row."""
        if not isinstance(cells := self.columns[column], str) and cells.dtype.kind in "biuf":
            return cells[:, None].astype(np.result_type(cells, np.float32))
        with suppress(ValueError):
            return np.array(self.texts(column), float)[:, None]
        each = cells.split("\0") if isinstance(cells, str) else cells
        rows = [np.array(_unpacked(cell), float) for cell in each]
        if odd := next((row for row, values in enumerate(rows) if len(values) != len(rows[0])), 0):
            raise InputError(f"{self.where(odd)} has {len(rows[odd])} outputs, not {len(rows[0])}.")
        return np.stack(rows)


def _layout(path: Path, top: list[text.Row], source: Source, is_spare: IsSpare | None) -> Layout:
    """Find the header among a file's `top` rows, which are all of them if `is_spare` must count them."""
    if not top:
        raise InputError(f"{path} holds no rows.")
    named = [flag for flag in (source.label_column, source.name_column) if flag and not flag.isdecimal()]
    end = max((place + 1 for place, row in enumerate(top) if not row.is_remark), default=len(top))
    sample = top[: text.SAMPLE_ROWS]
    layout = find_layout(sample, named, lambda place: is_spare and is_spare(top[place], end - place))
    if not layout.body:
        raise InputError(f"{path} has a header, but no rows.")
    if layout.units:
        log.info("%s: line %d holds the columns' units, and is no example.", path, layout.units.line)
    return layout


def _read_text(path: Path, source: Source, is_spare: IsSpare | None, ragged: bool) -> Frame:
    rows = text.text_rows(path, text.read_lines(path, source.encoding), phrases=bool(is_spare))
    top = list(islice(rows, None if is_spare else text.SAMPLE_ROWS))
    header, _, body, is_example = _layout(path, top, source, is_spare)
    width = max(row.filled[-1] + 1 for row in (top if ragged else (header, body[0])) if row)
    rows = chain(body, filter(is_example, chain(top[text.SAMPLE_ROWS :], rows)))
    lines: list[int] = []
    pieces: list[list[str]] = [[] for _ in range(width)]  # of each column, a piece for each chunk of rows
    while chunk := list(islice(rows, text.SAMPLE_ROWS)):
        for line, cells in chunk:
            if any(map(str.strip, cells[width:])):
                raise InputError(f"{path}, line {line} has {len(cells)} cells, but the table has {width}.")
            lines.append(line)
        check_shape((len(lines), max(width - 1, 2)), f"The rows of {path}")
        padded = (row.cells + [""] * (width - len(row.cells)) for row in chunk)
        for of_column, column in zip(pieces, zip(*padded, strict=False), strict=False):
            of_column.append("\0".join(column))
    titles = [header.cell(column) if header else f"column {column + 1}" for column in range(width)]
    table = Frame(path, titles, ["\0".join(pieces.pop(0)) for _ in titles])
    table.lines = lines
    table.headed = header is not None
    if header and len(header.cells) == width - 1 and table.sorts[0] != "fraction" and not ragged:
        table.titles = ["", *titles[:-1]]  # R's write.table gives its row names no heading
    return table


def from_arrow(column: Any) -> np.ndarray:
    """A Parquet column as an array. `to_numpy` alone loses a category's nulls, and rounds large ids."""
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.null_count and pa.types.is_integer(column.type):
        return np.array(column.to_pylist(), object)
    return column.to_numpy()


def _read_parquet(path: Path) -> Frame:
    check_file(path, text.MAX_TABLE_BYTES)
    with opened_parquet(path) as file:
        check_shape((file.metadata.num_rows, max(file.metadata.num_columns, 2)), f"The rows of {path}")
        # Pictures and records are no use here, and may be large.
        types = {field.name: str(field.type) for field in file.schema_arrow}
        read = file.read([name for name in types if not re.search("binary|struct|map", types[name])])
        return Frame(path, read.column_names, list(map(from_arrow, read.columns)))


def _read_records(path: Path, encoding: str | None) -> Frame:
    """Read JSON Lines, with an object on each line. Values that are lists or objects are left out."""
    records = {}
    for line, content in enumerate(text.read_lines(path, encoding), 1):
        try:
            if content.strip():
                records[line] = dict(json.loads(content).items())
        except (ValueError, AttributeError, RecursionError) as error:
            raise InputError(f"{path}, line {line} is not a JSON object.") from error
    keys = dict.fromkeys(key for record in records.values() for key in record)
    columns = {key: [record.get(key) for record in records.values()] for key in keys}
    plain = [key for key in keys if not any(isinstance(cell, list | dict) for cell in columns[key])]
    table = Frame(path, plain, [np.array(columns[key], object) for key in plain])
    table.lines = list(records)
    return table


def read_table(path: Path, source: Source, is_spare: IsSpare | None = None, ragged: bool = False) -> Frame:
    """Read a text or Parquet table. With `ragged`, a row may be longer than the header.

    Give `is_spare` for a list of labels or names, whose header may look like its rows. It may be JSON Lines.
    """
    if is_spare and text.suffix(path) == ".jsonl":
        return _read_records(path, source.encoding)
    refuse_foreign(path, outputs=is_spare is None)
    if text.suffix(path) in PARQUET_SUFFIXES:
        return _read_parquet(path)
    return _read_text(path, source, is_spare, ragged)


def read_list(path: Path, encoding: str | None, ragged: bool = False) -> Frame:
    """Read a table that lists examples by name, of whose length nothing is known."""
    return read_table(path, Source(path, encoding=encoding), lambda row, rows_left: None, ragged)
