"""The columns of the tables that list examples by name: those of --trained-on and of --corrections."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from jaxcore.columns import folded
from jaxcore.data.schema.headings import LABEL_HEADERS, NAME_HEADERS, find_column, words_of
from jaxcore.data.tables.table import Frame
from jaxcore.errors import InputError, first_few

DROP = {"drop", "dropped", "remove", "delete", "exclude"}
KEEP = {"keep", "kept"}
CHANGE = {"relabel", "change"}
NEW_WORDS = {"new", "correct", "corrected", "correction", "fixed", "true", "truth", "revised", "final"}
SUGGESTION_WORDS = {"suggested", "suggestion", "predicted", "prediction", "pred", "guess"}


def names_in(table: Frame, is_name: Callable[[str], bool]) -> int | None:
    """The column that names the most examples, if any names one. A heading breaks a tie."""
    headed = find_column(table.titles, NAME_HEADERS)
    hits = [sum(map(is_name, set(table.texts(column)))) for column in range(len(table.titles))]
    best = max(range(len(hits)), key=lambda column: (hits[column], column == headed))
    return best if hits[best] else headed


def decisions_in(table: Frame, others: Sequence[int]) -> int | None:
    """Among `others`, the column that says keep, relabel or drop."""
    headed = find_column(table.titles, ("decision", "action"))
    worded = [c for c in others if set() < set(map(folded, table.texts(c))) - {""} <= DROP | KEEP | CHANGE]
    return next(iter(worded), None) if headed is None else headed


class LabelColumn(NamedTuple):
    """How a column of a table of corrections compares with the labels that the examples have now."""

    place: int
    classes: int  # how many of its cells name a class
    changes: int  # how many name another class than the example's


def new_labels_in(table: Frame, columns: Sequence[LabelColumn], decided: bool) -> int | None:
    """The column of new labels: the one that changes any. If none does, one that holds labels at all.

    A model's suggestions count only in a table whose rows were `decided` one by one.
    """

    def says(column: LabelColumn, words: set[str]) -> bool:
        return bool(words.intersection(words_of(table.titles[column.place])))

    headed = find_column(table.titles, LABEL_HEADERS)
    new = [one for one in columns if says(one, NEW_WORDS)]
    labelled = [one for one in columns if 2 * one.classes > sum(map(bool, table.texts(one.place)))]
    changing = [one for one in labelled if one.changes]
    stated = [one for one in changing if not says(one, SUGGESTION_WORDS)]
    chosen = [one for one in new if one in labelled] or stated or (changing if decided else [])
    if len(chosen) > 1 or (changing and not chosen):
        listed = first_few([table.titles[one.place] for one in chosen or changing], 4)
        raise InputError(
            f"{table.origin}: cannot tell whether the new labels are in {listed}. "
            "Call their column new_label, and leave a cell empty to keep that label."
        )
    return next((one.place for one in (*chosen, *new, *labelled)), headed)
