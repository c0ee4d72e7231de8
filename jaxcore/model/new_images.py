"""Unlabelled images through the model that a predictor was calibrated with."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32

from jaxcore.data.images.sources import ImageFile, UnreadableImage, digest, find_images, is_image_name
from jaxcore.errors import InputError
from jaxcore.model.extract import run_model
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
    model: Callable[[], Model], path: Path, seen: set[str] | None, skip: bool, progress: Progress
) -> tuple[int, list[str], list[Float32[np.ndarray, " width"]]]:
    """How many images have a digest that was `seen`; and the others' digests and results.

    They come in the order of their digests, which is random: that of their names may be class by class.
    """
    new, repeats, met = [], 0, set(seen or ())
    for image in _listed([path]).values():
        key = ""
        # An image that cannot be read is dealt with below.
        with suppress(UnreadableImage):
            key = digest(image.read())
        if key and seen is not None and key in met:
            repeats += 1
        else:
            new.append((key, image))
            met.add(key)
    results = list(run_model(model(), [image for _, image in sorted(new)], skip, progress)) if new else []
    return repeats, [key for _, key, _ in results], [row for _, _, row in results]
