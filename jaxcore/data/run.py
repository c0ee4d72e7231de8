"""Examples with their logits under one model. The logits were checked on the way in."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from jaxtyping import Float32

from jaxcore.data.examples import Examples
from jaxcore.data.images.sources import find_images, name_matcher
from jaxcore.data.shifted import Shifted
from jaxcore.errors import InputError
from jaxcore.recipe import Head, Recipe


@dataclass(frozen=True, eq=False, kw_only=True)
class Run(Examples):
    logits: Float32[np.ndarray, "n k"]
    recipe: Recipe | None = None
    head: Head | None = None
    head_examples: int = 0  # these fitted the head, and are not among the rows
    head_meta: dict[str, list[str]] = field(default_factory=dict)  # the `meta` of those
    columns: list[int] | None = None  # which of the model's outputs these are, if not all
    shifted: tuple[Shifted, ...] = ()  # audited beside the test part

    def only_present_classes(self) -> "Run":
        """Without the outputs of classes that have no example."""
        columns, labels = np.unique(self.labels, return_inverse=True)
        if len(columns) < 2:
            raise InputError("Only one class is present, so there is nothing to choose between.")
        classes, logits = self.classes.subset(columns.tolist()), self.logits.take(columns, axis=1)
        return replace(self, logits=logits, labels=labels, classes=classes, columns=columns.tolist())

    def with_images(self, source: Path) -> "Run":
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
