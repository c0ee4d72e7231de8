"""The one way from a source to a `Run`."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.analysis.options import Options
from jaxcore.arrays import plainly_logits
from jaxcore.data.classes import indices_in
from jaxcore.data.images.measures import LOOK
from jaxcore.data.images.reading import looks_of
from jaxcore.data.in_memory import run_of_arrays, unlabelled_run, with_meta
from jaxcore.data.listing import found_images
from jaxcore.data.parts import SET_ASIDE, to_test, with_parts
from jaxcore.data.run import Run
from jaxcore.data.schema.further import with_roles
from jaxcore.data.sets.held import DataSet, Loader
from jaxcore.data.sets.hugging_face import is_parquet_of_pictures
from jaxcore.data.source import Held, Source
from jaxcore.data.store import Store, is_store
from jaxcore.data.tables.class_names import read_class_names
from jaxcore.data.tables.dataset import join_parts
from jaxcore.data.tables.outputs import is_outputs_file, read_dataset, read_if_labelled, read_unlabelled
from jaxcore.data.unknown import parted, unknown_codes
from jaxcore.errors import InputError
from jaxcore.findings import collecting
from jaxcore.model.options import ModelOptions
from jaxcore.sources.classifier import Classifier
from jaxcore.sources.features import through_head, with_head
from jaxcore.sources.loaders import run_loader
from jaxcore.sources.photos import list_photos, run_labelled, run_photos
from jaxcore.threads import Progress, quietly

log = logging.getLogger(__name__)


def holds_images(source: Source) -> bool:
    if source.held:
        return isinstance(source.held.outputs, DataSet)
    if is_outputs_file(source.path):
        return is_parquet_of_pictures(source.path, source)
    return not is_store(source.path)


def holds_loader(source: Source) -> bool:
    return source.held is not None and isinstance(source.held.outputs, Loader)


def runs_model(source: Source) -> bool:
    """Whether it goes through a model, unlike outputs, which are one model's already."""
    return holds_images(source) or holds_loader(source)


def holds_logits_of_images(source: Source) -> bool:
    """Whether it is a store or a `Run`, which have their own labels and may know their model."""
    return isinstance(source.held.outputs, Run) if source.held else is_store(source.path)


def are_features(source: Source, like: Classifier | None = None) -> bool:
    """Whether it holds or gives features: by --kind or --classes own, or for a head that has no model."""
    if holds_images(source) or holds_logits_of_images(source):
        return False
    if source.kind != "auto":
        return source.kind == "features"
    if like:
        return like.head is not None and (like.recipe is None or holds_loader(source))
    return holds_loader(source) and source.classes == "own"


def given_model(options: ModelOptions) -> Any:
    """The model that the user gave, or None for the default."""
    return None if options.model == ModelOptions.model else options.model


def _logged(run: Run, place: object) -> Run:
    """The run, after logging that it was read from this `place`."""
    summary = f"{run.count:,} rows of logits for {len(run.classes.names):,} classes"
    summary += f" from {run.recipe.title}" if run.recipe else ""
    # A head's accuracy means nothing until the copies of its own examples are set aside.
    overall = "" if run.is_test is None else " over all splits"
    accuracy = "" if run.head_part else f", top-1 accuracy {run.top1:.1%}{overall}"
    log.info("Read %s: %s%s.", place, summary, accuracy)
    return run


def _from_store(path: Path, like: Classifier | None) -> Run:
    """A store's latest run, or that of the model of `like`, with stored features put through its head."""
    store = Store(path)
    recipe = like and like.recipe
    recipe = recipe if recipe and recipe.key in [stored.key for stored in store.recipes()] else None
    if not (like and like.head and recipe):
        return store.load(recipe)
    run = store.load(recipe, through=like.head)
    texts = [run.classes.names[label] for label in run.labels]
    labels = indices_in(like.known, texts, [f"{path}, {name}" for name in run.row_names], None)
    return replace(run.mapped(like.of_known), labels=labels, classes=like.known)


def _from_store_or_run(source: Source, like: Classifier | None) -> Run:
    held = source.held
    given = {"--labels": held.labels, "--names": held.names} if held else {"--labels": source.labels}
    for flag, value in (given | {"--class-names": None if like else source.class_names}).items():
        if value is not None:
            kind = "run" if held else "store"
            raise InputError(f"{source.path} is a {kind}, with its own labels: {flag} does not apply.")
    return held.outputs if held else _logged(_from_store(source.path, like), source.path)


def _with_test(run: Run, source: Source, model: ModelOptions, progress: Progress) -> Run:
    """The run of a store or a `Run`, followed by the source's test set, if it has one."""
    held = source.held or Held(None)
    if not source.test and held.test_outputs is None:
        return run
    if run.is_test is not None:
        raise InputError(f"{source.path} has a test set already, so --test does not apply.")
    test = replace(
        source,
        path=source.test or source.path,
        labels=source.test_labels,
        held=None if source.test else Held(held.test_outputs, held.test_labels),
        test=None,
        meta=None,
        images=None,
        store=None,
    )
    like = Classifier.of_run(run, given_model(model))
    return join_parts(run, open_run(test, like=like, progress=progress))


def _measured(run: Run, progress: Progress) -> Run:
    """The run with every picture measured, but for any that has changed since its logits were computed."""
    looks = np.zeros(run.count, LOOK) if run.looks is None else run.looks.copy()
    rows = np.flatnonzero(looks["digest"] == b"")
    looks[rows] = looks_of([(run.images or [])[row] for row in rows], progress)
    if run.digests:
        looks[looks["digest"].astype(str) != run.digests] = np.zeros((), LOOK)
    return replace(run, looks=looks)


def _from_arrays(source: Source, held: Held, like: Classifier | None) -> Run:
    if held.labels is None:
        if like is None:
            raise InputError("The logits have no labels. Give each row's true class as --labels.")
        return unlabelled_run(source, held, like.known)
    classes = read_class_names(source.class_names, source.encoding) if source.class_names else None
    fits = like and getattr(held.outputs, "shape", ())[1:] == (len(like.known.names),)
    if like and not classes and (fits or source.kind == "features"):
        classes = like.known
    return run_of_arrays(source, held, classes)


def _from_file(source: Source, like: Classifier | None, labelled: bool | None) -> Run:
    if like is None or labelled:
        return read_dataset(source)
    if labelled is None and (run := read_if_labelled(source, like.known)):
        return run
    # A file may have all the model's outputs, or only the classes that were kept.
    return read_unlabelled(source, like.classes)


def _with_digests(run: Run, progress: Progress) -> Run:
    """With its pictures measured, and known by their content. A loader may give them in any order."""
    if not run.images:
        return run
    run = _measured(run, progress)
    return replace(run, digests=run.picture_digests)


def _without_unknown(run: Run, source: Source) -> Run:
    """With the examples of no known class apart, whether their label is a class of the model or not."""
    if not source.unknown_labels or run.labels is None:
        return run
    codes = unknown_codes(run.classes.titles, source.unknown_labels)
    if run.head_part and codes.any():
        raise InputError(
            f"The head in {source.path} has learnt {run.classes.titles[codes.argmin()]} as a class. Give the "
            "images with --unknown, and only the head is fitted again."
        )
    by_class = np.where(run.labels < 0, 0, codes[run.labels.clip(0)])
    return parted(replace(run, labels=np.where(by_class, by_class, run.labels)), source.unknown_labels)


def _with_pictures(run: Run, source: Source) -> Run:
    """With any pictures of --images."""
    if not source.images:
        return run
    found = found_images(Source(source.images, encoding=source.encoding))
    return run.with_images(source.images, dict(zip(found.names, found.images, strict=True)))


def _with_own_parts(run: Run, source: Source) -> Run:
    """With the test part that a column of splits gives, unless it has one."""
    return run if run.is_test is not None else with_parts(run, source, SET_ASIDE)


def open_run(
    source: Source,
    model: ModelOptions = ModelOptions(),  # noqa: B008 - it is frozen
    options: Options | None = None,
    *,
    like: Classifier | None = None,
    labelled: bool | None = True,
    progress: Progress = quietly,
) -> Run:
    """Open images, a data set, a loader, a store, a file of outputs, arrays or a `Run`.

    Args:
        source: What to open, and how to read it.
        model: How images become logits, unless they are opened `like` something else.
        options: Those of an audit, to say before a long run that the images are too few.
        like: The classifier of a run or a predictor, if these are further examples for that.
        labelled: For further examples: whether to read labels, or None to read them if there are any.
        progress: Wraps the loop over the images.
    """
    has_images = holds_images(source)
    if has_features := are_features(source, like):
        source = replace(source, kind="features")
    with collecting() as notes:
        if holds_logits_of_images(source):
            run = _with_test(_from_store_or_run(source, like), source, model, progress)
        elif holds_loader(source):
            run = _with_digests(run_loader(source, model, like, labelled, progress), progress)
        elif not has_images:
            run = (
                _from_arrays(source, source.held, like) if source.held else _from_file(source, like, labelled)
            )
        elif like:
            run = run_photos(list_photos(source, like.known, labelled), like, source, progress)
        else:
            run = _logged(run_labelled(source, model, options, progress), source.store or source.path)
        if labelled and run.labels is None:
            raise InputError(f"{source.path} has no labels. Give them with --labels.")
        run = _with_pictures(run, source)
        # The columns and splits of images were settled before the model ran.
        run = run if has_images else with_roles(with_meta(run, source.meta), source.roles)
        run = _without_unknown(run, source)
        if run.images and labelled and (run.looks is None or source.images):
            run = _measured(run, progress)
        if like and not has_images:
            run = like.conformed(through_head(run, like, source) if has_features else run, source.path)
            run = to_test(run, source, only_last=True, are_run=True) if labelled else run
        elif not has_images:
            run = with_head(run, source, model) if has_features else _with_own_parts(run, source)
    if source.only_present_classes and not like:
        run = run.only_present_classes()
    run = with_roles(run.mapped(plainly_logits), source.roles)
    if run.head_part:
        run = replace(run, head_part=with_roles(run.head_part, source.roles))
    return run.with_notes(notes)
