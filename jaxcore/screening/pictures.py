"""The search among thumbnails for pairs that may be copies. It proposes pairs, and proves nothing."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int, UInt8

from jaxcore.data.images.measures import THUMB_SIDE

SIDE = 10  # of the grid that is compared
BLUR = 0.8  # in pixels of the thumbnail
TURNS = 8
NEIGHBOURS = 12  # The distance to the last of these is the usual one, for pictures of that sort.
PROPOSED = 4  # of the nearest neighbours
# Limits on the distance once aligned.
FAR = 0.08
FAR_FOR_NAMESAKES = 0.2
FAR_FOR_MUTUAL = 0.03
SHARE_OF_USUAL = 0.3
MOST_NAMESAKES = 256  # A name that more pictures share says nothing.
EXACT_UP_TO = 2048
LEAF = 512
TREES = 8
BLOCK = 4096  # rows that are worked on at once, to bound the memory
GRID = (np.arange(SIDE, dtype=np.float32) + 0.5) / SIDE - 0.5
Patterns = Float32[np.ndarray, "n side side"]
Rows = Int[np.ndarray, " rows"]
Pairs = Int[np.ndarray, "2 pairs"]


class Proposals(NamedTuple):
    """Where thousands look alike, few pairs are `likely`. The `possible` ones lead on from a proven copy."""

    likely: Pairs
    possible: Pairs


def patterns(thumbs: UInt8[np.ndarray, "n 16 16"]) -> Patterns:
    """Blurred, centred and of length 1, so that a dot product is a correlation. Edges count for less."""
    pixels = (np.arange(THUMB_SIDE, dtype=np.float32) + 0.5) / THUMB_SIDE - 0.5
    sampler = np.exp(-0.5 * ((GRID[:, None] - pixels) * THUMB_SIDE / BLUR) ** 2)
    sampler /= sampler.sum(axis=1, keepdims=True)
    window = np.outer(*[np.cos(0.7 * np.pi * GRID)] * 2)
    found = sampler @ thumbs.astype(np.float32) @ sampler.T
    found = window * (found - (found * window**2).sum(axis=(1, 2), keepdims=True) / (window**2).sum())
    return found / np.maximum(np.linalg.norm(found, axis=(1, 2), keepdims=True), 1e-6)


def turned(pictures: np.ndarray, turn: int) -> np.ndarray:
    """Pictures of shape (n, height, width, …) after `turn` quarter turns; from 4 on, mirrored first."""
    return np.rot90(pictures[:, :, ::-1] if turn >= 4 else pictures, turn, axes=(1, 2))


def _all_turns(found: Patterns) -> Float32[np.ndarray, "turns n side side"]:
    return np.stack([turned(found, turn) for turn in range(TURNS)])


def _aligned_distances(first: Patterns, second: Patterns) -> Float32[np.ndarray, " n"]:
    """1 − correlation, less what a slight crop, shift or turn explains: Simard's tangent distance (1993)."""
    down, right = np.gradient((first + second) / 2, axis=(1, 2))
    moves = [slope * place for slope in (down, right) for place in (1, GRID, GRID[:, None])]
    tangents = np.stack(moves, axis=1).reshape(-1, len(moves), SIDE**2)
    apart = (first - second).reshape(-1, SIDE**2, 1)
    ridge = 1e-4 * np.eye(len(moves), dtype=np.float32)
    amounts = np.linalg.solve(tangents @ tangents.mT + ridge, tangents @ apart)
    return np.square(apart - tangents.mT @ amounts).sum(axis=(1, 2)) / 2


def likely_turns(found: Patterns, first: int, second: int) -> list[int]:
    """The turn that best lays the second picture over the first, and the next best if it is as good."""
    distances = _aligned_distances(found[[first] * TURNS], _all_turns(found[[second]])[:, 0])
    return [int(turn) for turn in np.argsort(distances)[:2] if distances[turn] <= 2 * distances.min()]


def _leaves(found: Patterns) -> Iterator[Rows]:
    """Sets of rows in which to compare all pairs. Random halvings keep the work in step with the rows."""
    if len(found) <= EXACT_UP_TO:
        yield np.arange(len(found))
        return
    # Every turn of a picture must fall on the same side, so a cell's values in the eight turns are sorted.
    down, right = np.triu_indices(SIDE // 2)
    places = np.stack([turned(found, turn)[:, down, right] for turn in range(TURNS)], axis=2)
    places = np.sort(places).reshape(len(found), -1)
    rng = np.random.default_rng(0)
    waiting = [np.arange(len(found))] * TREES
    while waiting:
        rows = waiting.pop()
        leaves = -(-len(rows) // LEAF)
        if leaves == 1:
            yield rows
        else:
            first, second = places[rng.choice(rows, 2, replace=False)]
            order = np.argsort(places[rows] @ (first - second))
            waiting += np.split(rows[order], [len(rows) * (leaves // 2) // leaves])


def _neighbours(
    found: Patterns, asking: Bool[np.ndarray, " n"], leaves: Iterable[Rows]
) -> Int[np.ndarray, "n neighbours"]:
    """For each that asks, the others that correlate best with it in some turn, in order; or −1 if too few."""
    nearest = np.full((len(found), NEIGHBOURS), -1)
    distances = np.full((len(found), NEIGHBOURS), np.inf, np.float32)
    for leaf in leaves:
        if not len(rows := leaf[asking[leaf]]):
            continue
        others = found[leaf].reshape(len(leaf), -1).T
        likeness = np.full((len(rows), len(leaf)), -1, np.float32)
        for turn in _all_turns(found[rows]):
            np.maximum(likeness, turn.reshape(len(rows), -1) @ others, out=likeness)
        apart = np.where(rows[:, None] == leaf, np.inf, 1 - likeness)
        best = np.argpartition(apart, min(NEIGHBOURS, len(leaf)) - 1)[:, :NEIGHBOURS]
        new = np.take_along_axis(apart, best, 1)
        new[(leaf[best][:, :, None] == nearest[rows][:, None]).any(axis=2)] = np.inf  # found before
        both = np.hstack([distances[rows], new])
        order = np.argsort(both)[:, :NEIGHBOURS]
        nearest[rows] = np.take_along_axis(np.hstack([nearest[rows], leaf[best]]), order, 1)
        distances[rows] = np.take_along_axis(both, order, 1)
    return np.where(np.isfinite(distances), nearest, -1)


def _distances_to(found: Patterns, others: Int[np.ndarray, "n others"]) -> Float32[np.ndarray, "n others"]:
    """The aligned distance from each picture to some others, in their best turns. That to −1 is infinite."""
    distances = np.full(others.shape, np.inf, np.float32)
    cells = np.argwhere(others >= 0)
    for start in range(0, len(cells), BLOCK):
        rows, columns = cells[start : start + BLOCK].T
        turns = _all_turns(found[others[rows, columns]])
        best = np.einsum("nij,tnij->tn", found[rows], turns).argmax(axis=0)
        distances[rows, columns] = _aligned_distances(found[rows], turns[best, np.arange(len(rows))])
    return distances


def _chosen(others: Int[np.ndarray, "n others"], chosen: Bool[np.ndarray, "n others"]) -> Pairs:
    return np.stack([np.nonzero(chosen)[0], others[chosen]])


def _namesakes(names: np.ndarray) -> Iterator[Rows]:
    order = np.argsort(names, kind="stable")
    sharing = np.split(order, np.flatnonzero(names[order][1:] != names[order][:-1]) + 1)
    return (rows for rows in sharing if 1 < len(rows) <= MOST_NAMESAKES)


def propose(found: Patterns, names: np.ndarray, asking: Bool[np.ndarray, " n"]) -> Proposals:
    """Pairs of each picture that asks with its nearest neighbours, and with the nearest that share its name.

    A pair is likely if it shares a name, or is much nearer than is usual for its sort. So is a pair of which
    each is the other's nearest, because among many versions of one picture it is usual to be near.
    """
    neighbours = _neighbours(found, asking, _leaves(found))
    nearest = neighbours[:, :PROPOSED]
    distances = _distances_to(found, nearest)
    unusual = distances < np.minimum(SHARE_OF_USUAL * _distances_to(found, neighbours[:, -1:]), FAR)
    rows = np.arange(len(found))
    best = nearest[rows, distances.argmin(axis=1)]
    mutual = (nearest == best[:, None]) & (best[best] == rows)[:, None] & (distances < FAR_FOR_MUTUAL)
    namesakes = _neighbours(found, asking, _namesakes(names))[:, :PROPOSED]
    named = _chosen(namesakes, _distances_to(found, namesakes) < FAR_FOR_NAMESAKES)
    return Proposals(
        likely=np.hstack([_chosen(nearest, unusual | mutual), named]),
        possible=np.hstack([_chosen(nearest, distances < FAR), named]),
    )
