"""Thumbnails: of the test examples that are shown, and of the calibration examples behind a p-value."""

import logging
from collections.abc import Iterator

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.cases import sampled
from jaxcore.analysis.options import Options
from jaxcore.data.images.decode import THUMBNAIL_SIDE, thumbnail
from jaxcore.data.images.sources import ImageFile, UnreadableImage, digest
from jaxcore.data.run import Run
from jaxcore.errors import InputError
from jaxcore.threads import map_ahead

log = logging.getLogger(__name__)
CALIBRATION_SIDE = 112


def unchanged(image: ImageFile, known: str | None) -> bytes:
    """The bytes of an image, which must still have its `known` digest."""
    content = image.read()
    if known and digest(content) != known:
        raise UnreadableImage(f"{image} has changed since its logits were computed.")
    return content


def _picture(image: ImageFile, known: str | None, side: int) -> bytes:
    try:
        return thumbnail(unchanged(image, known), image, side)
    except UnreadableImage as error:
        raise InputError(
            f"{error} Build from the images again, give --images DIR, or pass --no-images."
        ) from error


def _file(run: Run, row: int) -> tuple[ImageFile, str | None]:
    """A row's image, and its digest if that is known."""
    return (run.images or [])[row], run.digests[row] if run.digests else None


def small_picture(image: ImageFile, known: str | None, side: int) -> bytes | None:
    """A thumbnail, or None if the file is missing or no longer has its `known` digest."""
    try:
        return _picture(image, known, side)
    except InputError:
        return None


def pictures_of(run: Run, rows: Int[np.ndarray, " n"]) -> list[bytes]:
    return list(map_ahead(lambda row: _picture(*_file(run, row), THUMBNAIL_SIDE), rows.tolist()))


def calibration_pictures(run: Run, rows: Int[np.ndarray, " n"], options: Options) -> dict[int, bytes]:
    """Thumbnails of a seeded sample of these rows, by row. Missing or changed images are left out."""
    chosen = sorted(rows[sampled(run.row_names, rows, options.seed)[: options.max_images]].tolist())
    made = map_ahead(lambda row: small_picture(*_file(run, row), CALIBRATION_SIDE), chosen)
    pictures = {row: picture for row, picture in zip(chosen, made, strict=True) if picture}
    if lost := len(chosen) - len(pictures):
        log.info("%s calibration images are missing or changed, so the site leaves them out.", f"{lost:,}")
    return pictures


def per_shard(pictures: list[bytes], shard_bytes: int) -> int:
    """How many pictures make a shard of about this size; 0 if there are none."""
    return int(np.clip(shard_bytes * len(pictures) // sum(map(len, pictures)), 1, 64)) if pictures else 0


def runs(count: int, size: int) -> Iterator[tuple[int, slice]]:
    """Cut `count` items into consecutive slices of this `size`, each with its number."""
    return enumerate(slice(start, start + size) for start in range(0, count, size or 1))
