"""Outputs, labels and classes, checked against each other, as a dataset."""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np

from jaxcore.columns import find_heading
from jaxcore.data.classes import Classes, class_finder, imagenet, loose, numbered, to_indices
from jaxcore.data.run import Run
from jaxcore.data.schema.labels import check_guessed_label, folder_hint
from jaxcore.data.schema.roles import Role, headings_with, main_columns_text
from jaxcore.data.source import Source
from jaxcore.data.tables.contents import TRANSPOSED, Outputs
from jaxcore.data.tables.text import whole_number
from jaxcore.data.tables.values import as_logits, is_single
from jaxcore.data.unknown import known_rows, merged, unknown_codes
from jaxcore.errors import InputError, first_few

log = logging.getLogger(__name__)
# Pairs whose second is the class that a binary model's one output is for.
BINARY = (("false", "true"), ("no", "yes"), ("negative", "positive"), ("neg", "pos"))
AS_INDICES = "places among the classes. If so, pass --label-base 0. If not, correct the order of their names."
AS_COLUMNS = (
    "the file's columns. If so, correct the headings, or pass --label-base 0 and --class-names in the "
    "columns' order. To go by the headings as they are, pass --label-base 0 alone."
)


def _binary_classes(outputs: Outputs) -> Classes:
    """The two classes of a single column of outputs, with the one that the column is for second."""
    numbers = {whole_number(text) for text in set(outputs.labels or ())}
    if None not in numbers:
        above_zero = sorted(filter(None, numbers))
        return Classes(list(map(str, above_zero))) if len(above_zero) == len(numbers) == 2 else numbered(2)
    labels = sorted({loose(text): text for text in outputs.labels or ()}.values(), key=loose)
    if len(labels) != 2:
        raise InputError(
            f"{outputs.origin} has one column of outputs, which is two classes, but the labels are "
            f"{first_few(labels, 5)}. Save every class's output, or pass --class-names."
        )
    if tuple(map(loose, labels)) in BINARY or loose((outputs.class_names or [""])[0]) in map(loose, labels):
        return Classes(labels)
    raise InputError(
        f"{outputs.origin} has one column of outputs, which may be for {labels[0]!r} or for {labels[1]!r}. "
        "Pass --class-names FILE, with the class that the column is for second."
    )


def _has_worded_labels(outputs: Outputs) -> bool:
    return any(whole_number(text) is None for text in set(outputs.labels or ()))


def _classes_of(outputs: Outputs, count: int) -> Classes:
    """The `count` classes of a file for which the user lists none."""
    if outputs.class_names and (len(outputs.class_names) == 2 or not is_single(outputs.values)):
        return Classes(outputs.class_names)
    if is_single(outputs.values):
        return _binary_classes(outputs)
    return imagenet() if count == 1000 and _has_worded_labels(outputs) else numbered(count)


def column_order(outputs: Outputs, classes: Classes) -> list[int] | None:
    """The column of each class, where the file's own names put them in another order."""
    # Headings that count, but out of order, name their classes.
    names = outputs.class_names or [str(number) for number in sorted(outputs.file_order or ())]
    find = class_finder(classes)
    if len(names) == 1:
        return [1, 0] if find(names[0]) == [0] or (names[0] == "0" and not find("0")) else None
    if len(names) != len(classes.names) or names in (classes.names, classes.titles):
        return None
    meanings = [find(name) for name in names]
    moved = [column for column, meant in enumerate(meanings) if meant and column not in meant]
    one_to_one = sorted(meanings) == [[index] for index in range(len(names))]
    # Two long lists may spell a few classes alike by accident.
    if len(moved) <= (0 if one_to_one else len(names) // 100):
        return None
    if not one_to_one:
        lost = next((name for name, meant in zip(names, meanings, strict=True) if len(meant) != 1), names[0])
        raise InputError(
            f"{outputs.origin} has {names[moved[0]]!r} in another place than the list of classes does, and "
            f"its {lost!r} matches no one class. Give the classes the same names in both."
        )
    return np.argsort(np.ravel(meanings)).tolist()


def _check_numbered_labels(outputs: Outputs, run: Run, file_order: list[int] | None) -> None:
    """Ask what labels that are numbers mean, if another reading of them gives a clearly higher accuracy.

    Accuracy never decides that, as a model may be wrong in that very way.
    """
    numbers = {text: whole_number(text) for text in set(outputs.labels or ())}
    if None in numbers.values():
        return
    written = np.array([numbers[text] for text in outputs.labels or ()])
    count = len(run.classes.names)
    right = run.guesses == run.labels
    readings = {AS_INDICES: np.arange(count), AS_COLUMNS: file_order}
    for meaning, classes in readings.items() if 0 <= written.min() <= written.max() < count else ():
        right_then = right if classes is None else run.guesses == np.take(classes, written)
        # A sign test, or a model that is no better than chance would be asked about half of the time.
        if right_then.sum() - right.sum() > 2 * np.sqrt(np.sum(right_then != right)):
            raise InputError(
                f"{outputs.label_origin}: top-1 accuracy is {right.mean():.1%}, but {right_then.mean():.1%} "
                f"if the labels count {meaning}"
            )
    # Labels from 1 that lack the last class fit the range too.
    if run.labels.min() > 0 and (from_one := np.mean(run.guesses == run.labels - 1)) > right.mean():
        raise InputError(
            f"{outputs.label_origin}: no label is 0, and accuracy is {from_one:.1%} if they count from 1, "
            f"against {right.mean():.1%}. Pass --label-base 1, or --label-base 0."
        )


def say_read(outputs: Outputs, kind: str, classes: int, ending: str = "") -> None:
    """Log what a file of outputs was read as. Its further columns are told once they have their roles."""
    columns = main_columns_text(outputs.schema)
    columns = columns and f"\n  {columns[0].upper()}{columns[1:]}."
    summary = f"{len(outputs.values):,} rows of {kind} for {classes:,} classes"
    log.info("Read %s: %s%s.%s", outputs.origin, summary, ending, columns)


def _checked_labels(outputs: Outputs) -> list[str]:
    """The labels, after a check that every row has one, and that no two rows have one name."""
    origin = outputs.origin
    rows = len(outputs.values)
    if outputs.labels is None:
        column = "" if str(origin).endswith(".npy") else ", or name their column or array with --label-column"
        others = f" It has {first_few(list(outputs.meta), 8)}." if outputs.meta else ""
        others += TRANSPOSED if outputs.values.shape[1:] > (rows,) else ""
        raise InputError(f"{origin} has no labels. Pass --labels FILE{column}.{others}{folder_hint(outputs)}")
    for what, items in (("labels", outputs.labels), ("names", outputs.names)):
        if items is not None and len(items) != rows:
            advice = TRANSPOSED if outputs.values.shape[1:] == (len(items),) else ""
            raise InputError(
                f"{outputs.label_origin} has {len(items):,} {what} for the {rows:,} rows of {origin}.{advice}"
            )
    if "" in outputs.labels:
        where = outputs.where_label(outputs.labels.index(""))
        raise InputError(f"{where} has no label. Every row must be an example with one.")
    if outputs.names and len(set(outputs.names)) < rows:
        name, times = Counter(outputs.names).most_common(1)[0]
        raise InputError(
            f"{origin}: {times} rows are named {name!r}. Each needs its own name: "
            "pass --name-column with a column that gives one, or --name-column none."
        )
    return outputs.labels


def _label_hint(outputs: Outputs, listed: Classes | None) -> str:
    """Advice for a label that is no class. `listed` are the classes, if the user or the file names them."""
    if listed:
        hint = f" The classes are {first_few(listed.titles, 8)}. If it stands for none, pass --unknown."
        hint += TRANSPOSED if len(outputs.values) < len(listed.names) else ""
    else:
        hint = " Pass --class-names FILE, with a name for each column in order." * _has_worded_labels(outputs)
    if label := headings_with(outputs.schema, Role.LABEL):
        hint += f" If {label[0]!r} is not the label, pass --label-column.{folder_hint(outputs)}"
    return hint


def dataset_of(outputs: Outputs, source: Source, classes: Classes | None) -> Run:
    """Check that the outputs, their labels and any listed `classes` agree, and make a run of them.

    Rows of no known class get negative labels.
    """
    every_text = _checked_labels(outputs) if outputs.values.ndim else []
    logits, kind = as_logits(outputs, source.kind)
    codes = unknown_codes(every_text, source.unknown_labels)
    rows = known_rows(codes, outputs.origin)
    texts = [every_text[row] for row in rows]
    where_label = outputs.where_label
    outputs = outputs._replace(labels=texts)
    count = logits.shape[1]
    are_listed = classes or outputs.class_names
    classes = classes or _classes_of(outputs, count)
    if len(classes.names) != count:
        raise InputError(
            f"There are {len(classes.names):,} class names, {classes.names[0]!r} to {classes.names[-1]!r}, "
            f"for the {count:,} columns of {outputs.origin}."
        )
    file_order = outputs.file_order
    if order := column_order(outputs, classes):
        logits = logits.take(order, axis=1)
        file_order = (
            None if is_single(outputs.values) else np.argsort(order)[file_order or slice(None)].tolist()
        )
    hint = _label_hint(outputs, classes if are_listed else None)
    # Both files may have a column of names under one heading.
    schema = (*outputs.schema, *(outputs.label_file.schema if outputs.label_file else ()))
    run = Run(
        logits=logits,
        labels=merged(
            codes, to_indices(texts, classes, lambda at: where_label(rows[at]), source.label_base, hint)
        ),
        classes=classes,
        names=outputs.names,
        meta=dict(outputs.meta),
        schema=tuple(dict.fromkeys(schema)),
    )
    known = run.take(rows) if codes.any() else run
    if source.label_base is None:
        _check_numbered_labels(outputs, known, file_order)
    check_guessed_label(outputs, known)
    say_read(outputs, kind, count, f", top-1 accuracy {known.top1:.1%}")
    return run


def classes_to_test(outputs: Outputs, calibrated: Classes) -> Classes | None:
    """The `calibrated` classes, for a test set to be read in; or None if its file names others."""
    unnamed = is_single(outputs.values) or calibrated == numbered(len(calibrated.names))
    return calibrated if unnamed or {*(outputs.class_names or ())} <= {*calibrated.names} else None


def _joined_columns(calibration: Run, test: Run) -> dict[str, list[str]]:
    """The further columns of both sets, whatever their letter case. One that a set lacks is blank there."""

    def cells(part: Run, heading: str) -> list[str]:
        own = find_heading(part.meta, heading)
        return [""] * part.count if own is None else part.meta[own]

    headings = [
        *calibration.meta,
        *(name for name in test.meta if find_heading(calibration.meta, name) is None),
    ]
    return {heading: cells(calibration, heading) + cells(test, heading) for heading in headings}


def _joined_unknown(calibration: Run | None, test: Run | None) -> Run | None:
    """The examples of no known class from both sets, either of which may lack them."""
    if calibration and test:
        return join_parts(calibration, test)
    alone = calibration or test
    return alone and replace(alone, is_test=np.full(alone.count, test is not None))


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
    looks = [part.looks for part in (calibration, test) if part.looks is not None]
    return replace(
        calibration,
        logits=np.concatenate([calibration.logits, test.logits]),
        labels=np.concatenate([calibration.labels, test.labels]),
        names=names,
        images=calibration.images and test.images and calibration.images + test.images,
        digests=calibration.digests and test.digests and calibration.digests + test.digests,
        looks=np.concatenate(looks) if len(looks) == 2 else None,
        places=None,
        is_test=np.arange(calibration.count + test.count) >= calibration.count,
        meta=_joined_columns(calibration, test),
        unknown=_joined_unknown(calibration.unknown_run, test.unknown_run),
    )
