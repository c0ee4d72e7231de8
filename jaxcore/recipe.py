"""How an image becomes logits, as data that a store and a predictor keep."""

import hashlib
import json
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32


class Recipe(NamedTuple):
    """All that decides what an image becomes. Stored results are reused only under an equal recipe."""

    model: str
    weights: str
    size: int
    crop: float
    precision: str
    output: str  # "logits", or "features" where a head is fitted
    condition: str = ""  # what is done to the pixels first, such as a corruption

    @property
    def key(self) -> str:
        """Equal for equal results. Later fields count only where they are set, so stores' keys stay."""
        fields = self._asdict().items()
        later = [(name, value) for name, value in fields if value != self._field_defaults.get(name, value)]
        first = ["", self.weights, self.size, self.crop, self.precision, self.output]
        return hashlib.sha256(json.dumps(first + sorted(later)).encode()).hexdigest()[:12]


class Head(NamedTuple):
    weights: Float32[np.ndarray, "features k"]
    bias: Float32[np.ndarray, " k"]

    def logits(self, features: Float32[np.ndarray, "n features"]) -> Float32[np.ndarray, "n k"]:
        # In float64, so that a row's logits do not depend on its batch.
        return (features.astype(np.float64) @ self.weights + self.bias).astype(np.float32)
