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
from jaxcore.data.images.choosing import included
from jaxcore.data.images.corruptions import Corruption
from jaxcore.data.images.measures import LOOK
from jaxcore.data.images.sources import ImageFile, find_images, is_image_name
from jaxcore.data.in_memory import with_meta
from jaxcore.data.listing import LabelledImages, labelled_images
from jaxcore.data.run import Run
from jaxcore.data.schema.further import check_roles, with_roles
from jaxcore.data.source import Source
from jaxcore.data.store import Store
from jaxcore.data.tables.text import whole_number
from jaxcore.data.unknown import known_rows, merged, parted, unknown_codes
from jaxcore.errors import InputError
from jaxcore.findings import note
from jaxcore.model.extract import compute_missing, compute_store, run_unknown
from jaxcore.model.head import head_part
from jaxcore.model.loading import load_model
from jaxcore.model.matching import open_images, suited
from jaxcore.model.model import Model
from jaxcore.model.options import ModelOptions
from jaxcore.settings.calls import flag_of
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
        note(warning, kind=advice.TooSmallAhead)
    if warning and not only_present and len(set(kept.labels)) < len(classes) / 2:
        log.info("Most classes have no image; --only-present-classes leaves them out of the model's outputs.")


def _note_unused(options: ModelOptions, model: Model) -> None:
    """Name the settings of a prompt or of a fitted head, where the `model` has the other or neither."""
    reason = "is zero-shot, and no head is fitted" if model.text_tower else "is not a zero-shot model"
    for name in options.changed(
        ("head_fraction", "head_inverse_penalty") if model.text_tower else ["prompt"]
    ):
        note(f"{flag_of(name)} has no effect on {model.recipe.title}, which {reason}.", flag_of(name))


def fill_store(
    source: Source,
    model: ModelOptions,
    options: Options | None,
    progress: Progress,
    listing: Examples | None = None,
    only_source: bool = True,
) -> Store:
    """Run labelled images into `source.store`. With an audit's `options`, say first if they are too few."""
    assert source.store is not None
    Store(source.store).check()
    loaded, listing = suited(load_model(model), listing) if listing else open_images(source, model)
    listing = with_roles(with_meta(listing, source.meta), source.roles)
    if only_source:  # Otherwise --column may be about another source's columns.
        check_roles(listing, source.roles)
    recipe = loaded.recipe
    new_head = recipe.output == "features" and not loaded.text_tower
    _note_unused(model, loaded)
    if loaded.text_tower:
        whose = f"the model chooses among {len(listing.classes.names):,} by their names"
    elif new_head:
        whose = "not the model’s, so they get a head of their own"
    else:
        count = len(listing.classes.names)
        whose = "ImageNet’s" if listing.classes == imagenet() else f"among the {count:,} of the model"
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
        return fill_store(kept, model, options, progress, only_source=not options).load()


def _folder_labels(source: Source, names: list[str], classes: Classes) -> list[str]:
    """Each image's folder at the first level that is mostly named for classes, not for days or cameras."""
    numbers_are_classes = classes.ids or source.class_names or whole_number(classes.names[0]) is not None

    def is_class(folder: str) -> bool:
        if unknown_codes([folder], source.unknown_labels).any():
            return True
        try:
            to_indices([folder], classes, str, source.label_base)
        except InputError:
            return False
        return bool(numbers_are_classes) or whole_number(folder) is None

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
    return []


def _chosen_images(path: Path, source: Source) -> dict[str, ImageFile]:
    """The images in a folder or an archive that --include chooses."""
    found = list(find_images(path).items())
    return dict(found[row] for row in included([name for name, _ in found], source.include, path))


def _unlabelled_photos(source: Source, classes: Classes) -> Examples:
    """Each image that the source's paths name or hold, under its whole path."""
    images: dict[str, ImageFile] = {}
    for path in (source.path, *source.more):
        if is_image_name(path.name) and not path.is_dir():
            images[str(path)] = ImageFile(str(path))
        else:
            images |= {str(path / name): image for name, image in _chosen_images(path, source).items()}
    return Examples(names=list(images), images=list(images.values()), labels=None, classes=classes)


def _labels_among(classes: Classes, listed: LabelledImages, source: Source) -> np.ndarray:
    """Each image's class, or its negative label if it is of no known class."""
    codes = unknown_codes(listed.labels, source.unknown_labels)
    rows = known_rows(codes, source.path)
    texts, places = ([column[row] for row in rows] for column in (listed.labels, listed.places))
    return merged(codes, indices_in(classes, texts, places, source.label_base))


def list_photos(source: Source, classes: Classes, labelled: bool | None) -> Examples:
    """Further images for known classes. `labelled` is None where labels are read only if there are any."""
    if labelled is False:
        return _unlabelled_photos(source, classes)
    images = _chosen_images(source.path, source)
    folders = [] if source.labels else _folder_labels(source, list(images), classes)
    if not folders and (labelled or source.labels):
        listed = labelled_images(source.path, source.labels, source)
    else:
        places = [str(source.path / name) for name in images]
        listed = LabelledImages(list(images), list(images.values()), folders, places)
    if not listed.labels:
        log.info(
            "%s has no class folders, so it is read without labels; --shifted-labels gives them.", source.path
        )
    return Examples(
        names=listed.names,
        images=listed.images,
        labels=_labels_among(classes, listed, source) if listed.labels else None,
        classes=classes,
        meta=dict(listed.meta),
        schema=listed.schema,
        about={"title": source.path.resolve().name},
    )


def _shifted_model(model: Model, corruption: Corruption | None) -> Model:
    """The model for further images, which it damages first if there is a `corruption`."""
    # A store drops a run's chunks that hold none of its images, so these results get a key of their own.
    if not corruption:
        return replace(model, recipe=model.recipe._replace(condition="shifted"), backbone=None)

    def call(pixels: np.ndarray) -> np.ndarray:
        return model.call(np.stack([corruption(image) for image in pixels]))

    condition = f"{corruption.kind} {corruption.strength} seed {corruption.seed}"
    return replace(model, recipe=model.recipe._replace(condition=condition), call=call, backbone=None)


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
            f"{like.owner.capitalize()} is a file of outputs or comes from one, so there is no model to run "
            f"on {source.path}. Run your model on the images, and give that model's outputs."
        )
    model = _shifted_model(like.model, corruption)
    images = listing.images or []
    if source.store:
        with (store := Store(source.store)).locked():
            digests = compute_missing(store, model, images, source.skip_unreadable, progress)
            rows = np.flatnonzero(digests).tolist()
            values = store.values(model.recipe, [digests[row] for row in rows]) if rows else None
            looks = None if corruption else store.looks(replace(listing, digests=digests).take(rows))
    else:
        results = list(run_unknown(model, images, seen, source.skip_unreadable, progress))
        digests = [digest for digest, _, _ in results]
        rows = [row for row, (_, outputs, _) in enumerate(results) if outputs is not None]
        values = np.array([results[row][1] for row in rows]) if rows else None
        looks = None if corruption else np.array([results[row][2] for row in rows], LOOK)
    if not any(digests) and seen is None:
        raise InputError(f"None of the images can be read, such as {images[0]}.")
    if values is None:
        logits = np.empty((0, len(like.known.names)), np.float32)
    else:
        logits = like.of_known(like.head.logits(values) if like.head else values)
    kept = replace(replace(listing, digests=digests).take(rows), looks=looks)
    run = Run(**vars(kept), logits=plainly_logits(logits), corruption=corruption)
    return like.conformed(parted(run, source.unknown_labels), source.path)
