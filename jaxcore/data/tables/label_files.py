"""Labels from a table of file and label, from a plain list, or from the ILSVRC2012 devkit."""

import io
import re
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from jaxcore.data.classes import WORDNET_ID
from jaxcore.data.images.sources import is_image_name
from jaxcore.data.tables.text import LABEL_HEADERS, NAME_HEADERS, Row, find_column, read_rows, whole_number
from jaxcore.errors import InputError

DEVKIT_LABELS = "ILSVRC2012_validation_ground_truth.txt"


class Entry(NamedTuple):
    line: int
    name: str
    label: str


def _devkit_files(path: Path) -> list[bytes]:
    wanted, found = ("meta.mat", DEVKIT_LABELS), {}
    if path.is_dir() or path.name in wanted:
        folder = path if path.is_dir() else path.parent
        files = (file for name in wanted for file in (folder / name, *folder.glob(f"**/data/{name}")))
        found = {file.name: file.read_bytes() for file in files if file.is_file()}
    else:
        with tarfile.open(path) as archive:
            for member in archive:
                if Path(member.name).name in wanted and (file := archive.extractfile(member)):
                    found[Path(member.name).name] = file.read()
    if len(found) < len(wanted):
        raise InputError(
            f"{path}: the devkit needs both {' and '.join(wanted)}, as its ids are not the model's."
        )
    return [found[name] for name in wanted]


def _devkit_entries(path: Path) -> list[Entry]:
    """The devkit's class ids count from 1 and are not in WordNet order; `meta.mat` maps them."""
    from scipy.io import loadmat, matlab

    try:
        meta, truth = _devkit_files(path)
        synsets = loadmat(io.BytesIO(meta), squeeze_me=True)["synsets"]
        wordnet = {int(synset["ILSVRC2012_ID"]): str(synset["WNID"]) for synset in synsets}
        return [Entry(i, f"ILSVRC2012_val_{i:08d}", wordnet[int(n)]) for i, n in enumerate(truth.split(), 1)]
    except InputError:
        raise
    except (tarfile.TarError, EOFError, matlab.MatReadError, ValueError, KeyError) as error:
        raise InputError(f"{path} is not the ILSVRC2012 devkit, or is damaged ({error!r}).") from error


def is_devkit(path: Path) -> bool:
    return (
        path.is_dir()
        or path.name in (DEVKIT_LABELS, "meta.mat")
        or path.name.endswith((".tar", ".gz", ".tgz"))
    )


def _entries(path: Path, rows: list[Row], header: Row | None, name: int | None, label: int) -> list[Entry]:
    entries, width = [], max(len((header or rows[0]).cells), len(rows[0].cells))
    for row in rows:
        if header and row.cells == header.cells:
            continue
        if not row.cell(label) or (name is not None and not row.cell(name)) or len(row.cells) > width:
            cause = (
                "has more cells than the first row" if len(row.cells) > width else "lacks a file or a label"
            )
            raise InputError(f"{path}, line {row.line} {cause}: {' | '.join(row.cells)[:80]!r}.")
        # Kaggle follows each WordNet id with its boxes.
        boxed = re.match(rf"({WORDNET_ID.pattern}) \d", row.cell(label))
        entries.append(
            Entry(row.line, "" if name is None else row.cell(name), boxed[1] if boxed else row.cell(label))
        )
    return entries


def _header_place(rows: list[Row]) -> int | None:
    """Where the header is among the first rows, under any title."""
    places = [i for i, row in enumerate(rows[:20]) if find_column(row.cells, LABEL_HEADERS) is not None]
    # A title can be "Labels", but then a wider header follows.
    return max(places, key=lambda place: (len(rows[place].filled), -place), default=None)


def _other_column(path: Path, row: Row, name: int) -> int:
    others = [column for column in row.filled if column != name]
    if not others:
        raise InputError(f"{path}, line {row.line} has a file but no label.")
    if len(others) > 1:
        raise InputError(
            f"{path}, line {row.line}: cannot tell which of {len(row.filled)} columns is the label. "
            "Add a header that calls it 'label'."
        )
    return others[0]


def read_label_table(path: Path, match: Callable[[str], list[str]]) -> list[Entry]:
    """A file and a label a row. `match` says which images a cell could name."""
    if is_devkit(path):
        return _devkit_entries(path)
    rows = list(read_rows(path))

    def file_columns(row: Row) -> list[int]:
        with_suffix = [column for column in row.filled if is_image_name(row.cells[column])]
        return with_suffix or [column for column in row.filled if match(row.cells[column])]

    first = next((place for place, row in enumerate(rows) if file_columns(row)), None)
    if first is None:
        raise InputError(f"{path}: no row names one of the images. Each row needs a file and a label.")
    names, place = file_columns(rows[first]), _header_place(rows[:first])
    if place is None or len(rows[place].filled) < 2:
        return _entries(path, rows[first:], None, names[0], _other_column(path, rows[first], names[0]))
    header = rows[place]
    label, named = find_column(header.cells, LABEL_HEADERS) or 0, find_column(header.cells, NAME_HEADERS)
    return _entries(path, rows[place + 1 :], header, named if named in names else names[0], label)


def read_label_list(path: Path, count: int) -> list[Entry]:
    """Labels for `count` rows of logits: one a line, or a table that may name each row too."""
    if is_devkit(path):
        return _devkit_entries(path)
    rows = list(read_rows(path))
    words = [row.cells for row in rows[len(rows) // 2 :]]
    # Spaces part columns only after a file name or before a number; otherwise they are part of a label.
    if not all(
        len(cells) == 2 and (is_image_name(cells[0]) or whole_number(cells[1]) is not None) for cells in words
    ):
        spaced, rows = rows, list(read_rows(path, "\t;,|"))
        if len(spaced) == 1 and len(spaced[0].cells) == count:
            return [Entry(spaced[0].line, "", cell) for cell in spaced[0].cells]
    place = _header_place(rows[: max(len(rows) - count, 1)])
    if place is not None and rows[place + 1 :] and len(rows) != count:
        cells = rows[place].cells
        label = find_column(cells, LABEL_HEADERS) or 0
        return _entries(path, rows[place + 1 :], rows[place], find_column(cells, NAME_HEADERS), label)
    if not rows:
        raise InputError(f"{path} holds no labels.")
    numeric = whole_number(rows[-1].cells[-1]) is not None
    while len(rows) > count and numeric and whole_number(rows[0].cells[-1]) is None:
        rows = rows[1:]
    columns = rows[0].filled
    if len(columns) == 1:
        return _entries(path, rows, None, None, columns[0])
    return _entries(path, rows, None, columns[0], _other_column(path, rows[0], columns[0]))
