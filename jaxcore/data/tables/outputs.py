"""Open a file of any classifier's outputs, with its labels, class names and test set."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from jaxcore.data.classes import Classes, class_finder, imagenet, numbered
from jaxcore.data.run import Run
from jaxcore.data.schema.headings import NO_NAMES
from jaxcore.data.schema.labels import folders_of
from jaxcore.data.schema.outputs import numbering
from jaxcore.data.schema.tables import Known, table_outputs
from jaxcore.data.source import Source
from jaxcore.data.tables.array_files import ARRAY_SUFFIXES, read_arrays
from jaxcore.data.tables.class_names import read_class_names
from jaxcore.data.tables.contents import Labels, Outputs
from jaxcore.data.tables.dataset import classes_to_test, column_order, dataset_of, join_parts, say_read
from jaxcore.data.tables.foreign import FOREIGN
from jaxcore.data.tables.label_files import folder_classes, read_labels, with_labels
from jaxcore.data.tables.table import TABLE_SUFFIXES, read_table
from jaxcore.data.tables.text import suffix
from jaxcore.data.tables.values import as_logits, is_single
from jaxcore.errors import InputError, first_few


def is_outputs_file(path: Path) -> bool:
    return suffix(path) in (*ARRAY_SUFFIXES, *TABLE_SUFFIXES, *FOREIGN) and not path.is_dir()


def _read(source: Source, known: Known, labelled: bool) -> Outputs:
    if source.path.suffix.lower() in ARRAY_SUFFIXES:
        return read_arrays(source.path, source)
    return table_outputs(read_table(source.path, source), source, known, labelled)


def _read_labelled(source: Source, classes: Classes | None, needed: bool = True) -> Outputs:
    """The outputs with their labels, wherever those are kept. Unless they are `needed`, there may be none."""

    @cache
    def label_file(rows: int) -> Labels:
        return read_labels(source.labels, source, rows) if source.labels else Labels("", [])

    outputs = _read(source, lambda rows: classes or label_file(rows).labels, needed and not source.labels)
    rows = len(outputs.values) if outputs.values.ndim else 1
    if source.labels:
        outputs = with_labels(outputs, label_file(rows))
    if source.name_column not in (None, NO_NAMES) and not outputs.names:
        raise InputError(f"{source.path} and its labels have no {source.name_column!r} for --name-column.")
    if folders := folders_of(outputs.labels or []):
        outputs = outputs._replace(labels=folders)
    in_folders = folders or (source.labels and source.labels.is_dir())
    return (
        folder_classes(outputs)
        if in_folders and source.kind != "features" and not classes and len(outputs.labels or ()) == rows
        else outputs
    )


def read_dataset(source: Source) -> Run:
    """A file of outputs with its labels, followed by any test set."""
    classes = imagenet() if source.classes == "imagenet" else None
    if source.class_names:
        classes = read_class_names(source.class_names, source.encoding)
    run = dataset_of(_read_labelled(source, classes), source, classes)
    if source.test is not None:
        # It is read with the calibrated classes in mind, whatever the order of its columns.
        test = _read_labelled(replace(source, path=source.test, labels=source.test_labels), run.classes)
        run = join_parts(run, dataset_of(test, source, classes or classes_to_test(test, run.classes)))
    name = source.path.name
    return replace(run, about={"title": name[: name.lower().rfind(suffix(source.path))]})


def read_if_labelled(source: Source, calibrated: Classes) -> Run | None:
    """Further rows, read as a test set is; or None if they have no labels."""
    outputs = _read_labelled(source, calibrated, needed=False)
    if outputs.labels is None:
        return None
    are_listed = calibrated.ids or source.class_names
    return dataset_of(outputs, source, calibrated if are_listed else classes_to_test(outputs, calibrated))


def read_unlabelled(source: Source, calibrated: Classes) -> Run:
    """New rows without their labels, with the logits in the order of the `calibrated` classes."""
    titles = calibrated.titles
    classes = imagenet() if titles == imagenet().titles else Classes(titles)
    outputs = _read(source, lambda _: classes, labelled=False)
    names = [] if source.kind == "features" else outputs.class_names or []
    find = class_finder(classes)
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
    logits, kind = as_logits(outputs, source.kind)
    order = None if kind == "features" else column_order(outputs, classes)
    say_read(outputs, kind, len(titles) if kind == "features" else logits.shape[1])
    return Run(
        logits=logits.take(order, axis=1) if order else logits,
        labels=None,
        classes=calibrated,
        names=outputs.names,
        meta=dict(outputs.meta),
        schema=outputs.schema,
    )
