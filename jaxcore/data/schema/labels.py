"""Which columns hold each row's label and its name, in a table of outputs or of labels."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from jaxcore.data.images.sources import Match, is_image_name
from jaxcore.data.run import Run
from jaxcore.data.schema import headings
from jaxcore.data.schema.headings import NO_NAMES, ROW_NUMBERS, columns_called, find_column, flagged
from jaxcore.data.schema.roles import BY_HEADING, BY_THE_USER, Choice, Role, headings_with, set_apart
from jaxcore.data.source import Source
from jaxcore.data.tables.contents import Outputs
from jaxcore.data.tables.table import Frame
from jaxcore.data.tables.text import whole_number
from jaxcore.errors import InputError, first_few

# How the cells of one-hot columns are written.
TICKS = {"0": 0, "0.0": 0, "0,0": 0, "false": 0, "1": 1, "1.0": 1, "1,0": 1, "true": 1}
ONLY_POSSIBLE_LABEL = "no other column can hold the labels"
# With fewer rows, accuracy says nothing of whether a column is the label.
FEWEST_TO_DOUBT = 50


def label_columns(table: Frame, asked: str | None, candidates: Sequence[int]) -> Choice:
    """The columns that the user `asked` for, several if one-hot; or else the candidate headed as a label."""
    if asked:
        return Choice(flagged(table.origin, table.titles, "--label-column", asked, several=True), BY_THE_USER)
    place = find_column(table.titles_of(candidates), headings.LABEL_HEADINGS)
    if place is None:
        return Choice([])
    label = candidates[place]
    others = [(table.titles[column], table.sample[column]) for column in candidates if column != label]
    headings.check_one_truth(table.origin, table.titles[label], table.sample[label], others)
    return Choice([label], BY_HEADING)


def image_columns(table: Frame) -> list[int]:
    """The columns that hold names of image files."""
    return [column for column, cells in enumerate(table.sample) if any(map(is_image_name, cells[:20]))]


def name_column(table: Frame, asked: str | None, candidates: Sequence[int], apart: Collection[int]) -> Choice:
    """The column that the user `asked` for; or else one of image files, or a candidate headed as a name."""
    if asked:
        columns = [] if asked == NO_NAMES else flagged(table.origin, table.titles, "--name-column", asked)
        return Choice(columns, BY_THE_USER)
    files = [column for column in image_columns(table) if column not in apart]
    place = find_column(table.titles_of(files or candidates), headings.NAME_HEADINGS)
    if files:
        return Choice([files[place or 0]], "it holds names of image files")
    return Choice([] if place is None else [candidates[place]], BY_HEADING)


def _is_ticked(table: Frame, column: int) -> bool:
    return all(cell.lower() in TICKS for cell in table.sample[column])


def _name_beside_labels(
    table: Frame, asked: str | None, label: list[int], apart: Collection[int], match: Match | None
) -> Choice:
    """The column of names in a table of labels. `match` finds the images that it labels, if there are any."""
    candidates = [column for column in table.filled if column not in (*label, *apart)]
    others = [column for column in candidates if not ROW_NUMBERS.fullmatch(table.titles[column])]
    # Beside outputs, --name-column may be about their file alone.
    applies = match or columns_called(table.titles, asked or "")
    name = name_column(table, asked if applies else None, candidates, apart)
    if match and not asked and not any(any(map(match, table.sample[column])) for column in name.columns):
        hits = {column: len(set(filter(match, table.sample[column]))) for column in (*others, *candidates)}
        if any(hits.values()):
            return Choice([max(hits, key=hits.__getitem__)], "its values name the images")
    elif not name.columns and len(others + label) > 1:
        name_comes_first = not table.headed or (not label and len(others) == 2)
        if name_comes_first and not all(_is_ticked(table, column) for column in others):
            return Choice(others[:1], "it is the first column, and no heading marks the names")
    return name


def label_table_columns(
    table: Frame, source: Source, match: Match | None
) -> tuple[Choice, Choice, list[int]]:
    """In a table of --labels: the columns of the label, that of the name, and the further columns."""
    apart = list(set_apart(table.titles, source.roles))
    candidates = [column for column in table.filled if column not in apart]
    label = label_columns(table, source.label_column, candidates)
    name = _name_beside_labels(table, source.name_column, label.columns, apart, match)
    others = [
        column
        for column in candidates
        if column not in (*label.columns, *name.columns) and not ROW_NUMBERS.fullmatch(table.titles[column])
    ]
    if not label.columns:
        one_hot = all(_is_ticked(table, column) for column in others) and (table.headed or not name.columns)
        if not others or not (one_hot or len(others) == 1):
            raise InputError(
                f"{table.where(0)}: cannot tell which of {len(candidates)} columns is the label. "
                f"Pass --label-column with one of {first_few(table.titles_of(others or candidates), 8)}, "
                "or FIRST:LAST if one-hot."
            )
        label = Choice(others, "it is one of several one-hot columns" if others[1:] else ONLY_POSSIBLE_LABEL)
        others = []
    if source.name_column == NO_NAMES and not match:
        name = Choice([])
    return label, name, sorted(others + apart)


def metadata_columns(
    table: Frame, source: Source, match: Match, folders: Mapping[str, str]
) -> tuple[Choice, Choice, list[int]]:
    """As `label_table_columns`, for a table that the user did not point at. It need not hold the labels.

    `folders` gives the class folder of each image, or "" if it is in none.
    """
    apart = list(set_apart(table.titles, source.roles))
    candidates = [column for column in table.filled if column not in apart]
    label = label_columns(table, source.label_column, candidates)
    name = _name_beside_labels(table, source.name_column, label.columns, apart, match)
    if not name.columns or not any(map(match, table.texts(name.columns[0]))):
        return label, Choice([]), []
    if label.columns and not source.label_column and any(folders.values()):
        title = table.titles[label.columns[0]]
        rows = zip(table.texts(name.columns[0]), table.texts(label.columns[0]), strict=True)
        pairs = {
            (folders[one], cell) for text, cell in rows for one in match(text) if folders.get(one) and cell
        }
        agree = len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values()))
        if agree and all(whole_number(cell) is not None for _, cell in pairs):
            # The folders name the classes that the column only numbers.
            candidates.remove(label.columns[0])
            label = Choice([])
        elif not agree and headings.plain(title) not in headings.TRUTHS:
            raise InputError(
                f"{table.origin}: either the folders or {title!r} may be the classes. Pass --label-column "
                f"'{title}', or --column {title}=category."
            )
    taken = (*label.columns, *name.columns)
    further = [one for one in candidates if one not in taken and not ROW_NUMBERS.fullmatch(table.titles[one])]
    return label, name, sorted(further + apart)


def labels_in(table: Frame, columns: list[int]) -> list[str]:
    """Each row's label: its cell in one column, or the heading above its 1 in several one-hot columns."""
    if len(columns) < 2:
        return table.texts(columns[0]) if columns else []
    titles = table.titles_of(columns) if table.headed else list(map(str, range(len(columns))))
    # pandas.get_dummies starts each heading with that of the original column.
    prefix = titles[0].partition("_")[0] + "_"
    prefixed = all(title.startswith(prefix) for title in titles)
    classes = [title.removeprefix(prefix) for title in titles] if prefixed else titles
    labels = []
    for row, cells in enumerate(zip(*map(table.texts, columns), strict=True)):
        ticks = [TICKS.get(cell.lower(), 2) for cell in cells]
        if sum(ticks) != 1:
            raise InputError(
                f"{table.where(row)} must have one 1 among {first_few(titles, 8)}. Pass --label-column with "
                "the classes' columns, as FIRST:LAST. If an example can have several classes, audit each "
                "alone: give its heading to --label-column and to --outputs."
            )
        labels.append(classes[ticks.index(1)])
    return labels


def folders_of(paths: Sequence[str]) -> list[str]:
    """If these are images' paths, the innermost of their folders that is not the same for all."""
    folders = [re.split(r"[/\\]", path)[-2::-1] for path in paths] if all(map(is_image_name, paths)) else []
    levels = [list(level) for level in zip(*folders, strict=False)]
    return next((level for level in levels if len(set(level)) > 1), levels[0] if levels else [])


def folder_hint(outputs: Outputs) -> str:
    """Advice for a message about the labels, if the rows' names are paths in several folders."""
    name = headings_with(outputs.schema, Role.NAME)
    if not name or len(set(folders_of(outputs.names or []))) < 2:
        return ""
    return f" If each path's folder is its class, pass --label-column '{name[0]}'."


def check_guessed_label(outputs: Outputs, run: Run) -> None:
    """Refuse a column that was taken as the label for want of another, if accuracy is perfect or at chance.

    It may then be the model's own answer, or a hospital.
    """
    for title, role, why in outputs.schema if run.count >= FEWEST_TO_DOUBT else ():
        if role != Role.LABEL or why in (BY_THE_USER, BY_HEADING) or title.startswith("column "):
            continue
        classes = len(run.classes.names)
        guessed, labelled = (np.bincount(each, minlength=classes) for each in (run.guesses, run.labels))
        chance = guessed @ labelled / run.count**2
        if run.top1 == 1 or run.top1 < chance + 2 * np.sqrt(chance * (1 - chance) / run.count):
            raise InputError(
                f"{outputs.origin}: {title!r} may not be the label, as the model is right on {run.top1:.1%} "
                "of it. Pass --label-column with the label, even if it is this, or --labels FILE."
                f"{folder_hint(outputs)}"
            )
