"""The pictures in a Parquet file.

Its pages may be compressed, and hold many rows. So when a picture is first needed, the file's pictures are
copied into the cache, a few at a time. The copy holds them end to end, then their bounds from the last
to the first, and then their number.
"""

import hashlib
import os
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jaxcore.errors import InputError
from jaxcore.files import atomic_file, cache_dir

BATCH_ROWS = 4
BOUND = struct.Struct("<Q")
# Stands before a file's path, in place of the picture. No format that is read begins so.
LINK = b"link:"
_copying = threading.Lock()


def arrow(origin: object) -> Any:
    """PyArrow, which `origin` needs."""
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise InputError(
            f'{origin} needs the parquet extra: pip install "conformal-lens[parquet]".'
        ) from error
    return pyarrow


@contextmanager
def opened_parquet(path: Path) -> Iterator[Any]:
    """A `ParquetFile` that reads page by page. Damage that shows inside the block is refused."""
    pa = arrow(path)
    try:
        with pa.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"{error.filename}: {error.strerror}.") from error
        raise InputError(f"{path} is damaged, or is not a Parquet file: {error}") from error


def _content(cell: Any) -> bytes:
    """A cell's picture. The library `datasets` writes a record of its bytes and its path."""
    if not isinstance(cell, dict):
        return cell or b""
    return cell["bytes"] or (LINK + os.fsencode(cell["path"]) if cell.get("path") else b"")


def _copy(path: Path, column: str) -> Path:
    """The copy of a `column` of pictures, which is made if the cache lacks it."""
    status = path.stat()
    stamp = f"{path} {column} {status.st_size} {status.st_mtime_ns}"
    copy = cache_dir() / "archives" / f"{hashlib.sha256(os.fsencode(stamp)).hexdigest()[:32]}.bin"
    with _copying:
        if copy.exists():
            return copy
        with opened_parquet(path) as table, atomic_file(copy) as file:
            bounds = [0]
            for batch in table.iter_batches(BATCH_ROWS, columns=[column], use_threads=False):
                for cell in batch[0].to_pylist():
                    bounds.append(bounds[-1] + file.write(_content(cell)))
            file.writelines(map(BOUND.pack, reversed(bounds)))
            file.write(BOUND.pack(len(bounds) - 1))
        arrow(path).default_memory_pool().release_unused()  # Each thread would keep what it has freed.
    return copy


def place_of_row(path: Path, column: str, row: int) -> tuple[str, int, int]:
    """The file in which a row's picture can be read, and its offset and size there."""
    copy = _copy(path, column)
    with copy.open("rb") as file:
        file.seek(-BOUND.size, os.SEEK_END)
        if row >= BOUND.unpack(file.read())[0]:
            raise OSError(0, "the file no longer has that row")
        file.seek(-BOUND.size * (row + 3), os.SEEK_END)
        (end,), (start,) = BOUND.iter_unpack(file.read(2 * BOUND.size))
        file.seek(start)
        if end - start < len(LINK) or file.read(len(LINK)) != LINK:
            return str(copy), start, end - start
        linked = path.parent / os.fsdecode(file.read(end - start - len(LINK)))
    return str(linked), 0, linked.stat().st_size
