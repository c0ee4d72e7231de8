"""Coverage under other splits of the same examples into calibration and test."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.conformal.groups import Groups, count_below
from jaxcore.conformal.keys import Key
from jaxcore.conformal.outcomes import best_label


class Places(NamedTuple):
    """Where the keys of some labels of every example fall among the keys of the whole pool."""

    cells: Int[np.ndarray, "n l"]
    first_tied: Int[np.ndarray, "n l"]
    first_above: Int[np.ndarray, "n l"] | None  # for smoothed p-values
    tau: Float[np.ndarray, " n"]


def locate(groups: Groups, keys: Key, smoothed: bool) -> tuple[Any, Any]:
    """For each key, the place in `groups.keys` of the first that is not smaller, and of the first larger."""
    above = groups.start + count_below(*groups[:3], keys, or_equal=True) if smoothed else None
    return groups.start + count_below(*groups[:3], keys), above


def draw_test_sets(
    group: Int[np.ndarray, " n"], tests: int, count: int, seed: int
) -> Iterator[Bool[np.ndarray, " n"]]:
    """Each split's test examples. Every group has as many as it has among the last `tests`."""
    rng = np.random.default_rng(seed)
    row_bits = len(group).bit_length()
    slots = np.flatnonzero(np.argsort(group, kind="stable") >= len(group) - tests)
    # One integer holds group, random bits and row. At 50,000 rows that saves most of a second a method.
    fixed = (np.unique(group, return_inverse=True)[1] << (25 + row_bits)) | np.arange(len(group))
    for _ in range(count):
        shuffle = np.sort(fixed | (rng.integers(2**25, size=len(group)) << row_bits))
        test = np.zeros(len(group), bool)
        test[shuffle[slots] & (2**row_bits - 1)] = True
        yield test


def resplit_numerators(
    pool: Groups, members: Int[np.ndarray, " keys"], places: Places, test: Int[np.ndarray, " m"]
) -> Float[np.ndarray, "m l"]:
    """The numerators of the examples `test`, when all the other `members` of the pool calibrate."""
    calibrates = np.ones(len(places.tau), np.float32)
    calibrates[test] = 0
    before = np.append(np.float32(0), calibrates[members].cumsum())
    whole = before[pool.start + pool.size][places.cells[test]]
    at_least = whole - before[places.first_tied[test]] + 1
    if places.first_above is None:
        return at_least
    above = whole - before[places.first_above[test]]
    smoothed = above + places.tau[test, None] * (at_least - above)
    return np.where(whole == before[pool.start][places.cells[test]], np.float32(1), smoothed)


def count_errors(
    numerators: Float[np.ndarray, " m"],
    cells: Int[np.ndarray, " m"],
    cutoffs: Float[np.ndarray, "cells e"],
    weights: Float[np.ndarray, " m"] | None = None,
) -> Int[np.ndarray, " e"]:
    """How many true labels' numerators do not exceed their cutoffs, at each ε."""
    # Each cell gets a range of its own, so that one search serves them all.
    offsets = np.arange(len(cutoffs)) * (cutoffs.max() + 2.0**22)
    steps = cutoffs.shape[1]
    first_miss = np.searchsorted((cutoffs + offsets[:, None]).ravel(), numerators + offsets[cells])
    return np.rint(np.bincount(first_miss - cells * steps, weights, steps + 1).cumsum()[:-1]).astype(int)


def count_plain_errors(
    pool: Groups,
    members: Int[np.ndarray, " keys"],
    places: Places,
    tests: Iterable[Bool[np.ndarray, " n"]],
    cutoffs: Float[np.ndarray, "cells e"],
) -> Int[np.ndarray, "splits e"]:
    """`count_errors` on each of `tests`, for plain sets: a search for each threshold, not each example."""
    cells = np.unique(pool.of_class, return_index=True)[1]
    start = pool.start[cells, None]
    end = start + pool.size[cells, None]
    first_tied = places.first_tied[members, 0]
    errors = []
    for test in tests:
        held_out = np.flatnonzero(test.take(members))
        # A threshold is the calibration score that is `cutoffs` from the top of its group.
        rank = end - np.searchsorted(held_out, end) - cutoffs[cells].astype(int)
        threshold = rank + np.searchsorted(held_out - np.arange(len(held_out)), rank, "right")
        covered, tested = np.searchsorted(
            first_tied[held_out], np.broadcast_arrays((threshold + 1).clip(start, end), end)
        )
        errors.append((tested - covered).sum(axis=0))
    return np.stack(errors)


class Resplits(NamedTuple):
    """A pool of examples that is dealt into calibration and test again and again."""

    groups: Groups  # of the whole pool's keys
    members: Int[np.ndarray, " keys"]  # the example behind each sorted key
    cells: Int[np.ndarray, " n"]  # each example's stratum and class
    places: Places
    tests: list[Bool[np.ndarray, " n"]]  # the test examples of each re-split
    sizes: Int[np.ndarray, " cells"]  # of each cell's group in calibration
    never_empty_logits: Float[np.ndarray, "n k"] | None

    def missable(
        self, test: Int[np.ndarray, " m"]
    ) -> tuple[Float[np.ndarray, " some"], Int[np.ndarray, " some"]]:
        """The numerators and cells of these examples' true labels, less those that `never_empty` keeps."""
        numerators = resplit_numerators(self.groups.cells(), self.members, self.places, test)
        asked = self.places.cells[test]
        can_miss = asked == self.cells[test, None]
        if self.never_empty_logits is not None:
            p_values = numerators / (self.sizes[asked].astype(np.float32) + 1)
            can_miss &= ~np.asarray(best_label(p_values, self.never_empty_logits[test]))
        return numerators[can_miss], asked[can_miss]

    def errors_at(self, cutoffs: Float[np.ndarray, "cells e"]) -> Int[np.ndarray, "splits e"]:
        """The errors on each re-split, at cutoffs that are the same for all."""
        pool = self.groups.cells()
        plain = self.never_empty_logits is None and self.places.first_above is None
        # Searching by threshold saves a site of 50,000 examples in 10 classes about five seconds.
        if plain and len(set(pool.of_class)) * cutoffs.shape[1] < self.tests[0].sum():
            return count_plain_errors(pool, self.members, self.places, self.tests, cutoffs)
        return np.stack([count_errors(*self.missable(np.flatnonzero(test)), cutoffs) for test in self.tests])
