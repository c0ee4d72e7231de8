"""Reading, hashing and decoding images in one pass, on every core."""

from collections.abc import Container, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8

from jaxcore.data.images.decode import decode, model_pixels
from jaxcore.data.images.sources import ImageFile, UnreadableImage, digest
from jaxcore.recipe import Recipe
from jaxcore.threads import cores, map_ahead

# Images to a task. A task each would spend much of the interpreter's one lock on handing work over.
TASK_IMAGES = 8


class Read(NamedTuple):
    digest: str  # of the very bytes that were decoded; empty after an error
    pixels: UInt8[np.ndarray, "size size 3"] | None = None
    error: UnreadableImage | None = None


def pixels_for(recipe: Recipe, content: bytes, name: object) -> UInt8[np.ndarray, "size size 3"]:
    """What this recipe's model is given for an image's bytes."""
    steps = recipe.size, recipe.crop, recipe.interpolation, recipe.resize, recipe.centre
    return model_pixels(decode(content, name), *steps)


def read_images(images: Sequence[ImageFile], recipe: Recipe, known: Container[str] = ()) -> Iterator[Read]:
    """Each image in order. One whose digest is `known` is not decoded."""

    def read(image: ImageFile) -> Read:
        try:
            key = digest(content := image.read())
            return Read(key, None if key in known else pixels_for(recipe, content, image))
        except UnreadableImage as error:
            return Read("", error=error)

    tasks = (images[start : start + TASK_IMAGES] for start in range(0, len(images), TASK_IMAGES))
    return chain.from_iterable(map_ahead(lambda task: list(map(read, task)), tasks, 2 * cores()))
