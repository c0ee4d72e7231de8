"""How images go through the model."""

from dataclasses import dataclass

DEFAULT_MODEL = "microsoft/resnet-50"


@dataclass(frozen=True)
class ModelOptions:
    model: str = DEFAULT_MODEL
    size: int = 224
    crop: float = 0.95
    precision: str = "float32"
    batch_size: int | None = None
    head_fraction: float = 0.3
    seed: int = 0
