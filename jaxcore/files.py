"""Opening files: the cache, checks of paths, and writing that a crash cannot leave half done."""

import errno
import logging
import os
import re
import shutil
import stat
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

from platformdirs import user_cache_path

from jaxcore.errors import InputError

log = logging.getLogger(__name__)
PARTIAL_SUFFIX = ".partial"
RETRY_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
# Marks a folder as a site that this program made, and so may replace.
SITE_MARKER = ".conformal-lens"
# Whoever gives such a name expects a file.
FILE_NAME = (
    r".*\.(pdf|docx?|pptx?|xlsx?|md|txt|tex|csv|tsv|json|png|jpe?g|svg|np[yz]|h5|parquet|zip|tar|t?gz)"
)


def private_folder(path: Path) -> Path:
    """Make a folder that only this user can open. One that belongs to another raises PermissionError."""
    path.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
    if sys.platform != "win32":  # There, a user's cache and temporary folder are private already.
        if path.lstat().st_uid != os.getuid():
            raise PermissionError(errno.EACCES, "It belongs to another user", str(path))
        if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            path.chmod(path.stat().st_mode & stat.S_IRWXU)
    return path


def can_write(folder: Path) -> bool:
    """Whether files can be made in a folder. If it is missing, it is made, and private."""
    try:
        folder.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


@cache  # so that it is said once
def _spare_cache(unwritable: Path, spare: Path) -> Path:
    log.warning("The cache %s cannot be written, so %s serves in its place.", unwritable, spare)
    return spare


def cache_dir() -> Path:
    """The folder for results, weights, compiled programs and demo data: always one that can be written."""
    chosen = os.environ.get("CONFORMAL_LENS_CACHE")
    folder = Path(chosen or user_cache_path("conformal-lens"))
    if not can_write(folder):
        user = "" if sys.platform == "win32" else f"-{os.getuid()}"
        return _spare_cache(folder, private_folder(Path(tempfile.gettempdir(), f"conformal-lens{user}")))
    if not chosen:  # A chosen folder may be shared on purpose, for its weights.
        with suppress(OSError):
            private_folder(folder)
    return folder


def _claim(file: IO[Any]) -> None:
    """Lock an open file until it is closed, or raise OSError. Windows never deletes an open file."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove_abandoned(folder: Path, stem: str) -> None:
    """Delete the partial copies of one file that killed runs left. One that is being written is locked."""
    pattern = re.compile(rf"{re.escape(stem)}\.[0-9a-f]{{32}}{re.escape(PARTIAL_SUFFIX)}")
    for name in filter(pattern.fullmatch, os.listdir(folder)):
        with suppress(OSError):
            with (folder / name).open("r+b") as file:
                _claim(file)
            (folder / name).unlink()


def keep_access(old: Path, new: Path) -> None:
    """Let only those open `new` who could open `old`: give it that mode, group and access list."""
    status = old.stat()
    with suppress(OSError):  # Some file systems have no modes.
        shutil.copystat(old, new)
        os.utime(new)
    if sys.platform != "win32":
        # Only root can keep the owner. With another group, the mode would let in other people.
        for owner in (status.st_uid, -1):
            with suppress(OSError):
                return os.chown(new, owner, status.st_gid)
        with suppress(OSError):
            new.chmod(status.st_mode & ~stat.S_IRWXG)


def move(source: Path, target: Path) -> None:
    """Rename a file or a folder. Windows refuses that while a scanner has it open, so try for a while."""
    rename = source.rename if source.is_dir() else source.replace
    for pause in RETRY_SECONDS:
        with suppress(PermissionError):
            rename(target)
            return
        time.sleep(pause)
    rename(target)


def _followed(path: Path) -> Path:
    """The file that writing to `path` replaces, which is at the end of any links."""
    with suppress(FileNotFoundError):
        mode = path.stat().st_mode
        if not stat.S_ISREG(mode):
            raise OSError(errno.EINVAL, "It is not a regular file", str(path))
        # DVC and git-annex link to such files, which other versions of the data may share.
        if path.is_symlink() and not mode & stat.S_IWUSR:
            raise PermissionError(errno.EACCES, "It is a link to a read-only file", str(path))
    return path.resolve()


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[Any]]:
    """Open a binary file that takes the place of `path` only once it is whole and on disk.

    A link is followed, and a private file stays private.
    """
    target = _followed(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    stem = f".{target.name[:200]}"
    _remove_abandoned(target.parent, stem)
    partial = target.with_name(f"{stem}.{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        partial.touch(0o600 if target.exists() else 0o666)
        with partial.open("wb") as file:
            with suppress(OSError):  # Some shared file systems have no locks.
                _claim(file)
            yield file
            file.flush()
            with suppress(FileNotFoundError):
                keep_access(target, partial)
            os.fsync(file.fileno())
        move(partial, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def opened_npz(path: str | os.PathLike[str], if_damaged: str) -> Iterator[Any]:
    """The arrays of an `.npz` by name. Any error but an InputError becomes the message `if_damaged`."""
    from numpy.lib.npyio import NpzFile  # not at the top, to keep `--help` quick

    with open(path, "rb") as file:
        try:
            with NpzFile(file) as archive:
                # NumPy skips the checksum of an array whose damaged header makes it shorter.
                if archive.zip is None or archive.zip.testzip():
                    raise ValueError("A checksum is wrong.")
                yield archive
        except InputError:
            raise
        except Exception as error:  # a flipped bit can raise nearly anything
            raise InputError(if_damaged) from error


def check_file(path: Path, most_bytes: int) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if path.stat().st_size > most_bytes:
        raise InputError(f"{path} is past the limit of {most_bytes // 2**20:,} MiB for a file of its kind.")


def check_writable(path: Path) -> None:
    """Raise if nothing can be written at `path`. Call it before any slow work."""
    try:
        folder = next(filter(os.path.lexists, path.absolute().parents), path)
        if not folder.is_dir():
            raise InputError(f"{path} cannot be made, as {folder} is not a folder.")
        with suppress(FileNotFoundError):
            path.stat()  # fails if the name is too long
        tempfile.TemporaryFile(dir=path if path.is_dir() else folder).close()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


def check_folder(path: Path) -> None:
    """Raise if no folder can be written at `path`, or if its name suggests that a file was meant."""
    check_writable(path)
    if path.is_file():
        raise InputError(f"{path} is a file, but this command writes a folder. Choose another name.")
    if not path.is_dir() and re.fullmatch(FILE_NAME, path.name.lower()):
        raise InputError(f"{path} is named like a file, but would be a folder. Leave out {path.suffix}.")


def without_paths(text: str) -> str:
    """A sentence with each absolute path cut to its last part.

    >>> without_paths("Left out 2 images that /home/Ann Lee/labels.csv does not name, and/or 1/255.")
    'Left out 2 images that labels.csv does not name, and/or 1/255.'
    >>> without_paths("/mnt/a.png covers 3/4 of /mnt/b/ and of C:/c/d.png")
    'a.png covers 3/4 of b/ and of d.png'
    """
    # A folder's name may hold spaces, but none next to a separator, or after an extension or a colon.
    folder = r"[^\s/\\](?:(?:(?!\.\w+ |: )[^/\\\n,;])*[^\s/\\='(])?[/\\]+"
    return re.sub(rf"(?<![^\s'\"(=“])(?:file:/*|[A-Za-z]:|~)?[/\\]+(?:{folder})+(?=[^\s/\\])", "", text)
