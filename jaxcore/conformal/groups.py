"""Calibration scores sorted in groups of any size, end to end, and counting against them."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int

from jaxcore.blocks import AnyArray
from jaxcore.conformal.keys import Key, nudged

EVERYONE = -1


class Groups(NamedTuple):
    """Label y is compared with `keys[start[y] : start[y] + size[y]]`, the group numbered `of_class[y]`."""

    keys: Key
    start: Int[AnyArray, " k"]
    size: Int[AnyArray, " k"]
    of_class: Int[AnyArray, " k"]


def sort_into_groups(
    keys: Key, labels: Int[np.ndarray, " n"], of_class: Int[np.ndarray, " k"]
) -> tuple[Groups, Int[np.ndarray, " keys"]]:
    """Sort each example into its class's group, and say whose each key is. `EVERYONE` holds all examples."""
    rows = np.flatnonzero(of_class[labels] != EVERYONE)
    group = of_class[labels[rows]]
    if (of_class == EVERYONE).any():
        rows = np.concatenate([rows, np.arange(len(labels))])
        group = np.concatenate([group, np.full(len(labels), EVERYONE)])
    parts = [np.asarray(part)[rows] for part in jax.tree.leaves(keys)]
    order = np.lexsort([*reversed(parts), group])
    start, end = (np.searchsorted(group[order], of_class, side) for side in ("left", "right"))
    # One spare key, so that even an empty calibration set has something to index.
    ordered = Key(*(np.append(part[order], np.float32(np.inf)) for part in parts))
    return Groups(ordered, *(part.astype(np.int32) for part in (start, end - start, of_class))), rows[order]


@partial(jax.jit, static_argnames="or_equal")
def count_below(
    ordered: Key, start: Int[Array, " k"], size: Int[Array, " k"], keys: Key, or_equal: bool = False
) -> Int[Array, "n k"]:
    """For each of the (n, k) keys, how many in its column's run of `ordered` are smaller: a binary search."""
    less = jnp.less_equal if or_equal else jnp.less
    depth = 32 - lax.clz(size.max().astype(jnp.int32))

    def count(row: Key) -> Int[Array, " k"]:
        def step(done: Array, below: Array) -> Array:
            probe = below + (1 << (depth - 1 - done)).astype(jnp.int32)
            found = jax.tree.map(lambda part: jnp.take(part, start + probe - 1, mode="clip"), ordered)
            smaller = less(found.main, row.main)
            if row.tiebreak is not None:
                smaller = jnp.where(found.main == row.main, less(found.tiebreak, row.tiebreak), smaller)
            return jnp.where(smaller & (probe <= size), probe, below)

        return lax.fori_loop(0, depth, step, jnp.zeros(row.main.shape, jnp.int32))

    return jax.vmap(count)(keys)


@partial(jax.jit, static_argnames="tolerance")
def numerators(
    groups: Groups, keys: Key, tau: Float[Array, " n"] | None = None, tolerance: float = 0.0
) -> Float[Array, "n k"]:
    """p·(n + 1), which is #{α_i ≥ α} + 1, or with τ: #{α_i > α} + τ·(#{α_i = α} + 1)."""
    run = groups.keys, groups.start, groups.size
    at_least = (groups.size - count_below(*run, nudged(keys, -tolerance)) + 1).astype(jnp.float32)
    if tau is None:
        return at_least
    above = (groups.size - count_below(*run, nudged(keys, tolerance), or_equal=True)).astype(jnp.float32)
    return above + tau[:, None] * (at_least - above)


def largest_admitted(groups: Groups, floors: Float[Array, "k e"]) -> Key:
    """The largest key whose plain numerator exceeds each floor: ∞ if any does, and −∞ if none."""
    start, size = groups.start[:, None], groups.size[:, None]

    def pick(part: Array) -> Array:
        found = jnp.take(part, start + size - floors.astype(jnp.int32), mode="clip")
        return jnp.where(floors == 0, jnp.inf, jnp.where(floors > size, -jnp.inf, found))

    return jax.tree.map(pick, groups.keys)
