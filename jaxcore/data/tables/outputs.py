"""Open a file of any classifier's outputs, with its labels, class names and test set."""

import logging
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from jaxtyping import Float32

from jaxcore.data.classes import Classes, imagenet
from jaxcore.data.run import Run
from jaxcore.data.source import Source
from jaxcore.data.tables.array_files import ARRAY_SUFFIXES, Outputs, read_arrays
from jaxcore.data.tables.class_names import read_class_names
from jaxcore.data.tables.dataset import classes_to_test, dataset_of, join_parts, say_read
from jaxcore.data.tables.foreign import FOREIGN, refuse_foreign
from jaxcore.data.tables.headings import LABEL_HEADERS, NO_NAMES, heading
from jaxcore.data.tables.label_files import Entry, read_label_list
from jaxcore.data.tables.labelling import column_order
from jaxcore.data.tables.pairing import folder_classes, with_labels
from jaxcore.data.tables.table import PARQUET_SUFFIXES, read_table
from jaxcore.data.tables.table_outputs import Known, table_outputs
from jaxcore.data.tables.text import TEXT_SUFFIXES, suffix
from jaxcore.data.tables.values import as_logits, is_single
from jaxcore.errors import InputError

log = logging.getLogger(__name__)


def is_outputs_file(path: Path) -> bool:
    return (
        suffix(path) in (*ARRAY_SUFFIXES, *TEXT_SUFFIXES, *PARQUET_SUFFIXES, *FOREIGN) and not path.is_dir()
    )


def _read(source: Source, known: Known, labelled: bool) -> Outputs:
    refuse_foreign(source.path)
    if source.path.suffix.lower() in ARRAY_SUFFIXES:
        return read_arrays(source.path, source)
    return table_outputs(read_table(source.path, source.encoding), source, known, labelled)


def _check_guess(run: Run, path: Path, title: str) -> None:
    """A column taken as the label for want of another may be a hospital, or the model's own answer."""
    rows, count = run.logits.shape
    if heading(title) in LABEL_HEADERS or title.startswith("column ") or rows < 50:
        return
    guesses = run.logits.argmax(axis=1)
    chance = np.bincount(guesses, minlength=count) @ np.bincount(run.labels, minlength=count) / rows**2
    right = np.mean(guesses == run.labels)
    if right == 1:
        log.warning("%s: %r may hold the model's own answers. If so, pass --label-column.", path, title)
    elif right < chance + 2 * np.sqrt(chance * (1 - chance) / rows):
        raise InputError(
            f"{path}: {title!r} may not be the label, as the model is right on {right:.1%} of it. "
            "Pass --label-column with the label, or --labels FILE."
        )


def _read_one(source: Source, classes: Classes | None, calibrated: Classes | None = None) -> Run:
    """A test set is read with the `calibrated` classes in mind, whatever the order of its columns."""

    @cache
    def entries(rows: int) -> list[Entry]:
        return read_label_list(source.labels, rows, source) if source.labels else []

    def known(rows: int) -> Classes | list[str]:
        return classes or calibrated or [entry.label for entry in entries(rows)]

    outputs, lines = _read(source, known, source.labels is None), None
    if source.labels is not None:
        rows = len(np.atleast_1d(outputs.values))
        outputs, lines = with_labels(outputs, entries(rows), source.labels)
        if source.labels.is_dir() and not classes and len(lines) == rows:
            outputs = folder_classes(outputs, source.labels)
    if source.name_column not in (None, NO_NAMES) and not outputs.names:
        raise InputError(
            f"Neither {source.path} nor its labels have {source.name_column!r} for --name-column."
        )
    classes = classes or (calibrated and classes_to_test(outputs, calibrated))
    run = dataset_of(outputs, source.path, source.kind, source.label_base, classes, source.labels, lines)
    if "label" in outputs.parts and not source.label_column:
        _check_guess(run, source.path, outputs.parts["label"][0])
    return run


def read_dataset(source: Source) -> Run:
    named = imagenet() if source.classes == "imagenet" else None
    classes = read_class_names(source.class_names, source.encoding) if source.class_names else named
    dataset = _read_one(source, classes)
    if source.test is not None:
        test = _read_one(
            replace(source, path=source.test, labels=source.test_labels), classes, dataset.classes
        )
        dataset = join_parts(dataset, test)
    name = source.path.name
    return replace(dataset, about={"title": name[: name.lower().rfind(suffix(source.path))]})


def read_if_labelled(source: Source, calibrated: Classes) -> Run | None:
    """Further rows, read as a test set is; or None if they have no labels."""
    if source.labels is None and _read(source, lambda _: calibrated, labelled=False).labels is None:
        return None
    return _read_one(source, calibrated if calibrated.ids or source.class_names else None, calibrated)


def read_new_outputs(
    source: Source, titles: list[str]
) -> tuple[list[str] | None, Float32[np.ndarray, "n k"]]:
    rows, logits = read_new_rows(source, titles)
    return rows.names, logits


def read_new_rows(source: Source, titles: list[str]) -> tuple[Outputs, Float32[np.ndarray, "n k"]]:
    """Unlabelled rows for a saved predictor, and their logits in the order of its classes."""
    outputs = _read(source, lambda _: Classes(titles), labelled=False)
    if is_single(outputs.values) and len(titles) > 2:
        raise InputError(
            f"{source.path} has one column, but the predictor has {len(titles):,} classes. "
            f"One example has shape (1, {len(titles)})."
        )
    logits, kind = as_logits(outputs, source.path, source.kind)
    order = column_order(outputs, Classes(titles), source.path)
    say_read(source.path, outputs, kind, logits.shape[1])
    return outputs, logits.take(order, axis=1) if order else logits
