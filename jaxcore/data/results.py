"""The cache of results: what each network gave for each picture, in one SQLite file that all commands share.

SQLite makes each write whole, whoever else is writing and whenever a command is killed. The cache only ever
saves time, so no fault of it stops a command.
"""

import hashlib
import logging
import math
import os
import re
import sqlite3
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

import numpy as np

from jaxcore.data.images.measures import LOOK
from jaxcore.data.images.reading import Read
from jaxcore.errors import InputError
from jaxcore.files import cache_dir, private_folder

log = logging.getLogger(__name__)
GIGABYTES = 2
WAIT_SECONDS = 20  # for another command's write
OUTSIDE_THE_FILE = re.compile("SQLITE_(BUSY|LOCKED|FULL|IOERR|CANTOPEN|READONLY|PERM|NOMEM)")
# An entry is a checksum, NumPy's letter for the type of the outputs, the picture's look, and the outputs.
TABLE = "CREATE TABLE IF NOT EXISTS results (run BLOB, picture TEXT, entry BLOB, UNIQUE (run, picture))"
DROP_OLDEST = "DELETE FROM results WHERE rowid IN (SELECT rowid FROM results ORDER BY rowid LIMIT 16)"
USED_BYTES = """SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""


def _most_bytes() -> float:
    text = os.environ.get("CONFORMAL_LENS_CACHE_GB") or GIGABYTES
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text) * 1e9
    raise InputError(f"CONFORMAL_LENS_CACHE_GB must be a number of gigabytes, 0 or more, not {text!r}.")


def _checksum(run: bytes, picture: str, content: bytes) -> bytes:
    """SQLite has no checksums. This covers the keys too, as a damaged index could lead to another entry."""
    return zlib.crc32(run + picture.encode() + content).to_bytes(4)


class Results:
    """The results of the network with this `identity`, by a recipe's key and a picture's digest.

    A network without an identity gets a temporary file of its own, and so does any if the cache is off.
    """

    def __init__(self, identity: str | None) -> None:
        self.identity = identity
        self.confirmed: set[str] = set()  # the recipes whose results have been held against the network
        self.added: set[str] = set()  # the pictures that this command has run
        self._most_bytes = _most_bytes()
        self._file: Path | None = None
        self._lock = Lock()
        self._can_read = True
        self._can_write = True
        with self._guarded(writing=False):
            if identity and self._most_bytes:
                self._file = private_folder(cache_dir() / "results") / "v1.sqlite"
                with suppress(FileExistsError):
                    self._file.touch(0o600, exist_ok=False)
            self._database = sqlite3.connect(self._file or "", WAIT_SECONDS, check_same_thread=False)
            weakref.finalize(self, self._database.close)
            if not self._database.execute("PRAGMA page_count").fetchone()[0]:
                self._database.execute("PRAGMA auto_vacuum = FULL")  # The file then shrinks with its bound.
            self._database.execute(TABLE)

    @contextmanager
    def _guarded(self, writing: bool) -> Iterator[None]:
        """Take turns with other threads. After a fault, say so and do without. A damaged file is deleted."""
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError, UnicodeError) as error:  # The last is for a damaged table's name.
            cause = getattr(error, "sqlite_errorname", "")
            is_damaged = not isinstance(error, OSError) and not OUTSIDE_THE_FILE.match(cause)
            if self._can_write:
                log.warning("This run adds nothing to %s: %s.", self._file or "the cache of results", error)
            self._can_write = False
            self._can_read &= writing and not is_damaged
            if is_damaged and self._file:
                with suppress(OSError):
                    self._file.unlink()

    def _run(self, recipe: str) -> bytes:
        return hashlib.sha256(f"{self.identity} {recipe}".encode()).digest()[:16]

    def _entry(self, query: str, *values: object) -> object:
        with self._guarded(writing=False):
            found = self._database.execute(query, values).fetchall() if self._can_read else []
            return found[0][0] if found else None
        return None

    def has_any(self, recipe: str) -> bool:
        return self._entry("SELECT 1 FROM results WHERE run = ? LIMIT 1", self._run(recipe)) is not None

    def get(self, recipe: str, picture: str) -> Read | None:
        """The picture's look and outputs, if they are there and sound."""
        run = self._run(recipe)
        entry = self._entry("SELECT entry FROM results WHERE run = ? AND picture = ?", run, picture)
        if not isinstance(entry, bytes) or entry[:4] != _checksum(run, picture, entry[4:]):
            return None
        look = np.frombuffer(entry, LOOK, 1, 5).reshape(())
        return Read(picture, look=look, outputs=np.frombuffer(entry[5 + LOOK.itemsize :], chr(entry[4])))

    def add(self, recipe: str, reads: Sequence[Read]) -> None:
        """Keep the looks and outputs of these `reads`. Past the bound, the oldest results go."""
        run = self._run(recipe)
        self.added.update(read.digest for read in reads)
        entries = []
        for read in reads:
            # NaN may come from a passing fault of the device.
            if read.look is not None and read.outputs is not None and (read.outputs < np.inf).all():
                content = read.outputs.dtype.char.encode() + read.look.tobytes() + read.outputs.tobytes()
                entries.append((run, read.digest, _checksum(run, read.digest, content) + content))
        if not entries or not self._can_write:
            return
        most = self._most_bytes or GIGABYTES * 1e9
        with self._guarded(writing=True), self._database as database:
            database.executemany("REPLACE INTO results VALUES (?, ?, ?)", entries)
            while (
                database.execute(USED_BYTES).fetchone()[0] > most and database.execute(DROP_OLDEST).rowcount
            ):
                pass

    def forget(self, recipe: str) -> None:
        """Drop all the results under a recipe. If they cannot be dropped, nothing more is read."""
        with self._guarded(writing=False), self._database as database:
            database.execute("DELETE FROM results WHERE run = ?", [self._run(recipe)])
