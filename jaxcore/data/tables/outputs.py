"""Any classifier's outputs as a dataset: logits or probabilities, with labels, names and classes."""

import logging
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from jaxtyping import Float32, Int

from jaxcore.arrays import as_matrix, checked_logits, logits_from_probabilities, looks_like_probabilities
from jaxcore.data.classes import Classes, imagenet, numbered, to_indices
from jaxcore.data.images.sources import is_image_name, name_matcher
from jaxcore.data.run import Run
from jaxcore.data.source import Source
from jaxcore.data.tables.array_files import READERS, Outputs, as_texts, read_arrays
from jaxcore.data.tables.class_names import read_class_names
from jaxcore.data.tables.csv_outputs import read_csv_outputs
from jaxcore.data.tables.label_files import read_label_list
from jaxcore.data.tables.text import whole_number
from jaxcore.errors import InputError, check_choice

log = logging.getLogger(__name__)
TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
KINDS = ("auto", "logits", "probabilities")


def is_outputs_file(path: Path) -> bool:
    return path.suffix.lower() in (*READERS, *TEXT_SUFFIXES) and not path.is_dir()


def read_outputs(path: Path, find_label: bool = False) -> Outputs:
    return read_arrays(path) if path.suffix.lower() in READERS else read_csv_outputs(path, find_label)


def as_logits(outputs: Outputs, origin: object, kind: str = "auto") -> Float32[np.ndarray, "n k"]:
    """Probabilities are recognized, and what might be either is refused."""
    check_choice("kind", kind, KINDS)
    try:
        values = as_matrix(outputs.values)
        if not len(values):
            raise InputError("there are no rows.")
        if outputs.lines and not (sound := (values < np.inf).all(axis=1)).all():
            raise InputError(f"line {outputs.lines[sound.argmin()]} holds NaN or infinity.")
        if kind == "auto" and looks_like_probabilities(values):
            log.info("%s: every row sums to 1, so the values are read as probabilities.", origin)
            kind = "probabilities"
        elif kind == "auto" and values[0].min() >= 0 and values.min() >= 0:
            sums = values.sum(axis=1)
            if values.max() <= 1 or any(np.isclose(np.median(sums), total, rtol=0.03) for total in (1, 100)):
                row = int(np.abs(sums - 1).argmax())
                place = f"line {outputs.lines[row]}" if outputs.lines else f"row {row}"
                raise InputError(
                    f"the values look like probabilities, but {place} sums to {sums[row]:.4g}. "
                    "Pass --kind probabilities to normalize them, or --kind logits."
                )
        logits = logits_from_probabilities(values) if kind == "probabilities" else checked_logits(values)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from error
    return logits.astype(np.float32, copy=False)


def _check_base(logits: Float32[np.ndarray, "n k"], labels: Int[np.ndarray, " n"], origin: object) -> None:
    """Labels from 1 that lack the last class fit the range, but the model's answers give them away."""
    if labels.min() == 0:
        return
    guesses = logits.argmax(axis=1)
    right, shifted = np.mean(guesses == labels), np.mean(guesses == labels - 1)
    if shifted > right:
        raise InputError(
            f"{origin}: no label is 0, and accuracy is {shifted:.1%} if they count from 1, "
            f"against {right:.1%}. Pass --label-base 1, or --label-base 0."
        )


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
    logits = as_logits(outputs, origin, kind)
    rows, count = logits.shape
    if outputs.labels is None:
        raise InputError(
            f"{origin} has no labels. Name a column 'label' or an array 'labels', or pass --labels FILE."
        )
    texts, label_origin, lines = outputs.labels, label_origin or origin, label_lines or outputs.lines
    for what, items in (("labels", texts), ("names", outputs.names)):
        if items is not None and len(items) != rows:
            raise InputError(f"{label_origin} has {len(items):,} {what} for the {rows:,} rows of {origin}.")
    if outputs.names and (repeated := Counter(outputs.names).most_common(1)[0])[1] > 1:
        raise InputError(f"{origin}: {repeated[1]} rows are named {repeated[0]!r}. Each needs its own name.")
    numeric = all(whole_number(text) is not None for text in set(texts))
    if classes is None and outputs.class_names:
        classes = Classes(outputs.class_names)
    hint = "" if classes or numeric else " Pass --class-names FILE, with a name for each column in order."
    classes = classes or (imagenet() if count == 1000 and not numeric else numbered(count))
    if len(classes.names) != count:
        raise InputError(
            f"There are {len(classes.names):,} class names, {classes.names[0]!r} to {classes.names[-1]!r}, "
            f"for the {count:,} columns of {origin}."
        )
    labels = to_indices(
        texts,
        classes,
        lambda i: f"{label_origin}, " + (f"line {lines[i]}" if lines else f"row {i}"),
        base,
        hint,
    )
    if numeric and base is None:
        _check_base(logits, labels, label_origin)
    return Run(logits=logits, labels=labels, classes=classes, names=outputs.names)


def _with_labels(outputs: Outputs, path: Path) -> tuple[Outputs, list[int] | None]:
    """Labels go with rows by name where both have names, and otherwise in order."""
    if path.suffix.lower() == ".npy":
        return outputs._replace(labels=as_texts(str(path), read_arrays(path).values)), None
    entries = read_label_list(path, len(outputs.values))
    names = [entry.name for entry in entries]
    if outputs.names and all(names) and outputs.names != names:
        match, by_name = name_matcher(names), {entry.name: entry for entry in entries}
        found = [match(name) for name in outputs.names]
        if len(by_name) < len(entries):
            raise InputError(f"{path} names {Counter(names).most_common(1)[0][0]} more than once.")
        if lost := [name for name, matches in zip(outputs.names, found, strict=True) if len(matches) != 1]:
            raise InputError(f"{path} must have one label for {lost[0]}.")
        entries = [by_name[matches[0]] for matches in found]
    named = all(names) and (is_image_name(names[0]) or len(set(names)) == len(names))
    labelled = outputs._replace(
        labels=[entry.label for entry in entries], names=outputs.names or (names if named else None)
    )
    return labelled, [entry.line for entry in entries]


def _read_one(path: Path, labels: Path | None, source: Source) -> Run:
    outputs, lines = read_outputs(path, find_label=labels is None), None
    if labels is not None:
        outputs, lines = _with_labels(outputs, labels)
    named = imagenet() if source.classes == "imagenet" else None
    classes = read_class_names(source.class_names) if source.class_names else named
    return dataset_of(outputs, path, source.kind, source.label_base, classes, labels, lines)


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
    return replace(
        calibration,
        logits=np.concatenate([calibration.logits, test.logits]),
        labels=np.concatenate([calibration.labels, test.labels]),
        names=names,
        images=calibration.images and test.images and calibration.images + test.images,
        digests=calibration.digests and test.digests and calibration.digests + test.digests,
        is_test=np.arange(len(calibration.labels) + len(test.labels)) >= len(calibration.labels),
    )


def read_dataset(source: Source) -> Run:
    dataset = _read_one(source.path, source.labels, source)
    if source.test is not None:
        dataset = join_parts(dataset, _read_one(source.test, source.test_labels, source))
    return replace(dataset, about={"title": source.path.stem})


def read_new_outputs(
    source: Source, titles: list[str]
) -> tuple[list[str] | None, Float32[np.ndarray, "n k"]]:
    """Unlabelled rows for a saved predictor: their names, and their logits in the order of its classes."""
    outputs = read_outputs(source.path)
    logits, given = as_logits(outputs, source.path, source.kind), outputs.class_names
    if given and given != titles and sorted(given) == sorted(titles):
        logits = logits[:, [given.index(title) for title in titles]]
    return outputs.names, logits
