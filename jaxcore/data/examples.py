"""Examples and their labels, before any model has seen them."""

from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from jaxtyping import Bool, Int

from jaxcore.columns import find_heading
from jaxcore.data.classes import Classes
from jaxcore.data.images.sources import ImageFile
from jaxcore.errors import InputError, first_few

Some = TypeVar("Some", bound="Examples")


@dataclass(frozen=True, eq=False, kw_only=True)
class Examples:
    labels: Int[np.ndarray, " n"] | Any  # None for examples without labels
    classes: Classes
    names: list[str] | None = None
    images: list[ImageFile] | None = None
    digests: list[str] | None = None  # of the images' bytes when their logits were computed
    is_test: Bool[np.ndarray, " n"] | None = None  # where the user gave a test set
    meta: dict[str, list[str]] = field(default_factory=dict)  # further columns, such as patient or hospital
    about: dict[str, Any] = field(default_factory=dict)  # a title, and perhaps a description, for the site

    @property
    def count(self) -> int:
        return len(self.labels if self.names is None else self.names)

    @property
    def row_names(self) -> list[str]:
        if self.names:
            return self.names
        tests = 0 if self.is_test is None else int(self.is_test.sum())
        calibrating = [f"row {row}" for row in range(self.count - tests)]
        return calibrating + [f"test row {row}" for row in range(tests)]

    def column(self, name: str) -> list[str]:
        """One of `meta`, by its heading in any letter case."""
        if (found := find_heading(self.meta, name)) is None:
            there = f"There are: {first_few(list(self.meta), 12)}." if self.meta else "There are none."
            raise InputError(
                f"The examples have no column called {name}, beside their outputs, label and name. {there} "
                "Add it to the table of outputs or of --labels, or as an array of the .npz."
            )
        return self.meta[found]

    def take(self: Some, rows: list[int]) -> Some:
        def some(column: Any) -> Any:
            return (
                column[rows] if isinstance(column, np.ndarray) else column and [column[row] for row in rows]
            )

        per_row = ("labels", "names", "images", "digests", "is_test", "logits")
        columns = {name: some(column) for name, column in vars(self).items() if name in per_row}
        return replace(self, **columns, meta={name: some(column) for name, column in self.meta.items()})
