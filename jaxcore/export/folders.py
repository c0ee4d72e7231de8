"""Replace a folder at one stroke, and keep what the user added to it."""

import ctypes
import logging
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from jaxcore.data.images.sources import digest
from jaxcore.files import cache_dir, keep_access, move

log = logging.getLogger(__name__)
AT_FDCWD = -100
RENAME_EXCHANGE = 2


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can."""
    if sys.platform == "darwin":
        return ctypes.CDLL(None).renamex_np(bytes(first), bytes(second), RENAME_EXCHANGE) == 0
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return swap is not None and swap(AT_FDCWD, bytes(first), AT_FDCWD, bytes(second), RENAME_EXCHANGE) == 0


def _keep_additions(old: Path, new: Path, ours: Callable[[Path], bool]) -> None:
    """Give the new site all that the user put in the old one, such as CNAME, .git or data/logits.npz."""
    for path in sorted(old.iterdir()):
        is_folder = path.is_dir() and not path.is_symlink()
        place = new / path.name
        if not is_folder and ours(path):
            if path.is_file() and place.is_file():
                keep_access(path, place)
            continue
        while os.path.lexists(place) and not (is_folder and place.is_dir()):
            place = place.with_stem(f"{place.stem}.yours")
            log.warning("The build needs the name %s, so your version is now %s.", path, place.name)
        if is_folder:
            place.mkdir(exist_ok=True)
            _keep_additions(path, place, ours)
            if any(place.iterdir()) or not any(path.iterdir()):
                keep_access(path, place)
            else:
                place.rmdir()  # It held only an earlier build's files.
        else:
            try:
                os.link(path, place, follow_symlinks=False)
            except (OSError, NotImplementedError):  # Not every file system has hard links.
                shutil.copy2(path, place, follow_symlinks=False)


def _remove(folder: Path) -> None:
    """Delete a folder if it exists, read-only files included."""

    def unlock_and_retry(function: Any, path: str, error: Any) -> None:
        # Windows deletes no read-only file, and Git's objects are so. Elsewhere the folder's mode decides.
        locked = Path(path) if sys.platform == "win32" else Path(path).parent
        with suppress(OSError):
            if locked.is_relative_to(folder):
                locked.chmod(stat.S_IRWXU)
                (os.rmdir if os.path.isdir(path) else os.unlink)(path)

    if folder.exists():
        shutil.rmtree(folder, onerror=unlock_and_retry)


def _swap(staging: Path, out: Path, aside: Path) -> None:
    """Put `staging` in the place of `out` in two steps. If the second fails, the old folder comes back."""
    try:
        move(out, aside)
        move(staging, out)
    finally:
        if not out.exists():
            try:
                move(aside, out)
            except OSError as error:
                raise OSError(error.errno, f"{error.strerror}. The earlier folder is now {aside}") from error
    _remove(aside)


def replace_folder(
    out: Path, files: Iterable[tuple[str, bytes]], ours_in: Callable[[Path], Callable[[Path], bool]]
) -> None:
    """Write `files` as the folder `out`. `ours_in(out)` tells which of its old files may go."""
    out = out.resolve()
    staging, aside = (out.with_name(f".{out.name}.{stage}") for stage in ("building", "replaced"))
    with FileLock(cache_dir() / "locks" / digest(os.fsencode(out))):
        # Clear up after a run that was killed.
        if aside.exists() and not out.exists():
            move(aside, out)
        _remove(staging)
        _remove(aside)
        try:
            staging.mkdir(parents=True)
            if out.exists():  # First, so that a private site is private while it is built.
                keep_access(out, staging)
                with suppress(OSError):
                    staging.chmod(staging.stat().st_mode | stat.S_IRWXU)
            for name, content in files:
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                (staging / name).write_bytes(content)
            if not out.exists():
                move(staging, out)
                return
            _keep_additions(out, staging, ours_in(out))
            if not _exchange(staging, out):
                _swap(staging, out, aside)
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), str(out)) from error
        finally:
            _remove(staging)
