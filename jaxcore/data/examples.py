"""Examples and their labels, before any model has seen them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from jaxtyping import Bool, Float32, Int

from jaxcore.columns import find_heading
from jaxcore.data.classes import Classes
from jaxcore.data.images.measures import MEASURES
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.schema.roles import Schema
from jaxcore.errors import InputError, first_few

_Self = TypeVar("_Self", bound="Examples")
EVERY_COLUMN = "*"


@dataclass(frozen=True, eq=False, kw_only=True)
class Examples:
    labels: Int[np.ndarray, " n"] | Any  # None for examples without labels
    classes: Classes
    names: list[str] | None = None
    images: list[ImageFile] | None = None
    digests: list[str] | None = None  # of the images' bytes when their logits were computed
    is_test: Bool[np.ndarray, " n"] | None = None  # where the user gave a test set
    meta: dict[str, list[str]] = field(default_factory=dict)  # further columns, such as patient or hospital
    schema: Schema = ()  # the role of each column, once it is settled
    looks: np.ndarray | None = None  # a record of type `LOOK` for each picture
    copies: Int[np.ndarray, " n"] | None = None  # a number that copies share, once they are looked for
    no_units: tuple[str, ...] = ()  # the columns that the user has ruled out as units, or `EVERY_COLUMN`
    places: list[str] | None = None  # what rows without names were called before some were set aside
    edges: dict[str, list[float]] = field(default_factory=dict)  # numeric columns that are audited in ranges
    unknown: "Examples | None" = None  # of no known class, and not among the rows; with their own `classes`
    about: dict[str, Any] = field(default_factory=dict)  # a title, and perhaps a description, for the site

    @property
    def count(self) -> int:
        return len(self.labels if self.names is None else self.names)

    @cached_property
    def row_names(self) -> list[str]:
        """Each example's name; or without names, its place in the data as it was given."""
        if called := self.names or self.places:
            return called
        tests = 0 if self.is_test is None else int(self.is_test.sum())
        calibrating = [f"row {row}" for row in range(self.count - tests)]
        return calibrating + [f"test row {row}" for row in range(tests)]

    @property
    def row_images(self) -> Sequence[ImageFile | None]:
        return self.images or [None] * self.count

    @property
    def tested(self) -> Bool[np.ndarray, " n"]:
        """The rows of the user's own test set, of which there may be none."""
        return np.zeros(self.count, bool) if self.is_test is None else self.is_test

    @property
    def picture_digests(self) -> list[str] | None:
        """The digests of the pictures' files, where they are known. An unreadable one is empty."""
        return self.digests or (None if self.looks is None else self.looks["digest"].astype(str).tolist())

    @property
    def measures(self) -> dict[str, Float32[np.ndarray, " n"]]:
        """Each picture's brightness and so on, which is NaN if it cannot be read. Empty without pictures."""
        if (looks := self.looks) is None or not (read := looks["digest"] != b"").any():
            return {}
        return {name: np.where(read, looks[name], np.float32("nan")) for name in MEASURES}

    def column(self, name: str) -> list[str]:
        """One of `meta`, by its heading in any letter case."""
        if (heading := find_heading(self.meta, name)) is None:
            there = f"There are: {first_few(list(self.meta), 12)}." if self.meta else "There are none."
            raise InputError(
                f"The examples have no column called {name}, beside their outputs, label and name. {there} "
                "Add it to the table of outputs or of --labels, or as an array of the .npz."
            )
        return self.meta[heading]

    def take(self: _Self, rows: list[int]) -> _Self:
        """Only these rows, in this order."""

        def taken(column: Any) -> Any:
            if isinstance(column, np.ndarray):
                return column[rows]
            return column and [column[row] for row in rows]

        per_row = ("labels", "names", "images", "digests", "is_test", "logits", "looks", "copies", "places")
        columns = {name: taken(column) for name, column in vars(self).items() if name in per_row}
        return replace(self, **columns, meta={name: taken(column) for name, column in self.meta.items()})


# For a function that takes examples or a run, and gives the same.
Some = TypeVar("Some", bound=Examples)
