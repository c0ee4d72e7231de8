"""A stratified, seeded split that depends on the examples' names, not on their order."""

import hashlib
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from jaxtyping import Bool, Int, Num, UInt64

from jaxcore.errors import InputError

TUNING_SHARE = 0.2


def lots(names: Sequence[str], seed: int, purpose: str) -> UInt64[np.ndarray, " n"]:
    """A random number for each name, from its hash. Each seed and `purpose` draws independently."""
    digests = [hashlib.sha256(f"{purpose} {seed} {name}".encode()).digest() for name in names]
    return np.frombuffer(b"".join(digests), "<u8")[::4].copy()


def first_of_each(
    group: Int[np.ndarray, " n"], quota: Int[np.ndarray, " g"], lots: Num[np.ndarray, " n"]
) -> Bool[np.ndarray, " n"]:
    """Mark, in each group g, the `quota[g]` examples that have the smallest lots."""
    order = np.lexsort([lots, group])
    counts = np.bincount(group)
    place_in_group = np.empty(len(order), int)
    place_in_group[order] = np.arange(len(order)) - np.repeat(counts.cumsum() - counts, counts)
    return place_in_group < quota[group]


def choose_part(
    names: Sequence[str],
    labels: Int[np.ndarray, " n"],
    share: float,
    seed: int,
    purpose: str = "test",
    round_up: bool = False,
    units: Int[np.ndarray, " n"] | None = None,
) -> Bool[np.ndarray, " n"]:
    """Mark `share` of each class. Remainders go at random, so that every example has the same chance.

    With `units`, `names` are theirs. A unit goes whole, and counts in the class that it has most of.

    >>> choose_part(list("abcdefghij"), np.arange(10) // 5, 0.4, seed=0).reshape(2, 5).sum(axis=1).tolist()
    [2, 2]
    """
    if units is not None:
        pairs, counts = np.unique(np.stack([units, labels]), axis=1, return_counts=True)
        present, commonest = pairs[:, first_of_each(pairs[0], np.ones(len(names), int), -counts)]
        chosen = choose_part([names[unit] for unit in present], commonest, share, seed, purpose, round_up)
        return np.isin(units, present[chosen])
    if not 0 < share < 1:
        raise InputError(f"The {purpose} fraction must lie between 0 and 1, not {share}.")
    top, bottom = Fraction(share).limit_denominator(10**6).as_integer_ratio()
    present, group, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if round_up:
        quota = -(-counts * top // bottom)
    else:
        # One random offset along the shuffled classes: each chance is exact, and the total within one.
        turn = np.argsort(lots([str(label) for label in present], seed, f"{purpose} classes"))
        offset = int(lots([""], seed, f"{purpose} offset")[0]) % bottom
        quota = np.empty_like(counts)
        quota[turn] = np.diff((counts[turn].cumsum() * top + offset) // bottom, prepend=0)
    return first_of_each(group, quota, lots(names, seed, purpose))


def default_test_share(examples: int, classes: int) -> float:
    """The share to test on: a fifth, but 4% at the size of ImageNet's validation set and 10% at V2's."""
    for size, share in ((50_000, 0.04), (10_000, 0.1)):
        if classes == 1000 and 0.99 * size <= examples <= size:
            return share
    return 0.2
