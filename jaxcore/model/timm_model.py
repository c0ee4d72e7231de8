"""A pretrained model of timm as a `Model`, with its own preprocessing."""

import hashlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.data.classes import imagenet
from jaxcore.errors import InputError
from jaxcore.model.config import named_classes, timm_preprocessing
from jaxcore.model.model import Model
from jaxcore.model.options import ModelOptions
from jaxcore.model.outputs import calling
from jaxcore.model.settings import make_recipe
from jaxcore.model.torch_model import batching, run_module


def _create(name: str) -> tuple[Any, dict[str, Any]]:
    try:
        import timm
    except ImportError as error:
        raise InputError(f'{name} needs the timm extra: pip install "conformal-lens[timm]".') from error
    try:
        network = timm.create_model(name.removeprefix("timm:"), pretrained=True).eval()
        config = timm.data.resolve_model_data_config(network)
        if config["input_size"][0] != 3:
            raise ValueError("it does not take RGB images")
        return network, timm_preprocessing(config)
    except Exception as error:  # An unknown name, a failed download and a damaged file share no type.
        raise InputError(f"Model {name}: timm cannot load it: {str(error).strip()}") from error


def timm_model(name: str, options: ModelOptions) -> Model:
    """The model `name`, written timm:NAME. Flags in `options` override its preprocessing."""
    network, preprocessing = _create(name)
    import torch

    digest = hashlib.sha256(str(network.pretrained_cfg.get("architecture")).encode())
    for path, tensor in network.state_dict().items():
        digest.update(path.encode() + tensor.numpy().tobytes())
    # A folder's path would tell of its maker's machine.
    folder = name.startswith("timm:local-dir:") and Path(name.removeprefix("timm:local-dir:")).resolve()
    shown, location = (f"timm:{folder.name}", f"timm:local-dir:{folder}") if folder else (name, "")
    place = {"runtime": "timm", "location": location, "kind": "logits"}
    recipe = make_recipe(shown, digest.hexdigest(), options, preprocessing, **place)
    network.to("cuda" if torch.cuda.is_available() else "cpu", memory_format=torch.channels_last)

    def pooled(x: Any) -> Any:
        return network.forward_head(network.forward_features(x), pre_logits=True)

    backbone = Model(
        recipe._replace(output="features"),
        lambda pixels: run_module(network, recipe, pixels, pooled).astype(np.float32),
        **batching(network, options),
    )
    if not network.num_classes:
        return backbone
    classes = named_classes(network.pretrained_cfg.get("label_names"))
    if not classes and "in1k" in str(network.pretrained_cfg.get("tag")) and network.num_classes == 1000:
        classes = imagenet()
    return Model(
        recipe,
        calling(partial(run_module, network), recipe),
        backbone=backbone,
        classes=classes,
        width=max(network.num_classes, 2),
        **batching(network, options),
    )
