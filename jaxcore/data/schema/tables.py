"""A classifier's outputs in a table: which columns are the label, the name, the outputs and metadata."""

import re
from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from jaxcore.data.classes import Classes, loose
from jaxcore.data.schema import headings
from jaxcore.data.schema.headings import NO_NAMES, ROW_NUMBERS, as_meta, families, flagged, heading
from jaxcore.data.schema.labels import folders_of, label_columns, labels_in, name_column
from jaxcore.data.schema.outputs import TELLING_ROWS, choose_outputs, numbering
from jaxcore.data.schema.roles import set_apart
from jaxcore.data.source import Source
from jaxcore.data.tables.array_files import TRANSPOSED, Outputs
from jaxcore.data.tables.foreign import EVERY_CLASS, refuse_pictures
from jaxcore.data.tables.table import Frame
from jaxcore.data.tables.text import number, whole_number
from jaxcore.errors import InputError, first_few

# From the number of rows to the classes, or to labels that are kept elsewhere. It may know of none.
Known = Callable[[int], Classes | list[str]]
# Columns of whole numbers under these headings are never outputs.
BESIDE = re.compile(
    "|".join([*headings.LABEL_HEADERS, *headings.NAME_HEADERS, "idx|imageindex|fold|epoch|seed|correct"])
    + "|ypred|pred(icted|iction)?s?(label|class|index|idx|id)?"
)
# The top class's output, which is no class's own.
CONFIDENCE = re.compile(r"conf(idence)?|(max|top1?)(p|prob.*|score|logit)|(p|prob.*|score|logit)max")
SUMMARY = re.compile(r"(?i)((grand |sub)?totals?|sum|mean|average|avg|median|overall):?")


def _guess_label(table: Frame, free: list[int], name: int | None, needed: bool) -> list[int]:
    """Without a heading that says so, the label is the one column that can be."""
    sorts, sample = table.sorts, table.sample
    fractions = [c for c in free if sorts[c] == "fraction"]
    headed = {c for family in families({c: table.titles[c] for c in free}).values() for c in family}
    free = [c for c in free if c not in headed and not headings.ANSWER.search(table.titles[c])]
    whole = [c for c in free if all(whole_number(cell) is not None for cell in sample[c])]
    # Between two outputs, whole numbers are an output too.
    inner = {c for c in whole if fractions and fractions[0] < c < fractions[-1]}
    possible = [c for c in free if sorts[c] == "text" or (c in whole and c not in inner)]
    # Rows sorted by class may show one label for as long as the sample lasts.
    possible = [c for c in possible if len(set(sample[c])) > 1] or (possible if needed else [])
    guesses = [c for c in possible if sorts[c] == "text"] or possible
    # Words that head the outputs are labels, in a column or as the folders of the rows' paths.
    classes = {loose(title) for title in _class_names([table.titles[c] for c in fractions])}
    worded = {c: folders_of(sample[c]) or sample[c] for c in (*guesses, name) if c is not None}
    guesses = [c for c in worded if sorts[c] == "text" and {*map(loose, worded[c])} <= classes] or guesses
    if len(guesses) > 1 and needed:
        raise InputError(
            f"{table.origin}: cannot tell which column is the label. Pass --label-column with one of "
            f"{first_few([table.titles[c] for c in guesses], 8)}."
        )
    return [] if guesses[1:] else guesses


def _classes(titles: list[str], labels: Classes | list[str]) -> tuple[list[int], list[str] | None]:
    """The columns in class order, and the classes' names unless the headings only number them."""
    names = _class_names(titles)
    if len(titles) < 2 or not (numbers := numbering(titles)):
        return list(range(len(titles))), None if titles == ["0"] else names  # pandas heads any Series "0"
    order = np.argsort(numbers).tolist()
    used = {*map(loose, labels.names if isinstance(labels, Classes) else set(labels))}
    # "grade 2" is a name if the labels use it. Bare numbers that start at 1 say what the labels count from.
    spoken = any(loose(name) in used and not name.isdigit() for name in names)
    bare = min(numbers) == 1 and all(title.isdigit() for title in titles)
    return order, [names[place] for place in order] if spoken or bare else None


def _class_names(titles: list[str]) -> list[str]:
    family = next(iter(families(dict(enumerate(titles))).values()), {})
    names = list(family.values()) if len(family) == len(titles) else titles
    prefixed = all(re.match(r"(?i)class[_ :.-].", name) for name in names)
    return [name[len("class_") :] for name in names] if prefixed else names


def _check_numbers(table: Frame, columns: list[int], values: Float[np.ndarray, "n k"]) -> None:
    if not (unread := np.isnan(values)).any():
        return
    row, place = divmod(int(unread.argmax()), values.shape[1])
    column = columns[min(place, len(columns) - 1)]
    cell, where = table.texts(column)[row], table.where(row)
    if "..." in cell:
        way = "Save a column for each class (timm: --results-separate-col)."
        raise InputError(f"{where}: NumPy cut this row short with '...'. {way}")
    if number(cell) is None:
        turned = TRANSPOSED if 2 * len(values) < len(columns) else ""
        title = f" ({table.titles[column]})" if table.headed else ""
        raise InputError(f"{where}, column {column + 1}{title}: {cell[:40]!r} is not a number.{turned}")


def _check_whole_output(origin: object, titles: list[str], values: Float[np.ndarray, "n k"]) -> None:
    """The probabilities of the top classes alone can pass for outputs, but they are always in order."""
    if values.shape[1] == 1:
        ranked = ((values >= 0.5) & (values <= 1)).all()
    else:
        ranked = values.shape[1] > 2 and (values[:, 1:] <= values[:, :-1]).all()
    if ranked and len(values) >= TELLING_ROWS:
        raise InputError(
            f"{origin}: {first_few(titles, 3)} may be the scores of each row's top classes, and not of fixed "
            "ones. Save every class's output (timm: --topk 0), or pass --outputs if these are they."
        )


def _refuse_top_classes(table: Frame) -> None:
    """Refuse a table that has only each row's best few classes, each beside its probability."""
    shares = [c for c, sort in enumerate(table.sorts) if sort == "fraction"]
    if not shares or "packed" in table.sorts or len(table.sample[0]) < TELLING_ROWS:
        return
    values = np.array([[number(cell) for cell in table.sample[c]] for c in shares], float).T
    ranked = ((values >= 0) & (values <= 1)).all() and (values[:, 1:] <= values[:, :-1]).all()
    # The classes stand in the columns before their probabilities, and change from row to row.
    beside = [set(table.sample[c - 1]) for c in shares if c and table.sorts[c - 1] in ("text", "whole")]
    several = len(beside) == len(shares) and all(len(classes) > 2 for classes in beside)
    predicted = len(shares) > 1 or headings.ANSWER.search(table.titles[shares[0] - 1])
    if ranked and several and predicted:
        raise InputError(f"{table.origin} has only each example's top classes. {EVERY_CLASS}")


def _check_totals(table: Frame, values: Float[np.ndarray, "n k"], names: list[str]) -> None:
    """Without labels, nothing else would tell a spreadsheet's row of totals from an example."""
    # Among names that are words, "total" may be one more.
    ids = 2 * sum(bool(re.search(r"[\d.]", name)) for name in names) >= len(names)
    rows = [row for row, name in enumerate(names) if ids and SUMMARY.fullmatch(name)]
    rest, last = values[:-1], values[-1]
    if len(rest) > 2 and np.isfinite(values).all() and np.ptp(rest, axis=0).any():
        # Among a few rounded probabilities, one may be the sum or the mean of the rest by chance.
        total = np.abs(last).max() > 1 and np.allclose(rest.sum(axis=0), last, 1e-4, 0)
        mean = len(rest) >= TELLING_ROWS and np.allclose(rest.mean(axis=0), last, 1e-6, 0)
        rows += [len(rest)] if total or mean else []
    if rows:
        raise InputError(f"{table.where(rows[0])} sums up the other rows, and is no example. Delete it.")


def table_outputs(table: Frame, source: Source, known: Known, labelled: bool) -> Outputs:
    """A table that is `labelled` must hold its own labels."""
    origin, titles, sorts = table.origin, table.titles, table.sorts
    chosen = flagged(origin, titles, "--outputs", source.outputs, several=True) if source.outputs else []
    if not chosen:
        _refuse_top_classes(table)
    hinted = sorts.count("fraction") > 1 or ("fraction" in sorts and families(dict(enumerate(titles))))
    if table.pictures and not (chosen or hinted or "packed" in sorts):
        refuse_pictures(origin, table.pictures)
    # A class may be called "target" or "file": its column holds fractions.
    apart = set_apart(titles, source.roles)
    taken = chosen if len(chosen) < len(titles) else []
    plain = [c for c, sort in enumerate(sorts) if sort in ("text", "whole") and c not in (*taken, *apart)]
    wanted = source.name_column
    if source.labels:  # The flags are about that file, unless this one has such columns too.
        label = [c for c in plain if titles[c] == source.label_column][:1]
        wanted = wanted if wanted in (*titles, NO_NAMES) else None
    else:
        label = label_columns(table, source.label_column, plain)
    name = name_column(table, wanted, [c for c in plain if c not in label])
    if chosen and not (chosen := [c for c in chosen if c not in (*label, name)]):
        raise InputError(f"{origin}: --outputs names only the column of the label or the name.")
    # A column with no heading holds the row numbers of pandas or R, or nothing.
    used = [c for c, title in enumerate(titles) if not ROW_NUMBERS.fullmatch(title) or sorts[c] == "fraction"]
    used = [c for c in used if table.headed or any(table.sample[c])]
    spare = {*label, name, *apart, *(c for c in plain if BESIDE.fullmatch(heading(titles[c])))}
    free = [c for c in used if c not in spare and not CONFIDENCE.fullmatch(heading(titles[c]))]
    if not label and (labelled or not table.headed):
        label = _guess_label(table, [c for c in free if c not in chosen], name, labelled)
    free = [c for c in free if c not in label and sorts[c] != "text"]
    packed = [c for c in free if sorts[c] == "packed" and families({c: titles[c]})]
    packed = packed or [c for c in free if sorts[c] == "packed" and "fraction" not in sorts]
    if len(packed) > 1 and not chosen:
        raise InputError(f"{origin}: pass --outputs with one of {first_few([titles[c] for c in packed], 8)}.")
    numbers = chosen or packed or [c for c in free if sorts[c] != "packed"]
    if not numbers:
        raise InputError(f"{origin} needs a column of numbers for each class. --outputs can name them.")
    values, own = np.hstack([table.numbers(c) for c in numbers]), labels_in(table, label)
    labels = known(len(values)) or folders_of(own) or own
    if not chosen and not packed:
        places = choose_outputs(origin, [titles[c] for c in numbers], values, labels)
        if len(places) < len(numbers):
            values, numbers = values.take(places, axis=1), [numbers[place] for place in places]
    _check_numbers(table, numbers, values)
    heads = [titles[c] for c in numbers]
    if not chosen:
        _check_whole_output(origin, heads, values)
        if source.labels and len(heads) > 1 and (finding := source.label_column) in heads:
            raise InputError(f"{origin} has outputs for {finding} and for more. Pass --outputs '{finding}'.")
    if not labelled:
        _check_totals(table, values, table.texts(name or 0))
    one_each = table.headed and values.shape[1] == len(heads)
    order, class_names = _classes(heads, labels) if one_each else ([], None)
    moved = order != sorted(order)
    in_file = np.argsort(np.take(numbers, order)).tolist() if moved or numbers != sorted(numbers) else None
    parts = {"outputs": numbers, "label": label, "name": [] if name is None else [name]}
    return Outputs(
        values[:, order] if moved else values,
        own or None,
        None if name is None else table.texts(name),
        class_names,
        table.lines,
        {titles[c]: as_meta(table.texts(c)) for c in sorted({*used} - {*numbers, *label, name})},
        {role: [titles[c] for c in found] for role, found in parts.items() if found},
        in_file or None,
    )
