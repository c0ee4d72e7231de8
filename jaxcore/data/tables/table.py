"""A table with its header found: text, Parquet or a data frame. Columns are read as numbers or as text."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxcore.arrays import MAX_EXAMPLES, check_shape
from jaxcore.data.tables.headings import LABEL_HEADERS, NAME_HEADERS, heading
from jaxcore.data.tables.text import MAX_TABLE_BYTES, Row, number, text_rows, whole_number
from jaxcore.errors import InputError
from jaxcore.files import check_file

log = logging.getLogger(__name__)
SAMPLE_ROWS = 200
PARQUET_SUFFIXES = (".parquet", ".pq")
# A whole row of outputs in one cell, as NumPy, JSON or PyTorch print it.
PACKED = re.compile(r"(?s)(?:tensor\(|array\()?\[+\s*([-+.\d].*?)\s*\]+(?:,?[^\]]*\))?")
Cells = tuple[Float[np.ndarray, "n k"], dict[int, list[str]]]


class Table:
    origin: object
    titles: list[str]  # "column 1" and so on where there is no header
    headed = True
    sample: list[list[str]]  # each column's first cells
    lines: list[int] | None = None  # of each row in a text file, once read

    def read(self, numbers: Sequence[int], texts: Sequence[int]) -> Cells:
        """A matrix, with NaN for what is not a number, and columns of text. A packed column is unpacked."""
        raise NotImplementedError


def _numbers(cells: Sequence[str]) -> Float[np.ndarray, " k"]:
    try:
        return np.array(cells, float)
    except ValueError:
        if len(cells) == 1 and (packed := PACKED.fullmatch(cells[0].strip())):
            cells = re.split(r"[\s,]+", packed[1])
        return np.array([number(cell) for cell in cells], float)


def _count(row: Row) -> int:
    return sum(number(cell) is not None or bool(PACKED.fullmatch(cell)) for cell in row.cells)


def _has_fraction(row: Row) -> bool:
    return any(re.fullmatch(r"\W*\d*[.,]\d+([eE][-+]?\d+)?%?", cell.strip()) for cell in row.cells)


def _variety(row: Row) -> float:
    return len({row.cell(column) for column in row.filled}) / len(row.filled)


def _is_header(row: Row, below: list[Row]) -> bool:
    """Whether a row with numbers is a header: it names a known column, or it counts the columns."""
    known = {*LABEL_HEADERS, *NAME_HEADERS} - {"y", "true"}
    if named := [column for column in row.filled if heading(row.cell(column)) in known]:
        return not any(row.cell(column) == other.cell(column) for other in below for column in named)
    counted = [row.cell(column) for column in row.filled if number(row.cell(column)) is not None]
    if not below or not all(map(str.isdecimal, counted)):
        return False
    steps = [int(cell) for cell in counted]
    if len(steps) > 1 and steps in (list(range(len(steps))), list(range(1, len(steps) + 1))):
        return True
    # Joined frames each count from 0, and scikit-learn's classes may be any numbers. The rows have fractions.
    joined = all(step in (0, last + 1) for last, step in zip([-1, *steps], steps, strict=False))
    joined = joined and 2 * max(steps, default=0) + 2 >= len(steps) + (len(steps) > 2)
    fractions = all(map(_has_fraction, below))
    return fractions and (joined or (len(set(steps)) == len(steps) and max(steps, default=0) > len(steps)))


class TextTable(Table):
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.origin, self.path, self.encoding = path, path, encoding
        rows = list(islice(text_rows(path, encoding), SAMPLE_ROWS))
        counts = [_count(row) for row in rows]
        if not any(counts):
            raise InputError(f"{path} holds no rows of numbers.")
        usual = Counter(filter(None, [*counts[len(counts) // 2 :], max(counts)])).most_common(1)[0][0]
        width = len(rows[len(counts) - 1 - counts[::-1].index(usual)].filled)
        first = next(
            place
            for place, (row, count) in enumerate(zip(rows, counts, strict=True))
            if (count >= max(min(usual, 2), usual - 1) and len(row.filled) >= width - 1)
            or count > 0.6 * len(row.filled) > 1
        )
        if (
            not first
            or len(rows[first - 1].filled) < len(rows[first].filled)
            or not _has_fraction(rows[first])
        ):
            first += _is_header(rows[first], rows[first + 1 :])
        if first == len(rows):
            raise InputError(f"{path} has a header, but no rows.")
        self._find_header(rows[:first], rows[first:])

    def _find_header(self, above: list[Row], body: list[Row]) -> None:
        wide = [row for row in above if len(row.filled) >= max(len(body[0].filled) - 1, 1)]
        # A title may be nearly as wide, but it stands apart.
        wide = [row for row in wide if len(row.cells) >= len(body[0].filled) or row.line + 1 == body[0].line]
        known = [row for row in wide if {*map(heading, row.cells)} & {*LABEL_HEADERS, *NAME_HEADERS}]
        # Units, or a group's name above its columns, repeat themselves.
        header = max(reversed(known or wide), key=_variety, default=None)
        if header and _has_fraction(header):
            header, body = (header, body) if _is_header(header, body) else (None, [header, *body])
        below = [row for row in above if header and row.line > header.line]
        if below and not any(re.search(r"(?i)\d|^\W*(nan?|inf)$", cell) for cell in below[0].cells):
            log.warning("%s: left out line %d, which holds no numbers.", self.path, below.pop(0).line)
        body = [row for row in below + body if not header or row.cells != header.cells]
        self.header, self.first, self.headed = header, body[0].line, header is not None
        width = max(row.filled[-1] + 1 for row in (body[0], header or body[0]))
        self.sample = [[row.cell(column) for row in body] for column in range(width)]
        self.titles = [header.cell(c) if header else f"column {c + 1}" for c in range(width)]
        # R's write.table gives its row names no heading at all.
        fractions = any(whole_number(cell) is None and number(cell) is not None for cell in self.sample[0])
        if header and len(header.cells) == width - 1 and not fractions:
            self.titles = ["", *self.titles[:-1]]

    def read(self, numbers: Sequence[int], texts: Sequence[int]) -> Cells:
        width, lines, found = len(self.titles), list[int](), {column: list[str]() for column in texts}
        size = len(_numbers([self.sample[column][0] for column in numbers]))

        def rows() -> Iterator[Float[np.ndarray, " k"]]:
            for line, cells in text_rows(self.path, self.encoding):
                if line < self.first or (self.header and cells == self.header.cells):
                    continue
                if any(map(str.strip, cells[width:])):
                    raise InputError(
                        f"{self.path}, line {line} has {len(cells)} cells, but the table has {width} columns."
                    )
                cells += [""] * (width - len(cells))
                values = _numbers([cells[column] for column in numbers])
                if len(values) != size:
                    raise InputError(f"{self.path}, line {line} has {len(values)} outputs, not {size}.")
                for column, kept in found.items():
                    kept.append(cells[column].strip())
                lines.append(line)
                if len(lines) > MAX_EXAMPLES:
                    check_shape((len(lines), max(size, 2)), f"The rows of {self.path}")
                yield values

        check_shape((1, max(size, 2)), f"The rows of {self.path}")
        matrix = np.fromiter(rows(), (float, (size,))) if size else np.array(list(rows()))
        self.lines = lines
        return matrix, found


def _text(value: Any) -> str:
    if isinstance(value, list | np.ndarray):
        return f"[{value[0]} ...]" if len(value) else ""
    return "" if value is None or str(value) in ("nan", "<NA>", "NaT") else str(value).strip()


class Frame(Table):
    """Columns that are arrays already."""

    def __init__(self, origin: object, titles: Sequence[Any], columns: list[np.ndarray]) -> None:
        self.origin, self.titles, self.columns = origin, [str(title).strip() for title in titles], columns
        if not columns or not len(columns[0]):
            raise InputError(f"{origin} holds no rows.")
        self.sample = [[_text(value) for value in column[:SAMPLE_ROWS]] for column in columns]

    def _numbers(self, column: int) -> np.ndarray:
        values = self.columns[column]
        if values.dtype.kind in "biuf":
            return values
        listed = [v if isinstance(v, list | np.ndarray) else _numbers([_text(v)]) for v in values]
        if len({len(row) for row in listed}) > 1:
            raise InputError(f"{self.origin}: the rows of {self.titles[column]!r} differ in length.")
        return np.stack(listed)

    def read(self, numbers: Sequence[int], texts: Sequence[int]) -> Cells:
        empty = np.empty((len(self.columns[0]), 0), np.float32)
        matrix = np.column_stack([empty, *map(self._numbers, numbers)])
        return matrix, {column: [_text(value) for value in self.columns[column]] for column in texts}


def read_parquet(path: Path) -> Frame:
    try:
        import pyarrow as pa
        from pyarrow import parquet
    except ImportError as error:
        raise InputError(f"{path} needs the parquet extra: pip install 'conformal-lens[parquet]'.") from error

    check_file(path, MAX_TABLE_BYTES)
    try:
        with parquet.ParquetFile(path) as file:
            check_shape((file.metadata.num_rows, max(file.metadata.num_columns, 2)), f"The rows of {path}")
            # Pictures and records are no use here, and may be large.
            plain = [f.name for f in file.schema_arrow if not re.search("binary|struct|map", str(f.type))]
            table = file.read(plain)
        return Frame(path, table.column_names, [column.to_numpy() for column in table.columns])
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{path} is damaged, or is not a Parquet file: {error}") from error


def read_table(path: Path, encoding: str | None) -> Table:
    return read_parquet(path) if path.suffix.lower() in PARQUET_SUFFIXES else TextTable(path, encoding)
