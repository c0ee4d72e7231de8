"""How images go through the model."""

from dataclasses import dataclass
from typing import Any

DEFAULT_MODEL = "microsoft/resnet-50"
INVERSE_PENALTY = 0.03


@dataclass(frozen=True)
class ModelOptions:
    model: Any = DEFAULT_MODEL  # a name, a path or a `Model`
    size: int = 224
    crop: float = 0.95
    precision: str = "float32"
    batch_size: int | None = None
    head_fraction: float = 0.3
    seed: int = 0
    head_inverse_penalty: float = INVERSE_PENALTY
