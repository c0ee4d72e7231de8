"""Open what --corrupt and --shifted ask for."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import split_dataset, told_apart
from jaxcore.analysis.shift.findings import check_shift_options
from jaxcore.commands.messages import progress
from jaxcore.data.classes import Classes
from jaxcore.data.images.corruptions import SEVERITIES, Corruption
from jaxcore.data.run import Run
from jaxcore.data.shifted import Shifted, check_names
from jaxcore.data.shifted_sources import list_shifted_images, read_shifted_outputs, read_shifted_store
from jaxcore.data.source import Source
from jaxcore.data.store import Store, is_store
from jaxcore.data.tables.outputs import is_outputs_file
from jaxcore.errors import InputError
from jaxcore.model.loading import model_of
from jaxcore.model.model import Model
from jaxcore.model.options import ModelOptions
from jaxcore.model.shifted_images import corrupted, elsewhere, stored_logits

log = logging.getLogger(__name__)


def _holds_images(path: Path) -> bool:
    return not is_outputs_file(path) and not is_store(path)


def check_shifts(source: Source, options: Options) -> None:
    """Refuse what cannot work before the long run."""
    if source.corrupt or source.shifted:
        check_shift_options(options)
    check_names([name for name, _ in source.shifted])
    for name, path in (*source.shifted, *source.shifted_labels):
        if name not in dict(source.shifted):
            raise InputError(f"--shifted-labels names {name}, but no --shifted does.")
        if not path.exists():
            raise InputError(f"{path}: no such folder or file.")
    if is_outputs_file(source.path):
        if source.corrupt:
            raise InputError(
                f"--corrupt runs the model again, but {source.path} holds only its outputs. Give the images "
                "and --model, or your own outputs on corrupted images with --shifted NAME=FILE."
            )
        if folders := [path for _, path in source.shifted if _holds_images(path)]:
            raise InputError(
                f"{source.path} holds a model's outputs, so give that model's outputs for {folders[0]}."
            )


def check_shared_shifts(sources: list[Source]) -> None:
    """Each of several models must be run on the shifted images itself."""
    if sources[1:] and (files := [path for _, path in sources[0].shifted if not _holds_images(path)]):
        raise InputError(
            f"{files[0]} holds one model's outputs, so it cannot serve several. Audit each alone."
        )


def _corrupted(
    run: Run, source: Source, store: Store, model: Callable[[], Model], options: Options
) -> Iterator[Shifted]:
    test = run.take(split_dataset(run, options).test.tolist())
    asked = [Corruption(kind, severity, options.seed) for kind in source.corrupt for severity in SEVERITIES]
    for number, corruption in enumerate(asked, 1):
        log.info("Corruption %d of %d: %s, %s.", number, len(asked), corruption.kind, corruption.wording)
        images = test.images or []
        digests, logits = stored_logits(run, corrupted(model(), corruption), images, store, False, progress)
        if changed := [
            one for one, now, was in zip(images, digests, test.digests or [], strict=True) if now != was
        ]:
            raise InputError(
                f"{changed[0]} has changed since its logits were computed. Start from the images again."
            )
        yield Shifted(name=corruption.kind, logits=logits, corruption=corruption)


def _from_images(
    name: str, source: Source, run: Run, classes: Classes, store: Store, model: Callable[[], Model]
) -> Shifted:
    names, images, labels = list_shifted_images(source, classes)
    digests, logits = stored_logits(run, elsewhere(model()), images, store, source.skip_unreadable, progress)
    rows = np.flatnonzero(digests)
    return Shifted(
        name=name,
        logits=logits,
        labels=None if labels is None else labels[rows],
        names=[names[row] for row in rows],
        images=[images[row] for row in rows],
        digests=[digests[row] for row in rows],
    )


def with_shifts(
    run: Run,
    source: Source,
    store: Path,
    model: ModelOptions,
    options: Options,
    classes: Classes | None = None,
) -> Run:
    """`classes` are those of all the model's outputs, where the run keeps only some."""
    if not source.corrupt and not source.shifted:
        return run

    @cache
    def loaded() -> Model:
        assert run.recipe is not None
        return model_of(run.recipe, None if model.model == ModelOptions.model else model.model)

    classes, own = classes or run.classes, []
    for name, path in source.shifted:
        one = replace(source, path=path, labels=dict(source.shifted_labels).get(name))
        if _holds_images(path):
            found = _from_images(name, one, run, classes, Store(store), loaded)
        else:
            found = (
                read_shifted_store(name, one, run, classes)
                if is_store(path)
                else read_shifted_outputs(name, one, classes)
            )
        if shared := set(found.digests or ()) & set(run.digests or ()):
            log.warning(
                "%s: %d images are in %s too, which can hide a shift.", path, len(shared), source.path
            )
        own.append(replace(found, keys=told_apart(found.digests) if found.digests else found.names))
    shifted = [*_corrupted(run, source, Store(store), loaded, options), *own]
    return replace(run, shifted=tuple(one.within(run.columns, classes) for one in shifted))
