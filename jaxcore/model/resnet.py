"""ResNet50 for inference (He et al. 2016), with the stride on the 3×3 convolution.

There is no batch norm: `weights.py` folds each one into the convolution before it.
"""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, UInt8

from jaxcore.recipe import DEVIATION, MEAN

STAGE_DEPTHS = (3, 4, 6, 3)
CLASSES = 1000
# Left to themselves, GPUs and TPUs multiply float32 with fewer bits.
PRECISION = jax.lax.Precision.HIGHEST


def normalize(
    pixels: UInt8[Array, "*shape 3"], mean: tuple[float, ...] = MEAN, deviation: tuple[float, ...] = DEVIATION
) -> Float[Array, "*shape 3"]:
    """RGB bytes on the scale that the model was trained on."""
    return (pixels / jnp.float32(255) - jnp.float32(mean)) / jnp.float32(deviation)


def convolution(inputs: int, outputs: int, side: int, stride: int, rngs: nnx.Rngs) -> nnx.Conv:
    return nnx.Conv(inputs, outputs, (side, side), stride, padding=side // 2, precision=PRECISION, rngs=rngs)


class Bottleneck(nnx.Module):
    def __init__(self, inputs: int, width: int, stride: int, rngs: nnx.Rngs) -> None:
        self.reduce = convolution(inputs, width, 1, 1, rngs)
        self.spatial = convolution(width, width, 3, stride, rngs)
        self.expand = convolution(width, 4 * width, 1, 1, rngs)
        self.shortcut = convolution(inputs, 4 * width, 1, stride, rngs) if inputs != 4 * width else None

    def __call__(self, x: Float[Array, "n h w inputs"]) -> Float[Array, "n h2 w2 outputs"]:
        branch = self.expand(nnx.relu(self.spatial(nnx.relu(self.reduce(x)))))
        return nnx.relu(branch + (x if self.shortcut is None else self.shortcut(x)))


class ResNet50(nnx.Module):
    """Normalized images of any size to logits, computed in the type of the images and parameters."""

    def __init__(self, rngs: nnx.Rngs, classes: int = CLASSES) -> None:
        self.stem = convolution(3, 64, 7, 2, rngs)
        self.blocks: nnx.List[Bottleneck] = nnx.List()
        inputs = 64
        for stage, depth in enumerate(STAGE_DEPTHS):
            width = 64 * 2**stage
            for index in range(depth):
                self.blocks.append(Bottleneck(inputs, width, 2 if stage > 0 and index == 0 else 1, rngs))
                inputs = 4 * width
        self.head = nnx.Linear(inputs, classes, precision=PRECISION, rngs=rngs)

    def features(self, images: Float[Array, "n h w 3"]) -> Float[Array, "n features"]:
        x = nnx.max_pool(nnx.relu(self.stem(images)), (3, 3), (2, 2), ((1, 1), (1, 1)))
        for block in self.blocks:
            x = block(x)
        # On a CPU, JAX 0.12 fuses bfloat16 convolutions into the mean, and gets NaN.
        return jax.lax.optimization_barrier(x).mean(axis=(1, 2), dtype=jnp.float32)

    def __call__(self, images: Float[Array, "n h w 3"]) -> Float[Array, "n classes"]:
        return self.head(self.features(images))
