"""Image files in a folder or an archive, and finding the one that a table means."""

import hashlib
import os
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from jaxcore.arrays import MAX_EXAMPLES
from jaxcore.columns import folded
from jaxcore.data.images.archives import places_in
from jaxcore.errors import InputError
from jaxcore.files import SITE_MARKER
from jaxcore.findings import note

SUFFIXES = ".jpg, .jpeg, .jpe, .jfif, .png, .webp, .avif, .bmp, .gif, .tif, .tiff, .ppm, .pgm"
MAX_IMAGE_BYTES = 2**28
DIGEST_LENGTH = 32
# Label Studio keeps an upload called a.png as /data/upload/1/0badf00d-a.png.
UPLOAD_PREFIX = re.compile(r".*/upload/(\d+/)?[0-9a-f]{8}-")
# From a name as someone wrote it to the known names that it could mean.
Match = Callable[[str], list[str]]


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
    return hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]


def is_image_name(name: str) -> bool:
    return name.lower().endswith(tuple(SUFFIXES.split(", ")))


def _hidden(part: str) -> bool:
    return part.startswith(".") or part == "__MACOSX"


def _wanted(name: str) -> bool:
    return is_image_name(name) and not any(map(_hidden, PurePosixPath(name).parts))


def _in_folder(root: Path) -> Iterator[tuple[str, ImageFile]]:
    """The images under a folder. Each folder is read once, and by its own name sooner than by a link's."""
    # The name in the listing, the path, and the path without links. Links wait at the far end.
    waiting = deque([("", str(root), str(root))])
    seen = set(map(str, root.parents))
    while waiting:
        prefix, path, real = waiting.pop()
        if real in seen:
            note(f"Left out {path}, a link to a folder that is read already or holds {root}.", path)
            continue
        seen.add(real)
        with os.scandir(path) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        if any(entry.name == SITE_MARKER for entry in entries):
            continue
        for entry in (entry for entry in entries if not _hidden(entry.name)):
            if entry.is_symlink() and os.path.isdir(entry):
                waiting.appendleft((f"{prefix}{entry.name}/", entry.path, os.path.realpath(entry)))
            elif entry.is_dir(follow_symlinks=False):
                waiting.append((f"{prefix}{entry.name}/", entry.path, os.path.join(real, entry.name)))
            elif is_image_name(entry.name):
                yield prefix + entry.name, ImageFile(entry.path)
            elif entry.is_symlink() and not os.path.exists(entry):
                note(f"Left out {entry.path}, a link to nothing.", entry.path)


def _in_archive(path: Path) -> Iterator[tuple[str, ImageFile]]:
    plain, places = places_in(path, _wanted)
    return ((name, ImageFile(str(plain), name, *place)) for name, place in places.items())


def find_images(source: Path) -> dict[str, ImageFile]:
    """The images under a folder or in an archive, sorted by relative name. Hidden files are left out."""
    if not source.exists():
        raise InputError(f"{source}: no such folder or file.")
    images = {}
    for name, image in (_in_folder if source.is_dir() else _in_archive)(source.resolve()):
        # Bytes that the file system allows, but that are not text, could not be shown.
        images[name.encode(errors="backslashreplace").decode()] = image
        if len(images) > MAX_EXAMPLES:
            raise InputError(f"{source} is past the limit of {MAX_EXAMPLES:,} images.")
    if not images:
        raise InputError(f"{source} holds no images ({SUFFIXES}).")
    return dict(sorted(images.items()))


def _comparable(name: str) -> str:
    """A path in lower case, with forward slashes, and one at its start."""
    return "/" + folded(name.replace("\\", "/").removeprefix("./")).lstrip("/")


def without_suffix(name: str) -> str:
    return name.rpartition(".")[0] if is_image_name(name) else name


def _endings(path: str) -> list[str]:
    """The path from each of its slashes on, the longest first."""
    return [path[slash.start() :] for slash in re.finditer("/", path)]


def name_matcher(names: list[str]) -> Match:
    """From a path as someone wrote it to the names it could mean.

    Case and slashes may differ, the extension may be left off, and either may have more folders in front
    or the prefix of an upload to Label Studio.
    """
    exact = set(names)

    @cache
    def index() -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """The names by their whole paths, and by each shorter ending of those."""
        whole = defaultdict(list)
        ending = defaultdict(list)
        for name in names:
            paths = {_comparable(name), UPLOAD_PREFIX.sub("/", _comparable(name))}
            for path in paths | set(map(without_suffix, paths)):
                whole[path].append(name)
                for end in _endings(path)[1:]:
                    ending[end].append(name)
        return whole, ending

    def ending_alike(wanted: str) -> list[str]:
        """The names whose paths equal this one; or else those that end with it, or with which it ends."""
        whole, ending = index()
        shorter = [name for end in _endings(wanted)[1:] for name in whole.get(end, ())]
        return whole.get(wanted) or ending.get(wanted, []) + shorter

    def match(text: str) -> list[str]:
        for path in (text, text.replace("\\", "/").removeprefix("./")):
            if path in exact:
                return [path]
        wanted = _comparable(text)
        return ending_alike(wanted) or ending_alike(UPLOAD_PREFIX.sub("/", wanted))

    return match
