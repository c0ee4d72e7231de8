"""A ResNet50's checkpoint, in a folder or on Hugging Face, as a `Model` that runs in JAX.

Flax and Orbax take seconds to import, so `engine` and `weights` are imported only when they are needed.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from jaxcore.data.classes import imagenet
from jaxcore.model.checkpoint import check_plain_resnet50
from jaxcore.model.config import Config, read_config
from jaxcore.model.graph import Graph
from jaxcore.model.model import Call, Given, Model, ModelKind
from jaxcore.model.options import ModelOptions
from jaxcore.model.recipes import find_file, left_open
from jaxcore.recipe import Recipe
from jaxcore.settings.table import DEFAULT_MODEL


def _load(given: Given, options: ModelOptions) -> Model:
    """The checkpoint's network and its backbone. Flags in `options` override its config."""
    from jaxcore.model.engine import resnet_model
    from jaxcore.model.weights import load_weights

    source = given.text
    checkpoint = given.checkpoint
    if checkpoint.repository == DEFAULT_MODEL:
        # Not as its config says, but as timm evaluates the same weights. Every store depends on that.
        return resnet_model(load_weights(source), options, Config({}, imagenet()))
    check_plain_resnet50(checkpoint)
    config = read_config(checkpoint.config, source, options)
    weights = load_weights(source)
    model = resnet_model(weights, options, config, checkpoint.location)

    @lru_cache(maxsize=1)  # Each holds a copy of the weights.
    def compiled(**changes: Any) -> Model:
        return resnet_model(weights, replace(options, batch_size=model.batch_size, **changes), config)

    def call_under(recipe: Recipe) -> Call:
        return compiled(size=recipe.size, mean=recipe.mean, deviation=recipe.deviation).call

    assumed = left_open(options, config.preprocessing)
    backbone = model.backbone and replace(model.backbone, assumed=assumed)
    return replace(model, assumed=assumed, call_under=call_under, backbone=backbone)


def _to_graph(model: Model, half: bool) -> tuple[Graph, str]:
    """The layers of `resnet.ResNet50`, as ONNX nodes."""
    from jaxcore.model.weights import load_weights

    recipe = model.recipe
    network: Any = load_weights(recipe.location or recipe.model).model
    graph = Graph(half=half)
    add = graph.add

    def convolve(x: str, layer: Any) -> str:
        shape = {"strides": [layer.strides] * 2, "pads": [layer.padding] * 4}
        return add("Conv", x, np.transpose(layer.kernel[...], (3, 2, 0, 1)), layer.bias[...], **shape)

    x = add("Transpose", graph.normalized(graph.cast("pixels", "float32"), recipe), perm=[0, 3, 1, 2])
    x = add("Relu", convolve(x, network.stem))
    x = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in network.blocks:
        branch = add("Relu", convolve(add("Relu", convolve(x, block.reduce)), block.spatial))
        shortcut = x if block.shortcut is None else convolve(x, block.shortcut)
        x = add("Relu", add("Add", convolve(branch, block.expand), shortcut))
    x = add("Flatten", add("GlobalAveragePool", x))
    if recipe.output == "logits":
        x = graph.linear(x, network.head.kernel[...], network.head.bias[...])
    return graph, x


# It takes any text that no other kind does, and `locate` says so if that is no checkpoint.
KIND = ModelKind("resnet", lambda given: given.code is None, _load, find_file, _to_graph)
