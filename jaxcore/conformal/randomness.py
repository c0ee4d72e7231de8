"""The uniforms u and τ, drawn from a seed and an example's name or content, never its row number."""

import hashlib
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, UInt32

from jaxcore.conformal.blocks import AnyArray
from jaxcore.errors import InputError, checked_count


def seed_words(seed: Any) -> UInt32[Array, "2"]:
    """Two words from an integer or a JAX key; `7` and `jax.random.key(7)` give the same."""
    if not isinstance(seed, jax.Array) or (seed.ndim == 0 and jnp.issubdtype(seed.dtype, jnp.integer)):
        number = seed.item() if isinstance(seed, jax.Array) else seed
        return jnp.asarray(np.array([0, checked_count("seed", number, 0, 2**32 - 1)], np.uint32))
    return jax.random.key_data(seed)[-2:]


def name_words(names: Any, rows: int) -> UInt32[AnyArray, "n 2"] | None:
    """Two words a name. Names are strings or, so that they can pass through `jit`, integers."""
    if names is None:
        return None
    if isinstance(names, str) or len(names) != rows:
        raise InputError(f"names must hold one name for each of the {rows:,} rows.")
    if isinstance(names, jax.core.Tracer):
        return jnp.stack([jnp.zeros(rows, jnp.uint32), jnp.asarray(names).astype(jnp.uint32)], axis=1)
    names = np.asarray(names)
    if names.dtype.kind in "iu":
        return np.stack([names.astype(np.int64) >> 32, names], axis=1).astype(np.uint32)
    digests = (hashlib.sha256(str(name).encode(errors="replace")).digest()[:8] for name in names.tolist())
    return np.frombuffer(b"".join(digests), "<u4").reshape(rows, 2)


def _scramble(words: UInt32[Array, "n k"]) -> UInt32[Array, "n k"]:
    # The constants are those of MurmurHash3's finalizer.
    words = (words ^ (words >> 16)) * np.uint32(0x85EBCA6B)
    words = (words ^ (words >> 13)) * np.uint32(0xC2B2AE35)
    return words ^ (words >> 16)


@jax.jit
def _content_words(logits: Float[Array, "n k"]) -> UInt32[Array, "n 2"]:
    bits = lax.bitcast_convert_type(jnp.where(logits == 0, 0, logits), jnp.uint32)
    once = _scramble(bits + np.uint32(0x9E3779B9) * jnp.arange(1, logits.shape[1] + 1, dtype=jnp.uint32))
    return jnp.stack([part.sum(axis=1, dtype=jnp.uint32) for part in (once, _scramble(once))], axis=1)


@jax.jit
@partial(jax.vmap, in_axes=(None, 0))
def _draw(seed: UInt32[Array, "2"], words: UInt32[Array, "2"]) -> tuple[Float[Array, ""], Float[Array, ""]]:
    key = jax.random.wrap_key_data(seed, impl="threefry2x32")
    bits = jax.random.key_data(jax.random.fold_in(jax.random.fold_in(key, words[0]), words[1]))
    # Strictly inside (0, 1), so that a smoothed p-value is never 0.
    u, tau = ((bits >> 9).astype(jnp.float32) + 0.5) * 2.0**-23
    return u, tau


def uniforms(
    seed: UInt32[AnyArray, "2"], logits: Float[AnyArray, "n k"], words: UInt32[AnyArray, "n 2"] | None
) -> tuple[Float[Array, " n"], Float[Array, " n"]]:
    """Each example's u and τ: from its name's words if there are any, or else from its logits."""
    return _draw(seed, _content_words(logits) if words is None else words)
