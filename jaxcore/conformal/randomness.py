"""The uniforms u and τ, drawn from a seed and two words that stand for an example."""

import hashlib
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, UInt32

from jaxcore.blocks import AnyArray, is_traced, map_blocks
from jaxcore.errors import InputError, checked_count

GOLDEN = np.uint32(0x9E3779B9)


def seed_words(seed: Any) -> UInt32[Array, "2"]:
    """Two words from an integer or a JAX key; `7` and `jax.random.key(7)` give the same."""
    if not isinstance(seed, jax.Array) or (seed.ndim == 0 and jnp.issubdtype(seed.dtype, jnp.integer)):
        number = seed.item() if isinstance(seed, jax.Array) else seed
        return jnp.asarray(np.array([0, checked_count("seed", number, 0, 2**32 - 1)], np.uint32))
    return jax.random.key_data(seed)[-2:]


def _name_words(names: Any, rows: int) -> UInt32[AnyArray, "n 2"]:
    """Two words for each name: a string's hash, or an integer's bits. Only integers can pass into `jit`."""
    if isinstance(names, str) or len(names) != rows:
        raise InputError(f"names must hold one name for each of the {rows:,} rows.")
    if isinstance(names, jax.core.Tracer):
        return jnp.stack([jnp.zeros(rows, jnp.uint32), jnp.asarray(names).astype(jnp.uint32)], axis=1)
    names = np.asarray(names)
    if names.dtype.kind in "iu":
        return np.stack([names.astype(np.int64) >> 32, names], axis=1).astype(np.uint32)
    digests = (hashlib.sha256(str(name).encode(errors="replace")).digest()[:8] for name in names.tolist())
    return np.frombuffer(b"".join(digests), "<u4").reshape(rows, 2)


def _scramble(words: UInt32[AnyArray, "n k"]) -> UInt32[AnyArray, "n k"]:
    # The constants are those of MurmurHash3's finalizer.
    words = (words ^ (words >> 16)) * np.uint32(0x85EBCA6B)
    words = (words ^ (words >> 13)) * np.uint32(0xC2B2AE35)
    return words ^ (words >> 16)


def _hash(values: Float[AnyArray, "n k"]) -> UInt32[AnyArray, "n 2"]:
    """Two words for each row, from the bits of its values."""
    xp = values.__array_namespace__()
    bits = xp.where(values == 0, 0, values).astype(np.float32).view(np.uint32)
    once = _scramble(bits + GOLDEN * np.arange(1, values.shape[1] + 1, dtype=np.uint32))
    return xp.stack([part.sum(axis=1, dtype=np.uint32) for part in (once, _scramble(once))], axis=1)


def row_marks(logits: Float[AnyArray, "n k"]) -> Float[AnyArray, "n 4"]:
    """Four logits that stand for a row's content: the largest, the first two and the last."""
    xp: Any = jnp if is_traced(logits) else np
    return xp.clip(xp.column_stack([logits.max(axis=1), logits[:, [0, 1, -1]]]), -512, 512).astype(np.float32)


def row_words(
    logits: Float[AnyArray, "all k"], names: Any, stream: str = "new", marks: Any = None
) -> UInt32[AnyArray, "n 2"]:
    """The two words that decide each row's draws.

    They come from its name; or else from its `row_marks` and the number of like rows before it, so that equal
    rows draw independently. Marks are rounded to 1/128, so that another processor's last bits change no draw.
    Given `marks` may be of only some of the rows. The streams "calibration" and "new" are independent, and
    "bits" hashes whole rows, as predictors of format 1 did.
    """
    if names is not None:
        return _name_words(names, len(logits if marks is None else marks))
    marks = row_marks(logits) if marks is None else marks
    xp: Any = jnp if is_traced(marks) else np
    # The offset keeps round numbers, such as 0, away from the edges.
    rounded = xp.floor(marks * 128 + np.float32(0.382))
    words = xp.asarray(map_blocks(_hash, logits) if stream == "bits" else _hash(rounded))
    order = xp.lexsort([*marks.T, words[:, 1]])
    earlier = xp.arange(len(order)) - xp.searchsorted(words[order, 1], words[order, 1])
    earlier = earlier[xp.argsort(order)].astype(np.uint32)
    return xp.stack([words[:, 0] + GOLDEN * (2 * earlier + (stream == "calibration")), words[:, 1]], axis=1)


@jax.jit
@partial(jax.vmap, in_axes=(None, 0))
def uniforms(
    seed: UInt32[Array, "2"], words: UInt32[Array, "2"]
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """Each example's u and τ."""
    key = jax.random.wrap_key_data(seed, impl="threefry2x32")
    bits = jax.random.key_data(jax.random.fold_in(jax.random.fold_in(key, words[0]), words[1]))
    # Strictly inside (0, 1), so that a smoothed p-value is never 0.
    u, tau = ((bits >> 9).astype(jnp.float32) + 0.5) * 2.0**-23
    return u, tau
