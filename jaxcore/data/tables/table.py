"""A table, read once: from text, Parquet or a data frame. Each column can then be had as numbers or text."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxcore.arrays import check_shape
from jaxcore.data.source import Source
from jaxcore.data.tables import text
from jaxcore.data.tables.foreign import refuse_foreign
from jaxcore.data.tables.header import Layout
from jaxcore.errors import InputError
from jaxcore.files import check_file

log = logging.getLogger(__name__)
PARQUET_SUFFIXES = (".parquet", ".pq")
# From a row, and the number of rows from it to the end, to whether it is one too many.
Spare = Callable[[text.Row, int], bool | None]


def _column_sort(cells: list[str]) -> str:
    """Numbers that are spelt wrongly or left out are still numbers: they must be refused, not dropped."""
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
    if isinstance(value, list | np.ndarray):
        return value
    packed = text.PACKED.fullmatch(cell := _text(value))
    return [text.number(part) for part in (re.split(r"[\s,]+", packed[1]) if packed else [cell])]


class Frame:
    """Each column is an array, or its cells' text joined by NUL, which takes a sixth of a list's memory."""

    headed = True  # if not, the titles are "column 1" and so on
    lines: list[int] | None = None  # of each row in a text file
    pictures: str | None = None  # the heading of a column of image files, which is not read

    def __init__(self, origin: object, titles: Sequence[Any], columns: Sequence[np.ndarray | str]) -> None:
        self.origin, self.titles, self.columns = origin, [str(title).strip() for title in titles], columns
        self.sample = [self.texts(column, text.SAMPLE_ROWS) for column in range(len(columns))]
        self.sorts = [_column_sort(cells) for cells in self.sample]
        if not any(self.sample):
            raise InputError(f"{origin} holds no rows.")

    def where(self, row: int) -> str:
        return f"{self.origin}, " + (f"line {self.lines[row]}" if self.lines else f"row {row}")

    def texts(self, column: int, most: int | None = None) -> list[str]:
        if isinstance(cells := self.columns[column], str):
            return [cell.strip() for cell in cells.split("\0", most or -1)[:most]]
        return [_text(value) for value in cells[:most]]

    def numbers(self, column: int) -> Float[np.ndarray, "n k"]:
        """With NaN for what is not a number. Only a packed column gives more than one a row."""
        if not isinstance(cells := self.columns[column], str) and cells.dtype.kind in "biuf":
            return cells[:, None].astype(np.result_type(cells, np.float32))
        with suppress(ValueError):
            return np.array(self.texts(column), float)[:, None]
        rows = [
            np.array(_unpacked(c), float) for c in (cells.split("\0") if isinstance(cells, str) else cells)
        ]
        if odd := next((row for row, values in enumerate(rows) if len(values) != len(rows[0])), 0):
            raise InputError(f"{self.where(odd)} has {len(rows[odd])} outputs, not {len(rows[0])}.")
        return np.stack(rows)


def _read_text(path: Path, source: Source, spare: Spare | None) -> Frame:
    rows = text.text_rows(path, text.read_lines(path, source.encoding), phrases=bool(spare))
    if not (top := list(islice(rows, None if spare else text.SAMPLE_ROWS))):
        raise InputError(f"{path} holds no rows.")
    wanted = [flag for flag in (source.label_column, source.name_column) if flag and not flag.isdecimal()]
    end = max((place + 1 for place, row in enumerate(top) if not row.is_remark), default=len(top))
    layout = Layout(top[: text.SAMPLE_ROWS], wanted, lambda place: spare and spare(top[place], end - place))
    if not layout.body:
        raise InputError(f"{path} has a header, but no rows.")
    if layout.units:
        log.info("%s: line %d holds the columns' units, and is no example.", path, layout.units.line)
    header, width = layout.header, max(row.filled[-1] + 1 for row in (layout.header, layout.body[0]) if row)
    rows = chain(layout.body, filter(layout.is_example, chain(top[text.SAMPLE_ROWS :], rows)))
    lines, parts = list[int](), [list[str]() for _ in range(width)]
    while chunk := list(islice(rows, text.SAMPLE_ROWS)):
        for line, cells in chunk:
            if any(map(str.strip, cells[width:])):
                raise InputError(f"{path}, line {line} has {len(cells)} cells, but the table has {width}.")
            lines.append(line)
        check_shape((len(lines), max(width - 1, 2)), f"The rows of {path}")
        padded = (row.cells + [""] * (width - len(row.cells)) for row in chunk)
        for part, column in zip(parts, zip(*padded, strict=False), strict=False):
            part.append("\0".join(column))
    titles = [header.cell(c) if header else f"column {c + 1}" for c in range(width)]
    table = Frame(path, titles, ["\0".join(parts.pop(0)) for _ in titles])
    table.lines, table.headed = lines, header is not None
    if header and len(header.cells) == width - 1 and table.sorts[0] != "fraction":
        table.titles = ["", *titles[:-1]]  # R's write.table gives its row names no heading
    return table


def _from_arrow(column: Any) -> np.ndarray:
    """PyArrow's own `to_numpy` loses the nulls of categories, and turns large ids with gaps into floats."""
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.null_count and pa.types.is_integer(column.type):
        return np.array(column.to_pylist(), object)
    return column.to_numpy()


def _read_parquet(path: Path) -> Frame:
    try:
        import pyarrow as pa
        from pyarrow import parquet
    except ImportError as error:
        raise InputError(f'{path} needs the parquet extra: pip install "conformal-lens[parquet]".') from error

    check_file(path, text.MAX_TABLE_BYTES)
    try:
        with parquet.ParquetFile(path) as file:
            check_shape((file.metadata.num_rows, max(file.metadata.num_columns, 2)), f"The rows of {path}")
            # Pictures and records are no use here, and may be large.
            types = {field.name: str(field.type) for field in file.schema_arrow}
            read = file.read([name for name in types if not re.search("binary|struct|map", types[name])])
        table = Frame(path, read.column_names, list(map(_from_arrow, read.columns)))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{path} is damaged, or is not a Parquet file: {error}") from error
    table.pictures = next((name for name in types if "binary" in types[name]), None)
    return table


def read_table(path: Path, source: Source, spare: Spare | None = None) -> Frame:
    """Read a text or Parquet table. `spare` uses the expected row count to find the header."""
    refuse_foreign(path, outputs=spare is None)
    return _read_parquet(path) if text.suffix(path) in PARQUET_SUFFIXES else _read_text(path, source, spare)
