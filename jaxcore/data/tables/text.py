"""Rows of delimited text, as people and spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from jaxcore.data.files import check_file, utf8_lines
from jaxcore.errors import InputError

MAX_TABLE_BYTES = 2**31
# In order of preference. Kaggle calls ImageNet's true labels a PredictionString.
LABEL_HEADERS = (
    *("label", "labels", "truelabel", "trueclass", "groundtruth", "truth", "ytrue", "target", "targets"),
    *("wnid", "synset", "class", "classid", "classindex", "classname", "labelid", "labelname", "category"),
    *("actual", "y", "predictionstring"),
)
NAME_HEADERS = (
    *("file", "files", "filename", "filenames", "path", "paths", "filepath", "imagepath", "image", "images"),
    *("imagename", "imageid", "img", "name", "names", "id", "ids", "sampleid", "index"),
)


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> list[int]:
        return [column for column, cell in enumerate(self.cells) if cell]


def folded(text: str) -> str:
    """Text without the differences of case and Unicode form that nobody means."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def heading(text: str) -> str:
    return re.sub(r"[\W_]", "", folded(text))


def find_column(cells: Sequence[str], headers: Sequence[str]) -> int | None:
    names = [heading(cell) for cell in cells]
    return next((names.index(header) for header in headers if header in names), None)


def whole_number(text: str) -> int | None:
    """7 from "7", "007", "7.0", "7,0" or "7.000e+00"."""
    if not re.fullmatch(r"[+-]?\d{1,12}([.,]0{1,2}|\.0{4,}|(\.\d+)?[eE]\+?0?\d)?", text):
        return None
    value = float(text.replace(",", "."))
    return int(value) if value.is_integer() else None


def _split(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for raw in reader:
        cells = [cell.strip() for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(reader.line_num, cells)


def _delimiter(lines: list[str], choices: str) -> str:
    """The first choice that splits the last lines of the sample, as a title would not be among them."""
    filled = [line.strip(" \n") for line in lines if line.strip() and not line.startswith("#")]
    body = filled[len(filled) // 2 :]
    for choice in choices:
        split = sum(len(cells) > 1 for cells in csv.reader(body, delimiter=choice, skipinitialspace=True))
        if 2 * split > len(body):
            return choice
    return "\t"


def read_rows(path: Path, delimiters: str = "\t;,| ") -> Iterator[Row]:
    """The rows that are not empty, with their line numbers, one at a time."""
    check_file(path, MAX_TABLE_BYTES)
    with utf8_lines(path) as file:
        try:
            sample = list(islice(file, 60))
            delimiter = _delimiter(sample, delimiters)
            lines = chain(sample, file)
            for row in _split((line.lstrip(" ") for line in lines), delimiter):
                comment = row.cells[0] == "#" or row.cells[0].startswith("# ")
                # NumPy's savetxt writes its header as a comment.
                if not comment:
                    yield row
                elif row.line == 1 and len(row.cells) > 1:
                    yield Row(
                        1, [cell for cell in [row.cells[0][2:]] if cell or delimiter != " "] + row.cells[1:]
                    )
        except csv.Error as error:
            raise InputError(f"{path} is not a table of text: {error}.") from error


def csv_text(rows: Sequence[dict[str, Any]]) -> str:
    """CSV with a header. Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def inert(value: Any) -> Any:
        return (
            f"'{value}"
            if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
            else value
        )

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [list(rows[0]), *(map(inert, row.values()) for row in rows)]
    )
    return text.getvalue()
