"""Which column of an Arrow table holds the pictures, and whether those or its outputs are meant."""

import re
from collections.abc import Mapping

from jaxcore.data.schema.headings import find_column, output_families
from jaxcore.data.schema.roles import set_apart
from jaxcore.data.source import Source
from jaxcore.errors import InputError, first_few

PICTURE_HEADINGS = ("image", "img", "picture", "photo", "jpg", "jpeg", "png", "webp")
# As PyArrow prints them: plain bytes, or the record of bytes and path that `datasets` writes.
PICTURE_TYPE = re.compile(r"(large_)?binary$|struct<(path: \w+, )?bytes: (large_)?binary")
FRACTION_TYPE = re.compile(r"(half)?float|double")


def _of_pictures(types: Mapping[str, str]) -> list[str]:
    return [title for title in types if PICTURE_TYPE.match(types[title])]


def picture_column(origin: str, types: Mapping[str, str]) -> str:
    """The heading of the pictures, among columns of these `types`. Of several, it must be a usual one."""
    titles = _of_pictures(types)
    if not titles:
        raise InputError(f"{origin} has no column of pictures. It has {first_few(list(types), 8)}.")
    if (place := find_column(titles, PICTURE_HEADINGS) if titles[1:] else 0) is None:
        raise InputError(f"{origin} has pictures in {first_few(titles, 4)}. Call the column to audit image.")
    return titles[place]


def gives_outputs(types: Mapping[str, str], of_datasets: bool, source: Source) -> bool:
    """Whether a table with columns of these `types` is read for its outputs, and not for its pictures.

    In a table `of_datasets`, which is the library that wrote it, unheaded fractions are further columns.
    """
    if not _of_pictures(types) or source.outputs:
        return True
    apart = set_apart(list(types), source.roles)
    numbers = [
        title
        for place, title in enumerate(types)
        if FRACTION_TYPE.search(types[title]) and place not in apart
    ]
    if source.has_model or not numbers:
        return False
    are_many = len(numbers) > 1 or "list" in types[numbers[0]]
    return bool(output_families(numbers)) or source.kind != "auto" or (are_many and not of_datasets)
