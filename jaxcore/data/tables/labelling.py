"""Which class each column of outputs is, and which each label means."""

import logging
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float32, Int

from jaxcore.data.classes import Classes, Where, class_finder, imagenet, loose, numbered, to_indices
from jaxcore.data.tables.array_files import Outputs
from jaxcore.data.tables.text import whole_number
from jaxcore.data.tables.values import is_single
from jaxcore.errors import InputError, first_few

log = logging.getLogger(__name__)
# Pairs whose second is the class that a binary model's one output is for.
BINARY = (("false", "true"), ("no", "yes"), ("negative", "positive"), ("neg", "pos"))


def _binary_classes(outputs: Outputs, origin: object) -> Classes:
    """Two classes, of which the second is the one that the single column is for."""
    labels = sorted({loose(text): text for text in outputs.labels or ()}.values(), key=loose)
    numbers = {whole_number(text) for text in outputs.labels or ()}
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


def classes_of(outputs: Outputs, count: int, origin: object) -> Classes:
    """The classes where the user lists none."""
    if is_single(outputs.values) and len(outputs.class_names or ()) != 2:
        return _binary_classes(outputs, origin)
    if outputs.class_names:
        return Classes(outputs.class_names)
    worded = any(whole_number(text) is None for text in set(outputs.labels or ()))
    return imagenet() if count == 1000 and worded else numbered(count)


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


def label_indices(
    texts: Sequence[str],
    logits: Float32[np.ndarray, "n k"],
    classes: Classes,
    in_file: list[int] | None,
    base: int | None,
    where: Where,
    hint: str,
) -> Int[np.ndarray, " n"]:
    """A number may be a class's name, its index, or its column in the file. Accuracy tells which."""
    labels, guesses = to_indices(texts, classes, where, base, hint), logits.argmax(axis=1)
    numbers = {text: whole_number(text) for text in set(texts)}
    if None in numbers.values():
        return labels
    written, right = np.array([numbers[text] for text in texts]) - (base or 0), np.mean(guesses == labels)
    readings = {"indices": np.arange(logits.shape[1]), "places among the file's columns": in_file}
    for meaning, table in readings.items() if 0 <= written.min() <= written.max() < logits.shape[1] else ():
        if table is not None and (better := np.mean(guesses == np.take(table, written))) > right:
            log.warning(
                "%s: the labels are read as %s, which makes top-1 accuracy %s, against %s otherwise.",
                *(where(0).rpartition(", ")[0], meaning, f"{better:.1%}", f"{right:.1%}"),
            )
            labels, right = np.take(table, written).astype(np.int32), better
    # Labels from 1 that lack the last class fit the range too.
    if base is None and labels.min() > 0 and (shifted := np.mean(guesses == labels - 1)) > right:
        raise InputError(
            f"{where(0).rpartition(', ')[0]}: no label is 0, and accuracy is {shifted:.1%} if they count "
            f"from 1, against {right:.1%}. Pass --label-base 1, or --label-base 0."
        )
    return labels
