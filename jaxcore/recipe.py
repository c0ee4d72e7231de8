"""How an image becomes logits, as data that a store and a predictor keep."""

import hashlib
import json
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32

# ImageNet's, for pixels from 0 to 1.
MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)


class Recipe(NamedTuple):
    """All that decides what an image becomes. Stored results are reused only under an equal recipe.

    The defaults are what a stored recipe without the field means, so they never change.
    """

    model: str
    weights: str
    size: int
    crop: float
    precision: str
    output: str  # "logits", or "features" where a head is fitted
    condition: str = ""  # what is done to the pixels first, such as a corruption
    runtime: str = "resnet"  # the name of its `ModelKind`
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
    def normalizes(self) -> bool:
        """Whether `mean` and `deviation` apply. A user's function gets plain bytes."""
        return self.runtime != "function"

    def byte_scaling(self, channels: int = 3) -> Float32[np.ndarray, "2 channels"]:
        """The mean and the deviation of the first so many `channels`, for pixels from 0 to 255."""
        return np.array([self.mean[:channels], self.deviation[:channels]], np.float32) * 255

    @property
    def preprocessing(self) -> str:
        """The steps from an image to the network's input, in words."""
        sides = "the shorter side" if self.resize == "shorter" else "both sides"
        steps = f"{self.interpolation} resize of {sides} to {int(self.size / self.crop)} px"
        steps += f", the centre {self.size} px"
        if not self.normalizes:
            return steps
        mean, deviation = (" ".join(f"{x:.4g}" for x in xs) for xs in (self.mean, self.deviation))
        return f"{steps}, mean {mean}, deviation {deviation}"

    @property
    def key(self) -> str:
        """A hash that is equal for recipes that give equal results.

        A field with a default counts only where it differs from that, so a new field changes no store's key.
        """
        # As JSON, where a list and a tuple are alike.
        values = json.loads(json.dumps(self._replace(location="")._asdict()))
        defaults = json.loads(json.dumps(self._field_defaults))
        changed = [(name, values[name]) for name in defaults if values[name] != defaults[name]]
        required = ["", self.weights, self.size, self.crop, self.precision, self.output]
        return hashlib.sha256(json.dumps(required + sorted(changed)).encode()).hexdigest()[:12]


class Head(NamedTuple):
    """A linear layer from a backbone's features to logits."""

    weights: Float32[np.ndarray, "features k"]
    bias: Float32[np.ndarray, " k"]

    def logits(self, features: Float32[np.ndarray, "n features"]) -> Float32[np.ndarray, "n k"]:
        # In float64, so that a row's logits do not depend on its batch.
        return (features.astype(np.float64) @ self.weights + self.bias).astype(np.float32)
