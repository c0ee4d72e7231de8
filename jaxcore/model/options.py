"""How images go through the model."""

from dataclasses import dataclass
from typing import Any

DEFAULT_MODEL = "microsoft/resnet-50"
INVERSE_PENALTY = 0.03
PREPROCESSING = ("size", "crop", "interpolation", "resize", "centre", "mean", "deviation")
# What costs much accuracy if it is wrong.
ESSENTIAL = ("size", "crop", "mean", "deviation")
CHOICES = {
    "precision": ("float32", "tf32", "bfloat16"),
    "interpolation": ("bicubic", "bilinear", "nearest", "lanczos"),
    "resize": ("shorter", "squash"),
    "centre": ("round", "floor"),
    "kind": ("auto", "logits", "probabilities"),
}


@dataclass(frozen=True)
class ModelOptions:
    """How images go through a model. Preprocessing that is not given is as the model's config says.

    Args:
        model: What `--model` takes, a function of a batch of pictures, or a PyTorch module.
        size: The side of the model's input, in pixels.
        crop: The share of the resized picture that is kept.
        precision: The built-in model's arithmetic: "float32", "tf32" or "bfloat16".
        batch_size: How many images go through the model at once.
        head_fraction: The share of the images that fit a head, for classes that the model lacks.
        head_inverse_penalty: The head's inverse L2 penalty, which scikit-learn calls C.
        interpolation: How pictures are resized: "bicubic", "bilinear", "nearest" or "lanczos".
        resize: "shorter" to keep a picture's shape, or "squash".
        centre: How the crop's place is rounded: "round" or "floor".
        mean: What is subtracted from pixels between 0 and 1: one number, or three.
        deviation: What they are then divided by.
        keep_copies: Whether to keep copies of one picture, as for a benchmark with a fixed split.
    """

    model: Any = DEFAULT_MODEL
    size: int | None = None
    crop: float | None = None
    precision: str = "float32"
    batch_size: int | None = None
    head_fraction: float = 0.3
    seed: int = 0
    head_inverse_penalty: float = INVERSE_PENALTY
    interpolation: str | None = None
    resize: str | None = None
    centre: str | None = None
    mean: Any = None
    deviation: Any = None
    kind: str = "auto"
    unit: str = ""  # a column whose values go to the head whole, or not at all
    keep_copies: bool = False
