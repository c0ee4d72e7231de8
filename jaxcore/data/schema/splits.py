"""Columns that say which rows trained the model."""

import re

import numpy as np
from jaxtyping import Bool

from jaxcore.columns import BLANK, Column
from jaxcore.data.schema.headings import words_of

TRAINING = {"train", "training", "trainval", "trn"}
HELD_OUT = {
    "val",
    "valid",
    "validation",
    "test",
    "testing",
    "eval",
    "evaluation",
    "dev",
    "holdout",
    "heldout",
}
HELD_OUT |= {"calib", "calibration"}
SPLIT_HEADINGS = {"split", "set", "subset", "dataset", "part", "partition", "phase", "stage", "usage", "fold"}
YES, NO = {"1", "true", "yes", "y"}, {"0", "false", "no", "n"}


def split_named(text: str) -> str | None:
    """ "training" or "held out" if the text is the name of a split, and otherwise None.

    >>> [split_named(text) for text in ("seg_train", "PublicTest", "val2017", "not train", "train station")]
    ['training', 'held out', 'held out', 'held out', None]
    """
    words = [
        word for word in words_of(re.sub(r"(?i)(hold|held)[\W_]out", r"\1out", text)) if not word.isdecimal()
    ]
    last = re.sub(r"(set|data|images|split)$", "", "".join(words[-1:])) or "".join(words[-2:-1])
    if last in TRAINING or words[-2:] == ["train", "val"]:
        return "held out" if {"no", "not", "non"} & set(words) else "training"
    return "held out" if last in HELD_OUT else None


def names_only_splits(heading: str, column: Column) -> bool:
    """Whether every value is the name of a split. If they all say "train", the heading must agree."""
    named = {split_named(value) for value in column.values if value != BLANK}
    if not named or None in named:
        return False
    return "held out" in named or bool(SPLIT_HEADINGS.intersection(words_of(heading)))


def is_yes_or_no(column: Column) -> bool:
    return {value.casefold() for value in column.values if value != BLANK} <= YES | NO


def hints_at_split(heading: str, column: Column) -> bool:
    """Whether the heading is that of a split, such as is_train over yes and no, or split over other values."""
    return bool(set(words_of(heading)) & (TRAINING | HELD_OUT if is_yes_or_no(column) else SPLIT_HEADINGS))


def marked_for_training(heading: str, column: Column) -> Bool[np.ndarray, " n"]:
    """The training rows of a split. Yes marks them, unless the heading names a held-out part, as is_valid does."""
    if is_yes_or_no(column):
        mark = NO if HELD_OUT.intersection(words_of(heading)) else YES
        return np.array([value.casefold() in mark for value in column.values])[column.codes]
    return np.array([split_named(value) == "training" for value in column.values])[column.codes]
