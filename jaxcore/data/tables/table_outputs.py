"""A classifier's outputs in a table: which columns are the label, the name, the outputs and metadata."""

import re
from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from jaxcore.data.classes import Classes, class_finder, loose
from jaxcore.data.images.sources import is_image_name
from jaxcore.data.source import Source
from jaxcore.data.tables import headings
from jaxcore.data.tables.array_files import TRANSPOSED, Outputs
from jaxcore.data.tables.choice import TELLING_ROWS, choose_outputs, numbering
from jaxcore.data.tables.headings import LABEL_HEADERS, NAME_HEADERS, ROW_NUMBERS, families, flagged, heading
from jaxcore.data.tables.table import PACKED, Table
from jaxcore.data.tables.text import number, whole_number
from jaxcore.errors import InputError, first_few

# From the number of rows to the classes, or to labels that are kept elsewhere. It may know of none.
Known = Callable[[int], Classes | list[str]]
# Columns of whole numbers under these headings are never outputs.
BESIDE = {*LABEL_HEADERS, *NAME_HEADERS, "idx", "imageindex", "fold", "epoch", "seed", "correct", "ypred"}
PREDICTED = re.compile(r"pred(icted|iction)?s?(label|class|index|idx|id)?")
# The top class's output, which is no class's own.
CONFIDENCE = re.compile(r"conf(idence)?|(max|top1?)(p|prob.*|score|logit)|(p|prob.*|score|logit)max")


def _sort(cells: list[str]) -> str:
    """Numbers that are spelt wrongly or left out are still numbers: they must be refused, not dropped."""
    if PACKED.fullmatch(cells[0]):
        return "packed"
    words = (cell for cell in cells if number(cell) is None and re.search(r"[^\W\d_]", cell))
    if 2 * sum(heading(cell) not in ("na", "null", "none") for cell in words) > len(cells):
        return "text"
    fractions = (cell for cell in cells if whole_number(cell) is None and number(cell) is not None)
    return "fraction" if any(not re.fullmatch(r"\d+|(?i:nan)", cell) for cell in fractions) else "whole"


def _guess_label(table: Table, sorts: list[str], free: list[int], needed: bool) -> int | None:
    """Without a heading that says so, the label is the one column that can be."""
    fractions = [c for c in free if sorts[c] == "fraction"]
    headed = {c for family in families({c: table.titles[c] for c in free}).values() for c in family}
    free = [c for c in free if c not in headed and not headings.ANSWER.search(table.titles[c])]
    whole = [c for c in free if all(whole_number(cell) is not None for cell in table.sample[c])]
    # Between two outputs, whole numbers are an output too.
    inner = {c for c in whole if fractions and fractions[0] < c < fractions[-1]}
    possible = [c for c in free if sorts[c] == "text" or (c in whole and c not in inner)]
    # Rows sorted by class may show one label for as long as the sample lasts.
    possible = [c for c in possible if len(set(table.sample[c])) > 1] or (possible if needed else [])
    guesses = [c for c in possible if sorts[c] == "text"] or possible
    if len(guesses) > 1 and needed:
        raise InputError(
            f"{table.origin}: cannot tell which column is the label. Pass --label-column with one of "
            f"{first_few([table.titles[c] for c in guesses], 8)}."
        )
    return guesses[0] if len(guesses) == 1 else None


def _label_and_name(table: Table, sorts: list[str], taken: list[int], source: Source) -> list[int | None]:
    # A class may be called "target" or "file": its column holds fractions.
    titles = [
        t if sorts[c] in ("text", "whole") and c not in taken else "" for c, t in enumerate(table.titles)
    ]

    def given(flag: str, wanted: str | None) -> int | None:
        # With --labels, the flag may be about that file alone.
        if not wanted or (source.labels and wanted not in table.titles):
            return None
        column = flagged(table.origin, table.titles, flag, wanted)[0]
        titles[column] = ""
        return column

    nameless = source.name_column == headings.NO_NAMES
    label = given("--label-column", source.label_column)
    name = None if nameless else given("--name-column", source.name_column)
    if label is None and not source.labels:
        label = headings.label_column(table.origin, titles, table.sample)
    if name is None and not nameless:
        pictures = (c for c, cells in enumerate(table.sample) if is_image_name(cells[0]) and c != label)
        name = next(pictures, headings.find_column(titles, NAME_HEADERS))
    return [label, name]


def _chosen_by_evidence(
    table: Table, numbers: list[int], values: Float[np.ndarray, "n k"], labels: Classes | list[str]
) -> list[int]:
    titles = [table.titles[column] for column in numbers]
    if isinstance(labels, Classes):
        find = class_finder(labels)
        named = [place for place, title in enumerate(titles) if find(title)]
        if len(named) == len(labels.names) and not numbering(titles):
            return named
        return choose_outputs(table.origin, titles, values, len(labels.names), [])
    spellings = {text: whole_number(text) for text in set(labels) if text}
    # Single letters keep their case: "a" and "A" are two classes of an alphabet.
    words = {loose(text) if text[1:] else text for text, whole in spellings.items() if whole is None}
    count = len(words) + len(set(spellings.values()) - {None})
    named = [place for place, title in enumerate(titles) if title in words or loose(title) in words]
    # Where the labels are headings, one that is not is a fault of its row, and no further class.
    count = len(named) if 2 * len(named) > max(count, 2) else count
    return choose_outputs(table.origin, titles, values, count, named)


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


def _check_numbers(table: Table, columns: list[int], values: Float[np.ndarray, "n k"]) -> None:
    if not (unread := np.isnan(values)).any():
        return
    row, place = divmod(int(unread.argmax()), values.shape[1])
    column = columns[min(place, len(columns) - 1)]
    cell = table.read([], [column])[1][column][row]
    where = f"{table.origin}, " + (f"line {table.lines[row]}" if table.lines else f"row {row}")
    if "..." in cell:
        raise InputError(
            f"{where}: NumPy cut this row short with '...'. "
            "Save a column for each class (timm: --results-separate-col)."
        )
    if number(cell) is None:
        turned = TRANSPOSED if 2 * len(values) < len(columns) else ""
        title = f" ({table.titles[column]})" if table.headed else ""
        raise InputError(f"{where}, column {column + 1}{title}: {cell[:40]!r} is not a number.{turned}")


def _check_whole_output(origin: object, titles: list[str], values: Float[np.ndarray, "n k"]) -> None:
    """The probabilities of the top classes alone can pass for outputs, but they are always in order."""
    if len(values) < TELLING_ROWS:
        return
    if values.shape[1] == 1:
        ranked = bool(((values >= 0.5) & (values <= 1)).all())
    else:
        ranked = values.shape[1] > 2 and all((v[:, 1:] <= v[:, :-1]).all() for v in (values[:1], values))
    if ranked:
        raise InputError(
            f"{origin}: {first_few(titles, 3)} may be the scores of each row's top classes, and not of fixed "
            "ones. Save every class's output (timm: --topk 0), or pass --outputs if these are they."
        )


def table_outputs(table: Table, source: Source, known: Known, labelled: bool) -> Outputs:
    """A table that is `labelled` must hold its own labels."""
    origin, titles, sorts = table.origin, table.titles, [_sort(cells) for cells in table.sample]
    chosen = flagged(origin, titles, "--outputs", source.outputs, several=True) if source.outputs else []
    label, name = _label_and_name(table, sorts, chosen if len(chosen) < len(titles) else [], source)
    chosen = [c for c in chosen if c not in (label, name)]
    # A column with no heading holds the row numbers of pandas or R, or nothing.
    used = [c for c, title in enumerate(titles) if not ROW_NUMBERS.fullmatch(title) or sorts[c] == "fraction"]
    used = [c for c in used if table.headed or any(table.sample[c])]
    beside = [c for c in used if heading(titles[c]) in BESIDE or PREDICTED.fullmatch(heading(titles[c]))]
    spare = {label, name, *(c for c in beside if sorts[c] in ("text", "whole"))}
    free = [c for c in used if c not in spare and not CONFIDENCE.fullmatch(heading(titles[c]))]
    if label is None and (labelled or not table.headed):
        label = _guess_label(table, sorts, [c for c in free if c not in chosen], labelled)
    free = [c for c in free if c != label and sorts[c] != "text"]
    packed = [c for c in free if sorts[c] == "packed" and families({c: titles[c]})]
    packed = packed or [c for c in free if sorts[c] == "packed" and "fraction" not in sorts]
    if len(packed) > 1 and not chosen:
        raise InputError(f"{origin}: pass --outputs with one of {first_few([titles[c] for c in packed], 8)}.")
    numbers = chosen or packed or [c for c in free if sorts[c] != "packed"]
    if not numbers:
        raise InputError(f"{origin} needs a column of numbers for each class. --outputs can name them.")
    others = sorted({*used, *(c for c in (label, name) if c is not None)} - {*numbers})
    values, texts = table.read(numbers, others)
    labels = known(len(values)) or (texts[label] if label is not None else [])
    if not chosen and not packed:
        places = _chosen_by_evidence(table, numbers, values, labels)
        if strays := sorted({*numbers} - {numbers[place] for place in places}):
            values, numbers = values[:, places], [numbers[place] for place in places]
            texts |= table.read([], strays)[1]
    _check_numbers(table, numbers, values)
    heads = [titles[c] for c in numbers]
    if not chosen:
        _check_whole_output(origin, heads, values)
    order, class_names = (
        _classes(heads, labels) if table.headed and values.shape[1] == len(heads) else ([], None)
    )
    moved = order != sorted(order)
    in_file = np.argsort(np.take(numbers, order)).tolist() if moved or numbers != sorted(numbers) else None
    meta = {titles[c]: headings.as_meta(texts[c]) for c in sorted(texts) if c not in (label, name)}
    return Outputs(
        values[:, order] if moved else values,
        None if label is None else texts[label],
        None if name is None else texts[name],
        class_names,
        table.lines,
        meta,
        {"outputs": heads} | {k: [titles[c]] for k, c in (("label", label), ("name", name)) if c is not None},
        in_file or None,
    )
