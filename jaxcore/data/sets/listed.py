"""What every kind of data set is read as."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from jaxcore.columns import find_heading
from jaxcore.data.classes import Classes, class_finder, imagenet
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.schema.roles import Role, Schema, headings_with
from jaxcore.data.tables.text import whole_number
from jaxcore.errors import InputError

PARTS_HEADING = "split"


@dataclass(frozen=True)
class Listed:
    """Images with their labels as they were written. An image without a label has an empty one."""

    names: list[str]
    images: list[ImageFile]
    labels: list[str]
    places: list[str]  # where each label was written, for messages
    meta: Mapping[str, list[str]] = field(default_factory=dict)
    schema: Schema = ()
    parts: Sequence[str] = ()  # each image's split, if the data set comes in those
    classes: Classes | None = None  # where the data set lists them

    @property
    def has_label_column(self) -> bool:
        """Whether the labels come from a column, and not from folders."""
        return bool(headings_with(self.schema, Role.LABEL))

    @property
    def columns(self) -> dict[str, list[str]]:
        """The further columns, led by one of the `parts` if there are any."""
        if not self.parts:
            return dict(self.meta)
        taken = find_heading(self.meta, PARTS_HEADING)
        own = {f"{title} (column)" if title == taken else title: cells for title, cells in self.meta.items()}
        return {PARTS_HEADING: list(self.parts)} | own

    def take(self, rows: Sequence[int]) -> "Listed":
        """Only these rows, in this order."""
        per_row = ("names", "images", "labels", "places", "parts")
        taken: Any = {
            name: cells and [cells[row] for row in rows]
            for name, cells in vars(self).items()
            if name in per_row
        }
        meta = {title: [cells[row] for row in rows] for title, cells in self.meta.items()}
        return replace(self, **taken, meta=meta)

    def within(self, folder: str) -> "Listed":
        """With this before each name."""
        return replace(self, names=[f"{folder}/{name}" for name in self.names]) if folder else self

    def with_class_names(self, names: Sequence[str]) -> "Listed":
        """With names for the labels, which are indices into these."""
        classes = None if are_imagenets(names) else Classes(list(names))
        spelt = names if classes else imagenet().ids or ()
        return replace(self, labels=by_name(self.labels, spelt, self.places[0]), classes=classes)


def are_imagenets(names: Sequence[str]) -> bool:
    """Whether these are ImageNet's classes in their usual order. Lists of those differ in some wording."""
    if len(names) != len(imagenet().names):
        return False
    find = class_finder(imagenet())
    return sum(index in find(name) for index, name in enumerate(names)) > 0.75 * len(names)


def by_name(indices: list[str], names: Sequence[str], place: object) -> list[str]:
    """The `names` at these `indices`. Anything else, such as a word or −1, stays as it is."""
    spelling = {}
    for text in set(indices):
        number = whole_number(text)
        if number is not None and number >= len(names):
            raise InputError(f"{place} has the label {number}, but names only {len(names):,} classes.")
        spelling[text] = text if number is None or number < 0 else names[number]
    return [spelling[text] for text in indices]


def row_names(candidates: Sequence[list[str]], count: int) -> list[str]:
    """The first of the `candidates` that tells the rows apart, less the folders that all share."""
    for names in candidates:
        if all(names) and len(set(names)) == count:
            paths = [name.replace("\\", "/") for name in names]
            shared = posixpath.commonprefix(paths).rfind("/") + 1
            return [path[shared:] for path in paths]
    return [f"row {row}" for row in range(count)]


def joined(pieces: Sequence[Listed]) -> Listed:
    """The pieces end to end. A column that one of them lacks is blank there."""

    def cells(piece: Listed, title: str) -> list[str]:
        own = find_heading(piece.meta, title)
        return [""] * len(piece.names) if own is None else piece.meta[own]

    titles: list[str] = []
    for piece in pieces:
        titles += [title for title in piece.meta if find_heading(titles, title) is None]
    has_parts = any(piece.parts for piece in pieces)
    lists = [piece.classes for piece in pieces if piece.classes]
    return Listed(
        [name for piece in pieces for name in piece.names],
        [image for piece in pieces for image in piece.images],
        [label for piece in pieces for label in piece.labels],
        [place for piece in pieces for place in piece.places],
        {title: [cell for piece in pieces for cell in cells(piece, title)] for title in titles},
        tuple(dict.fromkeys(column for piece in pieces for column in piece.schema)),
        [part for piece in pieces for part in piece.parts or [""] * len(piece.names)] if has_parts else (),
        lists[0] if lists and all(set(one.names) <= set(lists[0].names) for one in lists) else None,
    )


def of_parts(parts: Mapping[str, Listed]) -> Listed:
    """A data set from its splits by name, each like a folder. One without splits has the name ""."""
    return joined(
        [
            replace(piece.within(part), parts=[part] * len(piece.names) if part else ())
            for part, piece in parts.items()
        ]
    )
