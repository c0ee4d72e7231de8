"""Run labelled images through the model, into a store."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxcore.analysis import advice
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import calibration_counts, split_dataset
from jaxcore.commands.messages import progress
from jaxcore.data.classes import imagenet
from jaxcore.data.examples import Examples
from jaxcore.data.source import Source
from jaxcore.data.store import Store
from jaxcore.model.extract import compute_store
from jaxcore.model.head import head_part
from jaxcore.model.hosts import join_hosts
from jaxcore.model.loading import load_model
from jaxcore.model.matching import open_images, suited
from jaxcore.model.options import ModelOptions

log = logging.getLogger(__name__)


def _advise(
    listing: Examples, model: ModelOptions, new_head: bool, options: Options, only_present: bool
) -> None:
    """Say that the data is too small before the long run, not after it."""
    rows = np.arange(len(listing.labels))
    if new_head:
        rows = np.setdiff1d(rows, head_part(listing, model.head_fraction, model.seed, model.unit))
    classes = np.unique(listing.labels).tolist() if only_present else list(range(len(listing.classes.names)))
    kept = listing.take(rows.tolist())
    labels, counts = kept.labels, calibration_counts(kept, split_dataset(kept, options), options)[:, classes]
    if lines := advice.too_small(counts, listing.classes.subset(classes).titles, options):
        log.warning("%s", "\n".join(lines))
        if not only_present and len(set(labels)) < len(classes) / 2:
            log.info(
                "Most classes have no image; --only-present-classes leaves them out of the model's outputs."
            )


def fill_store(
    listing: Examples, source: Source, store: Path, model: ModelOptions, options: Options
) -> Store:
    loaded, listing = suited(load_model(model), listing)
    recipe, new_head = loaded.recipe, loaded.recipe.output == "features"
    kind = (
        "ImageNet’s"
        if listing.classes == imagenet()
        else f"among the {len(listing.classes.names):,} of the model"
    )
    kind = "not the model’s, so they get a head of their own" if new_head else kind
    log.info(f"Found {len(listing.labels):,} images in {len(set(listing.labels)):,} classes ({kind}).")
    gives = " Its outputs are probabilities." * (recipe.kind == "probabilities")
    log.info("Preprocessing for %s: %s.%s", recipe.title, recipe.preprocessing, gives)
    _advise(listing, model, new_head, options, source.only_present)
    try:
        return compute_store(listing, store, replace(model, model=loaded), source.skip_unreadable, progress)
    except KeyboardInterrupt:
        log.info("Finished work is kept in %s; the same command goes on from there.", store)
        raise


def store_images(source: Source, store: Path, model: ModelOptions, options: Options) -> Store:
    Store(store).check()
    loaded, listing = open_images(source, model)
    return fill_store(listing, source, store, replace(model, model=loaded), options)


def logits(
    out: Path,
    source: Source,
    model: ModelOptions,
    options: Options,
    coordinator: str | None,
    processes: int | None,
    process: int | None,
) -> str:
    if coordinator:
        join_hosts(coordinator, processes, process)
    store_images(source, out, model, options)
    return f"The logits are in {out}"
