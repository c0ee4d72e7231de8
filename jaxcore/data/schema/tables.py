"""A classifier's outputs in a table: which columns are the label, the name, the outputs and further ones."""

import re
from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from jaxcore.data.classes import Classes, loose
from jaxcore.data.schema import headings
from jaxcore.data.schema.features import feature_columns
from jaxcore.data.schema.headings import NO_NAMES, ROW_NUMBERS, flagged, is_answer, output_families, plain
from jaxcore.data.schema.labels import ONLY_POSSIBLE_LABEL, folders_of, label_columns, labels_in, name_column
from jaxcore.data.schema.outputs import TELLING_ROWS, choose_outputs, numbering
from jaxcore.data.schema.roles import BY_THE_USER, Choice, Role, schema_of, set_apart
from jaxcore.data.source import Source
from jaxcore.data.tables.contents import TRANSPOSED, Outputs
from jaxcore.data.tables.foreign import EVERY_CLASS
from jaxcore.data.tables.table import Frame
from jaxcore.data.tables.text import number, whole_number
from jaxcore.errors import InputError, first_few

# From the number of rows to the classes, or to labels that are kept elsewhere. It may know of none.
Known = Callable[[int], Classes | list[str]]
# Columns of whole numbers under these headings are never outputs.
NO_OUTPUT = re.compile(
    "|".join([*headings.LABEL_HEADINGS, *headings.NAME_HEADINGS, "idx|imageindex|fold|epoch|seed|correct"])
    + "|ypred|pred(icted|iction)?s?(label|class|index|idx|id)?"
)
# The top class's output, which is no class's own.
CONFIDENCE = re.compile(r"conf(idence)?|(max|top1?)(p|prob.*|score|logit)|(p|prob.*|score|logit)max")
TOTALS = re.compile(r"(?i)((grand |sub)?totals?|sum|mean|average|avg|median|overall):?")


def _refuse_top_classes(table: Frame, apart: list[int]) -> None:
    """Refuse a table that has only each row's best few classes, each before its probability."""
    shares = [column for column in table.of_sorts("fraction") if column not in apart]
    if not shares or "packed" in table.sorts or len(table.sample[0]) < TELLING_ROWS:
        return
    values = np.array([[number(cell) for cell in table.sample[column]] for column in shares], float).T
    ranked = ((values >= 0) & (values <= 1)).all() and (values[:, 1:] <= values[:, :-1]).all()
    varied = [column for column in table.of_sorts("text", "whole") if len(set(table.sample[column])) > 2]
    follow_classes = all(column - 1 in varied and column - 1 not in apart for column in shares)
    # Beside labels of two classes, one probability is a whole output.
    label = headings.find_column(table.titles, headings.LABEL_HEADINGS)
    predicted = is_answer(table.titles[shares[0] - 1]) and (label is None or len(set(table.texts(label))) > 2)
    if ranked and follow_classes and (len(shares) > 1 or predicted):
        raise InputError(f"{table.origin} has only each example's top classes. {EVERY_CLASS}")


def _label_and_name(
    table: Frame, source: Source, outputs: list[int], apart: list[int]
) -> tuple[Choice, Choice]:
    """The label and the name, as far as flags and headings tell. `outputs` are those that --outputs names."""
    taken = [*apart, *(outputs if len(outputs) < len(table.titles) else ())]
    # A class may be called "target" or "file", but its column holds fractions.
    candidates = [column for column in table.of_sorts("text", "whole") if column not in taken]
    asked = source.name_column
    if source.labels:  # The flags are about that file, unless this one has such columns too.
        same = [column for column in candidates if table.titles[column] == source.label_column]
        label = Choice(same[:1], BY_THE_USER)
        asked = asked if asked in (*table.titles, NO_NAMES) else None
    else:
        label = label_columns(table, source.label_column, candidates)
    candidates = [column for column in candidates if column not in label.columns]
    return label, name_column(table, asked, candidates, apart)


def _is_row_number(table: Frame, column: int) -> bool:
    """Whether a column without a heading only tells the rows apart. Words that repeat are a category."""
    cells = [cell for cell in table.sample[column] if cell]
    is_category = table.sorts[column] == "text" and 2 * len(set(cells)) < len(cells)
    return (
        bool(ROW_NUMBERS.fullmatch(table.titles[column]))
        and table.sorts[column] != "fraction"
        and not is_category
    )


def _is_no_output(table: Frame, column: int) -> bool:
    """Whether its heading rules a column out, both as an output and as a label that must be guessed."""
    title = plain(table.titles[column])
    is_plain = table.sorts[column] in ("text", "whole")
    return bool(CONFIDENCE.fullmatch(title) or (is_plain and NO_OUTPUT.fullmatch(title)))


def _guess_label(table: Frame, candidates: list[int], name: list[int], needed: bool) -> Choice:
    """The only candidate that can be the label. If a label is `needed`, several are refused."""
    sample = table.sample
    fractions = [column for column in candidates if table.sorts[column] == "fraction"]

    def can_be_label(column: int) -> bool:
        if is_answer(table.titles[column]) or output_families([table.titles[column]]):
            return False
        # Between two outputs, whole numbers are an output too.
        among_outputs = fractions and fractions[0] < column < fractions[-1]
        whole = all(whole_number(cell) is not None for cell in sample[column])
        return table.sorts[column] == "text" or (whole and not among_outputs)

    possible = list(filter(can_be_label, candidates))
    # Rows sorted by class may show one label for as long as the sample lasts.
    possible = [column for column in possible if len(set(sample[column])) > 1] or (possible if needed else [])
    worded = [column for column in possible if table.sorts[column] == "text"]
    # Words that head the outputs are labels, in a column or as the folders of the rows' paths.
    classes = set(map(loose, _class_names(table.titles_of(fractions))))
    of_classes = [
        column
        for column in (*worded, *name)
        if table.sorts[column] == "text"
        and classes.issuperset(map(loose, folders_of(sample[column]) or sample[column]))
    ]
    guesses = of_classes or worded or possible
    if len(guesses) > 1 and needed:
        raise InputError(
            f"{table.origin}: cannot tell which column is the label. Pass --label-column with one of "
            f"{first_few(table.titles_of(guesses), 8)}."
        )
    why = "its values name the classes that head the outputs" if of_classes else ONLY_POSSIBLE_LABEL
    return Choice([] if guesses[1:] else guesses, why)


def _number_columns(table: Frame, candidates: list[int]) -> Choice:
    """The column with a list of outputs in each cell; or else, with no reason yet, all that hold numbers."""
    packed = [column for column in candidates if table.sorts[column] == "packed"]
    headed = [column for column in packed if output_families([table.titles[column]])]
    packed = headed or ([] if "fraction" in table.sorts else packed)
    if len(packed) > 1:
        listed = first_few(table.titles_of(packed), 8)
        raise InputError(f"{table.origin}: pass --outputs with one of {listed}.")
    if packed:
        return Choice(packed, "it holds a list of numbers in each row")
    if numbers := [column for column in candidates if table.sorts[column] in ("whole", "fraction")]:
        return Choice(numbers)
    raise InputError(f"{table.origin} needs a column of numbers for each class. --outputs can name them.")


def _class_names(titles: list[str]) -> list[str]:
    """The classes that the outputs' headings name, without what they all start with, such as prob_."""
    family = next(iter(output_families(titles).values()), {})
    names = list(family.values()) if len(family) == len(titles) else titles
    prefixed = all(re.match(r"(?i)class[_ :.-].", name) for name in names)
    return [name[len("class_") :] for name in names] if prefixed else names


def _class_order(titles: list[str], known: Classes | list[str]) -> tuple[list[int], list[str] | None]:
    """The outputs' places in class order, and the classes' names unless the headings only number them."""
    names = _class_names(titles)
    if len(titles) < 2 or not (numbers := numbering(titles)):
        return list(range(len(titles))), None if titles == ["0"] else names  # pandas heads any Series "0"
    order = np.argsort(numbers).tolist()
    labels = {*map(loose, known.names if isinstance(known, Classes) else set(known))}
    # "grade 2" is a name if the labels use it. Bare numbers that start at 1 say what the labels count from.
    are_labels = any(loose(name) in labels and not name.isdigit() for name in names)
    count_from_one = min(numbers) == 1 and all(title.isdigit() for title in titles)
    return order, [names[place] for place in order] if are_labels or count_from_one else None


def _check_numbers(table: Frame, columns: list[int], values: Float[np.ndarray, "n k"]) -> None:
    """Refuse the first cell of the outputs that could not be read as a number."""
    if not (unread := np.isnan(values)).any():
        return
    row, place = divmod(int(unread.argmax()), values.shape[1])
    column = columns[min(place, len(columns) - 1)]
    cell = table.texts(column)[row]
    if "..." in cell:
        advice = "Save a column for each class (timm: --results-separate-col)."
        raise InputError(f"{table.where(row)}: NumPy cut this row short with '...'. {advice}")
    if number(cell) is None:
        advice = TRANSPOSED if 2 * len(values) < len(columns) else ""
        title = f" ({table.titles[column]})" if table.headed else ""
        raise InputError(
            f"{table.where(row)}, column {column + 1}{title}: {cell[:40]!r} is not a number.{advice}"
        )


def _check_guessed_outputs(source: Source, titles: list[str], values: Float[np.ndarray, "n k"]) -> None:
    """Refuse what may be the top classes' scores, which are always in order, or multi-label outputs."""
    if values.shape[1] == 1:
        ranked = ((values >= 0.5) & (values <= 1)).all()
    else:
        ranked = values.shape[1] > 2 and (values[:, 1:] <= values[:, :-1]).all()
    if ranked and len(values) >= TELLING_ROWS:
        raise InputError(
            f"{source.path}: {first_few(titles, 3)} may be the scores of each row's top classes, and not of "
            "fixed ones. Save every class's output (timm: --topk 0), or pass --outputs if these are they."
        )
    if source.labels and len(titles) > 1 and (label := source.label_column) in titles:
        raise InputError(f"{source.path} has outputs for {label} and for more. Pass --outputs '{label}'.")


def _check_totals(table: Frame, values: Float[np.ndarray, "n k"], names: list[str]) -> None:
    """Refuse a spreadsheet's row of totals. Without labels, nothing else would tell it from an example."""
    # Among names that are words, "total" may be one more.
    are_ids = 2 * sum(bool(re.search(r"[\d.]", name)) for name in names) >= len(names)
    rows = [row for row, name in enumerate(names) if are_ids and TOTALS.fullmatch(name)]
    rest = values[:-1]
    last = values[-1]
    if len(rest) > 2 and np.isfinite(values).all() and np.ptp(rest, axis=0).any():
        # Among a few rounded probabilities, one may be the sum or the mean of the rest by chance.
        is_sum = np.abs(last).max() > 1 and np.allclose(rest.sum(axis=0), last, 1e-4, 0)
        is_mean = len(rest) >= TELLING_ROWS and np.allclose(rest.mean(axis=0), last, 1e-6, 0)
        rows += [len(rest)] if is_sum or is_mean else []
    if rows:
        raise InputError(f"{table.where(rows[0])} sums up the other rows, and is no example. Delete it.")


def _first_choices(
    table: Frame, source: Source, apart: list[int], labelled: bool
) -> tuple[Choice, Choice, Choice]:
    """The label, the name, and the columns among which the outputs are, from the table's first rows."""
    named = []
    if source.outputs:
        named = flagged(table.origin, table.titles, "--outputs", source.outputs, several=True)
    elif source.kind != "features":
        _refuse_top_classes(table, apart)
    label, name = _label_and_name(table, source, named, apart)
    taken = {*label.columns, *name.columns, *apart}
    if named and not (named := [column for column in named if column not in taken]):
        raise InputError(f"{table.origin}: --outputs names only the column of the label or the name.")
    taken.update(named)
    candidates = [
        column
        for column in table.filled
        if column not in taken and not _is_row_number(table, column) and not _is_no_output(table, column)
    ]
    if not label.columns and (labelled or not table.headed):
        label = _guess_label(table, candidates, name.columns, labelled)
    candidates = [column for column in candidates if column not in label.columns]
    guess = feature_columns if source.kind == "features" else _number_columns
    return label, name, Choice(named, BY_THE_USER) if named else guess(table, candidates)


def table_outputs(table: Frame, source: Source, known: Known, labelled: bool) -> Outputs:
    """Give each column of a table of outputs its role, and read it. If `labelled`, it must hold labels."""
    apart = list(set_apart(table.titles, source.roles))
    label, name, outputs = _first_choices(table, source, apart, labelled)
    values = np.hstack([table.numbers(column) for column in outputs.columns])
    labels = labels_in(table, label.columns)
    classes = known(len(values)) or folders_of(labels) or labels  # or the labels, which name them
    if not outputs.why:
        places, why = choose_outputs(table.origin, table.titles_of(outputs.columns), values, classes)
        values = values.take(places, axis=1) if len(places) < len(outputs.columns) else values
        outputs = Choice([outputs.columns[place] for place in places], why)
    _check_numbers(table, outputs.columns, values)
    if not source.outputs and source.kind != "features":
        _check_guessed_outputs(source, table.titles_of(outputs.columns), values)
    if not labelled:
        _check_totals(table, values, table.texts(name.columns[0] if name.columns else 0))
    order: list[int] = []
    class_names = None
    if table.headed and values.shape[1] == len(outputs.columns):
        order, class_names = _class_order(table.titles_of(outputs.columns), classes)
        class_names = None if source.kind == "features" else class_names
    by_class = [outputs.columns[place] for place in order]
    moved = by_class != sorted(by_class) or outputs.columns != sorted(outputs.columns)
    further = {column for column in table.filled if not _is_row_number(table, column)} | {*apart}
    return Outputs(
        table.origin,
        values if order == sorted(order) else values[:, order],
        labels=labels or None,
        names=table.texts(name.columns[0]) if name.columns else None,
        class_names=class_names,
        lines=table.lines,
        meta=table.meta(sorted(further - {*outputs.columns, *label.columns, *name.columns})),
        schema=schema_of(table.titles, {Role.OUTPUT: outputs, Role.LABEL: label, Role.NAME: name}),
        file_order=np.argsort(by_class).tolist() if moved and by_class else None,
    )
