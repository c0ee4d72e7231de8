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
    model: Any = DEFAULT_MODEL  # what --model takes, a function, a PyTorch module or a `Model`
    size: int | None = None  # like the rest of PREPROCESSING: by default as the model's config says
    crop: float | None = None
    precision: str = "float32"
    batch_size: int | None = None
    head_fraction: float = 0.3
    seed: int = 0
    head_inverse_penalty: float = INVERSE_PENALTY
    interpolation: str | None = None
    resize: str | None = None
    centre: str | None = None
    mean: Any = None  # one number or three
    deviation: Any = None
    kind: str = "auto"
    unit: str = ""  # a column whose values go to the head whole, or not at all
