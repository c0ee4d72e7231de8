"""Labelled logits, with what is known of their examples and their origin."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int

from jaxcore.data.classes import Classes
from jaxcore.data.sources import ImageFile, find_images, name_matcher
from jaxcore.errors import InputError


class Recipe(NamedTuple):
    """All that decides what an image becomes. Stored results are reused only under an equal recipe."""

    model: str
    weights: str
    size: int
    crop: float
    precision: str
    output: str  # "logits", or "features" where a head is fitted


class Head(NamedTuple):
    weights: Float32[np.ndarray, "features k"]
    bias: Float32[np.ndarray, " k"]

    def logits(self, features: Float32[np.ndarray, "n features"]) -> Float32[np.ndarray, "n k"]:
        # In float64, so that a row's logits do not depend on its batch.
        return (features.astype(np.float64) @ self.weights + self.bias).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Dataset:
    logits: Float32[np.ndarray, "n k"]
    labels: Int[np.ndarray, " n"]
    classes: Classes
    names: list[str] | None = None
    images: list[ImageFile] | None = None
    digests: list[str] | None = None  # of the images' bytes when their logits were computed
    is_test: Bool[np.ndarray, " n"] | None = None  # where the user gave a test set
    recipe: Recipe | None = None
    head: Head | None = None
    head_examples: int = 0  # these fitted the head, and are not among the rows
    columns: list[int] | None = None  # which of the model's outputs these are, if not all
    about: dict[str, Any] = field(default_factory=dict)

    @property
    def row_names(self) -> list[str]:
        if self.names:
            return self.names
        tests = 0 if self.is_test is None else int(self.is_test.sum())
        return [f"row {row}" for row in range(len(self.labels) - tests)] + [
            f"test row {row}" for row in range(tests)
        ]

    def only_present_classes(self) -> "Dataset":
        """Without the outputs of classes that have no example."""
        columns, labels = np.unique(self.labels, return_inverse=True)
        if len(columns) < 2:
            raise InputError("Only one class is present, so there is nothing to choose between.")
        classes, logits = self.classes.subset(columns.tolist()), self.logits.take(columns, axis=1)
        return replace(self, logits=logits, labels=labels, classes=classes, columns=columns.tolist())

    def with_images(self, source: Path) -> "Dataset":
        """Find each example's image, by its name, in a folder or an archive."""
        if self.names is None:
            raise InputError(
                f"To find images in {source}, the logits or the labels need a column of file names."
            )
        found = find_images(source)
        match, images = name_matcher(list(found)), []
        for name in self.names:
            matches = match(name)
            if len(matches) != 1:
                raise InputError(
                    f"{source} has {'more than one image' if matches else 'no image'} named {name}."
                )
            images.append(found[matches[0]])
        return replace(self, images=images)
