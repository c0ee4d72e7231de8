"""A reviewer's decisions about labels, applied to a run. The user's own files stay as they are."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxcore.columns import folded
from jaxcore.data.classes import class_finder, indices_in
from jaxcore.data.images.sources import name_matcher
from jaxcore.data.run import Run, Why
from jaxcore.data.schema import lists
from jaxcore.data.schema.lists import DECISIONS, DROP, KEEP, LabelColumn
from jaxcore.data.source import Source
from jaxcore.data.tables.table import Frame, read_list
from jaxcore.errors import InputError

DROPPED = -1  # in place of a label
NEEDS_COLUMNS = "needs the columns name and label, as the Fix page saves it."


def _named_examples(table: Frame, run: Run) -> tuple[int, list[str]]:
    """The table's column of names, and the example that each of its rows means."""
    match = name_matcher([*run.row_names, *(run.head_part.row_names if run.head_part else ())])

    def meant(text: str) -> list[str]:
        # A CSV puts ' before text that a spreadsheet would take for a formula.
        return match(text) or match(text.removeprefix("'"))

    column = lists.names_in(table, meant)
    if column is None:
        raise InputError(f"{table.origin} {NEEDS_COLUMNS}")
    names = []
    for row, text in enumerate(table.texts(column)):
        if len(matches := meant(text)) != 1:
            how_many = "several examples are" if matches else "no example is"
            raise InputError(f"{table.where(row)}: {how_many} called {text!r}.")
        names.append(matches[0])
    return column, names


class _Corrections:
    """One table of corrections, beside the run that it is about."""

    def __init__(self, table: Frame, run: Run, base: int | None) -> None:
        self.table = table
        self.classes = run.classes
        self.base = base
        self.find_class = class_finder(run.classes)
        self.name_column, self.names = _named_examples(table, run)
        # The examples that fitted a head are not among these.
        self.current = dict(zip(run.row_names, run.labels.tolist(), strict=True))
        self.kept: set[str] = set()  # the names in the rows that say keep, once `labels` has read them

    def _label(self, text: str, where: str) -> int:
        """The label that a cell gives, which may be `DROPPED`."""
        if not self.find_class(text):
            if folded(text) in DROP:
                return DROPPED
            text = text.removeprefix("'")
        return int(indices_in(self.classes, [text], [where], self.base)[0])

    def _cells(self) -> tuple[list[str], list[str]]:
        """Each row's new label and its decision, as text. Either may be empty."""
        table = self.table

        @cache
        def label_if_any(text: str) -> int | None:
            try:
                return self._label(text, "")
            except InputError:
                return None

        def compared(column: int) -> LabelColumn:
            cells = zip(self.names, map(label_if_any, table.texts(column)), strict=True)
            changes = [self.current.get(name, label) != label for name, label in cells if label is not None]
            return LabelColumn(column, len(changes), sum(changes))

        others = [column for column, title in enumerate(table.titles) if title and column != self.name_column]
        classless = [column for column in others if not any(map(self.find_class, set(table.texts(column))))]
        decision = lists.decisions_in(table, classless)
        candidates = [compared(column) for column in others if column != decision]
        label, needs_decision = lists.new_labels_in(table, candidates, decided=decision is not None)
        if label is None and decision is None:
            raise InputError(f"{table.origin} {NEEDS_COLUMNS}")
        blank = [""] * len(self.names)
        texts = blank if label is None else table.texts(label)
        decisions = blank if decision is None else list(map(folded, table.texts(decision)))
        if needs_decision:
            texts = [text if decided else "" for text, decided in zip(texts, decisions, strict=True)]
        return texts, decisions

    def labels(self) -> dict[str, int]:
        """The label that is decided for each example, by its name."""
        labels: dict[str, int] = {}
        for row, (name, text, decision) in enumerate(zip(self.names, *self._cells(), strict=True)):
            where = self.table.where(row)
            if decision not in DECISIONS:
                raise InputError(f"{where}: the decision must be keep, relabel or drop, not {decision!r}.")
            if not (text or decision) or (decision in KEEP and name not in self.current):
                continue
            if decision in KEEP:
                label = self.current[name]
                self.kept.add(name)
            else:
                label = DROPPED if decision in DROP else self._label(text, where)
            if labels.setdefault(name, label) != label:
                raise InputError(f"{where}: an earlier row decides otherwise about {name}.")
        return labels


class Review(NamedTuple):
    """What some tables of corrections decide about the rows of a run."""

    labels: Int[np.ndarray, " n"]  # or `DROPPED`
    kept: set[str]  # the names of those that are to stay, though they seem to be copies or leaks
    idle: dict[Path, set[str]]  # the tables that change no label, each with the names that it keeps

    def applied(self, run: Run) -> Run:
        """The run with its new labels, and without what is dropped."""
        dropped = self.labels == DROPPED
        labels = np.where(dropped, run.labels, self.labels)
        if len(rows := np.flatnonzero(labels != run.labels)):
            run = replace(
                run, labels=labels, relabelled=tuple((run.row_names[row], int(labels[row])) for row in rows)
            )
        return run.without(dict.fromkeys(np.flatnonzero(dropped).tolist(), Why("dropped")))


def read_review(run: Run, paths: Sequence[Path], source: Source) -> Review:
    """Read tables of corrections. Where two decide about one example, the later one stands."""
    labels = run.labels
    kept: set[str] = set()
    idle = {}
    for path in paths:
        table = _Corrections(read_list(path, source.encoding), run, source.label_base)
        decided = table.labels()
        new = np.array([decided.get(*pair) for pair in zip(run.row_names, labels, strict=True)], labels.dtype)
        if (new == labels).all():
            idle[path] = table.kept
        labels = new
        kept |= table.kept
    return Review(labels, kept, idle)
