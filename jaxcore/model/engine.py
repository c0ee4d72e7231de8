"""ResNet50 as a `Model`: jitted, batched inference on every local device."""

import math
from functools import cache
from threading import Lock
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float32, UInt8

from jaxcore.errors import check_choice, checked_count
from jaxcore.model import cpu
from jaxcore.model.model import Model
from jaxcore.model.options import ModelOptions
from jaxcore.model.resnet import ResNet50, normalize
from jaxcore.model.weights import Weights
from jaxcore.recipe import Recipe
from jaxcore.threads import cores

# Any other platform runs the Flax module as it is.
TUNED_PLATFORM = "cpu"
ACCELERATOR_BATCH = 128


def describe(devices: list[Any]) -> str:
    if devices[0].platform == "cpu":
        return "CPU (1 core)" if cores() == 1 else f"CPU ({cores()} cores)"
    return f"{len(devices)} × {devices[0].device_kind}".removeprefix("1 × ")


def resnet_model(weights: Weights, options: ModelOptions) -> Model:
    size, precision, devices = checked_count("size", options.size), options.precision, jax.local_devices()
    check_choice("precision", precision, ("float32", "bfloat16"))
    tuned = devices[0].platform == TUNED_PLATFORM
    # A batch for each core beats all cores on each batch. An accelerator gets one while it computes another.
    workers, share = (cores(), cpu.batch_size(size)) if tuned else (2, ACCELERATOR_BATCH)
    if options.batch_size is not None:
        share = math.ceil(checked_count("batch_size", options.batch_size) / len(devices))
    batch_size = share * len(devices)
    mesh, whole, shares = Mesh(devices, ("images",)), PartitionSpec(), PartitionSpec("images")
    everywhere, dtype, once = NamedSharding(mesh, whole), "float32" if tuned else precision, Lock()

    @cache  # Not before it is needed, as the store may hold every result.
    def placed() -> ResNet50 | cpu.CpuResNet50:
        if tuned:
            return jax.device_put(cpu.rearrange(weights.model, size, precision), everywhere)
        return jax.device_put(jax.tree.map(lambda x: x.astype(dtype), weights.model), everywhere)

    def giving(output: str, backbone: Model | None = None) -> Model:
        def forward(network: Any, pixels: UInt8[Array, "n size size 3"]) -> Float32[Array, "n width"]:
            features = network.features(normalize(pixels).astype(dtype))
            return features if output == "features" else network.head(features)

        sharded = jax.shard_map(forward, mesh=mesh, in_specs=(whole, shares), out_specs=shares)
        compiled = jax.jit(sharded, compiler_options=cpu.COMPILER_OPTIONS if tuned else {})

        def call(pixels: UInt8[np.ndarray, "n size size 3"]) -> Float32[np.ndarray, "n width"]:
            with once:
                network = placed()
            # Padded with black, so that one shape is compiled.
            batch = np.pad(pixels, [(0, -len(pixels) % batch_size), (0, 0), (0, 0), (0, 0)])
            rows = compiled(network, jax.device_put(batch, NamedSharding(mesh, shares)))
            return np.array(rows)[: len(pixels)]

        recipe = Recipe(weights.name, weights.digest, size, options.crop, precision, output)
        return Model(recipe, call, batch_size, workers, describe(devices), backbone)

    return giving("logits", backbone=giving("features"))
