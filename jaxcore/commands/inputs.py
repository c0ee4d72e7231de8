"""Open whatever the user pointed at: images, a logit store, or another model's outputs."""

import logging
from pathlib import Path

import numpy as np

from jaxcore.analysis import advice
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import split
from jaxcore.data.classes import imagenet
from jaxcore.data.dataset import Dataset
from jaxcore.data.listing import Listing, Source, list_images
from jaxcore.data.outputs import is_outputs_file, join_parts, read_dataset
from jaxcore.data.store import Store, is_store
from jaxcore.data.threads import Progress, quietly
from jaxcore.errors import InputError
from jaxcore.model.head import head_part
from jaxcore.model.options import ModelOptions

log = logging.getLogger(__name__)


def _advise(listing: Listing, model: ModelOptions, options: Options, only_present: bool) -> None:
    """Say that the data is too small before the long run, not after it."""
    rows = np.arange(len(listing.labels))
    if listing.classes != imagenet():
        rows = np.setdiff1d(rows, head_part(listing, model.head_fraction, model.seed))
    classes = np.unique(listing.labels).tolist() if only_present else list(range(len(listing.classes.names)))
    labels, is_test = listing.labels[rows], None if listing.is_test is None else listing.is_test[rows]
    parts = split([listing.names[row] for row in rows], labels, len(classes), is_test, options)
    counts = np.bincount(labels[parts.calibration], minlength=len(listing.classes.names))[classes]
    if lines := advice.too_small(counts, listing.classes.subset(classes).titles, options):
        log.warning("%s", "\n".join(lines))
        if not only_present and len(set(labels)) < len(classes) / 2:
            log.info(
                "Most classes have no image; --only-present-classes leaves them out of the model's outputs."
            )


def fill_store(
    listing: Listing,
    store: Path,
    model: ModelOptions,
    options: Options,
    skip: bool,
    only_present: bool,
    progress: Progress,
) -> Store:
    from jaxcore.model.extract import compute_store  # Flax and Orbax take seconds to import

    kind = (
        "ImageNet’s" if listing.classes == imagenet() else "not ImageNet’s, so they get a head of their own"
    )
    log.info(
        "Found %s images in %s classes (%s).",
        f"{len(listing.names):,}",
        f"{len(set(listing.labels)):,}",
        kind,
    )
    _advise(listing, model, options, only_present)
    try:
        return compute_store(listing, store, model, skip, progress)
    except KeyboardInterrupt:
        log.info("Finished work is kept in %s; the same command goes on from there.", store)
        raise


def _from_stores(source: Source) -> Dataset:
    for flag in ("labels", "test_labels", "class_names"):
        if getattr(source, flag):
            raise InputError(
                f"{source.path} is a store, with its own labels: --{flag.replace('_', '-')} does not apply."
            )
    dataset = Store(source.path).load()
    if source.test is None:
        return dataset
    if not is_store(source.test):
        raise InputError(f"{source.path} is a store, so --test must be one too, and {source.test} is not.")
    test = Store(source.test).load()
    if dataset.head or dataset.recipe != test.recipe or dataset.is_test is not None:
        raise InputError(
            f"{source.path} and {source.test} do not hold one model's logits. Give both folders of images."
        )
    if not set(dataset.digests or ()).isdisjoint(test.digests or ()):
        log.warning(
            "Some images are in both %s and %s, which flatters the coverage.", source.path, source.test
        )
    return join_parts(dataset, test)


def open_dataset(
    source: Source,
    store: Path,
    model: ModelOptions,
    options: Options,
    only_present: bool = False,
    progress: Progress = quietly,
) -> Dataset:
    """Images go through the model into `store`; the other sources are read as they are."""
    if is_store(source.path):
        dataset = _from_stores(source)
    elif is_outputs_file(source.path):
        dataset = read_dataset(source)
    else:
        dataset = fill_store(
            list_images(source), store, model, options, source.skip_unreadable, only_present, progress
        ).load()
    if source.images:
        dataset = dataset.with_images(source.images)
    return dataset.only_present_classes() if only_present else dataset
