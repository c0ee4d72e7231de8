"""Open whatever the user pointed at: images, a logit store, or another model's outputs."""

import logging
from pathlib import Path

import numpy as np

from jaxcore.analysis.options import Options
from jaxcore.commands.images import store_images
from jaxcore.commands.shifted import check_shifts, with_shifts
from jaxcore.data.run import Run
from jaxcore.data.source import Source
from jaxcore.data.store import Store, is_store
from jaxcore.data.tables.dataset import join_parts
from jaxcore.data.tables.outputs import is_outputs_file, read_dataset
from jaxcore.errors import InputError, first_few
from jaxcore.model.options import ModelOptions

log = logging.getLogger(__name__)


def _from_stores(source: Source) -> Run:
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


def _say(store: Path, run: Run) -> None:
    right = np.mean(run.logits.argmax(axis=1) == run.labels)
    summary = f"{len(run.labels):,} rows of logits for {len(run.classes.names):,} classes"
    meta = f"\n  Metadata: {first_few(list(run.meta), 8)}." if run.meta else ""
    log.info("Read %s: %s, top-1 accuracy %s.%s", store, summary, f"{right:.1%}", meta)


def open_run(source: Source, model: ModelOptions, options: Options, beside: Path | None = None) -> Run:
    """Images go through the model into a store: by default beside the site, or in the working directory."""
    check_shifts(source, options)
    store = source.path
    if is_store(source.path):
        run = _from_stores(source)
        _say(source.path, run)
    elif is_outputs_file(source.path):
        run = read_dataset(source)
    else:
        store = source.store or Path(f"{beside or source.path.resolve().name}.store")
        run = store_images(source, store, model, options).load()
        _say(store, run)
    if source.images:
        run = run.with_images(source.images)
    kept = run.only_present_classes() if source.only_present else run
    return with_shifts(kept, source, store, model, options, run.classes)
