"""Read a shifted set of the user's, in a run's classes. Its labels are optional."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxcore.arrays import as_numbers
from jaxcore.data.classes import Classes, to_indices
from jaxcore.data.images.sources import ImageFile, find_images
from jaxcore.data.listing import by_table
from jaxcore.data.run import Run
from jaxcore.data.shifted import Shifted, check_names
from jaxcore.data.source import Source
from jaxcore.data.store import Store
from jaxcore.data.tables.array_files import Outputs, as_texts
from jaxcore.data.tables.dataset import dataset_of
from jaxcore.data.tables.outputs import read_if_labelled, read_new_outputs
from jaxcore.data.tables.text import whole_number
from jaxcore.data.tables.values import as_logits
from jaxcore.errors import InputError

log = logging.getLogger(__name__)


def _of_run(name: str, run: Run, classes: Classes, origin: object) -> Shifted:
    if run.classes.names != classes.names:
        raise InputError(f"{origin} must have the same classes as the calibration set, in the same order.")
    return Shifted(
        name=name, **{key: getattr(run, key) for key in ("logits", "labels", "names", "images", "digests")}
    )


def _unlabelled(
    name: str, logits: np.ndarray, names: list[str] | None, classes: Classes, origin: object
) -> Shifted:
    if logits.shape[1] != len(classes.names):
        raise InputError(
            f"{origin} has {logits.shape[1]:,} columns, but there are {len(classes.names):,} classes."
        )
    return Shifted(name=name, logits=logits, names=names)


def read_shifted_outputs(name: str, source: Source, classes: Classes) -> Shifted:
    if run := read_if_labelled(source, classes):
        return _of_run(name, run, classes, source.path)
    names, logits = read_new_outputs(source, classes.titles)
    return _unlabelled(name, logits, names, classes, source.path)


def read_shifted_store(name: str, source: Source, run: Run, classes: Classes) -> Shifted:
    other = Store(source.path).load()
    if source.labels:
        raise InputError(f"{source.path} is a store, with its own labels: --shifted-labels does not apply.")
    if other.head or (run.recipe and other.recipe and run.recipe.key != other.recipe.key):
        raise InputError(
            f"{source.path} holds the logits of another model, or head. Give its folder of images."
        )
    return _of_run(name, other, classes, source.path)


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


def list_shifted_images(
    source: Source, classes: Classes
) -> tuple[list[str], list[ImageFile], Int[np.ndarray, " n"] | None]:
    images = find_images(source.path)
    if source.labels:
        listed = by_table(source.path, images, source.labels, source)
        labels = to_indices(
            [one.label for one in listed], classes, lambda row: listed[row].where, source.label_base
        )
        return [one.name for one in listed], [one.image for one in listed], labels
    names = list(images)
    if (texts := _folder_labels(source, names, classes)) is None:
        log.info(
            "%s has no class folders, so it is read without labels; --shifted-labels gives them.", source.path
        )
        return names, list(images.values()), None
    labels = to_indices(texts, classes, lambda row: str(source.path / names[row]), source.label_base)
    return names, list(images.values()), labels


def with_shifted_arrays(runs: dict[str, Run], shifted: Any, kind: str, base: int | None) -> dict[str, Run]:
    """Each set is logits, a pair of logits and labels, or a `Run`."""
    if shifted is None:
        return runs
    if not isinstance(shifted, Mapping):
        raise InputError('shifted must be a dictionary by name, as in {"winter": (logits, labels)}.')
    if len(runs) > 1:
        raise InputError("shifted holds one model's outputs, so it cannot serve several. Audit each alone.")
    ((model, run),) = runs.items()

    def one(name: str, given: Any) -> Shifted:
        origin = f"shifted[{name!r}]"
        if isinstance(given, Run):
            if given.head:
                raise InputError(f"{origin} has a head of its own, so its logits are another model's.")
            return _of_run(name, given, run.classes, origin)
        values, labels = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
        outputs = Outputs(as_numbers(origin, values), None if labels is None else as_texts(origin, labels))
        if labels is None:
            return _unlabelled(name, as_logits(outputs, origin, kind)[0], None, run.classes, origin)
        return _of_run(name, dataset_of(outputs, origin, kind, base, run.classes), run.classes, origin)

    check_names([str(name) for name in shifted])
    return {model: replace(run, shifted=tuple(one(str(name), given) for name, given in shifted.items()))}
