"""Reading, hashing and decoding images in one pass, on every core."""

from collections.abc import Callable, Container, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from jaxcore.data.images.decode import decode, model_pixels
from jaxcore.data.images.measures import LOOK, look_of
from jaxcore.data.images.sources import ImageFile, UnreadableImage, digest
from jaxcore.recipe import Recipe
from jaxcore.threads import Progress, cores, map_ahead, quietly

# Images to a task. A task each would spend much of the interpreter's one lock on handing work over.
TASK_IMAGES = 8


class Read(NamedTuple):
    digest: str  # of the very bytes that were decoded; empty after an error
    pixels: UInt8[np.ndarray, "size size 3"] | None = None
    error: UnreadableImage | None = None
    look: np.ndarray | None = None
    outputs: np.ndarray | None = None  # the model's logits or features, once they are known


def _pixels(recipe: Recipe, picture: Image.Image) -> UInt8[np.ndarray, "size size 3"]:
    return model_pixels(picture, recipe.size, recipe.crop, recipe.interpolation, recipe.resize, recipe.centre)


def pixels_for(recipe: Recipe, content: bytes, name: object) -> UInt8[np.ndarray, "size size 3"]:
    """What this recipe's model is given for an image's bytes."""
    return _pixels(recipe, decode(content, name))


def read_images(
    images: Sequence[ImageFile],
    recipe: Recipe | None,
    known: Container[str] = (),
    recall: Callable[[str], Read | None] = lambda _: None,
) -> Iterator[Read]:
    """Each image's digest, measures and pixels for any `recipe`.

    An image is not decoded if its digest is `known`, or if `recall` gives an earlier result for that.
    """

    def read(image: ImageFile) -> Read:
        try:
            key = digest(content := image.read())
            if key in known:
                return Read(key)
            if earlier := recall(key):
                return earlier
            picture = decode(content, image)
            return Read(key, recipe and _pixels(recipe, picture), look=look_of(picture, key))
        except UnreadableImage as error:
            return Read("", error=error)

    tasks = (images[start : start + TASK_IMAGES] for start in range(0, len(images), TASK_IMAGES))
    return chain.from_iterable(map_ahead(lambda task: list(map(read, task)), tasks, 2 * cores()))


def looks_of(images: Sequence[ImageFile], progress: Progress = quietly) -> np.ndarray:
    """A record of type `LOOK` for each image, which is blank if it cannot be read."""
    reads = progress(read_images(images, None), len(images), "Measuring pictures") if images else ()
    return np.array([np.zeros((), LOOK) if read.look is None else read.look for read in reads], LOOK)
