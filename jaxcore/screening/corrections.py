"""A reviewer's decisions about labels and copies, applied to a run. The user's own files stay as they are."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from jaxcore.columns import folded
from jaxcore.data.classes import class_finder, indices_in
from jaxcore.data.images.sources import name_matcher
from jaxcore.data.run import Run, Why
from jaxcore.data.schema import lists
from jaxcore.data.schema.lists import COPY, DECISIONS, DROP, KEEP, LABEL, QUESTIONS, LabelColumn
from jaxcore.data.source import Source
from jaxcore.data.tables.table import Frame, read_list
from jaxcore.errors import InputError, counted
from jaxcore.findings import note

DROPPED = -1  # in place of a label
NEEDS_COLUMNS = "needs the columns name and label, as the Fix page saves it."


class Decision(NamedTuple):
    """A reviewer's answer to one of the `QUESTIONS` about one example."""

    verb: str  # "keep", "drop", "relabel", or "confirm" that it is a copy
    label: int | None = None  # the new one


# By the question and the example's name.
Decisions = Mapping[tuple[str, str], Decision]


class Record(NamedTuple):
    """The examples as they were given, and the decisions so far, from which a next review goes on."""

    names: list[str]
    labels: Int[np.ndarray, " n"]
    pictures: list[str] | None  # their digests
    outputs: str  # a digest, which tells apart data that has no pictures
    decisions: Decisions

    @staticmethod
    def of(run: Run, decisions: Decisions) -> "Record":
        some_outputs = run.logits[:, :: max(run.logits.shape[1] // 4, 1)]
        outputs = hashlib.sha256(some_outputs.tobytes()).hexdigest()
        return Record(run.row_names, run.labels, run.picture_digests, outputs, decisions)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ReviewedRun(Run):
    """A run to which the corrections, if there are any, have been applied."""

    record: Record


def checksum_of(digest: str) -> str:
    """What a table of corrections keeps of a picture's digest. No spreadsheet takes it for a number."""
    return digest and f"x{digest[:10]}"


def record_of(run: Run) -> Record:
    return run.record if isinstance(run, ReviewedRun) else Record.of(run, {})


def reviewed_rows(run: Run, question: str) -> set[int]:
    """The rows about which the corrections answer this question."""
    names = {name for about, name in record_of(run).decisions if about == question}
    return {row for row, name in enumerate(run.row_names) if name in names} if names else set()


def nameable(run: Run) -> list[str]:
    """The names that the corrections must tell apart: the run's, its head's, and those of no known class."""
    return [name for part in (run, run.head_part, run.unknown) if part for name in part.row_names]


def _named_examples(table: Frame, run: Run) -> tuple[int, list[str]]:
    """The table's column of names, and the example that each of its rows means."""
    match = name_matcher(nameable(run))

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
        self.about_column, self.old_column, self.checksum_column = lists.review_columns(table)
        self.given: dict[str, set[int]] = defaultdict(set)  # Several rows may have one name.
        for part in filter(None, (run, run.head_part)):
            for name, label in zip(part.row_names, part.labels.tolist(), strict=True):
                self.given[name].add(label)
        self._check_pictures(run)

    def _check_pictures(self, run: Run) -> None:
        """Refuse a row of the Fix page that was made for another picture of the same name."""
        checksums: dict[str, set[str]] = defaultdict(set)
        for name, digest in zip(run.row_names, run.picture_digests or (), strict=False):
            checksums[name] |= {checksum_of(digest)} - {""}
        for row, (name, seen) in enumerate(zip(self.names, self._texts(self.checksum_column), strict=True)):
            if seen and checksums[name] and folded(seen) not in checksums[name]:
                raise InputError(
                    f"{self.table.where(row)}: {name} is not the picture that was reviewed. The file may be "
                    "about other data. If the pictures were only saved again, delete its column checksum."
                )

    def _label(self, text: str, where: str) -> int:
        """The label that a cell gives, which may be `DROPPED`."""
        if not self.find_class(text):
            if folded(text) in DROP:
                return DROPPED
            text = text.removeprefix("'")
        return int(indices_in(self.classes, [text], [where], self.base)[0])

    def _texts(self, column: int | None) -> list[str]:
        return [""] * len(self.names) if column is None else self.table.texts(column)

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
            changes = [self.given[name] != {label} for name, label in cells if label is not None]
            return LabelColumn(column, len(changes), sum(changes))

        known = (self.name_column, self.about_column, self.old_column, self.checksum_column)
        others = [column for column, title in enumerate(table.titles) if title and column not in known]
        classless = [column for column in others if not any(map(self.find_class, set(table.texts(column))))]
        decision = lists.decisions_in(table, classless)
        candidates = [compared(column) for column in others if column != decision]
        label, needs_decision = lists.new_labels_in(table, candidates, decided=decision is not None)
        if label is None and decision is None:
            raise InputError(f"{table.origin} {NEEDS_COLUMNS}")
        texts = self._texts(label)
        decisions = list(map(folded, self._texts(decision)))
        if needs_decision:
            texts = [text if decided else "" for text, decided in zip(texts, decisions, strict=True)]
        return texts, decisions

    def _decision(self, name: str, text: str, verb: str, about: str, where: str) -> Decision | None:
        """What a row decides. None leaves the example as it was given, and undecided."""
        if verb not in DECISIONS:
            raise InputError(f"{where}: the decision must be keep, relabel or drop, not {verb!r}.")
        if about not in (*QUESTIONS, ""):
            raise InputError(f"{where}: a decision must be about a label or a copy, not {about!r}.")
        if verb == "undo":
            return None
        if verb in (*KEEP, "confirm"):
            return Decision("confirm" if (verb, about) == ("confirm", COPY) else "keep")
        if not text and verb not in DROP:
            raise InputError(f"{where}: it says to {verb}, but gives no label.")
        label = DROPPED if verb in DROP else self._label(text, where)
        if label == DROPPED:
            return Decision("drop")
        if about == COPY:
            raise InputError(f"{where}: a decision about a copy must be keep, confirm or drop.")
        if self.given[name] == {label}:
            return Decision("keep") if verb else None
        return Decision("relabel", label)

    def _check_old_label(self, name: str, old: str, text: str, verb: str, where: str) -> None:
        """Refuse a row of the Fix page that was made for another label than the example has."""
        seen = self._label(old, where)
        new = self._label(text, where) if text else seen
        if verb in KEEP and new != seen:
            raise InputError(f"{where}: it says to keep {old}, but gives the label {text}. Write relabel.")
        if verb != "undo" and self.given[name] and self.given[name].isdisjoint((seen, new)):
            raise InputError(
                f"{where}: {name} was reviewed with the label {old}, but here it has "
                f"{self.classes.titles[min(self.given[name])]}. The file may be about other data. "
                "If the label has changed since, delete this row."
            )

    def _rows(self) -> Iterator[tuple[tuple[str, str], Decision | None, str]]:
        """Each question that a row answers, with the example's name; the answer; and where the row is."""
        abouts = map(folded, self._texts(self.about_column))
        cells = zip(self.names, *self._cells(), abouts, self._texts(self.old_column), strict=True)
        for row, (name, text, verb, about, old) in enumerate(cells):
            if not (text or verb):
                continue
            where = self.table.where(row)
            decision = self._decision(name, text, verb, about, where)
            if old:
                self._check_old_label(name, old, text, verb, where)
            for question in QUESTIONS if not about and verb in (*KEEP, "undo") else [about or LABEL]:
                yield (question, name), decision, where

    def decisions(self) -> dict[tuple[str, str], Decision | None]:
        decisions: dict[tuple[str, str], Decision | None] = {}
        for key, decision, where in self._rows():
            earlier = decisions.get(key, decision)
            if earlier != decision and {earlier, decision} != {None, Decision("keep")}:
                raise InputError(f"{where}: an earlier row decides otherwise about {key[1]}.")
            decisions[key] = earlier or decision
        return decisions


def _kept(decisions: Mapping[tuple[str, str], Decision | None]) -> set[str]:
    return {name for (about, name), one in decisions.items() if about == COPY and one == Decision("keep")}


def _labels(run: Run, decisions: Decisions) -> Int[np.ndarray, " n"]:
    """Each row's label after these decisions, or `DROPPED`. A drop stands, whatever it was about."""
    new = {name: one.label for (_, name), one in decisions.items() if one.label is not None}
    new |= {name: DROPPED for (_, name), one in decisions.items() if one.verb == "drop"}
    if not new:
        return run.labels
    return np.array(
        [new.get(*pair) for pair in zip(run.row_names, run.labels, strict=True)], run.labels.dtype
    )


class Review(NamedTuple):
    """What some tables of corrections decide about the rows of a run."""

    record: Record
    labels: Int[np.ndarray, " n"]  # or `DROPPED`
    kept: set[str]  # the names of those that are to stay, though they seem to be copies or leaks
    idle: dict[Path, set[str]]  # the tables that change no label, each with the names that it keeps

    @property
    def staying(self) -> Bool[np.ndarray, " n"]:
        return self.labels != DROPPED

    def applied(self, run: Run) -> Run:
        """The run with its new labels, and without what is dropped."""
        dropped = ~self.staying
        labels = np.where(dropped, run.labels, self.labels)
        run = ReviewedRun(**{one.name: getattr(run, one.name) for one in fields(Run)}, record=self.record)
        if len(rows := np.flatnonzero(labels != run.labels)):
            run = replace(
                run, labels=labels, relabelled=tuple((run.row_names[row], int(labels[row])) for row in rows)
            )
        return run.without(dict.fromkeys(np.flatnonzero(dropped).tolist(), Why("dropped")))


def read_review(run: Run, paths: Sequence[Path], source: Source, training: Bool[np.ndarray, " n"]) -> Review:
    """Read tables of corrections. Where two answer one question about one example, the later one stands.

    The `training` rows are left as they are: a drop would hide their copies, and put their names on a site.
    """
    audited = set(compress(run.row_names, ~training)) if paths else set()
    labels = run.labels
    decisions: dict[tuple[str, str], Decision] = {}
    idle = {}
    for path in paths:
        read = _Corrections(read_list(path, source.encoding), run, source.label_base).decisions()
        changing = {name for (_, name), one in read.items() if one and one.verb in ("relabel", "drop")}
        if outside := len(changing - audited):
            note(
                f"{path} changes {counted(outside, 'example')} of the training data or of no known class, "
                "which has no effect. Correct those in the data itself.",
                path,
            )
        decisions = {key: one for key, one in (decisions | read).items() if one and key[1] in audited}
        new = _labels(run, decisions)
        if (new == labels).all():
            idle[path] = _kept(read)
        labels = new
    return Review(Record.of(run, decisions), labels, _kept(decisions), idle)
