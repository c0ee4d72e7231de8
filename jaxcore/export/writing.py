"""Put a site in place at one stroke, and only over an earlier one."""

import json
import logging
import os
from collections.abc import Iterable
from pathlib import Path

from jaxcore.errors import InputError
from jaxcore.export.folders import replace_folder
from jaxcore.export.ownership import checksum, written_by_a_build
from jaxcore.export.pages import GENERATOR, Files, templates_digest
from jaxcore.files import SITE_MARKER, atomic_file, check_folder, check_writable

log = logging.getLogger(__name__)
GITHUB_PAGES_BYTES = 10**9
GITIGNORE = b"# The usual .gitignore for Python leaves out any folder of this name.\n!/downloads/\n"


def check_target(out: Path, single_file: bool) -> None:
    """Refuse a place where a site cannot go, or where it would replace what no build wrote."""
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


def write_folder(out: Path, files: Files) -> None:
    """Replace the site at `out`, and list its files in a marker so that the next build knows them."""

    def with_gitignore() -> Files:
        has_downloads = False
        for name, content in files:
            yield name, content
            has_downloads |= name.startswith("downloads/")
        # The user's own stays in force, as it may keep private files out of a commit.
        existing = out / ".gitignore"
        if has_downloads and (not os.path.lexists(existing) or written_by_a_build(out)(existing)):
            yield existing.name, GITIGNORE

    def with_marker() -> Files:
        written = {}
        size = 0
        for name, content in with_gitignore():
            yield name, content
            written[name] = checksum(content)
            size += len(content)
        marker = {"templates": templates_digest(), "files": written}
        yield SITE_MARKER, json.dumps(marker, indent=0, sort_keys=True).encode() + b"\n"
        _warn_of_size(out, size)
        check_target(out, single_file=False)

    replace_folder(out, with_marker(), written_by_a_build)
