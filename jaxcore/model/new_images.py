"""Unlabelled images through the model that a predictor was calibrated with."""

from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32

from jaxcore.data.images.sources import ImageFile, find_images, is_image_name
from jaxcore.errors import InputError
from jaxcore.model.extract import run_model
from jaxcore.model.loading import model_of
from jaxcore.recipe import Recipe
from jaxcore.threads import Progress


def run_new_images(
    recipe: Recipe, paths: list[Path], model: Any, skip: bool, progress: Progress
) -> tuple[list[str], list[str], Float32[np.ndarray, "n width"]]:
    """Each readable image's name, its digest, and its logits or features."""
    images: dict[str, ImageFile] = {}
    for path in paths:
        if is_image_name(path.name) and not path.is_dir():
            images[str(path)] = ImageFile(str(path))
        else:
            images |= {str(path / name): image for name, image in find_images(path).items()}
    loaded, names = model_of(recipe, model), list(images)
    if not (results := list(run_model(loaded, list(images.values()), skip, progress))):
        raise InputError("None of the images can be read.")
    places, digests, rows = zip(*results, strict=True)
    return [names[place] for place in places], list(digests), np.stack(rows)
