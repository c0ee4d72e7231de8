"""Open a file of any classifier's outputs, with its labels, class names and test set."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from jaxtyping import Float32

from jaxcore.data.classes import Classes, class_finder, imagenet, numbered
from jaxcore.data.run import Run
from jaxcore.data.schema.headings import LABEL_HEADERS, NO_NAMES, heading
from jaxcore.data.schema.labels import folder_hint, folders_of
from jaxcore.data.schema.outputs import numbering
from jaxcore.data.schema.tables import Known, table_outputs
from jaxcore.data.source import Source
from jaxcore.data.tables.array_files import ARRAY_SUFFIXES, Outputs, read_arrays
from jaxcore.data.tables.class_names import read_class_names
from jaxcore.data.tables.dataset import classes_to_test, column_order, dataset_of, join_parts, say_read
from jaxcore.data.tables.foreign import FOREIGN
from jaxcore.data.tables.label_files import Labels, folder_classes, read_labels, with_labels
from jaxcore.data.tables.table import PARQUET_SUFFIXES, read_table
from jaxcore.data.tables.text import TEXT_SUFFIXES, suffix
from jaxcore.data.tables.values import as_logits, is_single
from jaxcore.errors import InputError, first_few

SUFFIXES = (*ARRAY_SUFFIXES, *TEXT_SUFFIXES, *PARQUET_SUFFIXES, *FOREIGN)
Lines = list[int] | None


def is_outputs_file(path: Path) -> bool:
    return suffix(path) in SUFFIXES and not path.is_dir()


def _read(source: Source, known: Known, labelled: bool) -> Outputs:
    if source.path.suffix.lower() in ARRAY_SUFFIXES:
        return read_arrays(source.path, source)
    return table_outputs(read_table(source.path, source), source, known, labelled)


def _read_labelled(source: Source, classes: Classes | None, needed: bool = True) -> tuple[Outputs, Lines]:
    """The outputs with their labels, wherever those are kept, and the labels' lines."""

    @cache
    def given(rows: int) -> Labels:
        return read_labels(source.labels, source, rows) if source.labels else Labels([])

    outputs = _read(source, lambda rows: classes or given(rows).labels, needed and source.labels is None)
    lines, rows = outputs.lines, len(np.atleast_1d(outputs.values))
    if source.labels:
        outputs, lines = with_labels(outputs, given(rows), source.labels)
    if source.name_column not in (None, NO_NAMES) and not outputs.names:
        raise InputError(f"{source.path} and its labels have no {source.name_column!r} for --name-column.")
    if folders := folders_of(outputs.labels or []):
        outputs = outputs._replace(labels=folders)
    in_folders = folders or (source.labels and source.labels.is_dir())
    if in_folders and not classes and len(outputs.labels or ()) == rows:
        outputs = folder_classes(outputs, source.labels or source.path)
    return outputs, lines


def _as_run(source: Source, outputs: Outputs, lines: Lines, classes: Classes | None) -> Run:
    run = dataset_of(outputs, source.path, source.kind, source.label_base, classes, source.labels, lines)
    (rows, count), title = run.logits.shape, outputs.parts.get("label", ["label"])[0]
    if source.label_column or heading(title) in LABEL_HEADERS or title.startswith("column ") or rows < 50:
        return run
    # A column taken as the label for want of another may be a hospital, or the model's own answer.
    right = np.mean((guesses := run.logits.argmax(axis=1)) == run.labels)
    chance = np.bincount(guesses, minlength=count) @ np.bincount(run.labels, minlength=count) / rows**2
    if right == 1 or right < chance + 2 * np.sqrt(chance * (1 - chance) / rows):
        raise InputError(
            f"{source.path}: {title!r} may not be the label, as the model is right on {right:.1%} of it. "
            f"Pass --label-column with the label, even if it is this, or --labels FILE.{folder_hint(outputs)}"
        )
    return run


def read_dataset(source: Source) -> Run:
    named = imagenet() if source.classes == "imagenet" else None
    classes = read_class_names(source.class_names, source.encoding) if source.class_names else named
    dataset = _as_run(source, *_read_labelled(source, classes), classes)
    if source.test is not None:
        # It is read with the calibrated classes in mind, whatever the order of its columns.
        test = replace(source, path=source.test, labels=source.test_labels)
        outputs, lines = _read_labelled(test, dataset.classes)
        classes = classes or classes_to_test(outputs, dataset.classes)
        dataset = join_parts(dataset, _as_run(test, outputs, lines, classes))
    name = source.path.name
    return replace(dataset, about={"title": name[: name.lower().rfind(suffix(source.path))]})


def read_if_labelled(source: Source, calibrated: Classes) -> Run | None:
    """Further rows, read as a test set is; or None if they have no labels."""
    outputs, lines = _read_labelled(source, calibrated, needed=False)
    if outputs.labels is None:
        return None
    listed = calibrated.ids or source.class_names
    return _as_run(source, outputs, lines, calibrated if listed else classes_to_test(outputs, calibrated))


def read_new_outputs(
    source: Source, titles: list[str]
) -> tuple[list[str] | None, Float32[np.ndarray, "n k"]]:
    rows, logits = read_new_rows(source, titles)
    return rows.names, logits


def read_new_rows(source: Source, titles: list[str]) -> tuple[Outputs, Float32[np.ndarray, "n k"]]:
    """Unlabelled rows for a saved predictor, and their logits in the order of its classes."""
    classes = imagenet() if titles == imagenet().titles else Classes(titles)
    outputs = _read(source, lambda _: classes, labelled=False)
    names, find = outputs.class_names or [], class_finder(classes)
    # Names that only count say nothing, and two long lists may spell a few classes differently.
    comparable = len(names) == len(titles) and not numbering(names) and classes != numbered(len(titles))
    if comparable and len(others := [name for name in names if not find(name)]) > len(names) // 10:
        raise InputError(
            f"{source.path} has outputs for {first_few(others, 5)}, not for {first_few(titles, 5)}. "
            "If those are the same classes, name them alike, or number the columns: logit_0, logit_1."
        )
    if is_single(outputs.values) and len(titles) > 2:
        raise InputError(
            f"{source.path} has one column, but the predictor has {len(titles):,} classes. "
            f"One example has shape (1, {len(titles)})."
        )
    logits, kind = as_logits(outputs, source.path, source.kind)
    order = column_order(outputs, classes, source.path)
    say_read(source.path, outputs, kind, logits.shape[1])
    return outputs, logits.take(order, axis=1) if order else logits
