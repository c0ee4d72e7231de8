"""The roles that a column can have, and those that the user gives with --column."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from jaxcore.data.schema.headings import columns_called
from jaxcore.errors import InputError, check_choice, first_few


class Role(StrEnum):
    NAME = "name"
    LABEL = "label"
    OUTPUT = "output"
    UNIT = "unit"  # such as a patient, whose examples are related
    SPLIT = "split"  # says which rows trained the model
    CATEGORY = "category"
    MEASURE = "measure"
    IGNORED = "ignored"


# These are settled while a file is read, by their own flags too. Every other column is a "further" one.
MAIN_ROLES = {Role.OUTPUT: "--outputs", Role.LABEL: "--label-column", Role.NAME: "--name-column"}
BY_THE_USER = "you said so"
BY_HEADING = "its heading says so"


class ColumnRole(NamedTuple):
    heading: str
    role: Role
    why: str  # finishes the sentence "It has this role because …"


Schema = tuple[ColumnRole, ...]


class Choice(NamedTuple):
    """The columns that were chosen for a role, by their places in the table, and why."""

    columns: list[int]
    why: str = ""


def schema_of(titles: Sequence[str], choices: Mapping[Role, Choice]) -> Schema:
    return tuple(
        ColumnRole(titles[column], role, why)
        for role, (columns, why) in choices.items()
        for column in columns
    )


def headings_with(schema: Schema, role: Role) -> list[str]:
    return [column.heading for column in schema if column.role == role]


def main_columns_text(schema: Schema) -> str:
    """Which columns gave the outputs, the labels and the names, as in "outputs: a, b; label: truth"."""
    outputs = headings_with(schema, Role.OUTPUT)
    lists = {
        "outputs": f"{outputs[0]} to {outputs[-1]}" if len(outputs) > 8 else ", ".join(outputs),
        "label": first_few(headings_with(schema, Role.LABEL), 8),
        "name": first_few(headings_with(schema, Role.NAME), 8),
    }
    return "; ".join(f"{role}: {listed}" for role, listed in lists.items() if listed)


def roles_from(given: Any) -> dict[str, Role]:
    """The user's roles by heading, from a dictionary or from pairs."""
    pairs = list(given.items() if isinstance(given, Mapping) else given or ())
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise InputError('column must be a dictionary of roles by name, as in {"dose": "measure"}.')
    roles: dict[str, Role] = {}
    for name, role in pairs:
        check_choice("role", role, list(Role))
        if roles.setdefault(str(name), Role(role)) != role:
            raise InputError(f"--column gives {name} two roles.")
    return roles


def set_apart(titles: Sequence[str], roles: Mapping[str, Role]) -> dict[int, Role]:
    """The places of the columns to which the user gave a role besides name, label or output."""
    return {
        column: role
        for name, role in roles.items()
        if role not in MAIN_ROLES
        for column in columns_called(titles, name, by_number=False)
    }
