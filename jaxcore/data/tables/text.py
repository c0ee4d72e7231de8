"""Rows of delimited text, as people and spreadsheets save them, and CSV that reads back.

The csv module parses, as PyArrow's reader takes neither short rows nor runs of spaces.
"""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from jaxcore.data.images.sources import is_image_name
from jaxcore.errors import InputError
from jaxcore.files import check_file

MAX_TABLE_BYTES = 2**31
MAX_LINE = 2**24
SAMPLE_ROWS = 200
TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# UTF-32's mark starts with UTF-16's.
MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8-sig": (codecs.BOM_UTF8,),
}
# A whole row of outputs in one cell, as NumPy, JSON or PyTorch print it.
PACKED = re.compile(r"(?s)(?:tensor\(|array\()?\[+\s*([-+.\d].*?)\s*\]+(?:,?[^\]]*\))?")


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column].strip() if column < len(self.cells) else ""

    @property
    def filled(self) -> list[int]:
        """The places of the cells that are not blank."""
        return [column for column, cell in enumerate(self.cells) if cell.strip()]

    @property
    def is_remark(self) -> bool:
        """Whether it starts as a comment does."""
        return " ".join(self.cells[:2]).startswith("# ")


def number(text: str) -> float | None:
    """The number that a text spells, such as 0.125 for "0,125" or "12.5%"; or None."""
    plain = text.strip().replace(",", ".").replace("−", "-")
    try:
        return float(plain.removesuffix("%")) / (100 if plain.endswith("%") else 1)
    except ValueError:
        return None


def whole_number(text: str) -> int | None:
    """The whole number that a text spells, such as 7 for "007", "7,0" or "7.000e+00"; or None."""
    if not re.fullmatch(r"[+-]?\d{1,12}([.,]0{1,2}|\.0{4,}|([.,]\d+)?[eE]\+?0?\d)?", text):
        return None
    value = float(text.replace(",", "."))
    return int(value) if value.is_integer() else None


def counts_up(numbers: Sequence[int | None]) -> bool:
    """Whether these are the whole numbers from 0 or from 1, once each, in any order."""
    return any(set(numbers) == set(range(base, base + len(numbers))) for base in (0, 1))


def cell_sort(cell: str) -> str:
    """One of blank, whole, fraction, packed, missing and text."""
    if number(cell := cell.strip()) is not None:
        whole = cell.isdecimal() or whole_number(cell) is not None
        return "whole" if whole else "missing" if cell.lower() == "nan" else "fraction"
    if cell.upper() in ("", "NA", "N/A", "#N/A", "NULL"):
        return "missing" if cell else "blank"
    return "packed" if PACKED.fullmatch(cell) else "text"


def suffix(path: Path) -> str:
    """The suffix that tells a file's format, which is ".csv" for a.CSV and for a.csv.gz."""
    return (Path(path.stem) if path.suffix.lower() in COMPRESSED else path).suffix.lower()


def read_lines(path: Path, encoding: str | None, most: int = MAX_TABLE_BYTES) -> Iterator[str]:
    """A file's lines, up to `most` bytes. A byte-order mark goes before `encoding`, and that before UTF-8."""
    check_file(path, most)
    try:
        with COMPRESSED.get(path.suffix.lower(), open)(path, "rb") as file:
            start = file.peek(4)
            encoding = next((name for name, marks in MARKS.items() if start.startswith(marks)), encoding)
            with io.TextIOWrapper(file, encoding or "utf-8", newline="") as text:
                while line := text.readline(MAX_LINE):
                    if (most := most - len(line)) < 0 or len(line) == MAX_LINE:
                        raise InputError(f"{path} is past the limit of size for a file of its kind.")
                    if "\0" in line:
                        raise UnicodeError
                    yield line
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Say what it is with --encoding, such as "
            "--encoding cp1252 for Excel's CSV in Western Europe and America, or save it as UTF-8."
        ) from error
    except LookupError as error:
        raise InputError(f"--encoding {encoding} is unknown. Try cp1252, shift_jis or utf-16.") from error
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path} cannot be read, or is cut short: {error}.") from error


def _delimiter(lines: list[str], phrases: bool) -> str:
    """The first delimiter that splits most of the later `lines`, among which there is no title."""
    filled = [line.strip(" \r\n") for line in lines if line.strip()]
    filled = [line for line in filled if not line.startswith("# ")] or filled
    last = filled[len(filled) // 2 :]
    # "big dog" and "grade 2" are labels. A line that names its example holds a file or a number, and is new.
    have_names = all(re.search(r"\d", line) or any(map(is_image_name, line.split())) for line in last)
    spaced = (have_names and len(set(last)) > 0.9 * len(last)) or not re.search(r"[^\W\deE]", "".join(last))
    for delimiter in "\t;,| " if spaced or not phrases or len(filled) == 1 else "\t;,|":
        widths = [len(cells) for cells in csv.reader(filled, delimiter=delimiter, skipinitialspace=True)]
        body = widths[len(widths) // 2 :]
        if 2 * sum(width > 1 for width in body) > len(body):
            return delimiter
    return "\t"


def text_rows(path: Path, lines: Iterable[str], phrases: bool = False) -> Iterator[Row]:
    """The rows that are not empty, with their line numbers. With `phrases`, a line may be one cell."""
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    lines = iter(lines)
    try:
        sample = list(islice(lines, SAMPLE_ROWS))
        delimiter = _delimiter(sample, phrases)
        bare = (line.strip(" \r\n") + "\n" if delimiter == " " else line for line in chain(sample, lines))
        reader = csv.reader(bare, delimiter=delimiter, skipinitialspace=True)
        yield from (Row(reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))
    except csv.Error as error:
        raise InputError(f"{path} is not a table of text: {error}.") from error


def csv_line(values: Iterable[Any]) -> str:
    """One row, without its end. Text that a spreadsheet would run as a formula gets an apostrophe first."""

    def inert(value: Any) -> Any:
        formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if formula else value

    # The writer quotes a carriage return only while its own line ending has one.
    csv.writer(text := io.StringIO(), lineterminator="\r\n").writerow(map(inert, values))
    return text.getvalue().removesuffix("\r\n")


def csv_text(rows: Sequence[Mapping[str, Any]]) -> str:
    """CSV with a header."""
    return "".join(f"{csv_line(line)}\n" for line in (rows[0], *(row.values() for row in rows)))
