"""Coverage under other splits of the same examples into calibration and test."""

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.conformal.groups import EVERYONE
from jaxcore.conformal.scores import Key


def draw_test_sets(
    group: Int[np.ndarray, " n"], is_test: Bool[np.ndarray, " n"], count: int, seed: int
) -> Int[np.ndarray, "splits m"]:
    """Each split's test examples. Every group keeps its two sizes, so the theory for it is unchanged."""
    rng = np.random.default_rng(seed)
    slots = np.flatnonzero(is_test[np.argsort(group, kind="stable")])
    # Sorting one integer of group, random bits and row is several times faster than an argsort.
    fixed = ((group.astype(np.int64) + 1) << 46) | np.arange(len(group))
    shuffles = (np.sort(fixed | (rng.integers(2**25, size=len(group)) << 21)) for _ in range(count))
    return np.stack([(shuffle[slots] % 2**21).astype(np.int32) for shuffle in shuffles])


def _ranks(keys: Key) -> Int[np.ndarray, " n"]:
    """Integers in the keys' order, equal where they tie."""
    parts = np.stack(jax.tree.leaves(keys))
    order = np.lexsort(parts[::-1])
    ranks = np.zeros(len(order), np.int64)
    ranks[order[1:]] = (parts[:, order[1:]] != parts[:, order[:-1]]).any(axis=0).cumsum()
    return ranks


def _pool_counts(codes: Int[np.ndarray, " n"], span: int) -> Int[np.ndarray, "3 n"]:
    """For each example: how many of its group, itself included, rank at least as high, higher, or anyhow."""
    order = np.argsort(codes)
    ordered = codes[order]
    first = ordered - ordered % span
    bounds = np.searchsorted(ordered, np.stack([ordered, ordered + 1, first, first + span]))
    counts = np.empty((3, len(codes)), np.int64)
    counts[:, order] = bounds[3] - bounds[:3]
    return counts


def resplit_errors(
    keys: Key,
    group: Int[np.ndarray, " n"],
    tau: Float[np.ndarray, " n"] | None,
    test_sets: Int[np.ndarray, "splits m"],
    steps: int,
) -> Int[np.ndarray, "splits e"]:
    """The errors of each split at ε = 0, 1/steps, …, 1, from the pooled examples' true-label keys."""
    ranks, span = _ranks(keys), len(group)
    shared = group == EVERYONE
    # An example is compared with its own group or with all; skip whichever no example uses.
    views = [(~shared, (group.astype(np.int64) + 1) * span + ranks), (shared, ranks)]
    pools = [(uses, codes, _pool_counts(codes, span)) for uses, codes in views if uses.any()]
    errors = []
    for test in test_sets:
        at_least, above, size = np.sum(
            [(pool[:, test] - _pool_counts(codes[test], span)) * uses[test] for uses, codes, pool in pools],
            axis=0,
        )
        numerator = at_least + 1 if tau is None else above + tau[test] * (at_least - above + 1)
        first_miss = -(-numerator * steps // (size + 1))
        errors.append(np.bincount(first_miss.astype(int), minlength=steps + 1).cumsum())
    return np.stack(errors)
