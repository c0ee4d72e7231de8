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
from jaxcore.data.schema.lists import class_and_count_columns
from jaxcore.data.schema.splits import split_named
from jaxcore.data.source import Source
from jaxcore.data.tables.table import TABLE_SUFFIXES, read_table
from jaxcore.data.tables.text import number, suffix
from jaxcore.errors import InputError, first_few

# Digits in groups of three, as in 1,200 or 1 200 000.
GROUPED = re.compile(r"[1-9]\d{0,2}([,.'’\s])\d{3}(?:\1\d{3})*")


class ClassCounts(NamedTuple):
    """Counts as they were given, before the model's classes are known."""

    origin: str
    counts: Sequence[float]
    names: Sequence[str] | None = None  # or else they are in the order of the outputs
    places: Sequence[str] = ()  # where each was written
    base: int | None = None

    def _by_class(self, classes: Classes) -> Float[np.ndarray, " k"]:
        """The count of each class, which is NaN for one that is not listed."""
        if self.names is None:
            if len(self.counts) != len(classes.names):
                raise InputError(
                    f"{self.origin} has {len(self.counts):,} counts for {len(classes.names):,} classes."
                )
            return np.array(self.counts, float)
        counts = np.full(len(classes.names), np.nan)
        for row, label in enumerate(to_indices(self.names, classes, self._where, self.base)):
            if not np.isnan(counts[label]):
                raise InputError(f"{self._where(row)}: {classes.titles[label]} has a count already.")
            counts[label] = self.counts[row]
        return counts

    def _where(self, row: int) -> str:
        return self.places[row] if self.places else self.origin

    def of(
        self, classes: Classes, outputs: Classes | None = None, columns: Sequence[int] | None = None
    ) -> Float[np.ndarray, " k"]:
        """One count a class. If the classes are `columns` of a model's `outputs`, either may be listed."""
        counts = None
        if outputs and columns and len(self.counts) == len(columns):
            with suppress(InputError):
                counts = self._by_class(classes)
        if counts is None:
            counts = self._by_class(outputs)[[*columns]] if outputs and columns else self._by_class(classes)
        if absent := [classes.titles[label] for label in np.flatnonzero(~(counts > 0))]:
            raise InputError(
                f"{self.origin} gives no training example to {first_few(absent, 5)}. "
                "Every class needs a count above 0, as PAS divides by it."
            )
        return counts


def _count(cell: str, where: str) -> float:
    """Read a count, of which 1,200 and 1.200 are both 1200. A share, such as 0.125, serves as well."""
    value = number(re.sub(r"\D", "", cell) if GROUPED.fullmatch(cell) else cell)
    if value is None or not 0 <= value < math.inf:
        raise InputError(f"{where}: {cell!r} is not a count of examples.")
    return value


def _from_table(path: Path, source: Source) -> ClassCounts:
    table = read_table(path, source)
    names, cells = map(table.texts, class_and_count_columns(table))
    places = [table.where(row) for row in range(len(names))]
    counts = list(map(_count, cells, places))
    if any(count % 1 for count in counts):  # then 1.250 is no whole number either
        counts = [number(cell) or count for cell, count in zip(cells, counts, strict=True)]
    named_total = names[-1].lower().strip(" .:()") in ("total", "sum", "all")
    totalled = named_total and math.isclose(counts[-1], sum(counts[:-1]))
    rows = slice(-1 if totalled else None)
    return ClassCounts(str(path), counts[rows], names[rows], places[rows], source.label_base)


def class_counts_from(given: Any, encoding: str | None = None, base: int | None = None) -> ClassCounts:
    """From a table of class and count, a folder or archive of class folders, a mapping, or an array."""
    if isinstance(given, ClassCounts):
        return given
    if isinstance(given, str | PathLike):
        path = Path(given)
        source = Source(path, encoding=encoding, label_base=base)
        if path.is_file() and suffix(path) in (*TABLE_SUFFIXES, ".xlsx", ".xls", ".json", ".npy"):
            return _from_table(path, source)
        listed = labelled_images(source)
        training = [row for row, part in enumerate(listed.parts) if split_named(part) == "training"]
        by_folder = Counter((listed.take(training) if training else listed).labels)
        return ClassCounts(str(path), list(by_folder.values()), list(by_folder), base=base)
    named = dict(given.items()) if hasattr(given, "items") else None
    counts = as_numbers("class_counts", given if named is None else list(named.values())).astype(float)
    if counts.ndim != 1 or not ((counts >= 0) & (counts < np.inf)).all():
        raise InputError("class_counts must hold one finite number for each class, and none negative.")
    return ClassCounts(
        "class_counts", counts.tolist(), None if named is None else list(map(str, named)), base=base
    )
