"""The files in a tar or zip archive, as places in one plain tar, where any can be read at once."""

import errno
import hashlib
import logging
import os
import posixpath
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from jaxcore.errors import InputError
from jaxcore.files import atomic_file, cache_dir

log = logging.getLogger(__name__)
MAX_LINKS = 4


def _repack_zip(path: Path, file: IO[Any], wanted: Callable[[str], bool]) -> None:
    """Write the `wanted` members of a zip archive into `file`, as a plain tar."""
    try:
        # macOS writes names in UTF-8 without marking them so.
        opened = zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        opened = zipfile.ZipFile(path)
    with opened as archive, tarfile.open(fileobj=file, mode="w") as tar:
        for entry in archive.infolist():
            member = tarfile.TarInfo(entry.filename.replace("\\", "/"))
            member.size = entry.file_size
            # Opening a member compares its two headers, so a damaged name cannot hide an image.
            with archive.open(entry) as content:
                if wanted(member.name):
                    tar.addfile(member, content)


def _plain_tar(path: Path, wanted: Callable[[str], bool]) -> Path:
    """A plain tar as it is. Any other archive is expanded once, into the cache, which checks its CRCs."""
    with path.open("rb") as start:
        is_zip = start.read(4) in (b"PK\3\4", b"PK\5\6")
    stamp = f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}"
    plain = cache_dir() / "archives" / f"{hashlib.sha256(os.fsencode(stamp)).hexdigest()[:32]}.tar"
    if plain.exists():
        return plain
    if is_zip:
        log.info("Expanding %s into %s", path.name, plain.parent)
        with atomic_file(plain) as file:
            _repack_zip(path, file, wanted)
        return plain
    with tarfile.open(path) as archive:
        if getattr(archive.fileobj, "raw", None) is not None:
            return path
        log.info("Expanding %s into %s", path.name, plain.parent)
        archive.fileobj.seek(0)
        with atomic_file(plain) as file:
            file.writelines(iter(lambda: archive.fileobj.read(2**20), b""))
    return plain


def _name(text: str) -> str:
    return posixpath.normpath(text).lstrip("/")


def _members(plain: Path) -> dict[str, tarfile.TarInfo]:
    """The members of a plain tar by name. One that is cut short raises an error."""
    with tarfile.open(plain) as archive:
        members = {_name(member.name): member for member in archive}
        # The library takes a cut or damaged header for the end. A true end is blocks of zeros, and no more.
        archive.fileobj.seek(archive.offset)
        rest = iter(lambda: archive.fileobj.read(2**20), b"")
        too_short = plain.stat().st_size < archive.offset + tarfile.BLOCKSIZE
        if too_short or any(block.strip(b"\0") for block in rest):
            raise tarfile.ReadError(f"it breaks off after {next(reversed(members), 'its start')}")
    return members


def places_in(path: Path, wanted: Callable[[str], bool]) -> tuple[Path, dict[str, tuple[int, int]]]:
    """The plain tar, and the offset and size in it of each file whose name is `wanted`."""
    try:
        plain = _plain_tar(path, wanted)
        members = _members(plain)
    except Exception as error:  # Each kind of compression reports damage under types of its own.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES, errno.EROFS):
            raise
        cause = "it is of no such kind" if "could not be opened" in str(error) else error
        raise InputError(
            f"{path} is not a folder, a tar or a zip archive, or is cut short or damaged: {cause}."
        ) from error
    places = {}
    for name in filter(wanted, members):
        member = members[name]
        for _ in range(MAX_LINKS):
            if member.islnk() or member.issym():
                folder = posixpath.dirname(member.name) if member.issym() else ""
                member = members.get(_name(posixpath.join(folder, member.linkname)), member)
        if member.isfile() and not member.issparse():
            places[name] = member.offset_data, member.size
        elif not member.isdir():
            raise InputError(
                f"{name} in {path} is not a plain file, or links outside it. Unpack the archive."
            )
    return plain, places
