"""From labelled images to a logit store, doing only what the store lacks."""

import logging
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import tee
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Float32

from jaxcore.arrays import MAX_LOGIT
from jaxcore.data.examples import Examples
from jaxcore.data.images.measures import LOOK
from jaxcore.data.images.reading import Read, read_images
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.store import Store
from jaxcore.errors import InputError
from jaxcore.findings import note
from jaxcore.model.head import ensure_head
from jaxcore.model.hosts import from_all_hosts, meet, own_share
from jaxcore.model.loading import load_model
from jaxcore.model.matching import suited
from jaxcore.model.model import Model
from jaxcore.model.options import ModelOptions
from jaxcore.threads import Progress, quietly

log = logging.getLogger(__name__)
CHUNK_IMAGES = 256
SKIP_HINT = "Finished work is kept; --skip-unreadable goes on without such images."


def run_unknown(
    model: Model, images: list[ImageFile], known: set[str] | None, skip: bool, progress: Progress
) -> Iterator[tuple[str, Float32[np.ndarray, " width"] | None, np.ndarray | None]]:
    """Yield every image's digest, or "" if it was skipped; and its result and look, unless it is `known`.

    What is in a file, rather than its date, decides whether it is known. `known` gains the new digests.
    """
    recipe = model.recipe

    def reads() -> Iterator[Read]:
        for one in read_images(images, recipe, () if known is None else known):
            if known is not None and one.digest:
                one = Read(one.digest) if one.digest in known else one
                known.add(one.digest)
            yield one
            if one.error and not skip:
                return

    def results(found: Iterator[Read]) -> Iterator[np.ndarray]:
        log.info("Running %s%s.", recipe.title, model.device and f" on {model.device}")
        yield from model.run(one.pixels for one in found if one.pixels is not None)

    behind, ahead = tee(reads())
    rows = results(ahead)
    for one, image in zip(progress(behind, len(images), recipe.title), images, strict=True):
        if one.error and not skip:
            raise InputError(f"{one.error} {SKIP_HINT}") from one.error
        if one.error:
            note(f"Skipped: {one.error}", image)
        row = None if one.pixels is None else next(rows)
        if row is not None and not np.abs(row).max() <= MAX_LOGIT:
            raise InputError(
                f"{recipe.model} gave {'NaN' if np.isnan(row).any() else 'infinity'} for {image}."
            )
        yield one.digest, row, one.look


def compute_missing(
    store: Store, model: Model, images: list[ImageFile], skip: bool = False, progress: Progress = quietly
) -> list[str]:
    """Add the results that a locked store lacks. Returns each image's digest, or "" if it was skipped."""
    done, digests, chunk = store.inventory(model.recipe), [], dict[str, np.ndarray]()
    # The first host must have cleared away half-written chunks before any other begins one.
    meet("planned")
    looks: list[np.ndarray] = []

    def keep() -> None:
        store.add_chunk(model.recipe, chunk)
        store.add_looks(np.array(looks, LOOK))
        chunk.clear()
        looks.clear()

    try:
        for key, values, look in run_unknown(model, own_share(images), set(done), skip, progress):
            digests.append(key)
            if values is not None:
                chunk[key] = values
            if look is not None and model.recipe.condition in ("", "shifted"):  # the same under a corruption
                looks.append(look)
            if len(chunk) == CHUNK_IMAGES:
                keep()
    finally:
        keep()
    digests = from_all_hosts(digests, len(images))
    if reused := sum(key in done for key in digests):
        log.info("%s of %s images are already in %s.", f"{reused:,}", f"{len(digests):,}", store.path)
    if jax.process_count() > 1 and not store.inventory(model.recipe).issuperset(filter(None, digests)):
        raise InputError(f"{store.path} lacks the results of another host. All must share that folder.")
    return digests


def compute_store(
    listing: Examples,
    path: Path,
    options: ModelOptions,
    skip_unreadable: bool = False,
    progress: Progress = quietly,
) -> Store:
    """Bring a logit store up to date. Under `jax.distributed`, every process calls this.

    Args:
        listing: The labelled images, from `list_images`.
        path: The store's folder.
        options: The model, and how images go through it.
        skip_unreadable: Whether to list unreadable images and go on without them.
        progress: Wraps the loop over the images, given their number and the task.
    """
    store, (model, listing) = Store(path), suited(load_model(options), listing)
    first = jax.process_index() == 0
    with store.writing() if first else nullcontext():
        digests = compute_missing(store, model, listing.images or [], skip_unreadable, progress)
        if not any(digests):
            raise InputError("None of the images can be read.")
        if lost := [name for name, key in zip(listing.row_names, digests, strict=True) if not key]:
            note(f"Skipped {len(lost):,} unreadable images: {', '.join(lost)}", *lost)
        listing = replace(listing, digests=digests).take([row for row, key in enumerate(digests) if key])
        if first:
            if model.recipe.output == "features":
                ensure_head(store, model.recipe, replace(listing, looks=store.looks(listing)), options)
            store.finish(model.recipe, listing)
    meet("published")
    return store
