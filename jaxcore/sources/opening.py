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
from jaxcore.data.run import Run
from jaxcore.data.schema.further import with_roles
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
from jaxcore.sources.photos import list_photos, run_labelled, run_photos
from jaxcore.threads import Progress, quietly

log = logging.getLogger(__name__)


def holds_images(source: Source) -> bool:
    return not (source.held or is_store(source.path) or is_outputs_file(source.path))


def holds_logits_of_images(source: Source) -> bool:
    """Whether it is a store or a `Run`, which have their own labels and may know their model."""
    return isinstance(source.held.outputs, Run) if source.held else is_store(source.path)


def given_model(options: ModelOptions) -> Any:
    """The model that the user gave, or None for the default."""
    return None if options.model == ModelOptions.model else options.model


def _logged(run: Run, place: object) -> Run:
    """The run, after logging that it was read from this `place`."""
    summary = f"{run.count:,} rows of logits for {len(run.classes.names):,} classes"
    # A head's accuracy means nothing until the copies of its own examples are set aside.
    log.info("Read %s: %s%s.", place, summary, "" if run.head_part else f", top-1 accuracy {run.top1:.1%}")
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
    unknown = run.unknown_run and replace(run.unknown_run, logits=like.of_known(run.unknown_run.logits))
    return replace(run, logits=like.of_known(run.logits), labels=labels, classes=like.known, unknown=unknown)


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
    if like and not classes and getattr(held.outputs, "shape", ())[1:] == (len(like.known.names),):
        classes = like.known
    return run_of_arrays(source, held, classes)


def _from_file(source: Source, like: Classifier | None, labelled: bool | None) -> Run:
    if like is None or labelled:
        return read_dataset(source)
    if labelled is None and (run := read_if_labelled(source, like.known)):
        return run
    # A file may have all the model's outputs, or only the classes that were kept.
    return read_unlabelled(source, like.classes)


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


def open_run(
    source: Source,
    model: ModelOptions = ModelOptions(),  # noqa: B008 - it is frozen
    options: Options | None = None,
    *,
    like: Classifier | None = None,
    labelled: bool | None = True,
    progress: Progress = quietly,
) -> Run:
    """Open images, a store, a file of outputs, arrays or a `Run`.

    Args:
        source: What to open, and how to read it.
        model: How images become logits, unless they are opened `like` something else.
        options: Those of an audit, to say before a long run that the images are too few.
        like: The classifier of a run or a predictor, if these are further examples for that.
        labelled: For further examples: whether to read labels, or None to read them if there are any.
        progress: Wraps the loop over the images.
    """
    with collecting() as notes:
        if holds_logits_of_images(source):
            run = _with_test(_from_store_or_run(source, like), source, model, progress)
        elif source.held:
            run = _from_arrays(source, source.held, like)
        elif is_outputs_file(source.path):
            run = _from_file(source, like, labelled)
        elif like:
            run = run_photos(list_photos(source, like.known, labelled), like, source, progress)
        else:
            run = _logged(run_labelled(source, model, options, progress), source.store or source.path)
            source = replace(source, meta=None)  # it is in the store
    if labelled and run.labels is None:
        raise InputError(f"{source.path} has no labels. Give them with --labels.")
    if source.images:
        run = run.with_images(source.images)
    run = _without_unknown(with_meta(run, source.meta), source)
    if like and not holds_images(source):
        run = like.conformed(run, source.path)
    if run.images and labelled and (run.looks is None or source.images):
        run = _measured(run, progress)
    if source.only_present_classes and not like:
        run = run.only_present_classes()
    unknown = run.unknown_run and replace(run.unknown_run, logits=plainly_logits(run.unknown_run.logits))
    run = with_roles(replace(run, logits=plainly_logits(run.logits), unknown=unknown), source.roles)
    if run.head_part:
        run = replace(run, head_part=with_roles(run.head_part, source.roles))
    return run.with_notes(notes)
