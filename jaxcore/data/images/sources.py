"""Image files in a folder or a tar archive, and finding the one that a table means."""

import hashlib
import logging
import os
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from jaxcore.arrays import MAX_EXAMPLES
from jaxcore.data.files import SITE_MARKER, atomic_file, cache_dir
from jaxcore.data.tables.text import folded
from jaxcore.errors import InputError

log = logging.getLogger(__name__)
SUFFIXES = ".jpg, .jpeg, .jpe, .jfif, .png, .webp, .avif, .bmp, .gif, .tif, .tiff, .ppm, .pgm"
MAX_IMAGE_BYTES = 2**28


class UnreadableImage(InputError):
    """One image is at fault, so a run may go on without it."""


class ImageFile(NamedTuple):
    """A file, or `size` bytes at `offset` in an archive."""

    path: str
    member: str = ""
    offset: int = 0
    size: int = 0

    def __str__(self) -> str:
        return f"{self.member} in {self.path}" if self.member else self.path

    def read(self) -> bytes:
        try:
            with open(self.path, "rb") as file:
                size = self.size if self.member else os.fstat(file.fileno()).st_size
                if size > MAX_IMAGE_BYTES:
                    raise UnreadableImage(f"{self} is past the limit of {MAX_IMAGE_BYTES // 2**20} MiB.")
                file.seek(self.offset)
                return file.read(size)
        except OSError as error:
            raise UnreadableImage(f"{self} cannot be read: {error.strerror}.") from error


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def is_image_name(name: str) -> bool:
    return name.lower().endswith(tuple(SUFFIXES.split(", ")))


def _hidden(part: str) -> bool:
    return part.startswith(".") or part == "__MACOSX"


def _in_folder(root: Path) -> Iterator[tuple[str, ImageFile]]:
    def refuse(error: OSError) -> None:
        raise error

    for folder, children, names in os.walk(root, followlinks=True, onerror=refuse):
        here = Path(folder)
        looped = here.is_symlink() and any(here.samefile(parent) for parent in here.parents)
        if SITE_MARKER in names or looped:
            children.clear()
            continue
        children[:] = [child for child in children if not _hidden(child)]
        prefix = "".join(f"{part}/" for part in here.relative_to(root).parts)
        yield from ((prefix + name, ImageFile(os.path.join(folder, name))) for name in names)


def _uncompressed(path: Path) -> Path:
    """Reading by offset needs a plain tar, so a compressed one is expanded once, into the cache."""
    with tarfile.open(path) as archive:
        if getattr(archive.fileobj, "raw", None) is not None:
            return path
        stamp = f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}"
        plain = cache_dir() / "archives" / f"{digest(os.fsencode(stamp))}.tar"
        if not plain.exists():
            log.info("Expanding %s into %s", path.name, plain.parent)
            archive.fileobj.seek(0)
            with atomic_file(plain) as file:
                file.writelines(iter(lambda: archive.fileobj.read(2**20), b""))
        return plain


def _in_archive(path: Path) -> Iterator[tuple[str, ImageFile]]:
    try:
        plain = _uncompressed(path)
        with tarfile.open(plain) as archive:
            for member in archive:
                name = PurePosixPath(member.name.lstrip("/"))
                if member.isfile() and not any(map(_hidden, name.parts)):
                    yield str(name), ImageFile(str(plain), str(name), member.offset_data, member.size)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a folder or a tar archive, or is cut short.") from error


def find_images(source: Path) -> dict[str, ImageFile]:
    """The images under a folder or in a tar archive, sorted by relative name. Hidden files are left out."""
    if not source.exists():
        raise InputError(f"{source}: no such folder or file.")
    images = {}
    for name, image in (_in_folder if source.is_dir() else _in_archive)(source.resolve()):
        if is_image_name(name) and not _hidden(name.rpartition("/")[2]):
            # Bytes that the file system allows, but that are not text, could not be shown.
            images[name.encode(errors="backslashreplace").decode()] = image
            if len(images) > MAX_EXAMPLES:
                raise InputError(f"{source} is past the limit of {MAX_EXAMPLES:,} images.")
    if not images:
        raise InputError(f"{source} holds no images ({SUFFIXES}).")
    return dict(sorted(images.items()))


def _stem(name: str) -> str:
    base = name.rpartition("/")[2]
    return base.rpartition(".")[0] if is_image_name(base) else base


def name_matcher(names: list[str]) -> Callable[[str], list[str]]:
    """From a path as someone wrote it to the names it could mean.

    Case and slashes may differ, the extension may be left off, and either may have more folders in front.
    """
    exact, by_stem = set(names), defaultdict(list)
    for name in names:
        by_stem[_stem(folded(name))].append((name, "/" + folded(name)))

    def match(text: str) -> list[str]:
        path = text.replace("\\", "/").removeprefix("./")
        if path in exact:
            return [path]
        wanted = "/" + folded(path)
        found = []
        for name, have in by_stem.get(_stem(wanted), []):
            have = have.rpartition(".")[0] if is_image_name(have) and not is_image_name(wanted) else have
            if have.endswith(wanted) or wanted.endswith(have):
                found.append((name, have == wanted))
        return [name for name, whole in found if whole] or [name for name, _ in found]

    return match
