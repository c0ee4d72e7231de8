"""A reviewer's decisions about labels, applied to a run. The user's own files stay as they are."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxcore.columns import folded
from jaxcore.data.classes import class_finder, indices_in
from jaxcore.data.examples import SetAside
from jaxcore.data.images.sources import name_matcher
from jaxcore.data.run import Run
from jaxcore.data.source import Source
from jaxcore.data.tables.headings import LABEL_HEADERS, NAME_HEADERS, find_column
from jaxcore.data.tables.table import Frame, read_table
from jaxcore.errors import InputError

NEW_LABEL = ("correction", "corrected", "correctedlabel", "newlabel", "correctlabel")
DROP = {"drop", "dropped", "remove", "delete", "exclude"}
KEEP, CHANGE = {"keep", "kept"}, {"", "relabel", "change"}


def _cells(table: Frame, column: int | None) -> list[str]:
    return [""] * len(table.texts(0)) if column is None else table.texts(column)


def _decisions(path: Path, source: Source, run: Run) -> dict[str, int | None]:
    """By an example's name: its label, or None to drop it."""
    every = [*run.row_names, *(run.head_part.row_names if run.head_part else ())]
    match, is_class = name_matcher(every), class_finder(run.classes)
    table = read_table(path, Source(path, encoding=source.encoding), lambda row, _: None)
    name, label, action = (
        find_column(table.titles, headings)
        for headings in (NAME_HEADERS, (*NEW_LABEL, *LABEL_HEADERS), ("decision", "action"))
    )
    if name is None or label is None:
        raise InputError(f"{path} needs a header with the columns name and label, as the Fix page saves it.")
    found: dict[str, int | None] = {}
    rows = zip(*(_cells(table, column) for column in (name, label, action)), strict=True)
    for row, (text, new, decision) in enumerate(rows):
        # A CSV puts ' before text that a spreadsheet would take for a formula.
        names, where = match(text) or match(text.removeprefix("'")), table.where(row)
        new = new if is_class(new) else new.removeprefix("'")
        if len(names) != 1:
            raise InputError(
                f"{where}: {'several examples are' if names else 'no example is'} called {text!r}."
            )
        if folded(decision) not in DROP | KEEP | CHANGE:
            raise InputError(f"{where}: the decision must be keep, relabel or drop, not {decision!r}.")
        if folded(decision) in DROP or (folded(new) in DROP and not is_class(new)):
            choice = None
        elif folded(decision) in KEEP or (not new and find_column(table.titles, NEW_LABEL) is not None):
            continue
        else:
            choice = int(indices_in(run.classes, [new], [where], source.label_base)[0])
        if found.setdefault(names[0], choice) != choice:
            raise InputError(f"{where}: an earlier row decides otherwise about {text}.")
    return found


def corrected(run: Run, path: Path, source: Source) -> tuple[Run, list[int]]:
    """The run with its new labels and a record of what is dropped, and the rows that are not."""
    decisions, labels, dropped, kept = _decisions(path, source, run), run.labels.copy(), [], []
    for row, name in enumerate(run.row_names):
        if (label := decisions.get(name, labels[row])) is None:
            image = run.images[row] if run.images else None
            dropped.append(SetAside(name, int(labels[row]), image, "dropped", name, image))
        else:
            labels[row] = label
            kept.append(row)
    changed = int(np.count_nonzero(labels != run.labels))
    return replace(run, labels=labels, relabelled=changed, set_aside=(*run.set_aside, *dropped)), kept
