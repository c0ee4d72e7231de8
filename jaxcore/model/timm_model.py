"""A pretrained model of timm as a `Model`, with its own preprocessing."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.data.classes import imagenet
from jaxcore.errors import InputError
from jaxcore.model.config import named_classes, timm_preprocessing
from jaxcore.model.model import Model
from jaxcore.model.options import ModelOptions
from jaxcore.model.outputs import as_logits
from jaxcore.model.settings import make_recipe

CPU_BATCH, GPU_BATCH = 8, 128


def _create(name: str) -> tuple[Any, dict[str, Any]]:
    try:
        import timm
    except ImportError as error:
        raise InputError(
            f'{name} needs the timm extra: pip install ".[timm]" in the project\'s folder.'
        ) from error
    try:
        network = timm.create_model(name.removeprefix("timm:"), pretrained=True).eval()
        config = timm.data.resolve_model_data_config(network)
        if config["input_size"][0] != 3:
            raise ValueError("it does not take RGB images")
        return network, timm_preprocessing(config)
    except Exception as error:  # An unknown name, a failed download and a damaged file share no type.
        raise InputError(f"Model {name}: timm cannot load it: {str(error).strip()}") from error


def timm_model(name: str, options: ModelOptions) -> Model:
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
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network = network.to(device, memory_format=torch.channels_last)
    mean, deviation = (
        torch.tensor(values, device=device) * 255 for values in (recipe.mean, recipe.deviation)
    )

    def giving(output: str, **more: Any) -> Model:
        def call(pixels: np.ndarray) -> np.ndarray:
            torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = (
                recipe.precision == "tf32"
            )
            lower = torch.autocast(device, torch.bfloat16, enabled=recipe.precision == "bfloat16")
            x = ((torch.tensor(pixels, device=device) - mean) / deviation).permute(0, 3, 1, 2)
            try:
                with torch.inference_mode(), lower:
                    if output == "logits":
                        return as_logits(network(x), len(pixels), recipe)
                    return (
                        network.forward_head(network.forward_features(x), pre_logits=True)
                        .float()
                        .cpu()
                        .numpy()
                    )
            except (RuntimeError, AssertionError) as error:
                raise InputError(f"Model {name} failed on images of {recipe.size} pixels: {error}") from error

        batch_size = options.batch_size or (CPU_BATCH if device == "cpu" else GPU_BATCH)
        return Model(
            recipe._replace(output=output), call, batch_size, device=f"PyTorch, {device.upper()}", **more
        )

    if not network.num_classes:
        return giving("features")
    classes = named_classes(network.pretrained_cfg.get("label_names"))
    if not classes and "in1k" in str(network.pretrained_cfg.get("tag")) and network.num_classes == 1000:
        classes = imagenet()
    return giving("logits", backbone=giving("features"), classes=classes, width=max(network.num_classes, 2))
