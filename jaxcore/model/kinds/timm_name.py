"""A pretrained model of timm, named timm:NAME, as a `Model` with its own preprocessing."""

import hashlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.data.classes import imagenet
from jaxcore.errors import InputError
from jaxcore.model.config import Preprocessing, named_classes, timm_preprocessing
from jaxcore.model.extras import import_extra
from jaxcore.model.kinds.torch_module import batch_and_device, best_device, run_module
from jaxcore.model.model import Given, Model, ModelKind
from jaxcore.model.options import ModelOptions
from jaxcore.model.outputs import logits_call
from jaxcore.model.recipes import make_recipe

PREFIX = "timm:"
LOCAL_PREFIX = "timm:local-dir:"


def _create(name: str) -> tuple[Any, Preprocessing]:
    """The pretrained network, and the preprocessing that timm gives it."""
    timm = import_extra("timm", name)
    try:
        network = timm.create_model(name.removeprefix(PREFIX), pretrained=True).eval()
        config = timm.data.resolve_model_data_config(network)
        if config["input_size"][0] != 3:
            raise ValueError("it does not take RGB images")
        return network, timm_preprocessing(config)
    except Exception as error:  # An unknown name, a failed download and a damaged file share no type.
        raise InputError(f"Model {name}: timm cannot load it: {str(error).strip()}") from error


def _load(given: Given, options: ModelOptions) -> Model:
    """The pretrained network and its backbone. Flags in `options` override timm's preprocessing."""
    name = given.text
    network, preprocessing = _create(name)
    import torch

    digest = hashlib.sha256(str(network.pretrained_cfg.get("architecture")).encode())
    for path, tensor in network.state_dict().items():
        digest.update(path.encode() + tensor.numpy().tobytes())
    location = ""
    if name.startswith(LOCAL_PREFIX):
        folder = Path(name.removeprefix(LOCAL_PREFIX)).resolve()
        location = f"{LOCAL_PREFIX}{folder}"
        name = PREFIX + folder.name  # The name is shown, and a path would tell of its maker's machine.
    fields = {"runtime": KIND.name, "location": location, "kind": "logits"}
    recipe = make_recipe(name, digest.hexdigest(), options, preprocessing, **fields)
    network.to(best_device(), memory_format=torch.channels_last)

    def pooled(x: Any) -> Any:
        return network.forward_head(network.forward_features(x), pre_logits=True)

    def features(pixels: np.ndarray) -> np.ndarray:
        return run_module(network, pooled, recipe, pixels).astype(np.float32)

    batch_size, device = batch_and_device(network, options)
    backbone = Model(recipe._replace(output="features"), features, batch_size, device=device)
    if not network.num_classes:
        return backbone
    classes = named_classes(network.pretrained_cfg.get("label_names"))
    if not classes and "in1k" in str(network.pretrained_cfg.get("tag")) and network.num_classes == 1000:
        classes = imagenet()
    call = logits_call(partial(run_module, network, network), recipe)
    width = max(network.num_classes, 2)
    return replace(backbone, recipe=recipe, call=call, backbone=backbone, classes=classes, width=width)


KIND: ModelKind = ModelKind(
    "timm",
    recognises=lambda given: given.text.startswith(PREFIX),
    load=_load,
    find_again=lambda recipe: recipe.location or recipe.model,
)
