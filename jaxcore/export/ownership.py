"""Which files in a site's folder a build wrote. A later build removes those, and no others."""

import json
import re
import zlib
from collections.abc import Callable
from pathlib import Path

from jaxcore.files import SITE_MARKER

# The marker of release 0.1 lists no files. These are its names, but for the shards, which name themselves.
RELEASED = re.compile(
    r"\.nojekyll|(index|validity|calibration|notes)\.html|assets/lens\.(js|css)"
    r"|assets/vendor/(d3\.min\.js|tex-svg\.js|(d3|inter|mathjax|source-serif-4)\.LICENSE\.txt"
    r"|(inter|source-serif-4)-(greek|latin)-wght-(normal|italic)\.woff2)"
    r"|downloads/(classes\.csv|validity\.(csv|json)|temperature-fit\.png"
    r"|reliability-(top-label|all-class)-(before|after)\.png)"
)
# Pictures must go when a build has none, even if a formatter has touched their files.
PICTURES = re.compile(r"data/[^/]*pictures-[^/]*\.js")


def checksum(content: bytes) -> int:
    """A file's CRC, ignoring the line ends that Git may change."""
    return zlib.crc32(content.replace(b"\r", b""))


def _is_shard(name: str, path: Path) -> bool:
    if name != f"data/{path.stem}.js":
        return False
    start = f'receiveShard("{path.stem}",'.encode(errors="replace")
    with path.open("rb") as file:
        return file.read(len(start)) == start


def written_by_a_build(site: Path) -> Callable[[Path], bool]:
    """Make a test of whether a build wrote a file of this site. One that was changed since is the user's."""
    try:
        listed = dict(json.loads((site / SITE_MARKER).read_bytes())["files"])
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        listed = None

    def ours(path: Path) -> bool:
        name = path.relative_to(site).as_posix()
        if name == SITE_MARKER or PICTURES.fullmatch(name):
            return True
        if path.is_symlink() or not path.is_file():
            return False
        if listed is None:
            return bool(RELEASED.fullmatch(name)) or _is_shard(name, path)
        return name in listed and listed[name] == checksum(path.read_bytes())

    return ours
