"""Calibration scores sorted in groups of any size, end to end, and counting against them."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int

from jaxcore.blocks import AnyArray
from jaxcore.conformal.cases import Cases
from jaxcore.conformal.keys import Key, precedes

# The number of a group that holds all examples.
EVERYONE = -1
# Spare keys cost no search step, so all small calibration sets can have one shape.
FEWEST_KEYS = 4096


class Groups(NamedTuple):
    """Label y is compared with `keys[start[y] : start[y] + size[y]]`, the group numbered `of_class[y]`.

    Where groups are crossed with a column, `start` and `size` have a row for each stratum.
    """

    keys: Key
    start: Int[AnyArray, "*v k"]
    size: Int[AnyArray, "*v k"]
    of_class: Int[AnyArray, " k"]

    def of_rows(self, strata: Int[AnyArray, " n"] | None) -> "Groups":
        """The same groups, with a row of `start` and `size` for each example in place of each stratum."""
        return self if strata is None else self._replace(start=self.start[strata], size=self.size[strata])

    def padded(self) -> "Groups":
        """With spare keys up to a power of two, so that calibration sets of like sizes compile once."""
        spare = max(2 ** (len(self.keys.main) - 1).bit_length(), FEWEST_KEYS) - len(self.keys.main)
        keys = jax.tree.map(lambda part: np.append(part, np.full(spare, np.inf, np.float32)), self.keys)
        with jax.ensure_compile_time_eval():
            return jax.device_put(self._replace(keys=keys))

    def cells(self) -> "Groups":
        """The same groups in flat arrays, with an entry for each cell: a class within a stratum."""
        start, size, of_class = map(np.asarray, self[1:])
        numbers = _numbers(of_class, np.arange(start.size // len(of_class))[:, None], len(of_class))
        return Groups(self.keys, start.ravel(), size.ravel(), numbers.ravel())


def _numbers(group: Int[np.ndarray, " g"], stratum: Any, classes: int) -> Int[np.ndarray, "*shape"]:
    """A number from 0 up for each pair of a group and a stratum."""
    return stratum * (classes + 1) + group - EVERYONE


def sort_into_groups(
    keys: Key, cases: Cases, of_class: Int[np.ndarray, " k"], strata: int = 0
) -> tuple[Groups, Int[np.ndarray, " keys"]]:
    """Sort each example's key into its class's group. Also returns the example behind each sorted key.

    Of a unit's examples in a group, one is kept (Dunn, Wasserman and Ramdas 2022).
    """
    classes = len(of_class)
    group = _numbers(of_class[cases.labels], 0 if cases.strata is None else cases.strata, classes)
    rows = cases.one_a_unit(group)
    group = group[rows].astype(np.int32)
    parts = [np.asarray(part)[rows] for part in jax.tree.leaves(keys)]
    order = np.lexsort([*reversed(parts), group])
    wanted = _numbers(of_class, 0 if cases.strata is None else np.arange(strata + 1)[:, None], classes)
    sizes = np.bincount(group, minlength=wanted.max() + 1)
    starts = sizes.cumsum() - sizes
    # One spare key, so that even an empty calibration set has something to index.
    ordered = Key(*(np.append(part[order], np.float32(np.inf)) for part in parts))
    places = (part.astype(np.int32) for part in (starts[wanted], sizes[wanted], of_class))
    return Groups(ordered, *places), rows[order]


@partial(jax.jit, static_argnames="or_equal")
def count_below(
    ordered: Key, start: Int[Array, "*rows k"], size: Int[Array, "*rows k"], keys: Key, or_equal: bool = False
) -> Int[Array, "n k"]:
    """For each of the (n, k) keys, how many in its column's run of `ordered` are smaller: a binary search."""
    depth = 32 - lax.clz(size.max().astype(jnp.int32))

    def count(row: Key, start: Int[Array, " k"], size: Int[Array, " k"]) -> Int[Array, " k"]:
        def step(done: Array, below: Array) -> Array:
            probe = below + (1 << (depth - 1 - done)).astype(jnp.int32)
            probed = jax.tree.map(lambda part: jnp.take(part, start + probe - 1, mode="clip"), ordered)
            return jnp.where(precedes(probed, row, or_equal) & (probe <= size), probe, below)

        return lax.fori_loop(0, depth, step, jnp.zeros(row.main.shape, jnp.int32))

    axis = 0 if start.ndim == 2 else None
    return jax.vmap(count, (0, axis, axis))(keys, start, size)


class Asked(NamedTuple):
    """New examples' keys. A calibration key from `low` to `high` counts as tied with one."""

    low: Key
    high: Key | None  # this and τ, only for smoothed p-values
    tau: Float[AnyArray, " n"] | None
    strata: Int[AnyArray, " n"] | None


@jax.jit
def numerators(groups: Groups, asked: Asked) -> Float[Array, "n k"]:
    """p·(n + 1), which is #{α_i ≥ α} + 1, or with τ: #{α_i > α} + τ·(#{α_i = α} + 1). It is 1 if n = 0."""
    groups = groups.of_rows(asked.strata)
    run = groups.keys, groups.start, groups.size
    at_least = (groups.size - count_below(*run, asked.low) + 1).astype(jnp.float32)
    if asked.tau is None:
        return at_least
    above = (groups.size - count_below(*run, asked.high, or_equal=True)).astype(jnp.float32)
    return jnp.where(groups.size == 0, 1, above + asked.tau[:, None] * (at_least - above))


def largest_admitted(groups: Groups, floors: Float[Array, "*v k e"]) -> Key:
    """The largest key whose plain numerator exceeds each floor: ∞ if any does, and −∞ if none."""
    size = groups.size[..., None]
    places = groups.start[..., None] + size - floors.astype(jnp.int32)

    def pick(part: Array) -> Array:
        threshold = jnp.take(part, places, mode="clip")
        return jnp.where(floors == 0, jnp.inf, jnp.where(floors > size, -jnp.inf, threshold))

    return jax.tree.map(pick, groups.keys)
