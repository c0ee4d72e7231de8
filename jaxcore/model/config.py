"""What a checkpoint says of its classes and preprocessing, as transformers and timm write it."""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from jaxcore.data.classes import Classes, imagenet
from jaxcore.errors import InputError
from jaxcore.model.options import ESSENTIAL, ModelOptions
from jaxcore.model.settings import as_flags

# By Pillow's numbers.
FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}
TIMM_NAMES = {"interpolation": "interpolation", "mean": "mean", "deviation": "std"}
# The image processors of transformers whose pixels are reproduced here. Others may have steps of their own.
PROCESSORS = re.compile(
    "(Beit|Bit|CLIP|ConvNext|DeiT|EfficientNet|Levit|MobileNetV[12]|PoolFormer|Pvt|Segformer|Siglip|ViT)"
    "(ImageProcessor|FeatureExtractor)"
)
UNSUPPORTED = ("do_flip_channel_order", "do_flip_channels", "rescale_offset", "include_top")
AS_A_MODULE = (
    "For any PyTorch network, write a file mine.py that builds it as `net` and loads its weights, "
    "and give --model mine.py:net."
)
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


def _transformers_geometry(config: dict[str, Any], processor: str) -> dict[str, Any]:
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
    if processor.startswith("PoolFormer") and config.get("crop_pct"):
        side, shorter = int(side / config["crop_pct"]), True
    elif processor.startswith("Levit") and (shorter or not isinstance(size, dict)):
        side = int(256 / 224 * side)
    # Rounding must not cost the resized image a pixel.
    crop = kept / side if int(kept / (kept / side)) == side else math.nextafter(kept / side, 0)
    # In older configs, a bare number before a crop is the shorter side, but for these two processors.
    squashes = re.search("DeiT|Beit", processor)
    shorter |= bool(cropped) and not isinstance(size, dict) and not squashes
    return {"size": kept, "crop": crop, "resize": "shorter" if shorter else "squash"}


def _transformers_preprocessing(config: dict[str, Any], flags_suffice: bool) -> dict[str, Any]:
    if unknown := [step for step in UNSUPPORTED if config.get(step)]:
        raise ValueError(f"{unknown[0]} is not supported")
    processor = str(config.get("image_processor_type") or config.get("feature_extractor_type") or "")
    if (processor and not PROCESSORS.match(processor)) or not config.get("do_resize", True):
        if flags_suffice:
            return {}
        raise ValueError(
            f"the steps of this {processor or 'processor'} are unknown. If they are a resize, a centre crop "
            "and a normalization, give --size, --crop, --mean and --deviation, and any --resize"
        )
    # Its mean and deviation are on the scale that rescaling leaves. Ours are on that from 0 to 1.
    white = 255 * config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 255
    normalizes = config.get("do_normalize", True)
    mean, deviation = (config["image_mean"], config["image_std"]) if normalizes else (0, 1)
    found = {"mean": mean, "deviation": deviation}
    return {
        **{name: [x / white for x in (xs if isinstance(xs, list) else [xs])] for name, xs in found.items()},
        **_transformers_geometry(config, processor),
        "interpolation": FILTERS[config.get("resample", 2)],
        "centre": "floor",
    }


def read_config(
    read: Callable[[str], dict[str, Any]], source: str, options: ModelOptions | None = None
) -> Config:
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


def _way_on(read: Callable[[str], dict[str, Any]], source: str) -> str:
    """How to run a checkpoint that is not a ResNet50."""
    config, folder = read("config.json"), Path(source).parent if Path(source).is_file() else Path(source)
    if "architecture" in config:
        return f"Give --model timm:{f'local-dir:{folder}' if folder.is_dir() else f'hf-hub:{source}'}."
    name, _, revision = (folder.as_posix(), "", "") if folder.is_dir() else source.partition("@")
    place, flags = f"{name!r}, revision={revision!r}" if revision else repr(name), ""
    with suppress(InputError):
        flags = as_flags(read_config(read, source).preprocessing)
    return (
        "With transformers and torch installed, write these two lines to mine.py:\n"
        "  from transformers import AutoModelForImageClassification\n"
        f"  net = AutoModelForImageClassification.from_pretrained({place})\n"
        f"Then give --model mine.py:net {flags}"
    ).strip()


def check_plain_resnet50(read: Callable[[str], dict[str, Any]], source: str) -> None:
    """Refuse the model `source` if its config, which `read` gives, describes another network."""
    config = read("config.json")
    for setting, plain in PLAIN_RESNET50.items():
        if config.get(setting) not in (None, plain):
            raise InputError(
                f"Model {source}: not a plain ResNet50, as its config.json says {setting}: "
                f"{json.dumps(config[setting])}. {_way_on(read, source)}"
            )
