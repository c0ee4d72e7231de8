"""From labelled images to a logit store, doing only what the store lacks."""

import logging
from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np

from jaxcore.arrays import MAX_LOGIT
from jaxcore.data.examples import Examples
from jaxcore.data.images.measures import LOOK
from jaxcore.data.images.reading import Read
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
from jaxcore.model.running import UNDAMAGED, answers, with_results
from jaxcore.threads import Progress, quietly

log = logging.getLogger(__name__)
CHUNK_IMAGES = 256
SKIP_HINT = "Finished work is kept; --skip-unreadable goes on without such images."


def run_unknown(
    model: Model, images: list[ImageFile], known: set[str], skip: bool, progress: Progress
) -> Iterator[Read]:
    """Every image's digest, which joins `known`; and its outputs and its look, unless it was there already.

    With `skip`, an unreadable image has the digest "".
    """
    recipe = model.recipe
    model = with_results(model)
    sampled = model.results.added if model.results else ()
    recalled = 0
    with closing(answers(model, images, known, skip, announce=True)) as reads:
        for read, image in zip(progress(reads, len(images), recipe.title), images, strict=True):
            if read.error and not skip:
                raise InputError(f"{read.error} {SKIP_HINT}") from read.error
            if read.error:
                note(f"Skipped: {read.error}", image)
            if read.outputs is not None and not np.abs(read.outputs).max() <= MAX_LOGIT:
                fault = "NaN" if np.isnan(read.outputs).any() else "infinity"
                raise InputError(f"{recipe.model} gave {fault} for {image}.")
            recalled += read.outputs is not None and read.pixels is None and read.digest not in sampled
            yield read._replace(pixels=None)
    if recalled:
        log.info("The cache had the results of %s of %s images.", f"{recalled:,}", f"{len(images):,}")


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
        for read in run_unknown(model, own_share(images), set(done), skip, progress):
            digests.append(read.digest)
            if read.outputs is not None:
                chunk[read.digest] = read.outputs
            if read.look is not None and model.recipe.condition in UNDAMAGED:  # the same under a corruption
                looks.append(read.look)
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
