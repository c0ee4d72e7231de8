"""How many examples of each class a model was trained on."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxcore.arrays import as_numbers
from jaxcore.data.classes import Classes, to_indices
from jaxcore.data.listing import labelled_images
from jaxcore.data.schema.headings import LABEL_HEADERS, find_column, heading
from jaxcore.data.source import Source
from jaxcore.data.tables.table import Frame, read_table
from jaxcore.data.tables.text import TEXT_SUFFIXES, number, suffix
from jaxcore.errors import InputError, first_few

COUNT_HEADERS = ("count", "counts", "n", "freq", "frequency", "examples", "images", "samples", "train")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, ".parquet", ".pq")
GROUPED = re.compile(r"[1-9]\d{0,2}([,.'’\s])\d{3}(?:\1\d{3})*")


class ClassCounts(NamedTuple):
    """Counts as they were given, before the model's classes are known."""

    origin: str
    counts: Sequence[float]
    names: Sequence[str] | None = None  # or else they are in the order of the outputs
    places: Sequence[str] = ()  # where each was written
    base: int | None = None

    def _by_class(self, classes: Classes) -> Float[np.ndarray, " k"]:
        """NaN for a class that is not listed."""
        if self.names is None:
            if len(self.counts) != len(classes.names):
                raise InputError(
                    f"{self.origin} has {len(self.counts):,} counts for {len(classes.names):,} classes."
                )
            return np.array(self.counts, float)
        found = np.full(len(classes.names), np.nan)
        for row, label in enumerate(to_indices(self.names, classes, self._where, self.base)):
            if not np.isnan(found[label]):
                raise InputError(f"{self._where(row)}: {classes.titles[label]} has a count already.")
            found[label] = self.counts[row]
        return found

    def _where(self, row: int) -> str:
        return self.places[row] if self.places else self.origin

    def of(
        self, classes: Classes, outputs: Classes | None = None, columns: Sequence[int] | None = None
    ) -> Float[np.ndarray, " k"]:
        """One count a class. If the classes are `columns` of a model's `outputs`, either may be listed."""
        found = None
        if outputs and columns and len(self.counts) == len(columns):
            with suppress(InputError):
                found = self._by_class(classes)
        if found is None:
            found = self._by_class(outputs)[list(columns)] if outputs and columns else self._by_class(classes)
        if absent := [classes.titles[y] for y in np.flatnonzero(~(found > 0))]:
            raise InputError(
                f"{self.origin} gives no training example to {first_few(absent, 5)}. "
                "Every class needs a count above 0, as PAS divides by it."
            )
        return found


def _count(cell: str, where: str) -> float:
    """Examples come whole, so 1,200 and 1.200 are both 1200. A share, such as 0.125, serves as well."""
    value = number(re.sub(r"\D", "", cell) if GROUPED.fullmatch(cell) else cell)
    if value is None or not 0 <= value < math.inf:
        raise InputError(f"{where}: {cell!r} is not a count of examples.")
    return value


def _columns(table: Frame) -> tuple[int, int]:
    """Those of the class and of the count: by their headings, or else the only two."""
    filled = [column for column, cells in enumerate(table.sample) if any(cells)]
    count = find_column(table.titles, COUNT_HEADERS)
    label = find_column(table.titles, (*LABEL_HEADERS, "name", "species"))
    if len(filled) == 2:
        if count is None:
            swapped = label == filled[1] or (label is None and table.sorts[filled[1]] == "text")
            count = filled[0 if swapped else 1]
        label = next(column for column in filled if column != count)
    if label is None or count is None:
        raise InputError(
            f"{table.origin} must have just a class and a count in each row, or columns headed so. "
            f"It has {first_few([table.titles[column] for column in filled], 5)}."
        )
    return label, count


def _from_table(path: Path, how: Source) -> ClassCounts:
    table = read_table(path, how)
    names, cells = map(table.texts, _columns(table))
    places = [table.where(row) for row in range(len(names))]
    counts = list(map(_count, cells, places))
    if any(count % 1 for count in counts):  # then 1.250 is no whole number either
        counts = [number(cell) or count for cell, count in zip(cells, counts, strict=True)]
    totalled = heading(names[-1]) in ("total", "sum", "all") and math.isclose(counts[-1], sum(counts[:-1]))
    rows = slice(-1 if totalled else None)
    return ClassCounts(str(path), counts[rows], names[rows], places[rows], how.label_base)


def class_counts_from(given: Any, encoding: str | None = None, base: int | None = None) -> ClassCounts:
    """From a table of class and count, a folder or archive of class folders, a mapping, or an array."""
    if isinstance(given, ClassCounts):
        return given
    if isinstance(given, str | PathLike):
        how = Source(path := Path(given), encoding=encoding, label_base=base)
        if path.is_file() and suffix(path) in (*TABLE_SUFFIXES, ".xlsx", ".xls", ".json", ".npy"):
            return _from_table(path, how)
        found = Counter(one.label for one in labelled_images(path, None, how))
        return ClassCounts(str(path), list(found.values()), list(found), base=base)
    named = dict(given.items()) if hasattr(given, "items") else None
    counts = as_numbers("class_counts", given if named is None else list(named.values())).astype(float)
    if counts.ndim != 1 or not ((counts >= 0) & (counts < np.inf)).all():
        raise InputError("class_counts must hold one finite number for each class, and none negative.")
    return ClassCounts(
        "class_counts", counts.tolist(), None if named is None else list(map(str, named)), base=base
    )
