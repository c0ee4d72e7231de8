"""The features of `resnet.py`, rearranged for XLA's CPU backend.

Convolutions become matrix products, which XLA runs near the processor's peak. Between them, each step
is written to memory by `materialize`: fused with a reshape, its loop would not be vectorized.
"""

import functools
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.lax import optimization_barrier as materialize
from jaxtyping import Array, Float, Float32
from numpy.lib.stride_tricks import sliding_window_view

from jaxcore.model import winograd
from jaxcore.model.resnet import PRECISION, ResNet50

COMPILER_OPTIONS: dict[str, Any] = {
    # This pass would remove every `materialize` before loops are fused.
    "xla_disable_hlo_passes": "cse_barrier_expander",
    # Where there is AVX-512, the products use it anyway, so the loops between them should too.
    "xla_cpu_prefer_vector_width": 512,
}
# Early blocks have large activations and small kernels, so they take a part of the batch at a time and
# stay in cache. Late blocks have large kernels, which are read once for the whole batch.
EARLY_BLOCKS = 8
EARLY_PARTS = 4
BATCH_PIXELS = EARLY_PARTS * 224 * 224


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Layer:
    kernel: Array
    bias: Array
    stride: int = field(metadata={"static": True})


class Block(NamedTuple):
    reduce: Layer
    spatial: Layer
    expand: Layer
    shortcut: Layer | None


class CpuResNet50(NamedTuple):
    stem: Layer
    blocks: list[Block]
    head: nnx.Linear

    def features(self, images: Float32[Array, "n h w 3"]) -> Float32[Array, "n features"]:
        def early(x: Array) -> Array:
            return functools.reduce(_block, self.blocks[:EARLY_BLOCKS], _stem(x, self.stem))

        parts = images.reshape(math.gcd(len(images), EARLY_PARTS), -1, *images.shape[1:])
        x = jax.lax.collapse(jax.lax.map(early, parts), 0, 2)
        return functools.reduce(_block, self.blocks[EARLY_BLOCKS:], x).mean(axis=(1, 2))


def batch_size(size: int) -> int:
    """Images for one core at a time: about as many pixels at any size."""
    return EARLY_PARTS * min(8, max(1, BATCH_PIXELS // (EARLY_PARTS * size**2)))


def rearrange(model: ResNet50, size: int, precision: str) -> CpuResNet50:
    """The `model`'s weights, laid out for a CPU and for images of this `size`.

    In bfloat16, only the blocks' products have that `precision`. The rest stays in float32.
    """

    def layer(convolution: nnx.Conv, dtype: str = precision, tile: int | None = None) -> Layer:
        assert convolution.bias is not None
        assert isinstance(convolution.strides, int)
        kernel = np.asarray(convolution.kernel[...])
        if tile:
            kernel = winograd.transform_kernel(kernel, tile)
        return Layer(jax.device_put(kernel.astype(dtype)), convolution.bias[...], convolution.strides)

    blocks = []
    side = math.ceil(size / 4)
    for block in model.blocks:
        tile = None
        if block.spatial.strides == 2:
            side = math.ceil(side / 2)
        # Winograd's method would magnify the rounding of bfloat16.
        elif precision == "float32":
            tile = winograd.best_tile(side)
        shortcut = None if block.shortcut is None else layer(block.shortcut)
        blocks.append(
            Block(layer(block.reduce), layer(block.spatial, tile=tile), layer(block.expand), shortcut)
        )
    return CpuResNet50(layer(model.stem, "float32"), blocks, model.head)


def _stem(images: Float32[Array, "n h w 3"], layer: Layer) -> Float32[Array, "n h2 w2 c"]:
    """The first convolution, its ReLU and the max pool."""
    layout = ("NHWC", "HWIO", "NHWC")
    x = jax.lax.conv_general_dilated(
        images, layer.kernel, (2, 2), ((3, 3), (3, 3)), dimension_numbers=layout, precision=PRECISION
    )
    _, height, width, _ = x.shape
    # Nothing is negative after the ReLU, so zeros can pad the max pool.
    x = materialize(_pad(jax.nn.relu(materialize(x) + layer.bias)))
    shifts = (x[:, i : i + height : 2, j : j + width : 2] for i in range(3) for j in range(3))
    return materialize(functools.reduce(jnp.maximum, shifts))


def _block(x: Float32[Array, "n h w c"], block: Block) -> Float32[Array, "n h2 w2 d"]:
    branch = jax.nn.relu(_convolve(x, block.reduce))
    branch = materialize(jax.nn.relu(_convolve(branch, block.spatial)))
    shortcut = x if block.shortcut is None else _convolve(x, block.shortcut)
    return materialize(jax.nn.relu(_convolve(branch, block.expand) + shortcut))


def _convolve(x: Float32[Array, "n h w c"], layer: Layer) -> Float32[Array, "n h2 w2 d"]:
    """One convolution, as matrix products."""
    kernel = layer.kernel
    if len(kernel) > 3:  # as `winograd.transform_kernel` leaves it
        return winograd.convolve(x, kernel) + layer.bias
    x = x.astype(kernel.dtype)
    if len(kernel) == 3:
        x = _patches(x, layer.stride)
    elif layer.stride > 1:
        x = materialize(x[:, :: layer.stride, :: layer.stride])
    rows = jax.lax.collapse(x, 0, 3)
    matrix = jax.lax.collapse(kernel, 0, 3)
    product = jnp.dot(rows, matrix, precision=PRECISION, preferred_element_type=jnp.float32)
    return product.reshape(*x.shape[:3], -1) + layer.bias


def _patches(x: Float[Array, "n h w c"], stride: int) -> Float[Array, "n h2 w2 9*c"]:
    """Each 3×3 neighbourhood as one row."""
    # XLA would widen bfloat16 to float32 and back to move it, but leaves integers alone.
    bits = materialize(_pad(x.view(f"uint{8 * x.dtype.itemsize}")))
    places = np.arange(math.prod(bits.shape[:3]), dtype=np.int32).reshape(bits.shape[:3])
    windows = sliding_window_view(places, (3, 3), axis=(1, 2))[:, ::stride, ::stride]
    rows = jax.lax.collapse(bits, 0, 3).at[windows.ravel()]
    gathered = rows.get(mode="promise_in_bounds", wrap_negative_indices=False).view(x.dtype)
    return materialize(gathered).reshape(*windows.shape[:3], -1)


def _pad(x: Array) -> Array:
    return jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
