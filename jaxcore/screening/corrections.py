"""A reviewer's decisions about labels, applied to a run. The user's own files stay as they are."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from jaxcore.columns import folded
from jaxcore.data.classes import class_finder, indices_in
from jaxcore.data.examples import SetAside
from jaxcore.data.images.sources import name_matcher
from jaxcore.data.run import Run
from jaxcore.data.schema.lists import CHANGE, DROP, KEEP, LabelColumn, decisions_in, names_in, new_labels_in
from jaxcore.data.source import Source
from jaxcore.data.tables.table import Frame, read_table
from jaxcore.errors import InputError
from jaxcore.findings import note


def _named_examples(table: Frame, run: Run) -> tuple[int, list[str]]:
    """The table's column of names, and the example that each of its rows means."""
    match = name_matcher([*run.row_names, *(run.head_part.row_names if run.head_part else ())])

    def meant(text: str) -> list[str]:
        # A CSV puts ' before text that a spreadsheet would take for a formula.
        return match(text) or match(text.removeprefix("'"))

    column = names_in(table, lambda text: bool(meant(text)))
    if column is None:
        raise InputError(f"{table.origin} needs the columns name and label, as the Fix page saves it.")
    names = []
    for row, text in enumerate(table.texts(column)):
        if len(found := meant(text)) != 1:
            raise InputError(
                f"{table.where(row)}: {'several examples are' if found else 'no example is'} called {text!r}."
            )
        names.append(found[0])
    return column, names


def _decisions(path: Path, source: Source, run: Run) -> dict[str, int | None]:
    """By an example's name: its new label, or None to drop it."""
    table = read_table(path, Source(path, encoding=source.encoding), lambda row, _: None)
    name_column, names = _named_examples(table, run)
    is_class = class_finder(run.classes)
    now = dict(zip(run.row_names, run.labels.tolist(), strict=True))

    def label_of(text: str, where: str) -> int:
        text = text if is_class(text) else text.removeprefix("'")
        return int(indices_in(run.classes, [text], [where], source.label_base)[0])

    @cache
    def label_if_any(text: str) -> int | None:
        try:
            return label_of(text, "")
        except InputError:
            return None

    def compared(column: int) -> LabelColumn:
        cells = zip(names, map(label_if_any, table.texts(column)), strict=True)
        labels = [(name, label) for name, label in cells if label is not None]
        return LabelColumn(column, len(labels), sum(now.get(name, label) != label for name, label in labels))

    others = [column for column in range(len(table.titles)) if column != name_column and table.titles[column]]
    decision_column = decisions_in(table, [column for column in others if not compared(column).classes])
    candidates = [compared(column) for column in others if column != decision_column]
    label_column = new_labels_in(table, candidates, decided=decision_column is not None)
    if label_column is None and decision_column is None:
        raise InputError(f"{path} needs the columns name and label, as the Fix page saves it.")
    new_labels, decisions = (
        [""] * len(names) if column is None else table.texts(column)
        for column in (label_column, decision_column)
    )
    found: dict[str, int | None] = {}
    for row, (name, new, decision) in enumerate(zip(names, new_labels, map(folded, decisions), strict=True)):
        if decision not in DROP | KEEP | CHANGE | {""}:
            raise InputError(
                f"{table.where(row)}: the decision must be keep, relabel or drop, not {decision!r}."
            )
        if decision in DROP or (folded(new) in DROP and not is_class(new)):
            choice = None
        elif decision in KEEP or not (new or decision):
            continue
        else:
            choice = label_of(new, table.where(row))
        if found.setdefault(name, choice) != choice:
            raise InputError(f"{table.where(row)}: an earlier row decides otherwise about {name}.")
    if all(now.get(name, label) == label for name, label in found.items()):
        note(f"{path} changes no label, and drops no example.", path)
    return found


def corrected(run: Run, paths: Sequence[Path], source: Source) -> tuple[Run, list[int]]:
    """The run with its new labels and a record of what is dropped, and the rows that are not dropped.

    Where two files decide about one example, the later one stands.
    """
    decisions = {name: label for path in paths for name, label in _decisions(path, source, run).items()}
    labels = run.labels.copy()
    dropped = []
    kept = []
    for row, name in enumerate(run.row_names):
        if (label := decisions.get(name, labels[row])) is None:
            image = run.images[row] if run.images else None
            dropped.append(SetAside(name, int(labels[row]), image, "dropped", name, image))
        else:
            labels[row] = label
            kept.append(row)
    changed = tuple((run.row_names[row], int(labels[row])) for row in np.flatnonzero(labels != run.labels))
    return replace(run, labels=labels, relabelled=changed, set_aside=(*run.set_aside, *dropped)), kept
