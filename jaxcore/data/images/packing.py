"""Pictures that are only in memory, written end to end in one file, where any can be read at once."""

import atexit
import hashlib
import io
import tempfile
import uuid
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from PIL import Image

from jaxcore.data.images.sources import DIGEST_LENGTH, ImageFile
from jaxcore.files import atomic_file, cache_dir

# Hidden, so that a store which holds nothing else still counts as empty.
IN_STORE = ".pictures"
PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


@cache
def _scratch(parent: Path) -> tempfile.TemporaryDirectory[str]:
    """A folder that lasts until Python exits. The system's own place for those may be in memory."""
    parent.mkdir(parents=True, exist_ok=True)
    scratch = tempfile.TemporaryDirectory(prefix="pictures-", dir=parent, ignore_cleanup_errors=True)
    atexit.register(scratch.cleanup)
    return scratch


def encoded(picture: Image.Image) -> bytes:
    """A picture as the bytes of a file, without loss."""
    file = io.BytesIO()
    picture.save(file, "PNG" if picture.mode in PNG_MODES else "TIFF", compress_level=1)
    return file.getvalue()


def packed(contents: Iterable[bytes], store: Path | None) -> list[ImageFile]:
    """Write image files' `contents` as they come: into the `store`, or else into a scratch folder."""
    folder = store.resolve() / IN_STORE if store else Path(_scratch(cache_dir().resolve()).name)
    unnamed = folder / f"{uuid.uuid4().hex}.bin"
    whole = hashlib.sha256()
    spans = []
    with atomic_file(unnamed) as file:
        for content in contents:
            spans.append((file.tell(), len(content)))
            file.write(content)
            whole.update(content)
    if not spans:
        unnamed.unlink()
        return []
    # By its content, so that the same pictures again take no more room.
    path = str(unnamed.replace(folder / f"{whole.hexdigest()[:DIGEST_LENGTH]}.bin"))
    return [ImageFile(path, f"row {row}", *span) for row, span in enumerate(spans)]
