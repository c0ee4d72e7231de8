"""The roles that a column can have, and those that the user gives with --column."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from jaxcore.data.schema.headings import places
from jaxcore.errors import InputError, check_choice


class Role(StrEnum):
    NAME = "name"
    LABEL = "label"
    OUTPUT = "output"
    UNIT = "unit"  # such as a patient, whose examples are related
    SPLIT = "split"  # says which rows trained the model
    CATEGORY = "category"
    MEASURE = "measure"
    IGNORED = "ignored"


class ColumnRole(NamedTuple):
    heading: str
    role: Role
    why: str  # finishes the sentence "It has this role because …"


BY_THE_USER = "you said so"
Schema = tuple[ColumnRole, ...]


def roles_from(given: Any) -> dict[str, Role]:
    """The user's roles by heading, from a dictionary or from pairs."""
    roles: dict[str, Role] = {}
    if isinstance(given, str):
        raise InputError('column must be a dictionary of roles by name, as in {"dose": "measure"}.')
    for name, role in given.items() if isinstance(given, Mapping) else given or ():
        check_choice("role", role, list(Role))
        if roles.setdefault(str(name), Role(role)) != role:
            raise InputError(f"--column gives {name} two roles.")
    return roles


def set_apart(headings: Sequence[str], roles: Mapping[str, Role]) -> dict[int, Role]:
    """The places of the columns to which the user gave a role besides name, label or output."""
    further = {name: role for name, role in roles.items() if role not in (Role.NAME, Role.LABEL, Role.OUTPUT)}
    return {
        place: role for name, role in further.items() for place in places(headings, name, by_number=False)
    }
