"""What a file of outputs or of labels holds, before its labels and its kind of values are understood."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxcore.arrays import as_numbers
from jaxcore.data.schema.roles import Schema
from jaxcore.errors import InputError

MULTI_LABEL = (
    "Multi-label outputs, where an example may have several classes, are audited one class at a time: "
    "save that class's column alone, with labels of 1 where it is present and 0 elsewhere."
)
TRANSPOSED = " If it is transposed, save a row for each example."


def row_place(lines: list[int] | None, row: int) -> str:
    """Where a row is, for a message: its line in a text file, or else its number."""
    return f"line {lines[row]}" if lines else f"row {row}"


class Labels(NamedTuple):
    """Labels that are kept apart from the outputs or the images."""

    origin: object  # the file, or what to call an array in messages
    labels: list[str]
    names: list[str] | None = None
    lines: list[int] | None = None  # of each row, in a text file
    meta: Mapping[str, list[str]] = {}
    schema: Schema = ()  # the columns of the labels and the names

    def where(self, row: int) -> str:
        """The file, with the row's line if it has one."""
        return f"{self.origin}, line {self.lines[row]}" if self.lines else str(self.origin)


class Outputs(NamedTuple):
    origin: object
    values: np.ndarray
    labels: list[str] | None = None
    names: list[str] | None = None
    class_names: list[str] | None = None  # for a single column, the name in its heading
    lines: list[int] | None = None
    meta: Mapping[str, list[str]] = {}
    schema: Schema = ()  # this file's columns of the outputs, the labels and the names
    file_order: list[int] | None = None  # the class of each column as the file had them, if they were moved
    label_file: Labels | None = None  # where the labels came from, if not from this file

    @property
    def label_origin(self) -> object:
        return (self.label_file or self).origin

    def where_label(self, row: int) -> str:
        """Where a row's label was written, for a message."""
        return f"{self.label_origin}, {row_place((self.label_file or self).lines, row)}"


def as_texts(what: str, values: Any) -> list[str]:
    """A flat list as text. Rows that are one-hot give the place of their 1."""
    array = as_numbers(what, values) if hasattr(values, "detach") else np.asarray(values)
    if array.ndim == 2 and 1 in array.shape:
        array = array.ravel()
    elif array.ndim == 2 and array.dtype.kind in "biuf" and np.isin(array, (0, 1)).all():
        if (array.sum(axis=1) > 1).any():
            raise InputError(f"Some rows of {what} name several classes. {MULTI_LABEL}")
        array = array.argmax(axis=1) if (array.sum(axis=1) == 1).all() else array
    if array.ndim != 1:
        raise InputError(f"{what} must be a flat list, or one-hot rows, not shape {array.shape}.")
    array = array.astype(int) if array.dtype == bool else array
    items = ("" if item is None else item for item in array.tolist())
    return [(item.decode() if isinstance(item, bytes) else str(item)).strip() for item in items]
