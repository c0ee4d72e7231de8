"""ResNet50 as a `Model`: jitted, batched inference on every local device."""

import math
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import jax
import numpy as np
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float32, UInt8

from jaxcore.data.classes import imagenet
from jaxcore.errors import checked_count
from jaxcore.model import cpu
from jaxcore.model.checkpoint import locate
from jaxcore.model.config import Config, check_plain_resnet50, read_config
from jaxcore.model.model import Model
from jaxcore.model.options import ModelOptions
from jaxcore.model.resnet import ResNet50, normalize
from jaxcore.model.settings import left_open, make_recipe
from jaxcore.model.weights import NO_HEAD, Weights, load_weights
from jaxcore.recipe import Recipe
from jaxcore.settings.table import DEFAULT_MODEL
from jaxcore.threads import cores

# Any other platform runs the Flax module as it is.
TUNED_PLATFORM = "cpu"
ACCELERATOR_BATCH = 128


def describe(devices: list[Any]) -> str:
    if devices[0].platform == "cpu":
        return "CPU (1 core)" if cores() == 1 else f"CPU ({cores()} cores)"
    return f"{len(devices)} × {devices[0].device_kind}".removeprefix("1 × ")


def load_resnet(source: str, options: ModelOptions) -> Model:
    checkpoint = locate(source)
    if checkpoint.repository == DEFAULT_MODEL:
        # Not as its config says, but as timm evaluates the same weights. Every store depends on that.
        return resnet_model(load_weights(source), options, Config({}, imagenet()))
    check_plain_resnet50(checkpoint.config, source)
    config, weights = read_config(checkpoint.config, source, options), load_weights(source)
    model = resnet_model(weights, options, config, str(Path(source).absolute()) if checkpoint.local else "")

    @lru_cache(maxsize=1)  # Each holds a copy of the weights.
    def variant(**settings: Any) -> Model:
        return resnet_model(weights, replace(options, batch_size=model.batch_size, **settings), config)

    def outputs(recipe: Recipe, pixels: np.ndarray) -> np.ndarray:
        with once:
            other = variant(size=recipe.size, mean=recipe.mean, deviation=recipe.deviation)
        return other.call(pixels)

    assumed, once = left_open(options, config.preprocessing), Lock()
    backbone = model.backbone and replace(model.backbone, assumed=assumed)
    return replace(model, assumed=assumed, outputs=outputs, backbone=backbone)


def resnet_model(
    weights: Weights, options: ModelOptions, config: Config | None = None, location: str = ""
) -> Model:
    preprocessing, classes = config or Config({})
    recipe = make_recipe(weights.name, weights.digest, options, preprocessing, location=location)
    size, precision, devices = recipe.size, recipe.precision, jax.local_devices()
    tuned = devices[0].platform == TUNED_PLATFORM
    # A batch for each core beats all cores on each batch. An accelerator gets one while it computes another.
    workers, share = (cores(), cpu.batch_size(size)) if tuned else (2, ACCELERATOR_BATCH)
    if options.batch_size is not None:
        share = math.ceil(checked_count("batch_size", options.batch_size) / len(devices))
    batch_size = share * len(devices)
    mesh, whole, shares = Mesh(devices, ("images",)), PartitionSpec(), PartitionSpec("images")
    everywhere, once = NamedSharding(mesh, whole), Lock()
    # TF32 is a way to multiply float32, which a CPU does not have.
    products = "bfloat16" if precision == "bfloat16" else "float32"
    dtype = "float32" if tuned else products

    @cache  # Not before it is needed, as the store may hold every result.
    def placed() -> ResNet50 | cpu.CpuResNet50:
        if tuned:
            return jax.device_put(cpu.rearrange(weights.model, size, products), everywhere)
        network = jax.tree.map(lambda x: x.astype(dtype), weights.model)
        if precision == "tf32":
            network.set_attributes(nnx.Conv, precision=jax.lax.Precision.HIGH)
        return jax.device_put(network, everywhere)

    def giving(output: str, **more: Any) -> Model:
        def forward(network: Any, pixels: UInt8[Array, "n size size 3"]) -> Float32[Array, "n width"]:
            features = network.features(normalize(pixels, recipe.mean, recipe.deviation).astype(dtype))
            return features if output == "features" else network.head(features)

        sharded = jax.shard_map(forward, mesh=mesh, in_specs=(whole, shares), out_specs=shares)
        compiled = jax.jit(sharded, compiler_options=cpu.COMPILER_OPTIONS if tuned else {})

        def call(pixels: UInt8[np.ndarray, "n size size 3"]) -> Float32[np.ndarray, "n width"]:
            with once:
                network = placed()
            # Padded with black, so that one shape is compiled.
            spare = -len(pixels) % batch_size
            batch = np.pad(pixels, [(0, spare), (0, 0), (0, 0), (0, 0)]) if spare else pixels
            rows = compiled(network, jax.device_put(batch, NamedSharding(mesh, shares)))
            return np.array(rows)[: len(pixels)]

        return Model(
            recipe._replace(output=output),
            call,
            batch_size,
            workers,
            f"{describe(devices)} in {products if tuned else precision}",
            **more,
        )

    if (width := weights.model.head.out_features) == NO_HEAD:
        return giving("features")
    # The config of a binary classifier with one logit names one class.
    named = classes if classes and len(classes.names) > 1 else None
    return giving("logits", backbone=giving("features"), classes=named, width=width)
