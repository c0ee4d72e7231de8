"""How an image becomes logits, as data that a store and a predictor keep."""

import hashlib
import json
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32

# ImageNet's, for pixels from 0 to 1.
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Recipe(NamedTuple):
    """All that decides what an image becomes. Stored results are reused only under an equal recipe."""

    model: str
    weights: str
    size: int
    crop: float
    precision: str
    output: str  # "logits", or "features" where a head is fitted
    condition: str = ""  # what is done to the pixels first, such as a corruption
    runtime: str = "resnet"  # or "onnx", "timm", "torch" or "function"
    location: str = ""  # where a local model was, for `predict`; it is never shown
    interpolation: str = "bicubic"
    resize: str = "shorter"  # the shorter side becomes size / crop; or "squash", and both do
    centre: str = "round"  # how the crop's offset is rounded; or "floor"
    mean: tuple[float, ...] = MEAN
    deviation: tuple[float, ...] = DEVIATION
    kind: str = "auto"  # what the model gives: "logits" or "probabilities"
    fingerprint: tuple[float, ...] = ()  # of a function's or a module's answers to fixed pictures

    @property
    def title(self) -> str:
        return "ResNet50" if self.model == "microsoft/resnet-50" else self.model

    @property
    def preprocessing(self) -> str:
        sides = "the shorter side" if self.resize == "shorter" else "both sides"
        steps = f"{self.interpolation} resize of {sides} to {int(self.size / self.crop)} px"
        steps += f", the centre {self.size} px"
        if self.runtime == "function":
            return steps
        mean, deviation = (" ".join(f"{x:.4g}" for x in xs) for xs in (self.mean, self.deviation))
        return f"{steps}, mean {mean}, deviation {deviation}"

    @property
    def key(self) -> str:
        """Equal for equal results. Later fields count only where they are set, so stores' keys stay."""
        # As JSON, where a list and a tuple are alike.
        ours, plain = json.loads(json.dumps([self._replace(location="")._asdict(), self._field_defaults]))
        later = [(name, ours[name]) for name in plain if ours[name] != plain[name]]
        first = ["", self.weights, self.size, self.crop, self.precision, self.output]
        return hashlib.sha256(json.dumps(first + sorted(later)).encode()).hexdigest()[:12]


class Head(NamedTuple):
    weights: Float32[np.ndarray, "features k"]
    bias: Float32[np.ndarray, " k"]

    def logits(self, features: Float32[np.ndarray, "n features"]) -> Float32[np.ndarray, "n k"]:
        # In float64, so that a row's logits do not depend on its batch.
        return (features.astype(np.float64) @ self.weights + self.bias).astype(np.float32)
