"""3×3 convolution with about a quarter of the multiplications (Lavin and Gray 2016).

A tile of output is `Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A`, for the kernel `g` and the input `d` under the tile.
Summed over channels, each element of the product is one matrix multiplication.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier as materialize
from jaxtyping import Array, Float

from jaxcore.model.resnet import PRECISION

# Points of unlike size and sign keep rounding errors small.
POINTS = (0, 1, -1, 2, -0.5, 0.5)


def best_tile(side: int) -> int:
    """The side of the tiles that cover a feature map with the fewest multiplications."""
    return min(4, 5, key=lambda tile: math.ceil(side / tile) * (tile + 2))


def transform_kernel(kernel: Float[np.ndarray, "3 3 c d"], tile: int) -> Float[np.ndarray, "span span c d"]:
    """`G g Gᵀ`, for output tiles of this side."""
    g = _vandermonde(tile, 3)
    return np.tensordot(np.kron(g, g), kernel.reshape(9, -1), 1).reshape(len(g), len(g), *kernel.shape[2:])


def convolve(x: Float[Array, "n h w c"], kernel: Float[Array, "span span c d"]) -> Float[Array, "n h w d"]:
    """The convolution at stride 1 with one pixel of padding, given the transformed kernel."""
    n, height, width, _ = x.shape
    span = len(kernel)
    tile = span - 2
    down = math.ceil(height / tile)
    across = math.ceil(width / tile)
    a = _vandermonde(tile, tile)
    b = np.linalg.inv(_vandermonde(tile, span))

    x = jnp.pad(x, ((0, 0), (1, down * tile + 1 - height), (1, across * tile + 1 - width), (0, 0)))
    x = materialize(x)
    x = materialize(_combine(b, [x[:, :, i::tile][:, :, :across] for i in range(span)], axis=0))
    x = materialize(_combine(b, [x[:, :, i::tile][:, :, :down] for i in range(span)], axis=0))
    y = jnp.matmul(x.reshape(span**2, -1, x.shape[-1]), jax.lax.collapse(kernel, 0, 2), precision=PRECISION)
    y = materialize(y.reshape(span, span, n, down, across, -1))
    y = materialize(_combine(a, [y[i].transpose(1, 2, 0, 3, 4) for i in range(span)], axis=2))
    y = materialize(_combine(a, [y[:, :, :, i] for i in range(span)], axis=4))
    return y.reshape(n, down * tile, across * tile, -1)[:, :height, :width]


def _vandermonde(tile: int, terms: int) -> Float[np.ndarray, "span terms"]:
    """The matrix that evaluates a polynomial of so many `terms` at `tile + 1` points and at infinity."""
    return np.vstack([np.vander(POINTS[: tile + 1], terms, increasing=True), np.eye(terms)[-1]])


def _combine(matrix: Float[np.ndarray, "parts sums"], parts: list[Array], axis: int) -> Array:
    """Weighted sums of `parts`, along a new axis. As one loop, this beats so thin a matrix product."""
    weights = matrix.astype(np.float32).reshape(*matrix.shape, *[1] * (parts[0].ndim - axis))
    first, *rest = (jnp.expand_dims(part, axis) * row for part, row in zip(parts, weights, strict=True))
    return sum(rest, first)
