"""Which pictures are copies of each other."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from jaxcore.data.examples import Examples
from jaxcore.screening.pictures import alike
from jaxcore.screening.rows import place_in, text_hashes
from jaxcore.screening.versions import sources_of

Pairs = Int[np.ndarray, "2 pairs"]


def pairs_of(places: Int[np.ndarray, " n"]) -> Pairs:
    return np.stack([np.flatnonzero(places >= 0), places[places >= 0]])


def picture_copies(parts: Sequence[Examples]) -> Pairs:
    """Among the parts laid end to end: equal files, files named as versions, and pictures that are alike."""
    if not any(part.names or part.places or part.picture_digests for part in parts):
        return np.empty((2, 0), int)
    digests = [key for part in parts for key in part.picture_digests or [""] * part.count]
    names = [name for part in parts for name in part.row_names]
    labels: list[str] = []
    for part in parts:
        folders = (name.rpartition("/")[0].rpartition("/")[2] for name in part.row_names)
        labels += folders if part.labels is None else [part.classes.names[y] for y in part.labels]
    keys = text_hashes(digests), text_hashes(sources_of(names, labels))
    starts = np.cumsum([0, *(part.count for part in parts)])
    found = [pairs_of(place_in(one, one)) for one in keys]
    if seen := [
        (start, part.looks) for start, part in zip(starts, parts, strict=False) if part.looks is not None
    ]:
        rows = np.concatenate([start + np.arange(len(looks)) for start, looks in seen])
        looks = np.concatenate([looks for _, looks in seen])
        distinct = np.unique(looks["digest"], return_index=True)[1]  # in an order that no listing changes
        found.append(rows[distinct[alike(looks["thumb"][distinct])]])
    return np.hstack(found)
