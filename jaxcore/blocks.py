"""Run a row-wise routine in blocks of one shape: one compilation, and bounded memory."""

from collections.abc import Callable, Iterator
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
CACHE_LINE = 64


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def _padded(rows: AnyArray, size: int) -> AnyArray:
    """Copies of the last row fill the block, so that a user's score meets only real rows."""
    if len(rows) == size:
        return rows
    if len(rows):
        return rows[np.minimum(np.arange(size), len(rows) - 1)]
    return np.zeros((size, *rows.shape[1:]), rows.dtype)


def _aligned(rows: Float[np.ndarray, "n k"]) -> Float[np.ndarray, "n k"]:
    """XLA reads an array in place if it starts on a cache line. Its own copy takes several times as long."""
    if rows.flags.c_contiguous and not rows.ctypes.data % CACHE_LINE:
        return rows
    room = np.empty(rows.nbytes + CACHE_LINE, np.uint8)
    copy = np.ndarray(rows.shape, rows.dtype, room.data, -room.ctypes.data % CACHE_LINE)
    copy[...] = rows
    return copy


def _block_rows(rows: int, classes: int, resize: bool) -> int:
    """Each size compiles, so there are only a few."""
    usual = min(max(BLOCK_CELLS // classes, 8), 1024)
    if not resize:
        return usual
    if rows > usual:
        # Larger blocks cost fewer calls, once there are enough of them for every core.
        cells = 2 * BLOCK_CELLS if rows * classes > 8 * BLOCK_CELLS else BLOCK_CELLS
        return min(max(cells // classes, 8), 2048)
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

    With `check`, the values of a block are checked while it is in the cache. With `resize`, a few rows get
    a small block and many get large ones, so no tie may depend on the bits that the routine gives in a shape.
    """
    if not isinstance(logits, np.ndarray):
        # Inside jit, or on a device, the caller has chosen the block.
        if check and on_device(logits):
            with jax.ensure_compile_time_eval():
                check_on_device(logits)
        zero = logits < -MAX_LOGIT
        lowest = jnp.where(zero, jnp.inf, logits).min(axis=1, keepdims=True)
        yield routine(jnp.where(zero, lowest + ZERO_LOGIT, logits), *per_row)
        return
    count = len(logits if rows is None else rows)
    size, device = _block_rows(count, logits.shape[1], resize), jax.default_device.value

    def of_block(start: int) -> Any:
        chosen = slice(start, start + size) if rows is None else rows[start : start + size]
        block = _aligned(logits[chosen])
        block = checked_logits(block, start) if check else block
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


def map_blocks(
    routine: Callable[..., Any], logits: Float[AnyArray, "all k"], *per_row: Any, **how: Any
) -> Any:
    """The results of `iter_blocks`, joined."""
    results = list(iter_blocks(routine, logits, *per_row, **how))
    if len(results) == 1:
        return results[0]
    join = jnp.concatenate if is_traced(results[0]) else np.concatenate
    return jax.tree.map(lambda *parts: join(parts), *results)


def in_float64(routine: Callable[..., Any], *settings: Any) -> Callable[..., Any]:
    """`routine(*arrays, *settings)` with float64 switched on for this thread. TPUs have none."""

    def run(*arrays: Any) -> Any:
        with jax.enable_x64(True), jax.default_device(jax.local_devices(backend="cpu")[0]):
            return jax.tree.map(np.asarray, routine(*arrays, *settings))

    return run
