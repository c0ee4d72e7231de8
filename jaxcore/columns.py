"""Columns such as patient or hospital, as integers."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.errors import InputError

BLANK = "(blank)"
# How programs write a missing value. Among categories, NA may be North America, so there it is a value.
MISSING = (BLANK, "na", "n/a", "#n/a", "nan", "null")
NO_NUMBER = (*MISSING, "none", "?", "-", "unknown")
# Up to so many distinct numbers are each a category. Among more, this share of the cells may be no number.
FEW_NUMBERS = 12
ODD_SHARE = 0.05
DATE = re.compile(r"\d{4}-\d\d-\d\d")
EPOCH = datetime(1970, 1, 1)
THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


def folded(text: str) -> str:
    """Text without the differences of case and Unicode form that nobody means."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def find_heading(headings: Collection[str], name: str) -> str | None:
    """The heading that is spelt so, or else the first that differs only in case or Unicode form."""
    alike = (heading for heading in headings if folded(heading) == folded(name))
    return name if name in headings else next(alike, None)


def without_point_zero(cell: str) -> str:
    """17 for 17.0, which pandas writes for patient 17 once its column has a gap."""
    return cell[:-2] if cell.endswith(".0") and cell[:-2].lstrip("-").isdecimal() else cell


def _with_decimal_points(texts: list[str]) -> list[str]:
    """A column's numbers as Python writes them, where they are written as 1,200.5, 1.200,5 or 1 200,5."""
    texts = [re.sub(r"(?<=\d)[\s'’](?=\d{3}\b)", "", text) for text in texts]
    # Commas part thousands only if each one can, and some number has none or several.
    if not any("," in text for text in texts):
        return texts
    can_part = all(THOUSANDS.fullmatch(text) for text in texts if "," in text)
    if can_part and not all(re.fullmatch(r"nan|-?\d+,\d+", text) for text in texts):
        return [text.replace(",", "") for text in texts]
    return [re.sub(r"\.(?=\d{3}\b)", "", text).replace(",", ".") for text in texts]


def _days(text: str) -> float:
    """The days from 1970 to a date or time in ISO's form, in its own time zone."""
    return (datetime.fromisoformat(text).replace(tzinfo=None) - EPOCH) / timedelta(1)


class Column(NamedTuple):
    values: tuple[str, ...]  # distinct, and sorted
    codes: Int[np.ndarray, " n"]  # each row's place among them

    def codes_among(self, values: Sequence[str]) -> Int[np.ndarray, " n"]:
        """Each row's place among other values, or their number if it is not one of them."""
        places = {folded(value): place for place, value in enumerate(values)}
        return np.array([places.get(folded(value), len(values)) for value in self.values], int)[self.codes]

    def missing(self) -> Bool[np.ndarray, " n"]:
        """The rows without a value, in a column of units."""
        return np.array([value.casefold() in MISSING for value in self.values])[self.codes]

    @property
    def holds_dates(self) -> bool:
        """Whether nearly all of its values begin as 2025-01-31 does."""
        some = [
            value for value in self.values[:: len(self.values) // 50 + 1] if value.casefold() not in NO_NUMBER
        ]
        return sum(bool(DATE.match(value)) for value in some) > 0.9 * len(some)

    def numbers(self) -> Float[np.ndarray, " n"] | None:
        """Each row's value, with NaN for a blank; or None if the column holds text. A date counts in days.

        Among many numbers, a few cells that are none count as blank, so that one typo hides no weak range.

        >>> as_column("dose", ["<0.1", "12%", "NA", "3"], 4).numbers().tolist()
        [0.1, 12.0, nan, 3.0]
        """
        texts = ["nan" if value.casefold() in NO_NUMBER else value.strip("<>=≤≥~% ") for value in self.values]
        with suppress(ValueError):
            return np.array(texts, float)[self.codes]
        parse: Callable[[str], float] = _days if self.holds_dates else float
        numbers = np.full(len(texts), np.nan)
        odd = np.zeros(len(texts), bool)
        for place, text in enumerate(texts if parse is _days else _with_decimal_points(texts)):
            try:
                numbers[place] = np.nan if text == "nan" else parse(text)
            except ValueError:
                odd[place] = True
        if odd.any() and (odd[self.codes].mean() > ODD_SHARE or np.isfinite(numbers).sum() <= FEW_NUMBERS):
            return None
        return numbers[self.codes]

    def spelt(self, number: float) -> str:
        """One of its `numbers`, or a value between them, as the column would write it."""
        if self.holds_dates:
            return f"{EPOCH + timedelta(number):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
        return f"{number:.15g}" if number % 1 == 0 else f"{number:.{max(6, len(str(int(number))) + 2)}g}"


def _text(value: Any) -> str:
    text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
    return BLANK if value is None or text in ("", "nan", "<NA>") else without_point_zero(text)


def as_column(what: str, given: Any, rows: int) -> Column:
    """A value for each of the `rows`, as a `Column`. Case, Unicode form and outer spaces make no difference.

    >>> as_column("hospital", ["North", "south", "north ", 1.0, 1], 5)
    Column(values=('1', 'North', 'south'), codes=array([1, 2, 1, 0, 0]))
    >>> as_column("patient", ["Jos\u00e9", "Jose\u0301"], 2).codes.tolist()
    [0, 0]
    """
    if np.ndim(given) != 1 or len(given) != rows:
        raise InputError(f"{what} must hold one value for each of the {rows:,} rows.")
    cells = given.tolist() if hasattr(given, "tolist") else list(given)
    texts = {cell: _text(cell) for cell in dict.fromkeys(cells)}
    spellings = {folded(text): text for text in sorted(texts.values(), reverse=True)}
    places = {key: place for place, key in enumerate(sorted(spellings))}
    of_cell = {cell: places[folded(text)] for cell, text in texts.items()}
    return Column(tuple(spellings[key] for key in places), np.array([of_cell[cell] for cell in cells], int))


def as_units(what: str, given: Any, rows: int) -> Column:
    """As `as_column`, but a row without a value is refused."""
    column = as_column(what, given, rows)
    if (missing := column.missing()).any():
        row = missing.argmax()
        value = column.values[column.codes[row]]
        raise InputError(
            f"{what} is {'blank' if value == BLANK else value} in row {row}. Every example needs its unit."
        )
    return column
