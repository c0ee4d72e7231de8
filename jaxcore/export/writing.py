"""Put a site in place at one stroke, and only over an earlier one."""

import ctypes
import json
import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from jaxcore.data.files import SITE_MARKER, atomic_file, cache_dir
from jaxcore.data.images.sources import digest
from jaxcore.errors import InputError
from jaxcore.export.pages import FILES, GENERATOR, Files, templates_digest

OURS = {SITE_MARKER, ".nojekyll", "assets", "data", "downloads", *FILES.values()}
AT_FDCWD, RENAME_EXCHANGE = -100, 2


def check_target(out: Path, single_file: bool) -> None:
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


def write_file(out: Path, pieces: Iterable[bytes]) -> None:
    with atomic_file(out) as file:
        file.writelines(pieces)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can."""
    if sys.platform == "darwin":
        return ctypes.CDLL(None).renamex_np(bytes(first), bytes(second), RENAME_EXCHANGE) == 0
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return swap is not None and swap(AT_FDCWD, bytes(first), AT_FDCWD, bytes(second), RENAME_EXCHANGE) == 0


def _keep_additions(old: Path, new: Path) -> None:
    """What the user put beside the pages, such as CNAME or .git, stays."""

    def ours(folder: str, names: list[str]) -> set[str]:
        return OURS if Path(folder) == old else set()

    shutil.copytree(old, new, symlinks=True, ignore=ours, dirs_exist_ok=True)


def write_folder(out: Path, files: Files) -> None:
    out = out.resolve()
    staging, aside = (out.with_name(f".{out.name}.{stage}") for stage in ("building", "replaced"))
    with FileLock(cache_dir() / "locks" / digest(os.fsencode(out))):
        # Clear up after a run that was killed.
        if aside.exists() and not out.exists():
            aside.rename(out)
        for leftover in (staging, aside):
            shutil.rmtree(leftover, ignore_errors=True)
        try:
            staging.mkdir(parents=True)
            (staging / SITE_MARKER).write_text(json.dumps({"templates": templates_digest()}) + "\n")
            for name, content in files:
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
                (staging / name).write_bytes(content)
            check_target(out, single_file=False)
            if out.exists():
                _keep_additions(out, staging)
                if _exchange(staging, out):
                    return
                out.rename(aside)
            staging.rename(out)
            shutil.rmtree(aside, ignore_errors=True)
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), str(out)) from error
        finally:
            shutil.rmtree(staging, ignore_errors=True)
