"""Outputs, labels and classes, checked against each other, as a dataset."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np

from jaxcore.data.classes import Classes, class_finder, imagenet, loose, numbered, to_indices
from jaxcore.data.run import Run
from jaxcore.data.schema.labels import folder_hint
from jaxcore.data.schema.roles import ColumnRole, Role, Schema
from jaxcore.data.tables.array_files import TRANSPOSED, Outputs
from jaxcore.data.tables.text import whole_number
from jaxcore.data.tables.values import as_logits, is_single
from jaxcore.errors import InputError, first_few

log = logging.getLogger(__name__)
# Pairs whose second is the class that a binary model's one output is for.
BINARY = (("false", "true"), ("no", "yes"), ("negative", "positive"), ("neg", "pos"))
AS_INDICES = "places among the classes. If so, pass --label-base 0. If not, correct the order of their names."
AS_COLUMNS = (
    "the file's columns. If so, correct the headings, or pass --label-base 0 and --class-names in the "
    "columns' order. To go by the headings as they are, pass --label-base 0 alone."
)


def _own_classes(outputs: Outputs, count: int, origin: object) -> Classes:
    """The classes where the user lists none. Of a single column's two, it is for the second."""
    numbers = {whole_number(text) for text in set(outputs.labels or ())}
    if outputs.class_names and (len(outputs.class_names) == 2 or not is_single(outputs.values)):
        return Classes(outputs.class_names)
    if not is_single(outputs.values):
        return imagenet() if count == 1000 and None in numbers else numbered(count)
    labels = sorted({loose(text): text for text in outputs.labels or ()}.values(), key=loose)
    if None not in numbers:
        own = sorted(filter(None, numbers))
        return Classes([str(n) for n in own]) if len(own) == len(numbers) == 2 else numbered(2)
    if len(labels) != 2:
        raise InputError(
            f"{origin} has one column of outputs, which is two classes, but the labels are "
            f"{first_few(labels, 5)}. Save every class's output, or pass --class-names."
        )
    if tuple(map(loose, labels)) in BINARY or loose((outputs.class_names or [""])[0]) in map(loose, labels):
        return Classes(labels)
    raise InputError(
        f"{origin} has one column of outputs, which may be for {labels[0]!r} or for {labels[1]!r}. "
        "Pass --class-names FILE, with the class that the column is for second."
    )


def column_order(outputs: Outputs, classes: Classes, origin: object) -> list[int] | None:
    """The column of each class, where the file's own names put them in another order."""
    # Headings that count, but out of order, name their classes.
    names = outputs.class_names or [str(number) for number in sorted(outputs.in_file or ())]
    find = class_finder(classes)
    if len(names) == 1:
        return [1, 0] if find(names[0]) == [0] or (names[0] == "0" and not find("0")) else None
    if len(names) != len(classes.names) or names in (classes.names, classes.titles):
        return None
    found = [find(name) for name in names]
    moved = [column for column, matches in enumerate(found) if matches and column not in matches]
    matched = sorted(found) == [[index] for index in range(len(names))]
    # Two long lists may spell a few classes alike by accident.
    if len(moved) <= (0 if matched else len(names) // 100):
        return None
    if not matched:
        lost = next((name for name, matches in zip(names, found, strict=True) if len(matches) != 1), names[0])
        raise InputError(
            f"{origin} has {names[moved[0]]!r} in another place than the list of classes does, and its "
            f"{lost!r} matches no one class. Give the classes the same names in both."
        )
    return np.argsort(np.ravel(found)).tolist()


def _check_reading(run: Run, texts: list[str], in_file: list[int] | None, origin: object) -> None:
    """Accuracy never chooses what numbers mean, as a model may be wrong in that very way. It only asks."""
    labels, guesses, count = run.labels, run.logits.argmax(axis=1), run.logits.shape[1]
    numbers, right = {text: whole_number(text) for text in set(texts)}, guesses == labels
    if None in numbers.values():
        return
    written = np.array([numbers[text] for text in texts])
    readings = {AS_INDICES: np.arange(count), AS_COLUMNS: in_file}
    for meaning, table in readings.items() if 0 <= written.min() <= written.max() < count else ():
        other = right if table is None else guesses == np.take(table, written)
        # A sign test, or a model that is no better than chance would be asked about half of the time.
        if other.sum() - right.sum() > 2 * np.sqrt(np.sum(other != right)):
            found = f"top-1 accuracy is {right.mean():.1%}, but {other.mean():.1%}"
            raise InputError(f"{origin}: {found} if the labels count {meaning}")
    # Labels from 1 that lack the last class fit the range too.
    if labels.min() > 0 and (shifted := np.mean(guesses == labels - 1)) > right.mean():
        raise InputError(
            f"{origin}: no label is 0, and accuracy is {shifted:.1%} if they count from 1, against "
            f"{right.mean():.1%}. Pass --label-base 1, or --label-base 0."
        )


def _schema(outputs: Outputs) -> Schema:
    """The columns that gave the outputs, the labels and the names."""
    roles = {
        "outputs": (Role.OUTPUT, "it holds a number for a class"),
        "label": (Role.LABEL, "it holds the true classes"),
        "name": (Role.NAME, "it tells the rows apart"),
    }
    return tuple(
        ColumnRole(heading, *roles[part]) for part, found in outputs.parts.items() for heading in found
    )


def say_read(origin: object, outputs: Outputs, kind: str, count: int, result: str = "") -> None:
    heads = outputs.parts.get("outputs", [])
    parts = {**outputs.parts, "metadata": list(outputs.meta)}
    said = {role: first_few(titles, 8) for role, titles in parts.items() if titles}
    said |= {"outputs": f"{heads[0]} to {heads[-1]}"} if len(heads) > 8 else {}
    columns = "; ".join(f"{role}: {titles}" for role, titles in said.items())
    summary = f"{len(outputs.values):,} rows of {kind} for {count:,} classes"
    columns = columns and f"\n  {columns[0].upper()}{columns[1:]}."
    log.info("Read %s: %s%s.%s", origin, summary, result, columns)


def _check_rows(outputs: Outputs, origin: object, label_origin: object) -> list[str]:
    rows = len(outputs.values)
    if outputs.labels is None:
        others = f" It has {first_few(list(outputs.meta), 8)}." if outputs.meta else ""
        column = "" if str(origin).endswith(".npy") else ", or name their column or array with --label-column"
        if outputs.values.shape[1:] > (rows,):
            others += TRANSPOSED
        raise InputError(f"{origin} has no labels. Pass --labels FILE{column}.{others}{folder_hint(outputs)}")
    for what, items in (("labels", outputs.labels), ("names", outputs.names)):
        if items is not None and len(items) != rows:
            turned = TRANSPOSED if outputs.values.shape[1:] == (len(items),) else ""
            found = f"{len(items):,} {what} for the {rows:,} rows of {origin}"
            raise InputError(f"{label_origin} has {found}.{turned}")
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
    label_origin, lines = label_origin or origin, label_lines if label_origin else outputs.lines
    texts = _check_rows(outputs._replace(lines=lines), origin, label_origin) if outputs.values.ndim else []
    logits, kind = as_logits(outputs, origin, kind)
    count, listed = logits.shape[1], bool(classes or outputs.class_names)
    classes = classes or _own_classes(outputs, count, origin)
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
        hint += (
            f" If {outputs.parts['label'][0]!r} is not the label, pass --label-column.{folder_hint(outputs)}"
        )

    def where(row: int) -> str:
        return f"{label_origin}, " + (f"line {lines[row]}" if lines else f"row {row}")

    labels = to_indices(texts, classes, where, base, hint)
    run = Run(
        logits=logits,
        labels=labels,
        classes=classes,
        names=outputs.names,
        meta=dict(outputs.meta),
        schema=_schema(outputs),
    )
    if base is None:
        _check_reading(run, texts, in_file, label_origin)
    say_read(origin, outputs, kind, count, f", top-1 accuracy {np.mean(logits.argmax(axis=1) == labels):.1%}")
    return run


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
        raise InputError("The calibration and the test set are the same examples, so nothing is tested.")
    if lone := sorted(set(calibration.meta) ^ set(test.meta)):
        log.info("Left out what only one of the calibration and the test set has: %s.", first_few(lone, 8))
    return replace(
        calibration,
        logits=np.concatenate([calibration.logits, test.logits]),
        labels=np.concatenate([calibration.labels, test.labels]),
        names=names,
        images=calibration.images and test.images and calibration.images + test.images,
        digests=calibration.digests and test.digests and calibration.digests + test.digests,
        looks=None
        if calibration.looks is None or test.looks is None
        else np.append(calibration.looks, test.looks),
        places=None,
        is_test=np.arange(len(calibration.labels) + len(test.labels)) >= len(calibration.labels),
        meta={key: cells + test.meta[key] for key, cells in calibration.meta.items() if key in test.meta},
    )
