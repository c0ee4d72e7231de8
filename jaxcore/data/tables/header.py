"""Where a text table's header is. Outputs, labels and class names all go by this one rule.

The rows further down show what each column holds. The header is the best of the rows above the first that
is like them. It is that row itself only on evidence: a known heading, or numbers that count the columns.
"""

import re
from collections.abc import Callable, Collection
from itertools import zip_longest
from statistics import mode
from typing import NamedTuple

from jaxcore.data.images.sources import is_image_name
from jaxcore.data.schema.headings import is_known
from jaxcore.data.tables.text import Row, cell_sort

# From a row's place to whether it is one too many, by what is known beside the table; or to None.
IsSpare = Callable[[int], bool | None]


class Layout(NamedTuple):
    header: Row | None
    units: Row | None  # such as kg, below the header
    body: list[Row]  # the examples among the rows that were looked at
    is_example: Callable[[Row], bool]  # for the rows further down


def _content(cell: str) -> str:
    """One of file, text, blank and number."""
    sort = "file" if is_image_name(cell.strip()) else cell_sort(cell)
    return sort if sort in ("file", "text", "blank") else "number"


def _has(row: Row, sort: str) -> bool:
    return sort in map(cell_sort, row.cells)


def _numbers_head_columns(numbers: list[int], below: list[Row]) -> bool:
    """Whether a row of whole numbers counts the columns, or names classes above rows of fractions."""
    count = len(numbers)
    if count > 1 and numbers in (list(range(count)), list(range(1, count + 1))):
        return True
    # Joined frames each count from 0, and scikit-learn's classes may be any numbers.
    restart = all(number in (0, last + 1) for last, number in zip([-1, *numbers], numbers, strict=False))
    joined = restart and 2 * max(numbers) + 2 >= count + (count > 2)
    are_classes = len(set(numbers)) == count < max(numbers)
    return (joined or are_classes) and all(_has(row, "fraction") for row in below)


class _Top:
    """A table's first rows, and what the later of them show of its columns."""

    def __init__(self, rows: list[Row], named: Collection[str]) -> None:
        self.rows = rows
        self.named = named
        plain = [row for row in rows if not row.is_remark] or rows
        last = [row.cells for row in reversed(plain[len(plain) // 2 :][-20:])]
        contents = [mode(map(_content, cells)) for cells in zip_longest(*last, fillvalue="")]
        # In these columns a word stands out.
        self.wordless = [column for column, content in enumerate(contents) if content in ("number", "file")]
        self.usual_filled = len(contents) - contents.count("blank")
        self.usual_cells = mode(map(len, last))

    def _is_unique(self, row: Row, column: int) -> bool:
        """Whether no other row has this cell. A copy of the whole row, as in joined files, does not count."""
        same = (other for other in self.rows if other is not row and other.cell(column) == row.cell(column))
        return all(other.cells == row.cells and self.usual_filled > 1 for other in same)

    def stray_words(self, row: Row) -> int:
        """How many words a row has where the others have numbers or files."""
        return sum(_content(row.cell(c)) == "text" and self._is_unique(row, c) for c in self.wordless)

    def holds_units(self, row: Row) -> bool:
        """Whether a row is all words that no other row has, some of them above numbers or files."""
        in_words = not any(_content(cell) == "file" or re.search(r"\d", cell) for cell in row.cells)
        return in_words and self.stray_words(row) > 0 and all(self._is_unique(row, c) for c in row.filled)

    def _has_known_heading(self, row: Row) -> bool:
        known = any(is_known(row.cell(c), self.named) and self._is_unique(row, c) for c in row.filled)
        return known and 2 * len(row.filled) > self.usual_filled

    def fits(self, row: Row, spare: bool | None = None) -> bool:
        """Whether a row is like the others. One that begins with "#" may be, or else it is a comment."""
        alike = sum(bool(row.cell(column)) for column in self.wordless) - self.stray_words(row)
        if not row.is_remark and self.wordless:
            return 2 * alike >= len(self.wordless)
        if not row.is_remark:
            return 2 * len(row.filled) > self.usual_filled
        usual_length = len(row.cells) == self.usual_cells
        if self.wordless:
            return not spare and alike >= (1 if usual_length and row.cells[0] != "#" else len(self.wordless))
        return not spare and usual_length and not (row.filled == [0] and self._is_unique(row, 0))

    def _is_header(self, row: Row, below: list[Row], spare: bool | None) -> bool:
        """Whether a row is the header, although it is like those `below` it."""
        if self._has_known_heading(row):
            return self.stray_words(row) > 0 or not _has(row, "fraction")
        not_words = [row.cell(column) for column in row.filled if _content(row.cell(column)) != "text"]
        if not below or not all(map(str.isdecimal, not_words)):
            return False
        if not not_words:
            return bool(spare) and all(self._is_unique(row, column) for column in row.filled)
        cells = [cell.strip() for cell in row.cells]
        heads_series = cells == ["", "0"] or (bool(spare) and cells == ["0"])  # as pandas writes it
        return heads_series or _numbers_head_columns(list(map(int, not_words)), below)

    def first_example(self, is_spare: IsSpare) -> int:
        """The place of the first row that is like the rest, and is neither a title nor the header."""
        rows = self.rows
        first = next((place for place, row in enumerate(rows) if self.fits(row, is_spare(place))), 0)
        known = next((place for place, row in enumerate(rows[:20]) if self._has_known_heading(row)), 0)
        # A title may be like the rows too, as "Accuracy, 0.93" is, or any words above a list of words.
        stands_apart = rows[known - 1].line + 1 < rows[known].line or is_spare(known)
        if known > first and (self.stray_words(rows[known]) if self.wordless else stands_apart):
            return known + 1
        spare = is_spare(first)
        return first + (spare is not False and self._is_header(rows[first], rows[first + 1 :], spare))

    def best_header(self, first: int) -> Row | None:
        """The likeliest header among the rows above the example at `first`.

        A title is narrow or stands apart. Units, or a group's name above its columns, repeat a word.
        """
        gaps_above_body = self.rows[first].line - first if self.rows[first:] else None
        by_merit = {}
        for place, row in enumerate(self.rows[:first]):
            if is_remark := row.is_remark:  # NumPy's savetxt writes its header as a comment
                start = [] if len(row.cells) > self.usual_cells else [row.cell(0).removeprefix("# ")]
                row = Row(row.line, start + row.cells[1:])
            length = len(row.cells)
            gaps_above = row.line - place
            touches_body = not is_remark and gaps_above == gaps_above_body
            # R gives its row names no heading, and pandas an empty one.
            lacks_one = touches_body and place == first - 1 and length == self.usual_filled - 1
            long_enough = length == self.usual_cells or (touches_body and length >= self.usual_filled)
            full_enough = 2 * len(row.filled) > self.usual_filled or (self.usual_filled, row.filled) == (
                2,
                [1],
            )
            if lacks_one or (long_enough and full_enough):
                known = any(is_known(cell, self.named) for cell in row.cells)
                variety = len({*row.cells} - {""})
                earliness = -place if length > 1 else 0
                by_merit[known, not is_remark, variety, _has(row, "text"), gaps_above, earliness] = row
        return by_merit[max(by_merit)] if by_merit else None


def find_layout(rows: list[Row], named: Collection[str], is_spare: IsSpare) -> Layout:
    """Find the header among a table's first `rows`. `named` are the headings that the user's flags name."""
    top = _Top(rows, named)
    first = top.first_example(is_spare)
    header = top.best_header(first)

    def is_example(row: Row) -> bool:
        """Whether a row below the header is neither a comment nor the header again."""
        if header and row.cells == header.cells:
            return not _has(row, "text") and not _has(rows[-1], "fraction")
        return not row.is_remark or top.fits(row)

    between = [row for row in rows[:first] if header and row.line > header.line and not row.is_remark]
    units = between.pop(0) if between and top.holds_units(between[0]) else None
    return Layout(header, units, list(filter(is_example, between + rows[first:])), is_example)
