"""From labelled images to a logit store, doing only what the store lacks."""

import logging
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import tee
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float32

from jaxcore.arrays import MAX_LOGIT
from jaxcore.data.examples import Examples
from jaxcore.data.images.decode import decode, model_pixels
from jaxcore.data.images.sources import ImageFile, UnreadableImage, digest
from jaxcore.data.store import Store
from jaxcore.errors import InputError
from jaxcore.model.head import ensure_head
from jaxcore.model.hosts import meet
from jaxcore.model.loading import load_model
from jaxcore.model.matching import suited
from jaxcore.model.model import Model
from jaxcore.model.options import ModelOptions
from jaxcore.threads import Progress, map_ahead, quietly

log = logging.getLogger(__name__)
CHUNK_IMAGES = 256
SKIP_HINT = "Finished work is kept; --skip-unreadable goes on without such images."


def _skip_or_stop(error: UnreadableImage, skip: bool) -> None:
    if not skip:
        raise InputError(f"{error} {SKIP_HINT}") from error
    log.warning("Skipped: %s", error)


def run_model(
    model: Model, images: list[ImageFile], skip: bool = False, progress: Progress = quietly
) -> Iterator[tuple[int, str, Float32[np.ndarray, " width"]]]:
    """Yield each readable image's place, the digest of the very bytes that were decoded, and its result."""
    recipe = model.recipe
    steps = recipe.size, recipe.crop, recipe.interpolation, recipe.resize, recipe.centre

    def load(image: ImageFile) -> tuple[str, np.ndarray] | UnreadableImage:
        try:
            content = image.read()
            return digest(content), model_pixels(decode(content, image), *steps)
        except UnreadableImage as error:
            return error

    if images:
        log.info("Running %s%s.", recipe.title, model.device and f" on {model.device}")
    loaded, ahead = tee(map_ahead(load, images, max(2 * model.batch_size, 16)))
    rows = model.run(one[1] for one in ahead if not isinstance(one, UnreadableImage))
    for place, one in enumerate(progress(loaded, len(images), recipe.title)):
        if isinstance(one, UnreadableImage):
            _skip_or_stop(one, skip)
        elif np.abs(row := next(rows)).max() <= MAX_LOGIT:
            yield place, one[0], row
        else:
            raise InputError(
                f"{recipe.model} gave {'NaN' if np.isnan(row).any() else 'infinity'} for {images[place]}."
            )


def compute_missing(
    store: Store, model: Model, images: list[ImageFile], skip: bool = False, progress: Progress = quietly
) -> list[str]:
    """Add the results that a locked store lacks. Returns each image's digest, or "" if it was skipped."""

    def digest_of(image: ImageFile) -> str:
        try:
            return digest(image.read())
        except UnreadableImage as error:
            _skip_or_stop(error, skip)
            return ""

    # What is in each file, rather than its date, decides whether it is computed again.
    digests = list(progress(map_ahead(digest_of, images), len(images), "Reading"))
    done = store.inventory(model.recipe)
    if reused := sum(key in done for key in digests):
        log.info("%s of %s images are already in %s.", f"{reused:,}", f"{len(digests):,}", store.path)
    missing = {key: image for key, image in zip(digests, images, strict=True) if key and key not in done}
    # All must agree on what is left before any adds to it.
    meet("planned")
    mine, chunk = list(missing)[jax.process_index() :: jax.process_count()], dict[str, np.ndarray]()
    try:
        for place, key, values in run_model(model, [missing[key] for key in mine], skip, progress):
            if key != mine[place]:
                raise InputError(f"{missing[mine[place]]} changed during the run. Run again to go on.")
            chunk[key] = values
            if len(chunk) == CHUNK_IMAGES:
                store.add_chunk(model.recipe, chunk)
                chunk = {}
    finally:
        store.add_chunk(model.recipe, chunk)
    meet("computed")
    done = store.inventory(model.recipe) if missing else done
    if not skip and not done.issuperset(digests):
        raise InputError(f"{store.path} lacks the results of another host. All must share that folder.")
    return [key if key in done else "" for key in digests]


def compute_store(
    listing: Examples,
    path: Path,
    options: ModelOptions,
    skip_unreadable: bool = False,
    progress: Progress = quietly,
    weights: Any = None,
) -> Store:
    """Bring the store at `path` up to date. Under `jax.distributed`, every process calls this."""
    if weights:
        from jaxcore.model.engine import resnet_model  # Flax and Orbax take seconds to import

        options = replace(options, model=resnet_model(weights, options))
    store, (model, listing) = Store(path), suited(load_model(options), listing)
    first = jax.process_index() == 0
    with store.writing() if first else nullcontext():
        digests = compute_missing(store, model, listing.images or [], skip_unreadable, progress)
        if not any(digests):
            raise InputError("None of the images can be read.")
        if lost := [name for name, key in zip(listing.row_names, digests, strict=True) if not key]:
            log.warning("Skipped %d unreadable images: %s", len(lost), ", ".join(lost))
        listing = replace(listing, digests=digests).take([row for row, key in enumerate(digests) if key])
        if first:
            if model.recipe.output == "features":
                ensure_head(store, model.recipe, listing, options)
            store.finish(model.recipe, listing)
    meet("published")
    return store
