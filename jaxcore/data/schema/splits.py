"""Names of splits, and columns that say which rows trained the model."""

import re

import numpy as np
from jaxtyping import Bool

from jaxcore.columns import MISSING, Column
from jaxcore.data.schema.headings import words_of

TRAINING = {"train", "training", "trainval", "trn"}
# Held-out parts, in the order in which they are used.
STAGES = (
    {"calib", "calibration"},
    {"val", "valid", "validation", "dev"},
    {"eval", "evaluation"},
    {"test", "testing", "holdout", "heldout"},
)
HELD_OUT = set().union(*STAGES)
SPLIT_WORDS = {"split", "set", "subset", "dataset", "part", "partition", "phase", "stage", "usage", "fold"}
NEGATIONS = {"no", "not", "non"}
YES = {"1", "true", "yes", "y"}
NO = {"0", "false", "no", "n"}


def _words(text: str) -> list[str]:
    """Its words besides numbers, with "held out" as one."""
    return [word for word in words_of(re.sub(r"(?i)(hold|held)[\W_]out", r"\1out", text)) if word.isalpha()]


def _values(column: Column) -> set[str]:
    return {value for value in column.values if value.casefold() not in MISSING}


def _last_word(words: list[str]) -> str:
    """The word that names a split, if any does: the last, but for an ending such as "set"."""
    return re.sub(r"(set|data|images|split)$", "", "".join(words[-1:])) or "".join(words[-2:-1])


def split_named(text: str) -> str | None:
    """The split that a text names, "training" or "held out"; or None if it names none.

    >>> [split_named(text) for text in ("seg_train", "PublicTest", "val2017", "not train", "train station")]
    ['training', 'held out', 'held out', 'held out', None]
    """
    words = _words(text)
    last = _last_word(words)
    if last in TRAINING or words[-2:] == ["train", "val"]:
        return "held out" if NEGATIONS.intersection(words) else "training"
    return "held out" if last in HELD_OUT else None


def stage_of(text: str) -> int:
    """How late the split of this name is used, from 1 for calibration; or 0 unless it is one of `STAGES`.

    >>> [stage_of(text) for text in ("train", "calib", "Validation Set", "seg_test")]
    [0, 1, 2, 4]
    """
    last = _last_word(_words(text)) if split_named(text) == "held out" else ""
    return next((stage for stage, names in enumerate(STAGES, 1) if last in names), 0)


def names_only_splits(heading: str, column: Column) -> bool:
    """Whether every value is the name of a split. If they all say "train", the heading must agree."""
    splits = set(map(split_named, _values(column)))
    if not splits or None in splits:
        return False
    return "held out" in splits or bool(SPLIT_WORDS.intersection(_words(heading)))


def _is_yes_or_no(column: Column) -> bool:
    return set(map(str.casefold, _values(column))) <= YES | NO


def can_be_split(column: Column) -> bool:
    """Whether its values can tell training rows from others: they are yes or no, or some name a split."""
    return _is_yes_or_no(column) or any(map(split_named, column.values))


def hints_at_split(heading: str, column: Column) -> bool:
    """Whether the heading suggests a split: is_train over yes and no, or split over any other values."""
    return bool(set(_words(heading)) & (TRAINING | HELD_OUT if _is_yes_or_no(column) else SPLIT_WORDS))


def marked_for_training(heading: str, column: Column) -> Bool[np.ndarray, " n"]:
    """The training rows of a split. Yes marks them, or no under a heading such as is_valid or not_train."""
    if _is_yes_or_no(column):
        words = set(_words(heading))
        marks = NO if bool(words & HELD_OUT) != bool(words & NEGATIONS) else YES
        return np.array([value.casefold() in marks for value in column.values])[column.codes]
    return np.array([split_named(value) == "training" for value in column.values])[column.codes]
