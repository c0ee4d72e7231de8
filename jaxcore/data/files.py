"""Opening files: the cache, users' text, and writing that a crash cannot leave half done."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from platformdirs import user_cache_path

from jaxcore.errors import InputError

PARTIAL_SUFFIX = ".partial"
# Marks a folder as a site that this program made, and so may replace.
SITE_MARKER = ".conformal-lens"


def cache_dir() -> Path:
    """The folder for weights, compiled programs and demo data."""
    return Path(os.environ.get("CONFORMAL_LENS_CACHE") or user_cache_path("conformal-lens"))


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[Any]]:
    """Open a binary file that takes the place of `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def utf8_lines(path: Path) -> Iterator[IO[str]]:
    """Open a text file that a user made."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: CSV UTF-8)."
        ) from error


def check_file(path: Path, most_bytes: int) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if path.stat().st_size > most_bytes:
        raise InputError(f"{path} is past the limit of {most_bytes // 2**20:,} MiB for a file of its kind.")
