"""Pairs of pictures that are alike beyond what this data's pictures usually are."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from jaxtyping import Float32, Int, UInt8

from jaxcore.data.images.measures import THUMB_SIDE

SIDE = 10  # of the grid that is compared
BLUR = 0.8  # in pixels of the thumbnail
# A pair's distance is set against that to this neighbour, of whichever picture has the nearer one.
# Among few pictures the twentieth is of another class, and would make a whole class look like copies.
NEIGHBOUR = 20
NEIGHBOUR_SHARE = 0.1
NEAREST_NEIGHBOUR = 6
COPY = 0.15
WORTH_ALIGNING = 0.6
ALIGNED_COPY = 0.08
# Along one axis: the share that a crop keeps, and how far off centre it lies.
CROPS = [(0.95, -1), (0.95, 0), (0.95, 1), (0.9, -1), (0.9, 0), (0.9, 1)]
EXACT_UP_TO = 2048
LEAF = 512
TREES = 8
Patterns = Float32[np.ndarray, "n side side"]


def patterns(
    thumbs: UInt8[np.ndarray, "n 16 16"], kept: float = 1, down: int = 0, right: int = 0
) -> Patterns:
    """Blurred, centred and of length 1, so that a dot product is a correlation. Edges count for less."""
    grid, pixels = (np.arange(side) / side + 0.5 / side - 0.5 for side in (SIDE, THUMB_SIDE))

    def sampler(offset: int) -> Float32[np.ndarray, "side 16"]:
        apart = (kept * grid + offset * (1 - kept) / 2)[:, None] - pixels
        weights = np.exp(-0.5 * (apart * THUMB_SIDE / BLUR) ** 2)
        return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)

    window = np.outer(*[np.cos(0.7 * np.pi * grid)] * 2).astype(np.float32)
    found = sampler(down) @ thumbs.astype(np.float32) @ sampler(right).T
    found = window * (found - (found * window**2).sum(axis=(1, 2), keepdims=True) / (window**2).sum())
    return found / np.maximum(np.linalg.norm(found, axis=(1, 2), keepdims=True), 1e-6)


def _leaves(found: Patterns) -> Iterator[Int[np.ndarray, " leaf"]]:
    """Sets of rows in which to compare all pairs. Random halvings keep the work near n log n."""
    if len(found) <= EXACT_UP_TO:
        yield np.arange(len(found))
        return
    left = found[..., : SIDE // 2]
    right = found[..., : SIDE // 2 - 1 : -1]
    # A picture and its mirror image must fall on the same side.
    places = np.hstack([left + right, np.abs(left - right)]).reshape(len(found), -1)
    rng = np.random.default_rng(0)
    waiting = [np.arange(len(found))] * TREES
    while waiting:
        if len(rows := waiting.pop()) <= LEAF:
            yield rows
        else:
            first, second = places[rng.choice(rows, 2, replace=False)]
            waiting += np.array_split(rows[np.argsort(places[rows] @ (first - second))], 2)


def _neighbours(
    found: Patterns, count: int
) -> tuple[Int[np.ndarray, "n count"], Float32[np.ndarray, "n count"]]:
    """Each one's nearest others, the nearest first, by 1 − correlation with it or its mirror image."""
    flat = found.reshape(len(found), -1)
    mirrored = found[..., ::-1].reshape(len(found), -1)
    nearest = np.full((len(found), count), -1)
    distances = np.full((len(found), count), np.inf, np.float32)
    for rows in _leaves(found):
        apart = 1 - np.maximum(flat[rows] @ flat[rows].T, mirrored[rows] @ flat[rows].T)
        np.fill_diagonal(apart, np.inf)
        best = np.argpartition(apart, count - 1)[:, :count]
        new = np.take_along_axis(apart, best, 1)
        new[(rows[best][:, :, None] == nearest[rows][:, None]).any(axis=2)] = np.inf  # found before
        others = np.hstack([nearest[rows], rows[best]])
        both = np.hstack([distances[rows], new])
        order = np.argsort(both)[:, :count]
        nearest[rows], distances[rows] = (np.take_along_axis(one, order, 1) for one in (others, both))
    return nearest, np.maximum(distances, 0)


def _aligned(first: UInt8[np.ndarray, "n 16 16"], second: Patterns) -> Float32[np.ndarray, " n"]:
    """The least distance from a crop of each `first` to the `second`."""
    crops = ((a[0], a[1], b[1]) for a, b in product(CROPS, CROPS) if a[0] == b[0])
    sides = np.stack([second, second[..., ::-1]])
    return 1 - np.max(
        [np.einsum("nij,snij->sn", patterns(first, *crop), sides) for crop in crops], axis=(0, 1)
    )


def alike(thumbs: UInt8[np.ndarray, "n 16 16"]) -> Int[np.ndarray, "2 pairs"]:
    """The rows of pictures that are copies of each other, though saved again, scaled, mirrored or cropped."""
    rows = np.flatnonzero(thumbs.any(axis=(1, 2)))  # a flat picture has no pattern
    count = min(max(int(NEIGHBOUR_SHARE * len(rows)), NEAREST_NEIGHBOUR), NEIGHBOUR, len(rows) * 2 // 3)
    if count < 2:
        return np.empty((2, 0), int)
    thumbs = thumbs[rows]
    found = patterns(thumbs)
    nearest, distances = _neighbours(found, count)
    usual = np.minimum(distances[:, -1:], distances[nearest, -1])
    first, place = np.nonzero(distances < WORTH_ALIGNING * usual)
    second = nearest[first, place]
    usual = usual[first, place]
    copies = distances[first, place] < COPY * usual
    doubt = np.flatnonzero(~copies)
    copies[doubt] = _aligned(thumbs[first[doubt]], found[second[doubt]]) < ALIGNED_COPY * usual[doubt]
    return rows[np.stack([first[copies], second[copies]])]
