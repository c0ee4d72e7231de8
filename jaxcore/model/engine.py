"""ResNet50 as a `Model`: jitted, batched inference on every local device."""

import math
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import jax
import numpy as np
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float32, UInt8

from jaxcore.model import cpu
from jaxcore.model.config import Config
from jaxcore.model.model import Model, Pixels
from jaxcore.model.options import ModelOptions
from jaxcore.model.recipes import make_recipe
from jaxcore.model.resnet import ResNet50, normalize
from jaxcore.model.weights import NO_HEAD, Weights
from jaxcore.threads import cores

# Any other platform runs the Flax module as it is.
TUNED_PLATFORM = "cpu"
ACCELERATOR_BATCH = 128
CPU_FEATURES = Path("/proc/cpuinfo")
TRY_BFLOAT16 = (
    "This device has bfloat16 instructions, so --precision bfloat16 would be much faster. "
    "The promise still holds, but a few sets change, and --onnx and --try-it cannot be used."
)


def describe(devices: list[Any]) -> str:
    """JAX's devices in words, such as "4 × NVIDIA H100"."""
    if devices[0].platform == "cpu":
        return "CPU (1 core)" if cores() == 1 else f"CPU ({cores()} cores)"
    return f"{len(devices)} × {devices[0].device_kind}".removeprefix("1 × ")


def has_bfloat16(device: Any) -> bool:
    """Whether a JAX device is known to multiply in bfloat16. Of a CPU, only Linux on x86 tells."""
    if device.platform == "cpu":
        return CPU_FEATURES.exists() and "_bf16" in CPU_FEATURES.read_text()
    # NVIDIA's GPUs have it from Ampere on, which is 8.0. AMD's give a name in place of a number.
    generation = str(getattr(device, "compute_capability", "")).partition(".")[0]
    return device.platform == "tpu" or (generation.isdecimal() and int(generation) >= 8)


def resnet_model(
    weights: Weights, options: ModelOptions, config: Config | None = None, location: str = ""
) -> Model:
    """A ResNet50 with these `weights`, and the preprocessing and classes of any `config`.

    `location` is the path of a local checkpoint. Weights without a head give features.
    """
    preprocessing, classes = config or Config({})
    recipe = make_recipe(weights.name, weights.digest, options, preprocessing, location=location)
    precision = recipe.precision
    devices = jax.local_devices()
    tuned = devices[0].platform == TUNED_PLATFORM
    # A batch for each core beats all cores on each batch. An accelerator gets one while it computes another.
    workers = cores() if tuned else 2
    per_device = cpu.batch_size(recipe.size) if tuned else ACCELERATOR_BATCH
    if options.batch_size is not None:
        per_device = math.ceil(options.batch_size / len(devices))
    batch_size = per_device * len(devices)
    mesh = Mesh(devices, ("images",))
    everywhere = NamedSharding(mesh, PartitionSpec())
    by_image = NamedSharding(mesh, PartitionSpec("images"))
    placing = Lock()
    # TF32 is a way to multiply float32, which a CPU does not have.
    products = "bfloat16" if precision == "bfloat16" else "float32"
    dtype = "float32" if tuned else products
    faster = TRY_BFLOAT16 if "precision" not in options.given and has_bfloat16(devices[0]) else ""

    @cache  # Not before it is needed, as the store may hold every result.
    def placed() -> ResNet50 | cpu.CpuResNet50:
        if tuned:
            return jax.device_put(cpu.rearrange(weights.model, recipe.size, products), everywhere)
        network = jax.tree.map(lambda x: x.astype(dtype), weights.model)
        if precision == "tf32":
            network.set_attributes(nnx.Conv, precision=jax.lax.Precision.HIGH)
        return jax.device_put(network, everywhere)

    def giving(output: str, **more: Any) -> Model:
        def forward(network: Any, pixels: UInt8[Array, "n size size 3"]) -> Float32[Array, "n width"]:
            features = network.features(normalize(pixels, recipe.mean, recipe.deviation).astype(dtype))
            return features if output == "features" else network.head(features)

        sharded = jax.shard_map(
            forward, mesh=mesh, in_specs=(everywhere.spec, by_image.spec), out_specs=by_image.spec
        )
        compiled = jax.jit(sharded, compiler_options=cpu.COMPILER_OPTIONS if tuned else {})

        def call(pixels: Pixels) -> Float32[np.ndarray, "n width"]:
            with placing:
                network = placed()
            # Padded with black, so that one shape is compiled.
            spare = -len(pixels) % batch_size
            batch = np.pad(pixels, [(0, spare), (0, 0), (0, 0), (0, 0)]) if spare else pixels
            rows = compiled(network, jax.device_put(batch, by_image))
            return np.array(rows)[: len(pixels)]

        device = f"{describe(devices)} in {products if tuned else precision}"
        return Model(recipe._replace(output=output), call, batch_size, workers, device, faster, **more)

    if (width := weights.model.head.out_features) == NO_HEAD:
        return giving("features")
    # The config of a binary classifier with one logit names one class.
    named = classes if classes and len(classes.names) > 1 else None
    return giving("logits", backbone=giving("features"), classes=named, width=width)
