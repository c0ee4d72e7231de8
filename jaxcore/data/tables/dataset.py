"""Outputs, labels and classes, checked against each other, as a dataset."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np

from jaxcore.data.classes import Classes, numbered
from jaxcore.data.run import Run
from jaxcore.data.tables.array_files import TRANSPOSED, Outputs
from jaxcore.data.tables.labelling import classes_of, column_order, label_indices
from jaxcore.data.tables.text import whole_number
from jaxcore.data.tables.values import as_logits, is_single
from jaxcore.errors import InputError, first_few

log = logging.getLogger(__name__)


def say_read(origin: object, outputs: Outputs, kind: str, count: int, result: str = "") -> None:
    heads = outputs.parts.get("outputs", [])
    parts = {**outputs.parts, "metadata": list(outputs.meta)}
    said = {role: first_few(titles, 8) for role, titles in parts.items() if titles}
    said |= {"outputs": f"{heads[0]} to {heads[-1]}"} if len(heads) > 8 else {}
    columns = "; ".join(f"{role}: {titles}" for role, titles in said.items())
    summary = f"{len(outputs.values):,} rows of {kind} for {count:,} classes"
    log.info(
        "Read %s: %s%s.%s", origin, summary, result, columns and f"\n  {columns[0].upper()}{columns[1:]}."
    )


def _check_rows(outputs: Outputs, origin: object, label_origin: object) -> list[str]:
    rows = len(outputs.values)
    if outputs.labels is None:
        others = f" It has {first_few(list(outputs.meta), 8)}." if outputs.meta else ""
        column = "" if str(origin).endswith(".npy") else ", or name their column or array with --label-column"
        if outputs.values.shape[1:] > (rows,):
            others += TRANSPOSED
        raise InputError(f"{origin} has no labels. Pass --labels FILE{column}.{others}")
    for what, items in (("labels", outputs.labels), ("names", outputs.names)):
        if items is not None and len(items) != rows:
            turned = TRANSPOSED if outputs.values.shape[1:] == (len(items),) else ""
            raise InputError(
                f"{label_origin} has {len(items):,} {what} for the {rows:,} rows of {origin}.{turned}"
            )
    if "" in outputs.labels:
        row = outputs.labels.index("")
        place = f"line {outputs.lines[row]}" if outputs.lines else f"row {row}"
        raise InputError(f"{label_origin}, {place} has no label. Every row must be an example with one.")
    if outputs.names and (repeated := Counter(outputs.names).most_common(1)[0])[1] > 1:
        raise InputError(
            f"{origin}: {repeated[1]} rows are named {repeated[0]!r}. Each needs its own name: "
            "pass --name-column with a column that gives one, or --name-column none."
        )
    return outputs.labels


def dataset_of(
    outputs: Outputs,
    origin: object,
    kind: str = "auto",
    base: int | None = None,
    classes: Classes | None = None,
    label_origin: object = None,
    label_lines: list[int] | None = None,
) -> Run:
    """Check that the parts agree, and turn labels into indices. The origins are for messages."""
    label_origin, lines = label_origin or origin, label_lines or outputs.lines
    texts = _check_rows(outputs, origin, label_origin) if outputs.values.ndim else []
    logits, kind = as_logits(outputs, origin, kind)
    count, listed = logits.shape[1], bool(classes or outputs.class_names)
    classes = classes or classes_of(outputs, count, origin)
    if len(classes.names) != count:
        raise InputError(
            f"There are {len(classes.names):,} class names, {classes.names[0]!r} to {classes.names[-1]!r}, "
            f"for the {count:,} columns of {origin}."
        )
    in_file = outputs.in_file
    if order := column_order(outputs, classes, origin):
        logits = logits.take(order, axis=1)
        in_file = None if is_single(outputs.values) else np.argsort(order)[in_file or slice(None)].tolist()
    hint = f" The classes are {first_few(classes.titles, 8)}." * listed
    if not listed and any(whole_number(text) is None for text in set(texts)):
        hint = " Pass --class-names FILE, with a name for each column in order."
    if len(logits) < count and listed:
        hint += TRANSPOSED
    if "label" in outputs.parts:
        hint += f" If {outputs.parts['label'][0]!r} is not the label, pass --label-column."

    def where(row: int) -> str:
        return f"{label_origin}, " + (f"line {lines[row]}" if lines and lines[row] else f"row {row}")

    labels = label_indices(texts, logits, classes, in_file, base, where, hint)
    say_read(origin, outputs, kind, count, f", top-1 accuracy {np.mean(logits.argmax(axis=1) == labels):.1%}")
    return Run(logits=logits, labels=labels, classes=classes, names=outputs.names, meta=dict(outputs.meta))


def classes_to_test(outputs: Outputs, calibrated: Classes) -> Classes | None:
    """A test set takes the calibration set's classes, in their order, unless it names others."""
    unnamed = is_single(outputs.values) or calibrated == numbered(len(calibrated.names))
    return calibrated if unnamed or {*(outputs.class_names or ())} <= {*calibrated.names} else None


def join_parts(calibration: Run, test: Run) -> Run:
    """The user's own calibration and test sets as one dataset."""
    if calibration.classes != test.classes:
        raise InputError("The calibration and the test set must have the same classes, in the same order.")
    names = None
    if calibration.names and test.names:
        # Names key the randomness, so two examples must not share one.
        prefix = "test/" if set(calibration.names) & set(test.names) else ""
        names = calibration.names + [prefix + name for name in test.names]
    if np.array_equal(calibration.logits, test.logits):
        raise InputError(
            "The calibration and the test set are the same examples, so nothing would be tested."
        )
    if lone := sorted(set(calibration.meta) ^ set(test.meta)):
        log.info("Left out what only one of the calibration and the test set has: %s.", first_few(lone, 8))
    return replace(
        calibration,
        logits=np.concatenate([calibration.logits, test.logits]),
        labels=np.concatenate([calibration.labels, test.labels]),
        names=names,
        images=calibration.images and test.images and calibration.images + test.images,
        digests=calibration.digests and test.digests and calibration.digests + test.digests,
        is_test=np.arange(len(calibration.labels) + len(test.labels)) >= len(calibration.labels),
        meta={key: cells + test.meta[key] for key, cells in calibration.meta.items() if key in test.meta},
    )
