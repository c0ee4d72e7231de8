"""Where things are kept, and writing that a crash cannot leave half done."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from platformdirs import user_cache_path

PARTIAL_SUFFIX = ".partial"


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
