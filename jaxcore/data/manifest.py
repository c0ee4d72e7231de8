"""A store's account of one run: its recipe and its examples. See docs/formats.md."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxcore.data.classes import Classes
from jaxcore.data.examples import Examples
from jaxcore.data.images.sources import ImageFile, digest
from jaxcore.data.schema.roles import MAIN_ROLES, ColumnRole, Role
from jaxcore.errors import InputError, check_version
from jaxcore.files import atomic_file
from jaxcore.recipe import Recipe

FORMAT = "conformal-lens logit store"
FORMAT_VERSION = 2
RUN_AGAIN = "Run the command that made the store again; finished work is reused."


class DamagedFile(InputError):
    """A part of the store that can be computed again."""


class Manifest(NamedTuple):
    recipe: Recipe
    examples: Examples


def _checksum(contents: dict[str, Any]) -> str:
    return digest(json.dumps(contents).encode())


def _columns_of(examples: Examples) -> dict[str, Any]:
    return {
        "names": examples.names,
        "labels": examples.labels.tolist(),
        "digests": examples.digests,
        "images": examples.images,
        "is_test": None if examples.is_test is None else examples.is_test.tolist(),
        "meta": examples.meta,
    }


def write_manifest(path: Path, run: Manifest | None) -> None:
    """Write the manifest of a `run`, or with None one that marks the store as unfinished."""
    contents: dict[str, Any] = {"format": FORMAT, "version": FORMAT_VERSION, "complete": run is not None}
    if run:
        recipe, examples = run
        contents |= {
            "recipe": recipe._asdict(),
            "classes": examples.classes._asdict(),
            "about": examples.about,
            # The further columns get their roles anew in each audit.
            "columns": [column for column in examples.schema if column.role in MAIN_ROLES],
        }
        contents["examples"] = _columns_of(examples)
        if examples.unknown:
            contents["unknown"] = {
                "labels": examples.unknown.classes.names,
                "examples": _columns_of(examples.unknown),
            }
    with atomic_file(path) as file:
        file.write(json.dumps({**contents, "checksum": _checksum(contents)}).encode())


def _examples_in(columns: dict[str, Any], classes: Classes) -> Examples:
    labels = np.array(columns["labels"], np.int32)
    # Version 1 has no checksum.
    lengths = {len(column) for name, column in columns.items() if column and name != "meta"}
    if len(lengths) != 1 or not 0 <= labels.min() <= labels.max() < len(classes.names):
        raise ValueError("its columns do not agree")
    return Examples(
        names=columns["names"],
        labels=labels,
        digests=columns["digests"],
        images=[ImageFile(*image) for image in columns["images"]],
        is_test=None if columns["is_test"] is None else np.array(columns["is_test"]),
        meta=columns.get("meta", {}),
        classes=classes,
    )


def _parsed(contents: dict[str, Any]) -> Manifest:
    unknown = contents.get("unknown")
    examples = replace(
        _examples_in(contents["examples"], Classes(**contents["classes"])),
        schema=tuple(ColumnRole(name, Role(role), why) for name, role, why in contents.get("columns", ())),
        about=contents["about"],
        unknown=unknown and _examples_in(unknown["examples"], Classes(unknown["labels"])),
    )
    fields: Any = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in dict(contents["recipe"]).items()
    }
    return Manifest(Recipe(**fields), examples)


def read_manifest(path: Path) -> Manifest | None:
    """The manifest of a finished run, or None while it is unfinished."""
    try:
        contents = json.loads(path.read_bytes())
        if contents["format"] == FORMAT:
            check_version(path, contents["version"], FORMAT_VERSION)
            if contents["version"] == 1 or contents.pop("checksum") == _checksum(contents):
                return _parsed(contents) if contents["complete"] else None
    except InputError:
        raise
    except (FileNotFoundError, ValueError, LookupError, TypeError, OverflowError, RecursionError):
        pass
    raise DamagedFile(f"{path} is not the manifest of a logit store, or is damaged. {RUN_AGAIN}")
