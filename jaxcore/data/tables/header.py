"""Where a text table's header is. Outputs, labels and class names all go by this one rule.

The rows further down show what each column holds. The header is the best of the rows above the first that
is like them. It is that row itself only on evidence: a known heading, or numbers that count the columns.
"""

import re
from collections.abc import Callable, Collection
from itertools import zip_longest
from statistics import mode

from jaxcore.data.images.sources import is_image_name
from jaxcore.data.schema.headings import KNOWN_HEADINGS, heading
from jaxcore.data.tables.text import Row, cell_sort


def _content(cell: str) -> str:
    sort = "file" if is_image_name(cell.strip()) else cell_sort(cell)
    return sort if sort in ("file", "text", "blank") else "number"


def _has(row: Row, sort: str) -> bool:
    return sort in map(cell_sort, row.cells)


class Layout:
    """The `header`, `units` and `body` among a table's first rows.

    `wanted` are headings that the user named. `spare` says whether the row at a place is one too many, by
    what is known beside the table, or gives None.
    """

    def __init__(self, rows: list[Row], wanted: Collection[str], spare: Callable[[int], bool | None]) -> None:
        self.rows, self.known = rows, {*KNOWN_HEADINGS, *map(heading, wanted)}
        plain = [row for row in rows if not row.is_remark] or rows
        last = [row.cells for row in reversed(plain[len(plain) // 2 :][-20:])]
        usual = [mode(map(_content, cells)) for cells in zip_longest(*last, fillvalue="")]
        self.typed = [column for column, content in enumerate(usual) if content in ("number", "file")]
        self.width, self.cells = len(usual) - usual.count("blank"), mode(map(len, last))
        first = next((p for p, row in enumerate(rows) if self._fits(row, spare(p))), 0)
        named = next((place for place, row in enumerate(rows[:20]) if self._names_columns(row)), 0)
        # A title may be like the rows too, as "Accuracy, 0.93" is, or any words above a list of words.
        apart = rows[named - 1].line + 1 < rows[named].line or spare(named)
        if named > first and (self._strays(rows[named]) if self.typed else apart):
            first = named + 1
        elif spare(first) is not False and self._is_header(rows[first], rows[first + 1 :], spare(first)):
            first += 1
        self.header = header = self._best(first)
        below = [row for row in rows[:first] if header and row.line > header.line and not row.is_remark]
        worded = below and not any(_content(c) == "file" or re.search(r"\d", c) for c in below[0].cells)
        self.units = below.pop(0) if worded and self._strays(below[0]) else None
        self.body = [row for row in below + rows[first:] if self.is_example(row)]

    def _is_new(self, row: Row, column: int) -> bool:
        """Whether no other row has this cell. Joined files repeat their whole header."""
        same = (other for other in self.rows if other is not row and other.cell(column) == row.cell(column))
        return all(other.cells == row.cells and self.width > 1 for other in same)

    def _strays(self, row: Row) -> int:
        """How many words it has where the other rows have numbers or files."""
        return sum(_content(row.cell(c)) == "text" and self._is_new(row, c) for c in self.typed)

    def _names_columns(self, row: Row) -> bool:
        known = any(heading(row.cell(c)) in self.known and self._is_new(row, c) for c in row.filled)
        return known and 2 * len(row.filled) > self.width

    def _fits(self, row: Row, spare: bool | None = None) -> bool:
        """Whether it is like the other rows. One that begins with "#" may be, or it is a comment."""
        alike = sum(bool(row.cell(c)) for c in self.typed) - self._strays(row)
        if not row.is_remark:
            return 2 * alike >= len(self.typed) if self.typed else 2 * len(row.filled) > self.width
        if self.typed:
            needed = 1 if len(row.cells) == self.cells and row.cells[0] != "#" else len(self.typed)
            return not spare and alike >= needed
        return not spare and len(row.cells) == self.cells and not (row.filled == [0] and self._is_new(row, 0))

    def _is_header(self, row: Row, below: list[Row], spare: bool | None) -> bool:
        """For a row that is like those below it."""
        if self._names_columns(row):
            return self._strays(row) > 0 or not _has(row, "fraction")
        cells = [row.cell(c) for c in row.filled if _content(row.cell(c)) != "text"]
        if not below or not all(map(str.isdecimal, cells)):
            return False
        steps, count = [int(cell) for cell in cells], len(cells)
        if not steps:
            return bool(spare) and all(self._is_new(row, c) for c in row.filled)
        series = [cell.strip() for cell in row.cells] in ([["", "0"], ["0"]] if spare else [["", "0"]])
        if series or (count > 1 and steps in (list(range(count)), list(range(1, count + 1)))):
            return True
        # Joined frames each count from 0, and scikit-learn's classes may be any numbers.
        joined = all(step in (0, last + 1) for last, step in zip([-1, *steps], steps, strict=False))
        joined = joined and 2 * max(steps) + 2 >= count + (count > 2)
        fractions = all(_has(other, "fraction") for other in below)
        return fractions and (joined or len(set(steps)) == count < max(steps))

    def _best(self, first: int) -> Row | None:
        """A title is narrow or stands apart. Units, or a group's name above its columns, repeat."""
        ranks, start = {}, self.rows[first].line - first if self.rows[first:] else None
        for place, row in enumerate(self.rows[:first]):
            if remark := row.is_remark:  # NumPy's savetxt writes its header as a comment
                head = [] if len(row.cells) > self.cells else [row.cell(0).removeprefix("# ")]
                row = Row(row.line, head + row.cells[1:])
            block, filled, cells = row.line - place, len(row.filled), len(row.cells)
            touches = not remark and block == start
            # R gives its row names no heading, and pandas an empty one.
            short = touches and place == first - 1 and cells == self.width - 1
            exact = cells == self.cells or (touches and cells >= self.width)
            if short or (exact and (2 * filled > self.width or (self.width, row.filled) == (2, [1]))):
                known, variety = not self.known.isdisjoint(map(heading, row.cells)), len({*row.cells} - {""})
                ranks[known, not remark, variety, _has(row, "text"), block, -place if cells > 1 else 0] = row
        return ranks[max(ranks)] if ranks else None

    def is_example(self, row: Row) -> bool:
        """Below the header, all but comments and the header again."""
        if self.header and row.cells == self.header.cells:
            return not _has(row, "text") and not _has(self.rows[-1], "fraction")
        return not row.is_remark or self._fits(row)
