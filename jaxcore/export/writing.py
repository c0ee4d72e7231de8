"""Put a site in place at one stroke, and only over an earlier one."""

import ctypes
import json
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
from jaxcore.errors import InputError
from jaxcore.export.ownership import checksum, written_by_a_build
from jaxcore.export.pages import GENERATOR, Files, templates_digest
from jaxcore.files import SITE_MARKER, atomic_file, cache_dir, check_folder, check_writable

log = logging.getLogger(__name__)
AT_FDCWD, RENAME_EXCHANGE = -100, 2
GITHUB_PAGES_BYTES = 10**9


def check_target(out: Path, single_file: bool) -> None:
    check_writable(out)
    if out.suffix.lower() == ".pdf" and not out.is_dir():
        raise InputError(f"{out}: a site is a folder or an .html file. For a PDF, print it from a browser.")
    if single_file and out.is_dir():
        raise InputError(f"{out} is a folder. With --single-file, --out names an HTML file.")
    if Path.cwd().is_relative_to(out.resolve()):
        raise InputError(f"{out} holds the working directory, so cannot be replaced. Choose another --out.")
    if out.is_file():
        with out.open("rb") as file:
            free = single_file and GENERATOR in file.read(1024)
    else:
        free = not out.exists() or (out / SITE_MARKER).is_file() or not any(out.iterdir())
    if not free:
        raise InputError(f"{out} exists, and Conformal Lens did not make it. Choose another --out.")
    if not single_file:
        check_folder(out)
        check_writable(out.resolve().with_name(f".{out.resolve().name}.building"))


def _warn_of_size(out: Path, size: int) -> None:
    if size > GITHUB_PAGES_BYTES:
        log.warning(
            f"{out} takes {size / 1e9:.2f} GB, and GitHub Pages serves 1 GB at most. "
            "--max-images, --score and --predictor shrink it."
        )


def write_file(out: Path, pieces: Iterable[bytes]) -> None:
    with atomic_file(out) as file:
        file.writelines(pieces)
    _warn_of_size(out, out.stat().st_size)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can."""
    if sys.platform == "darwin":
        return ctypes.CDLL(None).renamex_np(bytes(first), bytes(second), RENAME_EXCHANGE) == 0
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return swap is not None and swap(AT_FDCWD, bytes(first), AT_FDCWD, bytes(second), RENAME_EXCHANGE) == 0


def _keep_additions(old: Path, new: Path, ours: Callable[[Path], bool]) -> None:
    """Give the new site all that the user put in the old one, such as CNAME, .git or data/logits.npz."""
    for path in sorted(old.iterdir()):
        is_folder, place = path.is_dir() and not path.is_symlink(), new / path.name
        if not is_folder and ours(path):
            continue
        while os.path.lexists(place) and not (is_folder and place.is_dir()):
            place = place.with_stem(f"{place.stem}.yours")
            log.warning("The build needs the name %s, so your version is now %s.", path, place.name)
        if is_folder:
            place.mkdir(exist_ok=True)
            _keep_additions(path, place, ours)
            if any(place.iterdir()) or not any(path.iterdir()):
                shutil.copymode(path, place)
            else:
                place.rmdir()  # It held only an earlier build's files.
        else:
            try:
                os.link(path, place, follow_symlinks=False)
            except (OSError, NotImplementedError):  # Not every file system has hard links.
                shutil.copy2(path, place, follow_symlinks=False)


def _remove(folder: Path) -> None:
    def read_only(function: Any, path: str, error: Any) -> None:
        # Windows deletes no read-only file, and Git's objects are so. Elsewhere the folder's mode decides.
        locked = Path(path) if sys.platform == "win32" else Path(path).parent
        with suppress(OSError):
            if locked.is_relative_to(folder):
                locked.chmod(stat.S_IRWXU)
                (os.rmdir if os.path.isdir(path) else os.unlink)(path)

    if folder.exists():
        shutil.rmtree(folder, onerror=read_only)


def _stage(folder: Path, files: Files) -> int:
    """Write a site and its marker, and return its size."""
    folder.mkdir(parents=True)
    written, size = {}, 0
    for name, content in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        size += (folder / name).write_bytes(content)
        written[name] = checksum(content)
    marker = {"templates": templates_digest(), "files": written}
    (folder / SITE_MARKER).write_bytes(json.dumps(marker, indent=0, sort_keys=True).encode() + b"\n")
    return size


def write_folder(out: Path, files: Files) -> None:
    out = out.resolve()
    staging, aside = (out.with_name(f".{out.name}.{stage}") for stage in ("building", "replaced"))
    with FileLock(cache_dir() / "locks" / digest(os.fsencode(out))):
        # Clear up after a run that was killed.
        if aside.exists() and not out.exists():
            aside.rename(out)
        _remove(staging)
        _remove(aside)
        try:
            _warn_of_size(out, _stage(staging, files))
            check_target(out, single_file=False)
            if out.exists():
                _keep_additions(out, staging, written_by_a_build(out))
                if _exchange(staging, out):
                    return
                out.rename(aside)
            staging.rename(out)
            _remove(aside)
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), str(out)) from error
        finally:
            _remove(staging)
