"""What a checkpoint says of its classes and preprocessing, as transformers and timm write it."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from jaxcore.data.classes import Classes, imagenet
from jaxcore.errors import InputError

# By Pillow's numbers.
FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}
TIMM_NAMES = {"interpolation": "interpolation", "mean": "mean", "deviation": "std"}
# Settings that change what a ResNet50 computes, but not the shapes of its tensors.
PLAIN_RESNET50 = {
    "model_type": "resnet",
    "downsample_in_bottleneck": False,
    "downsample_in_first_stage": False,
    "hidden_act": "relu",
    "layer_type": "bottleneck",
    "architecture": "resnet50",
    "global_pool": "avg",
    "model_args": {},
}


class Config(NamedTuple):
    preprocessing: dict[str, Any]  # fields of a `Recipe`
    classes: Classes | None = None


def read_json(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not a JSON object ({error}).") from error


def named_classes(names: Any) -> Classes | None:
    """From a list, or a map from index to name. Placeholders such as LABEL_0 name nothing."""
    if isinstance(names, dict):
        by_index = {int(index): name for index, name in names.items()}
        names = [by_index[index] for index in range(len(names))]
    names = [] if names is None else [str(name) for name in names]
    if all(re.fullmatch(r"LABEL_\d+", name) for name in names):
        return None
    if len(names) == len(imagenet().names):
        # Lists of ImageNet's classes differ in some of their wording.
        triples = zip(names, imagenet().names, imagenet().ids or (), strict=True)
        agree = sum(
            name == id or name.replace("_", " ").lower() in full.lower() for name, full, id in triples
        )
        if agree > 0.75 * len(names):
            return imagenet()
    return Classes(names)


def _square(size: Any) -> int:
    sides = {size["height"], size["width"]} if isinstance(size, dict) else {size}
    if len(sides) > 1:
        raise ValueError(f"it takes images of {size}, and only squares are supported")
    return int(sides.pop())


def timm_preprocessing(config: dict[str, Any]) -> dict[str, Any]:
    """From a `pretrained_cfg`, as timm's `create_transform` reads it."""
    _, height, width = config["input_size"]
    return {
        "size": _square({"height": height, "width": width}),
        "crop": config.get("crop_pct") or 0.875,
        "resize": {"center": "shorter"}.get(mode := config.get("crop_mode") or "center", mode),
        **{ours: config[theirs] for ours, theirs in TIMM_NAMES.items() if theirs in config},
    }


def _transformers_geometry(config: dict[str, Any]) -> dict[str, Any]:
    size = config["size"]
    shorter = isinstance(size, dict) and "shortest_edge" in size
    side = int(size["shortest_edge"]) if shorter else _square(size)
    if "crop_pct" in config and not config.get("crop_size"):
        # The processor of ConvNeXt and ResNet, which crops only below 384 pixels.
        if side < 384:
            return {"size": side, "crop": config["crop_pct"] or 0.875, "resize": "shorter"}
        return {"size": side, "crop": 1.0, "resize": "squash"}
    cropped = config.get("crop_size") and config.get("do_center_crop", True)
    kept = _square(config["crop_size"]) if cropped else side
    # Rounding must not cost the resized image a pixel.
    crop = kept / side if int(kept / (kept / side)) == side else math.nextafter(kept / side, 0)
    # In older configs, a bare number before a crop is the shorter side, but for these two processors.
    squashes = re.search("DeiT|Beit", str(config.get("feature_extractor_type")))
    shorter |= bool(cropped) and not isinstance(size, dict) and not squashes
    return {"size": kept, "crop": crop, "resize": "shorter" if shorter else "squash"}


def _transformers_preprocessing(config: dict[str, Any]) -> dict[str, Any]:
    if unknown := [
        step for step in ("do_flip_channel_order", "rescale_offset", "include_top") if config.get(step)
    ]:
        raise ValueError(f"{unknown[0]} is not supported")
    # Its mean and deviation are on the scale that rescaling leaves. Ours are on that from 0 to 1.
    white = 255 * config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 255
    normalizes = config.get("do_normalize", True)
    mean, deviation = (config["image_mean"], config["image_std"]) if normalizes else (0, 1)
    found = {"mean": mean, "deviation": deviation}
    return {
        **{name: [x / white for x in (xs if isinstance(xs, list) else [xs])] for name, xs in found.items()},
        **_transformers_geometry(config),
        "interpolation": FILTERS[config.get("resample", 2)],
        "centre": "floor",
    }


def read_config(read: Callable[[str], dict[str, Any]], source: str) -> Config:
    """`read` gives the contents of one of the checkpoint's JSON files."""
    config = read("config.json")
    processor = {} if "pretrained_cfg" in config else read("preprocessor_config.json")
    try:
        timm = config.get("pretrained_cfg") or (config if "input_size" in config else {})
        classes = named_classes(
            config.get("id2label") or config.get("label_names") or timm.get("label_names")
        )
        if "size" in processor:
            return Config(_transformers_preprocessing(processor), classes)
        return Config(timm_preprocessing(timm) if timm else {}, classes)
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise InputError(
            f"Model {source}: its config cannot be followed: {cause}. Give it as file.py:function."
        ) from error


def check_plain_resnet50(config: dict[str, Any], source: str) -> None:
    for setting, plain in PLAIN_RESNET50.items():
        if config.get(setting) not in (None, plain):
            raise InputError(
                f"Model {source}: not a plain ResNet50, as its config.json says {setting}: "
                f"{json.dumps(config[setting])}. Give it as an .onnx file, timm:NAME or file.py:function."
            )
