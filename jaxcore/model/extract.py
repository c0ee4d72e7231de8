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
from jaxcore.model.prompts import head_of_texts
from jaxcore.threads import Progress, quietly

log = logging.getLogger(__name__)
CHUNK_IMAGES = 256
SKIP_HINT = "Finished work is kept; --skip-unreadable goes on without such images."


def run_unknown(
    model: Model, images: list[ImageFile], known: set[str] | None, skip: bool, progress: Progress
) -> Iterator[tuple[str, Float32[np.ndarray, " width"] | None, np.ndarray | None]]:
    """Run the images whose digests are not `known`, and add their digests to it. With None, run them all.

    Yields three things for every image: its digest, its logits or features, and its look. The last two are
    None for a known image. With `skip`, an unreadable image has the digest "".
    """
    recipe = model.recipe

    def reads() -> Iterator[Read]:
        for read in read_images(images, recipe, () if known is None else known):
            if known is not None and read.digest:
                read = Read(read.digest) if read.digest in known else read
                known.add(read.digest)
            yield read
            if read.error and not skip:
                return

    def results(upcoming: Iterator[Read]) -> Iterator[np.ndarray]:
        log.info("Running %s%s.", recipe.title, model.device and f" on {model.device}")
        yield from model.run(read.pixels for read in upcoming if read.pixels is not None)

    behind, ahead = tee(reads())
    rows = results(ahead)
    for read, image in zip(progress(behind, len(images), recipe.title), images, strict=True):
        if read.error and not skip:
            raise InputError(f"{read.error} {SKIP_HINT}") from read.error
        if read.error:
            note(f"Skipped: {read.error}", image)
        row = None if read.pixels is None else next(rows)
        if row is not None and not np.abs(row).max() <= MAX_LOGIT:
            raise InputError(
                f"{recipe.model} gave {'NaN' if np.isnan(row).any() else 'infinity'} for {image}."
            )
        yield read.digest, row, read.look


def compute_missing(
    store: Store, model: Model, images: list[ImageFile], skip: bool = False, progress: Progress = quietly
) -> list[str]:
    """Add the results that a locked store lacks. Returns each image's digest, or "" if it was skipped."""
    done = store.inventory(model.recipe)
    # The first host must have cleared away half-written chunks before any other begins one.
    meet("planned")
    digests = []
    chunk: dict[str, np.ndarray] = {}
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
    store = Store(path)
    model, listing = suited(load_model(options), listing)
    is_first_host = jax.process_index() == 0
    zero_shot = None
    if model.text_tower:  # First, so that a fault in the texts shows before the long run.
        zero_shot = head_of_texts(store, model.recipe, model.text_tower, listing.classes, options.prompt)
    with store.writing() if is_first_host else nullcontext():
        digests = compute_missing(store, model, listing.images or [], skip_unreadable, progress)
        if not any(digests):
            raise InputError("None of the images can be read.")
        if lost := [name for name, key in zip(listing.row_names, digests, strict=True) if not key]:
            note(f"Skipped {len(lost):,} unreadable images: {', '.join(lost)}", *lost)
        listing = replace(listing, digests=digests).take([row for row, key in enumerate(digests) if key])
        if unknown := listing.unknown:
            digests = compute_missing(store, model, unknown.images or [], skip_unreadable, progress)
            read = np.flatnonzero(digests).tolist()
            listing = replace(listing, unknown=replace(unknown, digests=digests).take(read) if read else None)
        if is_first_host:
            if zero_shot:
                head, wording = zero_shot
                store.save_head(model.recipe, listing.classes, head, [], wording)
            elif model.recipe.output == "features":
                ensure_head(store, model.recipe, replace(listing, looks=store.looks(listing)), options)
            store.finish(model.recipe, listing)
    meet("published")
    return store
