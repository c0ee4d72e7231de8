"""Unlabelled images through the model that a predictor was calibrated with."""

from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32

from jaxcore.data.images.sources import ImageFile, find_images, is_image_name
from jaxcore.errors import InputError
from jaxcore.model.extract import run_model, run_unknown
from jaxcore.model.loading import model_of
from jaxcore.model.model import Model
from jaxcore.recipe import Recipe
from jaxcore.threads import Progress


def _listed(paths: list[Path]) -> dict[str, ImageFile]:
    images: dict[str, ImageFile] = {}
    for path in paths:
        if is_image_name(path.name) and not path.is_dir():
            images[str(path)] = ImageFile(str(path))
        else:
            images |= {str(path / name): image for name, image in find_images(path).items()}
    return images


def run_new_images(
    recipe: Recipe, paths: list[Path], model: Any, skip: bool, progress: Progress
) -> tuple[list[str], list[str], Float32[np.ndarray, "n width"]]:
    """Each readable image's name, its digest, and its logits or features."""
    images = _listed(paths)
    loaded, names = model_of(recipe, model), list(images)
    if not (results := list(run_model(loaded, list(images.values()), skip, progress))):
        raise InputError("None of the images can be read.")
    places, digests, rows = zip(*results, strict=True)
    return [names[place] for place in places], list(digests), np.stack(rows)


def run_unseen_images(
    model: Model, path: Path, seen: set[str] | None, skip: bool, progress: Progress
) -> tuple[int, list[str], list[Float32[np.ndarray, " width"]]]:
    """How many images have a digest that was `seen`; and the others' digests and results.

    They come in the order of their digests, which is random: that of their names may be class by class.
    """
    images = list(_listed([path]).values())
    found = [one for one in run_unknown(model, images, seen, skip, progress) if one[0]]
    new = sorted(((key, row) for key, row in found if row is not None), key=itemgetter(0))
    return len(found) - len(new), [key for key, _ in new], [row for _, row in new]
