"""The columns of the tables of --trained-on, --corrections, --class-names and --class-counts."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from jaxcore.columns import as_column, folded
from jaxcore.data.classes import WORDNET_ID, Classes, class_finder
from jaxcore.data.images.sources import Match, is_image_name
from jaxcore.data.schema import headings
from jaxcore.data.schema.headings import LABEL_HEADINGS, NAME_HEADINGS, find_column, plain, words_of
from jaxcore.data.schema.labels import image_columns
from jaxcore.data.schema.splits import can_be_split, hints_at_split, marked_for_training, names_only_splits
from jaxcore.data.tables.table import Frame
from jaxcore.data.tables.text import counts_up, whole_number
from jaxcore.errors import InputError, first_few

DROP = {"drop", "dropped", "remove", "delete", "exclude"}
KEEP = {"keep", "kept"}
DECISIONS = DROP | KEEP | {"relabel", "change", "confirm", "undo", ""}
# What a decision is about: whether an example's label is right, or whether it is a copy or a leak.
QUESTIONS = LABEL, COPY = ("label", "copy")
NEW_WORDS = {"new", "correct", "corrected", "correction", "fixed", "true", "truth", "revised", "final"}
OLD_WORDS = {"old", "original", "previous", "given", "current"}
SUGGESTION_WORDS = {"suggested", "suggestion", "predicted", "prediction", "pred", "guess"}
COUNT_HEADINGS = ("count", "counts", "n", "freq", "frequency", "examples", "images", "samples", "train")
INDEX_HEADINGS = {"index", "idx", "id", "classidx"}
CLASS_HEADINGS = ("name", "classname", "labelname", "names", "classes", "classnames", *LABEL_HEADINGS)
# In a line that spaces divide, a name with spaces of its own is all of it, its file, or all but a label.
NAME_IN_LINE = [re.compile(form) for form in (r"(.*)", r"(.*?\.\w{3,4}) .*", r"(.*) \S+", r"\w+ (.*)")]
LONGEST_NAME = 1000


def _mostly_distinct(cells: list[str]) -> bool:
    return 2 * len(set(cells)) > len(cells)


def _possible_names(table: Frame, match: Match) -> list[int]:
    """The columns that may name examples. A label or a row number such as 2 is not taken for 2.jpg."""
    files = image_columns(table)
    label = find_column(table.titles, LABEL_HEADINGS)

    def may_name(column: int) -> bool:
        if table.sorts[column] == "text" or len(table.filled) == 1:
            return True
        if headings.ROW_NUMBERS.fullmatch(table.titles[column]) or column == label:
            return False
        named = (name for cell in table.sample[column] for name in match(cell))
        return _mostly_distinct(table.sample[column]) and not (files and any(map(is_image_name, named)))

    return [column for column in table.of_sorts("text", "whole") if may_name(column)]


def names_in(table: Frame, match: Match) -> int | None:
    """The column that names the most examples; or if none names any, one that looks like names."""
    headed = find_column(table.titles, NAME_HEADINGS)
    columns = sorted(_possible_names(table, match), key=lambda column: column != headed)
    hits = [len({name for cell in set(table.texts(column)) for name in match(cell)}) for column in columns]
    if any(hits):
        return columns[hits.index(max(hits))]
    for column in columns:
        if column == headed or (table.sorts[column] == "text" and _mostly_distinct(table.sample[column])):
            return column
    return headed


def name_lists(table: Frame, lines: Iterable[str], match: Match) -> list[list[str]]:
    """The ways to read a table of --trained-on as a list of names; none if it holds outputs and no names.

    `lines` are those of its file, in which a name may have the spaces or commas that divide the columns.
    """
    column = names_in(table, match)
    if column is None and table.of_sorts("fraction", "packed"):
        return []
    # A first name may have been taken for a heading.
    lists = [] if column is None else [[table.titles[column], *table.texts(column)]]
    short_lines = [line.strip() for line in lines if len(line) <= LONGEST_NAME]
    for form in NAME_IN_LINE:
        texts = (parts[1].strip() for line in short_lines if (parts := form.fullmatch(line)))
        lists.append([text for text in texts if not text.isdecimal()])
    return lists


def training_part(table: Frame, covers_all: bool) -> Bool[np.ndarray, " n"] | None:
    """The training rows of a manifest that lists held-out examples too. None if all its rows count.

    A model may have trained on the rows called val. So those are spared only if the table `covers_all` the
    audited examples, or has rows called test as well.
    """
    for place in table.of_sorts("text", "whole"):
        heading = table.titles[place]
        cells = table.texts(place)
        column = as_column(heading, cells, len(cells))
        if can_be_split(column) and (names_only_splits(heading, column) or hints_at_split(heading, column)):
            marked = marked_for_training(heading, column)
            has_test = any("test" in value.casefold() for value in column.values)
            if marked.any() and not marked.all() and (covers_all or has_test):
                return marked
    return None


def holds_outputs(table: Frame, classes: Classes) -> bool:
    """Whether a list of names may hold outputs for these classes too. One column needs a heading for that."""
    fractions = table.titles_of(table.of_sorts("fraction"))
    enough = len(fractions) > 1 and len(table.of_sorts("fraction", "whole")) >= len(classes.names)
    headed = headings.output_families(fractions) or any(map(class_finder(classes), fractions))
    return "packed" in table.sorts or enough or (len(classes.names) == 2 and bool(headed))


def decisions_in(table: Frame, candidates: Sequence[int]) -> int | None:
    """The column that says keep, relabel or drop: by its heading, or else the first such candidate."""
    headed = find_column(table.titles, ("decision", "action"))
    cells = {column: set(map(folded, table.texts(column))) for column in candidates}
    worded = (column for column in candidates if any(cells[column]) and cells[column] <= DECISIONS)
    return next(worded, None) if headed is None else headed


def review_columns(table: Frame) -> tuple[int | None, int | None, int | None]:
    """The Fix page's own columns: what each decision is about, and the label and picture that were seen."""
    about = find_column(table.titles, ("about",))
    if about is None or set(QUESTIONS).isdisjoint(map(folded, table.texts(about))):
        return None, None, None
    return about, find_column(table.titles, ("oldlabel",)), find_column(table.titles, ("checksum",))


class LabelColumn(NamedTuple):
    """How a column of a table of corrections compares with the labels that the examples have now."""

    place: int
    labels: int  # how many of its cells name a class, or say to drop the example
    changes: int  # how many of those differ from the example's label


def new_labels_in(table: Frame, columns: Sequence[LabelColumn], decided: bool) -> tuple[int | None, bool]:
    """The column of new labels, and whether they count only in the rows with a decision to relabel.

    It is the one that changes any label; or if none does, one that holds labels at all. A model's suggestions
    need a table whose rows were `decided`. So do numbers beside labels in words, which may be ratings.
    """

    def says(column: LabelColumn, words: set[str]) -> bool:
        return bool(words.intersection(words_of(table.titles[column.place])))

    columns = [column for column in columns if not says(column, OLD_WORDS) or says(column, NEW_WORDS)]
    labelled = [column for column in columns if 2 * column.labels > sum(map(bool, table.texts(column.place)))]
    in_words = any(table.sorts[column.place] == "text" for column in labelled)

    def is_stated(column: LabelColumn) -> bool:
        rating = in_words and table.sorts[column.place] != "text" and not says(column, {"label", "class"})
        return not rating and not says(column, SUGGESTION_WORDS)

    new = [column for column in columns if says(column, NEW_WORDS)]
    changing = [column for column in labelled if column.changes]
    chosen = [column for column in new if column in labelled and is_stated(column)]
    chosen = chosen or list(filter(is_stated, changing)) or (changing if decided else [])
    if len(chosen) > 1 or (changing and not chosen):
        listed = first_few([table.titles[column.place] for column in chosen or changing], 4)
        raise InputError(
            f"{table.origin}: cannot tell whether the new labels are in {listed}. "
            "Call their column new_label, and leave a cell empty to keep that label."
        )
    if candidates := [*chosen, *new, *labelled]:
        return candidates[0].place, not is_stated(candidates[0])
    return find_column(table.titles, LABEL_HEADINGS), False


def class_and_count_columns(table: Frame) -> tuple[int, int]:
    """In a table of --class-counts, the columns of the class and the count: by heading, or the only two."""
    filled = [column for column, cells in enumerate(table.sample) if any(cells)]
    count = find_column(table.titles, COUNT_HEADINGS)
    label = find_column(table.titles, (*LABEL_HEADINGS, "name", "species"))
    if len(filled) == 2:
        if count is None:
            count_first = label == filled[1] or (label is None and table.sorts[filled[1]] == "text")
            count = filled[0 if count_first else 1]
        label = next(column for column in filled if column != count)
    if label is None or count is None:
        raise InputError(
            f"{table.origin} must have just a class and a count in each row, or columns headed so. "
            f"It has {first_few(table.titles_of(filled), 5)}."
        )
    return label, count


def heads_class_names(cells: Sequence[str]) -> bool:
    """Whether a row has a heading of class names that is unlikely to be a class's name itself."""
    return bool({*CLASS_HEADINGS}.intersection(map(plain, cells)) - {"true", "gt", "obs", "y"})


class ClassColumns(NamedTuple):
    name: int
    number: int | None  # each class's index
    wordnet_id: int | None


def class_columns(origin: object, titles: Sequence[str], columns: Sequence[list[str]]) -> ClassColumns:
    """In a table of --class-names, the column of names, and those of any indices and WordNet ids."""
    numbers = [[whole_number(cell) for cell in cells] for cells in columns]
    counting = [column for column in range(len(columns)) if counts_up(numbers[column])]
    ids = [column for column, cells in enumerate(columns) if all(map(WORDNET_ID.fullmatch, cells))]
    index = next((column for column in counting if titles[column]), counting[0] if counting else None)
    others = ["" if column in (index, *ids) else title for column, title in enumerate(titles)]
    # pandas heads a column without a name 0, and R x.
    if (name := find_column(others, (*CLASS_HEADINGS, "0", "x"))) is None:
        name = next((column for column, title in enumerate(others) if title), ids[0] if ids else index or 0)
    numeric = {plain(title) for column, title in enumerate(others) if numbers[column][0] is not None}
    if index is None and numeric & INDEX_HEADINGS:
        raise InputError(f"{origin}: the indices must count from 0 or 1, with no gap and none twice.")
    return ClassColumns(name, index, ids[0] if ids else None)
