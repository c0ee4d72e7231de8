"""Run a row-wise routine in blocks of one shape: one compilation, and bounded memory."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from jaxcore.arrays import MAX_LOGIT, ZERO_LOGIT, checked_logits
from jaxcore.devices import check_on_device, on_device
from jaxcore.threads import map_ahead

AnyArray = np.ndarray | jax.Array
BLOCK_CELLS = 2**19
# On each GPU or TPU core. Ranking a block takes about seven times its 64 MB.
DEVICE_CELLS = 2**24


def is_traced(tree: Any) -> bool:
    """Whether any array in `tree` is a tracer, as it is inside `jit`, `vmap` or `grad`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def _padded(rows: AnyArray, size: int) -> AnyArray:
    """Fill up to `size` rows with copies of the last, so that a user's score meets only real rows."""
    if len(rows) == size:
        return rows
    if len(rows):
        return rows[np.minimum(np.arange(size), len(rows) - 1)]
    return np.zeros((size, *rows.shape[1:]), rows.dtype)


def _block_rows(rows: int, classes: int, resize: bool) -> int:
    """How many rows a block has. Each size compiles, so there are only a few."""
    usual = min(max(BLOCK_CELLS // classes, 8), 1024)
    if not resize:
        return usual
    if rows > usual:
        # Larger blocks cost fewer calls. The last bits of a fitted temperature depend on these sizes.
        cells = 2 * BLOCK_CELLS if rows * classes > 8 * BLOCK_CELLS else BLOCK_CELLS
        return min(max(cells // classes, 8), 2048)
    # Small blocks answer a request for a row or two about five times as fast.
    if rows == 1:
        return 1
    return usual // 16 if 0 < rows <= usual // 16 and usual < 1024 else usual


def iter_blocks(
    routine: Callable[..., Any],
    logits: Float[AnyArray, "all k"],
    *per_row: Any,
    rows: Int[np.ndarray, " n"] | None = None,
    check: bool = False,
    resize: bool = False,
) -> Iterator[Any]:
    """Yield `routine(logits, *per_row)` for each block of `rows`. Its arrays must have a row per example.

    With `check`, bad logits are refused. With `resize`, a few rows get a small block and many get large ones.
    That is only for routines whose ties cannot be broken by the last bits that another shape may give.
    """
    if not isinstance(logits, np.ndarray):
        # Inside jit the caller has chosen the block, and on a device `map_blocks` has.
        zero = logits < -MAX_LOGIT
        lowest = jnp.where(zero, jnp.inf, logits).min(axis=1, keepdims=True)
        yield routine(jnp.where(zero, lowest + ZERO_LOGIT, logits), *per_row)
        return
    count = len(logits if rows is None else rows)
    size = _block_rows(count, logits.shape[1], resize)
    device = jax.default_device.value

    def of_block(start: int) -> Any:
        chosen = slice(start, start + size) if rows is None else rows[start : start + size]
        block = checked_logits(logits[chosen], start) if check else logits[chosen]
        extras = jax.tree.map(lambda values: _padded(values[chosen], size), per_row)
        with jax.default_device(device):
            result = routine(_padded(block, size), *extras)
        return jax.tree.map(
            lambda part: (part if is_traced(part) else np.asarray(part))[: len(block)], result
        )

    # The first block compiles. The rest share the cores, unless a trace ties them to this thread.
    yield (first := of_block(0))
    starts = range(size, count, size)
    yield from (
        map(of_block, starts) if is_traced(first) or len(starts) < 3 else map_ahead(of_block, starts, 4)
    )


@partial(jax.jit, static_argnames=("shards", "size"))
def _of_each_shard(values: Any, start: Any, shards: int, size: int) -> jax.Array:
    """`size` rows from `start` on, of each of so many equal `shards`. No row has to leave its device."""
    by_shard = values.reshape(shards, -1, *values.shape[1:])
    return jax.lax.dynamic_slice_in_dim(by_shard, start, size, axis=1).reshape(-1, *values.shape[1:])


@partial(jax.jit, static_argnames=("shards", "each"))
def _in_order(blocks: tuple[Any, ...], shards: int, each: int) -> jax.Array:
    """The rows of `blocks` in their first order, `each` to a shard. The last two blocks overlap."""
    *whole, last = (block.reshape(shards, -1, *block.shape[1:]) for block in blocks)
    rest = each - len(whole) * last.shape[1]
    return jnp.concatenate([*whole, last[:, -rest:]], axis=1).reshape(-1, *last.shape[2:])


def _map_on_device(routine: Callable[..., Any], logits: Any, *per_row: Any) -> Any:
    each, classes = logits.sharding.shard_shape(logits.shape)
    size = max(DEVICE_CELLS // classes, 1)
    if each <= size:
        return next(iter_blocks(routine, logits, *per_row))
    shards = len(logits) // each
    results = []
    for start in (*range(0, each - size, size), each - size):
        block = jax.tree.map(
            partial(_of_each_shard, start=start, shards=shards, size=size), (logits, *per_row)
        )
        results.append(next(iter_blocks(routine, *block)))
    return jax.tree.map(lambda *blocks: _in_order(blocks, shards, each), *results)


def map_blocks(
    routine: Callable[..., Any], logits: Float[AnyArray, "all k"], *per_row: Any, **options: Any
) -> Any:
    """The results of `iter_blocks`, joined. Logits that lie on a device are cut into blocks there."""
    if on_device(logits):
        if options.get("check"):
            with jax.ensure_compile_time_eval():
                check_on_device(jnp.asarray(logits))
        return _map_on_device(routine, logits, *per_row)
    results = list(iter_blocks(routine, logits, *per_row, **options))
    if len(results) == 1:
        return results[0]
    join = jnp.concatenate if is_traced(results[0]) else np.concatenate
    return jax.tree.map(lambda *parts: join(parts), *results)


def in_float64(routine: Callable[..., Any], *settings: Any) -> Callable[..., Any]:
    """A function that runs `routine(*arrays, *settings)` with float64, on the CPU since TPUs lack it."""

    def run(*arrays: Any) -> Any:
        with jax.enable_x64(True), jax.default_device(jax.local_devices(backend="cpu")[0]):
            return jax.tree.map(np.asarray, routine(*arrays, *settings))

    return run
