"""The role of each column besides the name, the label and the outputs.

Roles are guessed from values. A heading's whole words only break a tie.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float

from jaxcore.columns import FEW_NUMBERS, Column, as_column, find_heading
from jaxcore.data.examples import Examples, Some
from jaxcore.data.run import Run
from jaxcore.data.schema.echoes import Echoes, centred_ranks
from jaxcore.data.schema.headings import columns_called, words_of
from jaxcore.data.schema.roles import BY_THE_USER, MAIN_ROLES, ColumnRole, Role, set_apart
from jaxcore.data.schema.splits import can_be_split, hints_at_split, marked_for_training, names_only_splits
from jaxcore.errors import InputError, first_few

# Whole numbers that count from 0 or 1 are categories, up to so many of them.
MOST_COUNTED = 50
CODE_WORDS = {"id", "no", "nr", "code", "site", "hospital", "clinic", "centre", "center", "camera", "device"}
CODE_WORDS |= {"scanner", "location", "station", "genus", "family", "type", "category"}
MEASURE_WORDS = {"age", "year", "years", "weeks", "days", "hour", "count", "size", "weight", "dose", "score"}


def _is_ragged(numbers: Float[np.ndarray, " n"]) -> bool:
    """Whether many whole numbers are clearly commoner, or rarer, than both their neighbours, as codes are.

    The counts of an amount rise and fall smoothly, however steeply.
    """
    values, counts = np.unique(numbers, return_counts=True)
    steps = np.diff(values)
    adjacent = steps == np.gcd.reduce(steps.astype(np.int64))
    below = np.append(0, adjacent * counts[:-1])
    above = np.append(adjacent * counts[1:], 0)
    # In standard deviations, where two counts differ only by chance.
    rises = np.array([(counts - neighbour) / np.sqrt(counts + neighbour) for neighbour in (below, above)])
    stands_out = (rises > 1.7).all(axis=0) | (rises < -1.7).all(axis=0)
    return bool(stands_out.mean() > 1 / 3)


def _of_numbers(heading: str, numbers: Float[np.ndarray, " n"]) -> tuple[Role, str]:
    """Whether a column of numbers is a measure or holds the codes of categories, and why."""
    numbers = numbers[np.isfinite(numbers)]
    values = np.unique(numbers)
    if (values != np.floor(values)).any():
        return Role.MEASURE, "it holds fractions"
    if len(values) <= FEW_NUMBERS:
        return Role.CATEGORY, "it holds a few whole numbers"
    if np.abs(values).max() > 2**53 or _is_ragged(numbers):
        return Role.CATEGORY, "its whole numbers are spread as codes are"
    words = set(words_of(heading))
    if words & CODE_WORDS:
        return Role.CATEGORY, "it holds whole numbers, under the heading of a code"
    counted = values[0] in (0, 1) and len(values) == np.ptp(values) + 1 <= MOST_COUNTED
    if counted and not words & MEASURE_WORDS:
        return Role.CATEGORY, f"its whole numbers count from {values[0]:.0f}"
    return Role.MEASURE, "its whole numbers are spread as amounts are"


def _fare_better(run: Run, rows: Bool[np.ndarray, " n"]) -> bool:
    """Whether the model finds these rows easier than the others, beyond luck: a rank-sum test at 0.1%."""
    ranks = centred_ranks(run.true_log_odds)
    inside = int(rows.sum())
    variance = inside * (run.count - inside) / max(run.count - 1, 1) * ranks.var()
    return bool(ranks[rows].sum() > 3.1 * np.sqrt(variance) > 0)


def _guessed(heading: str, column: Column, run: Run | None, echoes: Echoes | None) -> tuple[Role, str]:
    """A further column's role, and why. Without a labelled `run`, only the column's own values are known."""
    if names_only_splits(heading, column):
        return Role.SPLIT, "its values are names of splits"
    if len(column.values) < 2:
        return Role.IGNORED, "it has one value"
    if echoes and (restated := echoes.restated_by(column)):
        return Role.IGNORED, f"it restates {restated}"
    # Such rows leave the audit, so they must be ones that would flatter it.
    if run and hints_at_split(heading, column) and _fare_better(run, marked_for_training(heading, column)):
        return Role.SPLIT, "it marks rows for training, and the model finds those easier"
    if (numbers := column.numbers()) is not None and np.isfinite(numbers).any():
        return (Role.MEASURE, "it holds dates") if column.holds_dates else _of_numbers(heading, numbers)
    if len(column.values) == len(column.codes):
        return Role.IGNORED, "no two rows share a value"
    return Role.CATEGORY, "it holds text"


def check_roles(examples: Examples, roles: Mapping[str, Role]) -> None:
    """Refuse a role that the user gave to no column of these examples."""
    headings = list(examples.meta)
    obeyed = {column.role for column in examples.schema if column.why == BY_THE_USER}
    for name, role in roles.items():
        if role in MAIN_ROLES and role not in obeyed:
            raise InputError(
                f"--column gives {name} the role {role}, but the examples' {role}s come from no file's "
                "column. Arrays, stores and class folders have their own."
            )
        if role not in MAIN_ROLES and not columns_called(headings, name, by_number=False):
            there = f"There are: {first_few(headings, 12)}." if headings else "There are none."
            raise InputError(f"--column names {name}, but the examples have no such further column. {there}")


def _check_values(heading: str, column: Column, role: Role) -> None:
    """Refuse a role from the user that the column's values cannot fill."""
    listed = first_few(column.values, 5)
    if role == Role.MEASURE and column.numbers() is None:
        raise InputError(f"The column {heading} cannot be a measure, as not all of {listed} are numbers.")
    if role == Role.SPLIT and not can_be_split(column):
        raise InputError(
            f"The column {heading} cannot be a split, as none of {listed} says which rows trained the model. "
            "Write train in those rows, or yes in those and no in the others."
        )


def _further_roles(examples: Examples) -> dict[str, ColumnRole]:
    """The further columns whose roles are settled. One may share its heading with another file's label."""
    return {column.heading: column for column in examples.schema if column.role not in MAIN_ROLES}


def _with_further_roles(examples: Some, roles: Mapping[str, ColumnRole]) -> Some:
    main = [column for column in examples.schema if column.role in MAIN_ROLES]
    further = [roles[heading] for heading in examples.meta if heading in roles]
    return replace(examples, schema=(*main, *further))


def with_roles(examples: Some, roles: Mapping[str, Role]) -> Some:
    """With the `roles` that the user gave, to those of the columns that these examples have."""
    headings = list(examples.meta)
    settled = _further_roles(examples)
    for place, role in set_apart(headings, roles).items():
        heading = headings[place]
        _check_values(heading, as_column(heading, examples.meta[heading], examples.count), role)
        settled[heading] = ColumnRole(heading, role, BY_THE_USER)
    return _with_further_roles(examples, settled)


def with_schema(examples: Some, unit: str = "") -> Some:
    """With a role for every further column that has none yet. `unit` is the column that the user named so."""
    run = examples if isinstance(examples, Run) and examples.labels is not None else None
    echoes = Echoes(run) if run else None
    settled = _further_roles(examples)
    if unit and (heading := find_heading(examples.meta, unit)):
        settled[heading] = ColumnRole(heading, Role.UNIT, BY_THE_USER)
    for heading, cells in examples.meta.items():
        if heading not in settled:
            column = as_column(heading, cells, examples.count)
            settled[heading] = ColumnRole(heading, *_guessed(heading, column, run, echoes))
    return _with_further_roles(examples, settled)


def columns_with(examples: Examples, *roles: Role) -> dict[str, Column]:
    """The further columns that have one of these `roles`, by heading."""
    return {
        heading: as_column(heading, examples.meta[heading], examples.count)
        for heading, role, _ in _further_roles(with_schema(examples)).values()
        if role in roles
    }


def training_rows(examples: Examples) -> Bool[np.ndarray, " n"]:
    """The rows that a column marks as the model's training data."""
    marks = [marked_for_training(*pair) for pair in columns_with(examples, Role.SPLIT).items()]
    return np.any([np.zeros(examples.count, bool), *marks], axis=0)


def schema_text(examples: Examples) -> str:
    """What the further columns were read as, and which were left out; or "" if there are none."""
    further = _further_roles(examples).values()
    read = [f"{heading} ({role})" for heading, role, _ in further if role != Role.IGNORED]
    left_out = [f"{heading} ({why})" for heading, role, why in further if role == Role.IGNORED]
    lists = {"Columns": first_few(read, 12), "Left out": first_few(left_out, 6)}
    sentences = [f"{title}: {listed}." for title, listed in lists.items() if listed]
    return " ".join([*sentences, "--column NAME=ROLE changes that."]) if sentences else ""
