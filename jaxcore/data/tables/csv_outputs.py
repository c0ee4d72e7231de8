"""A classifier's outputs as a table of text: a row per example, and a column per class."""

import re
from collections import Counter
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxcore.arrays import check_shape
from jaxcore.data.images.sources import is_image_name
from jaxcore.data.tables.array_files import Outputs
from jaxcore.data.tables.text import (
    LABEL_HEADERS,
    NAME_HEADERS,
    Row,
    find_column,
    heading,
    read_rows,
    whole_number,
)
from jaxcore.errors import InputError

SAMPLE_ROWS = 200
# Columns that often sit beside the outputs, and are not classes.
EXTRAS = {
    "pred",
    "prediction",
    "predicted",
    "predictedlabel",
    "predictedclass",
    "ypred",
    "confidence",
    "correct",
}


class Layout(NamedTuple):
    values: list[int]
    label: int | None
    name: int | None
    class_names: list[str] | None


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def _numeric(row: Row) -> int:
    return sum(_number(cell) is not None for cell in row.cells)


def _is_header(row: Row, below: list[Row]) -> bool:
    """A row of numbers is still a header if it names a known column, or just counts the columns."""
    if (
        find_column(row.cells[:2] + row.cells[-2:], [h for h in LABEL_HEADERS + NAME_HEADERS if h != "y"])
        is not None
    ):
        return not any(row.cells[0] == other.cells[0] or row.cells[-1] == other.cells[-1] for other in below)
    cells = [cell for cell in row.cells if cell]
    return any(cells == [str(number + base) for number in range(len(cells))] for base in (0, 1)) and bool(
        below
    )


def _class_order(titles: list[str]) -> tuple[list[int], list[str] | None]:
    """The columns in class order, and the classes' names unless the headings only number them."""
    parts = [re.fullmatch(r"(\D*)(\d+)\D*", title) for title in titles]
    numbers = [int(part[2]) for part in parts if part]
    counted = len(numbers) == len(titles) and sorted(numbers) == list(range(min(numbers), max(numbers) + 1))
    if counted and min(numbers) <= 1 and len({heading(part[1]) for part in parts if part}) == 1:
        # Bare numbers that start at 1 say what the labels count from.
        bare = min(numbers) == 1 and all(title.isdigit() for title in titles)
        return np.argsort(numbers).tolist(), [str(number) for number in sorted(numbers)] if bare else None
    prefix = re.match(r"(?i)(p|probs?|proba|probability|logits?|scores?|class)[_ :.-]", titles[0])
    shared = prefix.end() if prefix and all(title.startswith(prefix[0]) for title in titles) else 0
    return list(range(len(titles))), [title[shared:] for title in titles]


def _layout(path: Path, header: Row | None, body: list[Row], find_label: bool) -> Layout:
    width = max(len(row.cells) for row in [body[0], header or body[0]])
    cells = {column: [row.cell(column) for row in body] for column in range(width)}
    columns = [column for column in range(width) if any(cells[column]) or (header and header.cell(column))]
    text = [c for c in columns if 2 * sum(_number(cell) is None for cell in cells[c]) > len(body)]
    whole = [c for c in columns if all(whole_number(cell) is not None for cell in cells[c])]
    # A class may be called "target" or "file": its column holds fractions.
    titles = [header.cell(c) if header and (c in text or c in whole) else "" for c in range(width)]
    label, name = find_column(titles, LABEL_HEADERS), find_column(titles, NAME_HEADERS)
    name = next((c for c in text if is_image_name(cells[c][0])), name)
    if header:
        # pandas writes its index under an empty heading.
        beside = {*LABEL_HEADERS, *NAME_HEADERS, *EXTRAS, "", "unnamed0"}
        spare = [c for c in text + whole if heading(header.cell(c)) in beside]
        columns = [c for c in columns if c not in spare and heading(header.cell(c)) != "confidence"]
    columns = [c for c in columns if c not in (label, name)]
    if label is None and (find_label or not header):
        guesses = [c for c in columns if c in text] or [c for c in columns[:1] + columns[-1:] if c in whole]
        if len(guesses) == 1 and (guesses[0] in text or len(whole) == 1):
            label = guesses[0]
        elif guesses and find_label:
            raise InputError(
                f"{path}: cannot tell which column is the label. Add a header that calls it 'label'."
            )
    values = [c for c in columns if c != label and not (header and c in text and _is_note(cells[c]))]
    if len(values) < 2:
        raise InputError(f"{path} needs a column of numbers for each class, and two or more classes.")
    if header is None:
        return Layout(values, label, name, None)
    order, class_names = _class_order([header.cell(column) for column in values])
    return Layout([values[place] for place in order], label, name, class_names)


def _is_note(cells: list[str]) -> bool:
    """Whether a column is words, rather than numbers in a spelling that must be refused."""
    return not any(re.fullmatch(r"\W*\d[\d\W]*", cell) for cell in cells)


def _values(path: Path, row: Row, columns: list[int], width: int) -> Float[np.ndarray, " k"]:
    if len(row.cells) > width:
        raise InputError(
            f"{path}, line {row.line} has {len(row.cells)} cells, but the table has {width} columns."
        )
    cells = [row.cell(column) for column in columns]
    try:
        return np.array(cells, float)
    except ValueError:
        numbers = [_number(cell) for cell in cells]
    if None in numbers:
        place = numbers.index(None)
        raise InputError(
            f"{path}, line {row.line}, column {columns[place] + 1}: {cells[place]!r} is not a number."
        )
    return np.array(numbers)


def read_csv_outputs(path: Path, find_label: bool) -> Outputs:
    """With `find_label`, a column that no header names may be the label, if only one can be."""
    rows = read_rows(path)
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample or max(map(_numeric, sample)) < 2:
        raise InputError(f"{path} holds no rows of numbers.")
    usual = Counter(count for row in sample if (count := _numeric(row)) >= 2).most_common(1)[0][0]
    first = next(
        i
        for i, row in enumerate(sample)
        if _numeric(row) >= max(2, usual - 1) or _numeric(row) > 0.6 * len(row.cells) > 1
    )
    first += _is_header(sample[first], sample[first + 1 :])
    if first == len(sample):
        raise InputError(f"{path} has a header, but no rows.")
    header = (
        sample[first - 1]
        if first and len(sample[first - 1].filled) >= len(sample[first].filled) - 1
        else None
    )
    if (
        header
        and _numeric(header)
        and not _is_header(header, sample[first:])
        and any("." in c for c in header.cells if _number(c))
    ):
        header, first = None, first - 1
    body = [row for row in sample[first:] if not header or row.cells != header.cells]
    layout = _layout(path, header, body, find_label)
    width = max(len(row.cells) for row in [*body[:1], header or body[0]])
    values, kept = [], []
    for row in chain(body, rows):
        if header is None or row.cells != header.cells:
            values.append(_values(path, row, layout.values, width))
            check_shape((len(values), len(layout.values)), f"The rows of {path}")
            kept.append((row.line, *("" if c is None else row.cell(c) for c in (layout.label, layout.name))))
    lines, labels, names = map(list, zip(*kept, strict=True))
    labelled, named = layout.label is not None, layout.name is not None
    return Outputs(
        np.stack(values), labels if labelled else None, names if named else None, layout.class_names, lines
    )
