"""From labelled images to a logit store, doing only what the store lacks."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Float32

from jaxcore.data.classes import imagenet
from jaxcore.data.examples import Examples
from jaxcore.data.images.decode import decode, model_pixels
from jaxcore.data.images.sources import ImageFile, UnreadableImage, digest
from jaxcore.data.store import Store
from jaxcore.errors import InputError
from jaxcore.model.engine import Engine
from jaxcore.model.head import ensure_head
from jaxcore.model.hosts import meet
from jaxcore.model.options import ModelOptions
from jaxcore.model.weights import Weights, load_weights
from jaxcore.recipe import Recipe
from jaxcore.threads import Progress, map_ahead, quietly

log = logging.getLogger(__name__)
CHUNK_IMAGES = 256
SKIP_HINT = "Finished work is kept; --skip-unreadable goes on without such images."


def run_model(
    weights: Weights,
    recipe: Recipe,
    images: list[ImageFile],
    on_unreadable: Callable[[UnreadableImage], None],
    batch_size: int | None = None,
    progress: Progress = quietly,
) -> Iterator[tuple[int, str, Float32[np.ndarray, " width"]]]:
    """Yield each readable image's place, the digest of the very bytes that were decoded, and its result."""
    engine = Engine(
        weights.model,
        size=recipe.size,
        precision=recipe.precision,
        output=recipe.output,
        batch_size=batch_size,
    )
    log.info("Running ResNet50 in %s on %s.", recipe.precision, engine.device)
    in_flight: deque[tuple[int, str]] = deque()

    def load(image: ImageFile) -> tuple[str, np.ndarray] | UnreadableImage:
        try:
            content = image.read()
            return digest(content), model_pixels(decode(content, image), recipe.size, recipe.crop)
        except UnreadableImage as error:
            return error

    def pixels() -> Iterator[np.ndarray]:
        for place, loaded in enumerate(map_ahead(load, images, max(2 * engine.batch_size, 16))):
            if isinstance(loaded, UnreadableImage):
                on_unreadable(loaded)
            else:
                in_flight.append((place, loaded[0]))
                yield loaded[1]

    for values in progress(engine.run(pixels()), len(images), "ResNet50"):
        yield (*in_flight.popleft(), values)


def unreadable_policy(skip: bool) -> Callable[[UnreadableImage], None]:
    def handle(error: UnreadableImage) -> None:
        if not skip:
            raise InputError(f"{error} {SKIP_HINT}") from error
        log.warning("Skipped: %s", error)

    return handle


def _digests(images: list[ImageFile], skip: bool, progress: Progress) -> list[str]:
    """What is in each file, rather than its date, decides whether it is computed again. "" if unreadable."""

    def of(image: ImageFile) -> str:
        try:
            return digest(image.read())
        except UnreadableImage as error:
            unreadable_policy(skip)(error)
            return ""

    return list(progress(map_ahead(of, images), len(images), "Reading"))


def _fill(
    store: Store,
    recipe: Recipe,
    results: Iterator[tuple[int, str, np.ndarray]],
    todo: list[tuple[str, ImageFile]],
) -> None:
    chunk: dict[str, np.ndarray] = {}

    def flush() -> None:
        rows = chunk.copy()
        chunk.clear()
        if rows:
            store.add_chunk(recipe, list(rows), np.stack(list(rows.values())))

    try:
        for place, key, values in results:
            if key != todo[place][0]:
                raise InputError(
                    f"{todo[place][1]} changed during the run. Run again; finished work is kept."
                )
            chunk[key] = values
            if len(chunk) == CHUNK_IMAGES:
                flush()
    finally:
        flush()


def _publish(
    store: Store, recipe: Recipe, listing: Examples, digests: list[str], skip: bool, options: ModelOptions
) -> None:
    wanted = set(digests)
    chunks = {name: keys for name, keys in store.inventory(recipe).items() if not wanted.isdisjoint(keys)}
    done = {key for keys in chunks.values() for key in keys}
    rows = [row for row, key in enumerate(digests) if key in done]
    lost = [name for name, key in zip(listing.row_names, digests, strict=True) if key not in done]
    if not rows or (lost and not skip):
        raise InputError(f"{store.path} has no result for {lost[0]} and {len(lost) - 1:,} more images.")
    if lost:
        log.warning("Skipped %d unreadable images: %s", len(lost), ", ".join(lost))
    listing = listing.take(rows)
    digests = [digests[row] for row in rows]
    if recipe.output == "features":
        ensure_head(store, recipe, listing, digests, list(chunks), options.head_fraction, options.seed)
    store.finish(recipe, listing, digests, list(chunks))


def compute_store(
    listing: Examples,
    path: Path,
    options: ModelOptions,
    skip_unreadable: bool = False,
    progress: Progress = quietly,
    weights: Weights | None = None,
) -> Store:
    """Bring the store at `path` up to date. Under `jax.distributed`, every process calls this."""
    store, weights = Store(path), weights or load_weights(options.model)
    output = "logits" if listing.classes == imagenet() else "features"
    recipe = Recipe(weights.name, weights.digest, options.size, options.crop, options.precision, output)
    assert listing.images is not None
    digests = _digests(listing.images, skip_unreadable, progress)
    first = jax.process_index() == 0
    with store.writing() if first else nullcontext():
        done = {"", *(key for keys in store.inventory(recipe).values() for key in keys)}
        todo = list(
            {
                key: image for key, image in zip(digests, listing.images, strict=True) if key not in done
            }.items()
        )
        if reused := sum(key in done for key in digests if key):
            log.info("%s of %s images are already in %s.", f"{reused:,}", f"{len(digests):,}", path)
        # All must agree on what is left before any adds to it.
        meet("planned")
        if todo := todo[jax.process_index() :: jax.process_count()]:
            images, policy = [image for _, image in todo], unreadable_policy(skip_unreadable)
            _fill(
                store, recipe, run_model(weights, recipe, images, policy, options.batch_size, progress), todo
            )
        meet("computed")
        if first:
            _publish(store, recipe, listing, digests, skip_unreadable, options)
    meet("published")
    return store
