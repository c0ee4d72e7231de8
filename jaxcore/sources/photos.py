"""Images through a model: labelled ones into a store, and further ones through a known classifier."""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxcore.analysis import advice
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import calibration_counts, split_dataset, with_ranges
from jaxcore.arrays import plainly_logits
from jaxcore.data.classes import Classes, imagenet, indices_in, to_indices
from jaxcore.data.examples import Examples
from jaxcore.data.images.corruptions import Corruption
from jaxcore.data.images.measures import LOOK
from jaxcore.data.images.sources import ImageFile, find_images, is_image_name
from jaxcore.data.in_memory import with_meta
from jaxcore.data.listing import labelled_images
from jaxcore.data.run import Run
from jaxcore.data.schema.further import with_roles
from jaxcore.data.source import Source
from jaxcore.data.store import Store
from jaxcore.data.tables.label_files import meta_of
from jaxcore.data.tables.text import whole_number
from jaxcore.errors import InputError
from jaxcore.model.extract import compute_missing, compute_store, run_unknown
from jaxcore.model.head import head_part
from jaxcore.model.loading import load_model
from jaxcore.model.matching import open_images, suited
from jaxcore.model.options import ModelOptions
from jaxcore.sources.classifier import Classifier
from jaxcore.threads import Progress

log = logging.getLogger(__name__)


def _advise(
    listing: Examples, model: ModelOptions, new_head: bool, options: Options, only_present: bool
) -> None:
    """Say that the data is too small before the long run, not after it."""
    rows = np.arange(listing.count)
    if new_head:
        rows = np.setdiff1d(rows, head_part(listing, model.head_fraction, model.seed, model.unit))
    classes = np.unique(listing.labels).tolist() if only_present else list(range(len(listing.classes.names)))
    kept = with_ranges(listing.take(rows.tolist()), options)
    counts = calibration_counts(kept, split_dataset(kept, options), options)[:, classes]
    if warning := advice.warning_of_small_classes(counts, listing.classes.subset(classes).titles, options):
        log.warning("%s", warning)
    if warning and not only_present and len(set(kept.labels)) < len(classes) / 2:
        log.info("Most classes have no image; --only-present-classes leaves them out of the model's outputs.")


def fill_store(
    source: Source,
    model: ModelOptions,
    options: Options | None,
    progress: Progress,
    listing: Examples | None = None,
) -> Store:
    """Run labelled images into `source.store`. With an audit's `options`, say first if they are too few."""
    assert source.store is not None
    Store(source.store).check()
    loaded, listing = suited(load_model(model), listing) if listing else open_images(source, model)
    listing = with_roles(with_meta(listing, source.meta), source.roles)
    recipe, new_head = loaded.recipe, loaded.recipe.output == "features"
    if new_head:
        whose = "not the model’s, so they get a head of their own"
    else:
        whose = f"among the {len(listing.classes.names):,} of the model"
        whose = "ImageNet’s" if listing.classes == imagenet() else whose
    log.info(f"Found {listing.count:,} images in {len(set(listing.labels)):,} classes ({whose}).")
    gives = " Its outputs are probabilities." if recipe.kind == "probabilities" else ""
    log.info("Preprocessing for %s: %s.%s", recipe.title, recipe.preprocessing, gives)
    if options:
        _advise(listing, model, new_head, options, source.only_present_classes)
    try:
        return compute_store(
            listing, source.store, replace(model, model=loaded), source.skip_unreadable, progress
        )
    except KeyboardInterrupt:
        log.info("Finished work is kept in %s; the same command goes on from there.", source.store)
        raise


def run_labelled(source: Source, model: ModelOptions, options: Options | None, progress: Progress) -> Run:
    """Labelled images' logits. Without a store, nothing is kept."""
    with tempfile.TemporaryDirectory() as scratch:
        kept = replace(source, store=source.store or Path(scratch, "store"))
        return fill_store(kept, model, options, progress).load()


def _folder_labels(source: Source, names: list[str], classes: Classes) -> list[str] | None:
    """The first level of folders that is mostly named for classes. Others may be days, or cameras."""
    numbered = classes.ids or source.class_names or whole_number(classes.names[0]) is not None

    def is_class(folder: str) -> bool:
        try:
            to_indices([folder], classes, str, source.label_base)
        except InputError:
            return False
        return bool(numbered) or whole_number(folder) is None

    folders = [name.split("/")[:-1] for name in names]
    for depth in range(max(map(len, folders))):
        level = ["".join(parts[depth : depth + 1]) for parts in folders]
        distinct = sorted(set(level) - {""})
        if 2 * sum(map(is_class, distinct[:50])) >= len(distinct[:50]):
            if "" in level:
                raise InputError(
                    f"{source.path / names[level.index('')]} is in no class folder, as others are."
                )
            return level
    return None


def list_photos(source: Source, classes: Classes, labelled: bool | None) -> Examples:
    """Further images for known classes. `labelled` is None where labels are read only if there are any."""
    if labelled is False:
        images: dict[str, ImageFile] = {}
        for path in (source.path, *source.more):
            alone = is_image_name(path.name) and not path.is_dir()
            found = {"": ImageFile(str(path))} if alone else find_images(path)
            images |= {str(path / name): image for name, image in found.items()}
        return Examples(names=list(images), images=list(images.values()), labels=None, classes=classes)
    images, meta = find_images(source.path), {}
    texts = None if source.labels else _folder_labels(source, list(images), classes)
    places = [str(source.path / name) for name in images]
    if texts is None and (labelled or source.labels):
        listed = labelled_images(source.path, source.labels, source)
        images, meta = {one.name: one.image for one in listed}, meta_of([one.meta for one in listed])
        texts, places = [one.label for one in listed], [one.where for one in listed]
    if texts is None:
        log.info(
            "%s has no class folders, so it is read without labels; --shifted-labels gives them.", source.path
        )
    labels = None if texts is None else indices_in(classes, texts, places, source.label_base)
    about = {"title": source.path.resolve().name}
    return Examples(
        names=list(images),
        images=list(images.values()),
        labels=labels,
        classes=classes,
        meta=meta,
        about=about,
    )


def run_photos(
    listing: Examples,
    like: Classifier,
    source: Source,
    progress: Progress,
    corruption: Corruption | None = None,
    seen: set[str] | None = None,
) -> Run:
    """Further images through a classifier's own model and head, so that nothing is fitted.

    Results are kept in any `source.store`. Images with digests in `seen` are left out; the rest join it.
    """
    if like.recipe is None:
        raise InputError(
            f"{like.owner.capitalize()} is a file of outputs or comes from one, "
            "so there is no model to run on "
            f"{source.path}. Run your model on the images, and give that model's outputs."
        )
    model, images = like.model, listing.images or []
    # A store drops a run's chunks that hold none of its images, so these results get a key of their own.
    model = replace(model, recipe=model.recipe._replace(condition="shifted"), backbone=None)
    if corruption:
        condition = f"{corruption.kind} {corruption.strength} seed {corruption.seed}"
        damaged = lambda pixels: like.model.call(np.stack([corruption(one) for one in pixels]))  # noqa: E731
        model = replace(model, recipe=model.recipe._replace(condition=condition), call=damaged)
    if source.store:
        with (store := Store(source.store)).locked():
            digests = compute_missing(store, model, images, source.skip_unreadable, progress)
            rows = np.flatnonzero(digests).tolist()
            values = store.values(model.recipe, [digests[row] for row in rows]) if rows else None
            looks = None if corruption else store.looks(replace(listing, digests=digests).take(rows))
    else:
        found = list(run_unknown(model, images, seen, source.skip_unreadable, progress))
        digests, rows = (
            [one[0] for one in found],
            [row for row, one in enumerate(found) if one[1] is not None],
        )
        values = np.array([found[row][1] for row in rows]) if rows else None
        looks = None if corruption else np.array([found[row][2] for row in rows], LOOK)
    if not any(digests) and seen is None:
        raise InputError(f"None of the images can be read, such as {images[0]}.")
    if values is None:
        logits = np.empty((0, len(like.known.names)), np.float32)
    else:
        logits = like.of_known(like.head.logits(values) if like.head else values)
    kept = replace(replace(listing, digests=digests).take(rows), looks=looks)
    return like.conformed(
        Run(**vars(kept), logits=plainly_logits(logits), corruption=corruption), source.path
    )
