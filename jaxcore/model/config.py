"""What a checkpoint says of its classes and preprocessing, as transformers and timm write it."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from jaxcore.data.classes import Classes, imagenet
from jaxcore.errors import InputError
from jaxcore.model.options import ESSENTIAL, ModelOptions

# By Pillow's numbers.
FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}
# The image processors of transformers whose pixels are reproduced here. Others may have steps of their own.
PROCESSORS = re.compile(
    "(Beit|Bit|CLIP|ConvNext|DeiT|EfficientNet|Levit|MobileNetV[12]|PoolFormer|Pvt|Segformer|Siglip|ViT)"
    "(ImageProcessor|FeatureExtractor)"
)
UNSUPPORTED = ("do_flip_channel_order", "do_flip_channels")
GIVE_STEPS = (
    "If its steps are a resize, a centre crop and a normalization, give --size, --crop, --mean and "
    "--deviation, and any --resize"
)
# The contents of a JSON file that another library wrote.
Json = Mapping[str, Any]


class Preprocessing(TypedDict, total=False):
    """Those fields of a `Recipe` that a config gives."""

    size: int
    crop: float
    resize: str
    interpolation: str
    centre: str
    mean: Sequence[float]
    deviation: Sequence[float]


class Config(NamedTuple):
    preprocessing: Preprocessing
    classes: Classes | None = None


def read_json(path: Path) -> Json:
    """The object in a JSON file, or an empty one if there is no such file."""
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not a JSON object ({error}).") from error


def named_classes(names: Any) -> Classes | None:
    """The classes in a list, or in a map from index to name. None if all are placeholders, like LABEL_0."""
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


def _side(size: Any) -> int:
    """The side of a square that a config gives as a number, or as a height and a width."""
    sides = {size["height"], size["width"]} if isinstance(size, dict) else {size}
    if len(sides) > 1:
        raise ValueError(f"it takes images of {size}, and only squares are supported")
    return int(sides.pop())


def timm_preprocessing(config: Json) -> Preprocessing:
    """The preprocessing in a `pretrained_cfg`, as timm's `create_transform` reads it."""
    _, height, width = config["input_size"]
    mode = config.get("crop_mode") or "center"
    steps = Preprocessing(
        size=_side({"height": height, "width": width}),
        crop=config.get("crop_pct") or 0.875,
        resize="shorter" if mode == "center" else mode,
    )
    if "interpolation" in config:
        steps["interpolation"] = config["interpolation"]
    if "mean" in config:
        steps["mean"] = config["mean"]
    if "std" in config:
        steps["deviation"] = config["std"]
    return steps


def _transformers_geometry(config: Json, processor: str) -> Preprocessing:
    """The size, crop and resize of the image `processor` of transformers that has this `config`."""
    size = config["size"]
    shorter = isinstance(size, dict) and "shortest_edge" in size
    side = int(size["shortest_edge"]) if shorter else _side(size)
    if "crop_pct" in config and not config.get("crop_size"):
        # The processor of ConvNeXt and ResNet, which crops only below 384 pixels.
        if side < 384:
            return {"size": side, "crop": config["crop_pct"] or 0.875, "resize": "shorter"}
        return {"size": side, "crop": 1.0, "resize": "squash"}
    cropped = config.get("crop_size") and config.get("do_center_crop", True)
    kept = _side(config["crop_size"]) if cropped else side
    if processor.startswith("PoolFormer") and config.get("crop_pct"):
        side = int(side / config["crop_pct"])
        shorter = True
    elif processor.startswith("Levit") and (shorter or not isinstance(size, dict)):
        side = int(256 / 224 * side)
    # Rounding must not cost the resized image a pixel.
    crop = kept / side if int(kept / (kept / side)) == side else math.nextafter(kept / side, 0)
    # In older configs, a bare number before a crop is the shorter side, but for these two processors.
    squashes = re.search("DeiT|Beit", processor)
    shorter |= bool(cropped) and not isinstance(size, dict) and not squashes
    return {"size": kept, "crop": crop, "resize": "shorter" if shorter else "squash"}


def processor_steps(config: Json, processor: str) -> Preprocessing:
    """The steps of the image `processor` of transformers that has this `config`."""
    # Its mean and deviation are on the scale that rescaling leaves. Ours are on that from 0 to 1.
    rescales = config.get("do_rescale", True)
    white = 255 * config.get("rescale_factor", 1 / 255) if rescales else 255
    normalizes = config.get("do_normalize", True)
    mean = np.atleast_1d(config["image_mean"] if normalizes else 0)
    deviation = np.atleast_1d(config["image_std"] if normalizes else 1)
    # EfficientNet's may subtract 1 first, and divide by the deviation once more.
    if rescales and config.get("rescale_offset"):
        mean = mean + 1
    if config.get("include_top"):
        deviation = deviation * config["image_std"]
    return {
        "mean": (mean / white).tolist(),
        "deviation": (deviation / white).tolist(),
        **_transformers_geometry(config, processor),
        "interpolation": FILTERS[config.get("resample", 2)],
        "centre": "floor",
    }


def _transformers_preprocessing(config: Json, flags_suffice: bool) -> Preprocessing:
    """The steps in a preprocessor_config.json. An unknown processor is an error, unless `flags_suffice`."""
    if unknown := [step for step in UNSUPPORTED if config.get(step)]:
        raise ValueError(f"{unknown[0]} is not supported")
    processor = str(config.get("image_processor_type") or config.get("feature_extractor_type") or "")
    if (processor and not PROCESSORS.match(processor)) or not config.get("do_resize", True):
        if flags_suffice:
            return {}
        raise ValueError(f"the steps of this {processor or 'processor'} are unknown. {GIVE_STEPS}")
    return processor_steps(config, processor)


def read_config(read: Callable[[str], Json], source: str, options: ModelOptions | None = None) -> Config:
    """The config of the model `source`. `read` gives the contents of one of its JSON files.

    Flags in `options` may stand in for an image processor that is not known.
    """
    flags_suffice = all(getattr(options, field, None) is not None for field in ESSENTIAL)
    config = read("config.json")
    processor = {} if "pretrained_cfg" in config else read("preprocessor_config.json")
    try:
        timm = config.get("pretrained_cfg") or (config if "input_size" in config else {})
        classes = named_classes(
            config.get("id2label") or config.get("label_names") or timm.get("label_names")
        )
        if "size" in processor:
            return Config(_transformers_preprocessing(processor, flags_suffice), classes)
        return Config(timm_preprocessing(timm) if timm else {}, classes)
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise InputError(
            f"Model {source}: its config cannot be followed: {cause}. "
            "A function can take any steps: --model file.py:function."
        ) from error
