"""Run a row-wise routine in blocks of one shape: one compilation, and bounded memory."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from jaxcore.arrays import MAX_LOGIT, ZERO_LOGIT, as_matrix, check_shape, checked_logits

AnyArray = np.ndarray | jax.Array
BLOCK_CELLS = 2**19


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def as_logits(values: Any) -> Float[AnyArray, "n k"]:
    """Check the shape now; the values are checked block by block, while they are in cache."""
    if isinstance(values, jax.core.Tracer):
        check_shape(values.shape)
        return jnp.asarray(values, jnp.float32)
    return as_matrix(values)


def _padded(rows: AnyArray, size: int) -> AnyArray:
    if len(rows) == size:
        return rows
    pad = jnp.pad if is_traced(rows) else np.pad
    return pad(rows, [(0, size - len(rows))] + [(0, 0)] * (rows.ndim - 1))


def row_blocks(logits: Float[np.ndarray, "n k"], *per_row: Any) -> Iterator[tuple[Any, int, list[Any]]]:
    """Yield a checked, padded block of logits, how many of its rows are real, and those rows of `per_row`."""
    size = int(np.clip(BLOCK_CELLS // logits.shape[1], 8, 1024))
    for start in range(0, max(len(logits), 1), size):
        rows = slice(start, start + size)
        block = checked_logits(logits[rows], start)
        extras = [None if values is None else _padded(values[rows], size) for values in per_row]
        yield _padded(block, size), len(block), extras


def iter_rows(routine: Callable[..., Any], logits: Float[np.ndarray, "n k"], *per_row: Any) -> Iterator[Any]:
    """Yield `routine(block, *rows_of_per_row)` for each block of float32 logits, less the padding."""
    running: list[tuple[Any, int]] = []

    def finish() -> Any:
        result, rows = running.pop(0)
        return jax.tree.map(lambda leaf: (leaf if is_traced(leaf) else np.asarray(leaf))[:rows], result)

    for block, rows, extras in row_blocks(logits, *per_row):
        running.append((routine(block.astype(np.float32, copy=False), *extras), rows))
        # JAX works on one block while the next is checked.
        if len(running) > 2:
            yield finish()
    while running:
        yield finish()


def join_rows(results: list[Any]) -> Any:
    join = jnp.concatenate if is_traced(results[0]) else np.concatenate
    return jax.tree.map(lambda *leaves: join(leaves), *results)


def map_rows(routine: Callable[..., Any], logits: Float[AnyArray, "n k"], *per_row: Any) -> Any:
    """`routine(logits, *per_row)`, in blocks; inside `jit` the caller has chosen the block."""
    if isinstance(logits, np.ndarray):
        return join_rows(list(iter_rows(routine, logits, *per_row)))
    zero = logits < -MAX_LOGIT
    lowest = jnp.where(zero, jnp.inf, logits).min(axis=1, keepdims=True)
    return routine(jnp.where(zero, lowest + ZERO_LOGIT, logits), *per_row)
