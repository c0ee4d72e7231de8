"""The role of each column besides the name, the label and the outputs.

Roles are guessed from values. A heading's whole words only break a tie.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np
from jaxtyping import Bool, Float

from jaxcore.columns import Column, as_column, find_heading
from jaxcore.data.examples import Examples
from jaxcore.data.run import Run
from jaxcore.data.schema.echoes import Echoes, centred_ranks
from jaxcore.data.schema.headings import places, words_of
from jaxcore.data.schema.roles import BY_THE_USER, ColumnRole, Role, set_apart
from jaxcore.data.schema.splits import hints_at_split, marked_for_training, names_only_splits
from jaxcore.errors import InputError, first_few

Some = TypeVar("Some", bound=Examples)
# Up to so many whole numbers are each a category; and up to so many, if they count from 0 or 1.
FEW_NUMBERS, MOST_COUNTED = 12, 50
CODE_WORDS = {"id", "no", "nr", "code", "site", "hospital", "clinic", "centre", "center", "camera", "device"}
CODE_WORDS |= {"scanner", "location", "station", "genus", "family", "type", "category"}
MEASURE_WORDS = {"age", "year", "years", "weeks", "days", "hour", "count", "size", "weight", "dose", "score"}


def _is_ragged(numbers: Float[np.ndarray, " n"]) -> bool:
    """Whether neighbouring whole numbers differ much in how often they occur, as codes do and amounts do not."""
    values, counts = np.unique(numbers, return_counts=True)
    steps = np.diff(values)
    following = np.where(steps == np.gcd.reduce(steps.astype(np.int64)), counts[1:], 0)
    # Each is about 1 where the two counts differ only by chance.
    surprises = (counts[:-1] - following) ** 2 / (counts[:-1] + following)
    return bool(np.median(surprises) > 3)


def _of_numbers(heading: str, numbers: Float[np.ndarray, " n"]) -> tuple[Role, str]:
    """Whether a column of numbers is a measure, or holds the codes of categories."""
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
    if (
        not words & MEASURE_WORDS
        and values[0] in (0, 1)
        and len(values) == np.ptp(values) + 1 <= MOST_COUNTED
    ):
        return Role.CATEGORY, f"its whole numbers count from {values[0]:.0f}"
    return Role.MEASURE, "its whole numbers are spread as amounts are"


def _fare_better(run: Run, rows: Bool[np.ndarray, " n"]) -> bool:
    """Whether the model finds these rows easier than the others, beyond luck: a rank-sum test at 0.1%."""
    ranks = centred_ranks(run.true_log_odds)
    inside = int(rows.sum())
    variance = inside * (run.count - inside) / max(run.count - 1, 1) * ranks.var()
    return bool(ranks[rows].sum() > 3.1 * np.sqrt(variance) > 0)


def _guessed(heading: str, column: Column, run: Run | None, echoes: Echoes | None) -> tuple[Role, str]:
    """Without a labelled `run`, only the column's own values are known."""
    if names_only_splits(heading, column):
        return Role.SPLIT, "its values are names of splits"
    if len(column.values) < 2:
        return Role.IGNORED, "it has one value"
    if echoes and (restated := echoes.restated_by(column)):
        return Role.IGNORED, f"it restates {restated}"
    # Such rows leave the audit, so they must be ones that would flatter it.
    if run and hints_at_split(heading, column) and _fare_better(run, marked_for_training(heading, column)):
        return Role.SPLIT, "it marks rows for training, and the model finds those easier"
    if (numbers := column.numbers()) is not None:
        return _of_numbers(heading, numbers)
    if len(column.values) == len(column.codes):
        return Role.IGNORED, "no two rows share a value"
    return Role.CATEGORY, "it holds text"


def check_roles(examples: Examples, roles: Mapping[str, Role]) -> None:
    """Refuse a role that the user gave to no column of these examples."""
    headings = list(examples.meta)
    for name, role in roles.items():
        if set_apart([name], {name: role}) and not places(headings, name, by_number=False):
            there = f"There are: {first_few(headings, 12)}." if headings else "There are none."
            raise InputError(f"--column names {name}, but the examples have no such further column. {there}")


def with_roles(examples: Some, roles: Mapping[str, Role]) -> Some:
    """With the `roles` that the user gave, to those of the columns that these examples have."""
    headings = list(examples.meta)
    given = {headings[place]: role for place, role in set_apart(headings, roles).items()}
    others = [one for one in examples.schema if one.heading not in given]
    return replace(examples, schema=(*others, *(ColumnRole(*pair, BY_THE_USER) for pair in given.items())))


def with_schema(examples: Some, unit: str = "") -> Some:
    """With a role for every further column that has none yet. `unit` is the column that the user named so."""
    run = examples if isinstance(examples, Run) and examples.labels is not None else None
    echoes = Echoes(run) if run else None
    known = {one.heading: one for one in examples.schema}
    if unit and (heading := find_heading(examples.meta, unit)):
        known[heading] = ColumnRole(heading, Role.UNIT, BY_THE_USER)
    for heading, cells in examples.meta.items():
        if heading not in known:
            column = as_column(heading, cells, examples.count)
            known[heading] = ColumnRole(heading, *_guessed(heading, column, run, echoes))
    return replace(examples, schema=tuple(known.values()))


def columns_with(examples: Examples, *roles: Role) -> dict[str, Column]:
    """The further columns that have one of these `roles`, by heading."""
    headings = [one.heading for one in with_schema(examples).schema if one.role in roles]
    return {
        name: as_column(name, examples.meta[name], examples.count)
        for name in headings
        if name in examples.meta
    }


def training_rows(examples: Examples) -> Bool[np.ndarray, " n"]:
    """The rows that a column marks as the model's training data."""
    marks = [marked_for_training(*pair) for pair in columns_with(examples, Role.SPLIT).items()]
    return np.any([np.zeros(examples.count, bool), *marks], axis=0)


def schema_text(examples: Examples) -> str:
    """What the further columns were read as, and which were left out; or "" if there are none."""
    further = [one for one in examples.schema if one.heading in examples.meta]
    read = [f"{one.heading} ({one.role})" for one in further if one.role != Role.IGNORED]
    left_out = [f"{one.heading} ({one.why})" for one in further if one.role == Role.IGNORED]
    parts = {"Columns": first_few(read, 12), "Left out": first_few(left_out, 6)}
    said = [f"{title}: {listed}." for title, listed in parts.items() if listed]
    return " ".join([*said, "--column NAME=ROLE changes that."]) if said else ""
