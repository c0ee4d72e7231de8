"""What a classifier's outputs are, by one rule for files and for models. What is in doubt is refused."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from jaxtyping import Bool, Float, Float32, Int

from jaxcore.arrays import MAX_LOGIT, as_matrix, as_numbers, checked_logits, logits_from_probabilities
from jaxcore.data.schema.features import FEWEST_FEATURES, MAY_BE_FEATURES
from jaxcore.data.schema.headings import kind_named
from jaxcore.data.schema.roles import Role, headings_with
from jaxcore.data.tables.contents import MULTI_LABEL, Outputs, row_place
from jaxcore.data.tables.text import whole_number
from jaxcore.errors import InputError
from jaxcore.findings import note

# How far below 0 arithmetic may leave a probability.
ROUNDING = 1e-6
# Standard deviations in McNemar's test. Eight examples gained and none lost just reach it.
CLEARLY = 2.8


def is_single(values: np.ndarray) -> bool:
    """Whether this is a binary classifier's one number for each example."""
    return values.ndim > 0 and values.shape[1:] in ((), (1,))


def _kind_of_matrix(values: Float[np.ndarray, "n k"], named: str, place: Callable[[int], str]) -> str:
    lowest = values.min(axis=1)
    signed = lowest < -ROUNDING
    if signed.mean() >= 0.5:
        return "logits"
    sums = values.sum(axis=1)
    if not signed.any() and np.abs(sums - 1).max() <= 0.03:
        return "probabilities"
    usual = np.median(sums)
    unsigned = values[~signed]
    # Votes, percentages and sums over folds add up alike in every row, and come close to 0.
    shares = np.mean(np.isclose(sums, usual, rtol=0.03)) > 0.9 and lowest.min() < 0.1 * usual
    shares |= np.isclose(usual, (1, 100), rtol=0.03).any()
    counts = (unsigned == np.floor(unsigned)).all()
    if not (named == "probabilities" or shares or counts or unsigned.max() <= 1):
        return "logits"
    if signed.any():
        raise InputError(
            f"the values look like probabilities, but {place(int(lowest.argmin()))} holds "
            f"{lowest.min():.4g}. Correct it, or pass --kind logits."
        )
    row = int(np.abs(sums - 1).argmax())
    doubt = f"the values look like {'counts' if counts else 'probabilities'}, but {place(row)} sums to "
    doubt += f"{sums[row]:.4g}."
    if values.max() <= 1:
        raise InputError(
            f"{doubt} They may be sigmoids. {MULTI_LABEL} If each example has exactly one class, pass "
            "--kind probabilities to normalize them, or --kind logits if they are logits."
        )
    raise InputError(f"{doubt} Pass --kind probabilities to normalize them, or --kind logits.")


def _kind_of_column(column: Float[np.ndarray, " n"], named: str) -> str:
    if np.isin(column, (0, 1)).all():
        raise InputError(
            "the outputs are all 0 or 1, like predicted classes. Save the probabilities behind them, "
            "or pass --kind probabilities."
        )
    outside = (column < -ROUNDING) | (column > 1 + ROUNDING)
    if named == "logits" or ((column < -ROUNDING).any() and outside.mean() > 0.2):
        return "logits"
    if outside.any():
        raise InputError(
            f"one column from {column.min():.4g} to {column.max():.4g} is neither plainly probabilities nor "
            "logits. Pass --kind logits, or --kind probabilities for percentages."
        )
    return "probabilities"


def guess_kind(
    values: Float[np.ndarray, "n width"], named: str = "auto", place: Callable[[int], str] = "row {}".format
) -> str:
    """Whether `values` are "logits" or "probabilities". An `InputError` asks where they could be either.

    `named` is the kind that their heading suggests, and `place` says where a row is, for the message.
    """
    if is_single(values):
        return _kind_of_column(values[:, 0], named)
    return _kind_of_matrix(values, named, place)


def clearly_better(right: Bool[np.ndarray, " n"], other: Bool[np.ndarray, " n"]) -> bool:
    """Whether `right` holds for more of the same examples than `other` does, beyond chance."""
    gained = np.sum(right & ~other)
    lost = np.sum(other & ~right)
    return bool(gained - lost > CLEARLY * np.sqrt(gained + lost))


def check_offset(logits: Float[np.ndarray, "n k"], labels: Int[np.ndarray, " n"], remedy: str) -> None:
    """Refuse `labels` that leave out a first column of `logits`, and advise `remedy`."""
    count = logits.shape[1]
    if labels.min() < 0 or labels.max() > count - 2:
        return
    guesses = logits.argmax(axis=1)
    plain = guesses == labels
    shifted = guesses == labels + 1
    # A model that always gives one class would fit the shifted labels as well.
    constant = labels == np.bincount(labels).argmax()
    if shifted.sum() > 3 * plain.sum() and clearly_better(shifted, plain | constant):
        raise InputError(
            f"the labels are off by one, as when the first of the {count:,} outputs is a background class. "
            f"Top-1 accuracy is {shifted.mean():.1%} if label 0 is output 1, and {plain.mean():.1%} as they "
            f"stand. {remedy}"
        )


def warn_of_second_softmax(logits: Float[np.ndarray, "n k"], origin: object) -> None:
    """Warn if `logits`, which come from `origin`, are probabilities plus a constant in each row."""
    sample = logits[:1000].astype(float)
    # K times the least of those probabilities. It is never negative, and near 0 where the model is sure.
    least = 1 - (sample - sample.min(axis=1, keepdims=True)).sum(axis=1)
    near = min(0.1, len(sample) / 400)  # A few rows must come closer, as they could by chance.
    if least.min() > -near / 2 and np.sum(least < near) >= max(4, len(sample) / 10):
        most = np.e / (np.e + logits.shape[1] - 1)
        note(
            f"{origin}: softmax seems to have been applied twice, so no class can get more than {most:.1%}, "
            "and the model looks far less sure than it is. Take the outputs from before the second softmax.",
            origin,
        )


def _check_one_label_each(labels: Sequence[str], count: int) -> None:
    """Refuse a label such as "rust|scab" that joins other labels, for `count` columns of outputs."""
    distinct = set(labels)
    # With no more labels than columns, "rust|scab" may be a class of its own.
    for label in sorted(distinct) if len(distinct) > count > 1 else ():
        parts = {part.strip("[]'\" ") for part in re.split(r"[|;,+]|(?<=\d) (?=\d)", label)}
        if len(parts) > 1 and parts <= {other.strip("[]'\" ") for other in distinct}:
            raise InputError(f"the label {label!r} names several classes. {MULTI_LABEL}")


def _two_columns(column: Float[np.ndarray, " n"], kind: str) -> Float[np.ndarray, "n 2"]:
    """A binary model's one output as those of both classes."""
    if kind == "logits":
        # softmax(0, z) is the sigmoid of z.
        return np.stack([np.zeros_like(column), column], axis=1)
    total = 100 if column.max() > 2 else 1
    return np.stack([total - column, column], axis=1)


def _checked_values(outputs: Outputs) -> Float[np.ndarray, "n width"]:
    """The outputs as a matrix with a row for each example, and without NaN or +∞."""
    values = as_numbers("the outputs", outputs.values)
    values = values.astype(float).reshape(-1, 1) if is_single(values) else as_matrix(values)
    if not len(values):
        raise InputError("there are no rows.")
    if not values.max() < np.inf:
        row = int((values < np.inf).all(axis=1).argmin())
        raise InputError(f"{row_place(outputs.lines, row)} holds NaN or infinity.")
    _check_one_label_each(outputs.labels or [], values.shape[1])
    return values


def _kind_of(outputs: Outputs, values: Float[np.ndarray, "n width"]) -> str:
    """The kind of a file's `values`, where their headings break a tie."""
    headings = headings_with(outputs.schema, Role.OUTPUT)
    kinds = set(map(kind_named, headings))
    named = kinds.pop() if len(kinds) == 1 else "auto"
    try:
        return guess_kind(values, named, partial(row_place, outputs.lines))
    except InputError as doubt:
        advice = " If the columns are not the classes, pass --outputs." if headings[1:] else ""
        advice += MAY_BE_FEATURES if values.shape[1] >= FEWEST_FEATURES else ""
        raise InputError(f"{doubt}{advice}") from None


def _check_background(outputs: Outputs, logits: Float[np.ndarray, "n k"]) -> None:
    """Refuse a first column that the labels leave out, where they are indices of columns without names."""
    labels = outputs.labels or []
    numbers = {label: whole_number(label) for label in set(labels)}
    are_indices = all(number is not None and 0 <= number < logits.shape[1] for number in numbers.values())
    if are_indices and len(labels) == len(logits) and not outputs.class_names:
        remedy = "Save the outputs without that column, as in outputs[:, 1:], or add 1 to each label."
        check_offset(logits, np.array([numbers[label] for label in labels]), remedy)


def _checked_features(
    outputs: Outputs, values: Float[np.ndarray, "n width"]
) -> Float32[np.ndarray, "n width"]:
    if not (finite := (np.abs(values) <= MAX_LOGIT).all(axis=1)).all():
        raise InputError(f"{row_place(outputs.lines, int(finite.argmin()))} holds infinity, or a huge value.")
    return values.astype(np.float32, order="C", copy=False)


def as_logits(outputs: Outputs, kind: str) -> tuple[Float32[np.ndarray, "n k"], str]:
    """The logits of `outputs`, and the kind that they were read as. One column is the second of two classes.

    `kind` is what the user says the values are, or "auto". Features stay as they are.
    """
    try:
        values = _checked_values(outputs)
        if kind == "features":
            return _checked_features(outputs, values), kind
        kind = _kind_of(outputs, values) if kind == "auto" else kind
        values = _two_columns(values[:, 0], kind) if is_single(values) else values
        if kind == "probabilities":
            logits = logits_from_probabilities(values.clip(0) if -ROUNDING <= values.min() < 0 else values)
        else:
            logits = checked_logits(values)
        _check_background(outputs, logits)
    except InputError as error:
        raise InputError(f"{outputs.origin}: {error}") from error
    warn_of_second_softmax(logits, outputs.origin)
    return logits.astype(np.float32, order="C", copy=False), kind
