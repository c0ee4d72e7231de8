"""Images through a model, by way of the cache, so that no network runs twice on one picture."""

import logging
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, tee

import numpy as np

from jaxcore.data.images.reading import Read, read_images
from jaxcore.data.images.sources import ImageFile, UnreadableImage, digest
from jaxcore.data.results import Results
from jaxcore.model.identity import identity, is_code
from jaxcore.model.model import Model

log = logging.getLogger(__name__)
# The conditions of a recipe that leave the pixels as they are.
UNDAMAGED = ("", "shifted")
# How often new results are written, which is the most work that a kill can cost.
WRITE_SECONDS = 1
# So many pictures go through a user's code again, which may ask a file or a server that has changed.
WITNESSES = 8
# By how much their outputs may differ, as another batch changes the last bits.
TOLERANCE = 1e-5
# From this many pixels on, a run is long: ResNet50 takes minutes for them on a few cores.
LONG_RUN = 3000 * 224**2


def with_results(model: Model) -> Model:
    """The model with its part of the cache. What is made from it by `under` shares that."""
    return model if model.results else replace(model, results=Results(identity(model)))


def _still_answers_so(
    model: Model, results: Results, key: str, images: Sequence[ImageFile], known: set[str]
) -> bool:
    """Whether the model gives what the cache holds under `key`, for a few images that are not `known`."""

    def is_cached(image: ImageFile) -> bool:
        with suppress(UnreadableImage):
            return (picture := digest(image.read())) not in known and bool(results.get(key, picture))
        return False

    shuffled = (images[row] for row in np.random.default_rng(0).permutation(len(images)))
    reads = read_images(list(islice(filter(is_cached, shuffled), WITNESSES)), model.recipe)
    pairs = [(read.pixels, results.get(key, read.digest)) for read in reads if read.pixels is not None]
    if pairs:
        results.confirmed.add(key)
    tolerance = TOLERANCE + 4 * model.rounding
    for (_, earlier), now in zip(pairs, model.run(pixels for pixels, _ in pairs), strict=True):
        then = earlier.outputs if earlier else None
        scale = 1 + np.median(np.abs(now))
        if (
            then is None
            or then.shape != now.shape
            or not np.allclose(now, then, tolerance, tolerance * scale)
        ):
            return False
    return True


def answers(
    model: Model, images: Sequence[ImageFile], known: set[str], skip: bool = True, announce: bool = False
) -> Generator[Read, None, None]:
    """Read each image, and give it outputs unless its digest is `known`. The digests join `known`.

    Only the images that the network ran on have pixels. Without `skip`, the first unreadable one is the last.
    With `announce`, the log says when the network starts.
    """
    recipe = model.recipe
    results = with_results(model).results
    assert results is not None
    key = (recipe._replace(condition="") if recipe.condition in UNDAMAGED else recipe).key
    if is_code(model) and key not in results.confirmed:
        if not results.has_any(key):
            results.confirmed.add(key)
        elif not _still_answers_so(model, results, key, images, known):
            results.forget(key)

    is_long = (len(images) - len(known)) * recipe.size**2 >= LONG_RUN

    def reads() -> Iterator[Read]:
        for read in read_images(images, recipe, known, partial(results.get, key)):
            if read.digest:
                read = Read(read.digest) if read.digest in known else read
                known.add(read.digest)
            yield read
            if read.error and not skip:
                return

    def computed(upcoming: Iterator[Read]) -> Iterator[np.ndarray]:
        if announce:
            log.info("Running %s%s.", recipe.title, model.device and f" on {model.device}")
            if model.faster and is_long:
                log.info("%s", model.faster)
        yield from model.run(read.pixels for read in upcoming if read.pixels is not None)

    behind, ahead = tee(reads())
    rows = computed(ahead)
    unwritten: list[Read] = []
    written_at = time.monotonic()
    try:
        for read in behind:
            if read.pixels is not None:
                read = read._replace(outputs=next(rows))
                unwritten.append(read._replace(pixels=None))
            if unwritten and time.monotonic() - written_at >= WRITE_SECONDS:
                results.add(key, unwritten)
                unwritten.clear()
                written_at = time.monotonic()
            yield read
    finally:
        results.add(key, unwritten)


def with_copies_answered(reads: Sequence[Read]) -> list[Read]:
    """The `reads` of `answers`, where each copy of an image has the outputs of the first."""
    first = {read.digest: read for read in reads if read.outputs is not None}
    return [first.get(read.digest, read) for read in reads]
