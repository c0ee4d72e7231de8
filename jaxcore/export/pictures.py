"""Thumbnails: of the test examples that are shown, and of the calibration examples behind a p-value."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.cases import sampled
from jaxcore.analysis.options import Options
from jaxcore.data.images.decode import THUMBNAIL_SIDE, thumbnail
from jaxcore.data.images.sources import UnreadableImage, digest
from jaxcore.data.run import Run
from jaxcore.errors import InputError
from jaxcore.threads import map_ahead

CALIBRATION_SIDE = 112


def _picture(run: Run, side: int, row: int) -> bytes:
    assert run.images is not None
    image = run.images[row]
    try:
        content = image.read()
        if run.digests and digest(content) != run.digests[row]:
            raise UnreadableImage(f"{image} has changed since its logits were computed.")
        return thumbnail(content, image, side)
    except UnreadableImage as error:
        raise InputError(
            f"{error} Build from the images again, give --images DIR, or pass --no-images."
        ) from error


def pictures_of(run: Run, rows: Int[np.ndarray, " n"], side: int = THUMBNAIL_SIDE) -> list[bytes]:
    return list(map_ahead(partial(_picture, run, side), rows.tolist()))


def calibration_pictures(run: Run, rows: Int[np.ndarray, " n"], options: Options) -> dict[int, bytes]:
    """By row: all of these calibration examples, or a seeded sample as large as that of the test examples."""
    chosen = np.sort(rows[sampled(run.row_names, rows, options.seed)[: options.max_images]])
    return dict(zip(chosen.tolist(), pictures_of(run, chosen, CALIBRATION_SIDE), strict=True))


def per_shard(pictures: list[bytes], shard_bytes: int) -> int:
    """How many pictures make a shard of about this size; 0 if there are none."""
    return int(np.clip(shard_bytes * len(pictures) // sum(map(len, pictures)), 1, 64)) if pictures else 0


def runs(count: int, size: int) -> Iterator[tuple[int, slice]]:
    return enumerate(slice(start, start + size) for start in range(0, count, size or 1))
