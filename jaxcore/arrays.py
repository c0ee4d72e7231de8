"""Checks of the arrays that users pass in."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxcore.errors import InputError

MAX_CLASSES = 50_000
MAX_EXAMPLES = 2_000_000
# Below the log of the smallest float64, so a probability of zero ranks under every other.
ZERO_LOGIT = -1000.0
# Differences of logits must stay finite in float32.
MAX_LOGIT = 1e30


def checked_temperature(value: Any) -> float:
    array = as_numbers("temperature", value)
    if array.size != 1 or not 0 < array.item() < np.inf:
        raise InputError(f"temperature must be one positive, finite number, not {value!r}.")
    return float(array.item())


def as_numbers(what: str, values: Any) -> np.ndarray:
    """A NumPy view of a list, or of a NumPy, JAX or PyTorch array. One on a GPU is copied."""
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        values = [as_numbers(what, row) for row in values]
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        # NumPy has no bfloat16.
        values = (values.float() if "bfloat16" in str(values.dtype) else values).numpy()
    try:
        array = np.asarray(values)
    except ValueError as error:
        lengths = [np.size(row) for row in values]
        row = np.not_equal(lengths, lengths[0]).argmax()
        raise InputError(
            f"{what}: row {row} has {lengths[row]} values, but row 0 has {lengths[0]}."
        ) from error
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32)
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"{what} must be numbers, not {'text' if array.dtype.kind in 'SU' else array.dtype}."
        )
    return array


def check_shape(shape: tuple[int, ...], what: str = "logits") -> None:
    if len(shape) != 2 or shape[1] < 2:
        hint = f" One example has shape (1, {shape[0]})." if len(shape) == 1 and shape[0] > 1 else ""
        raise InputError(
            f"{what} must have a row per example and 2 or more columns, not shape {shape}.{hint}"
        )
    if shape[0] > MAX_EXAMPLES or shape[1] > MAX_CLASSES:
        raise InputError(
            f"{what} of shape {shape} are past the limit of {MAX_EXAMPLES:,} examples "
            f"and {MAX_CLASSES:,} classes."
        )


def as_matrix(values: Any, what: str = "logits") -> Float[np.ndarray, "n k"]:
    """An (n, k) array of floats. Only the type and shape are checked, which takes no pass over the values."""
    array = as_numbers(what, values)
    check_shape(array.shape, what)
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float32)


def checked_logits(values: Any, first_row: int = 0) -> Float[np.ndarray, "n k"]:
    """Finite logits. Minus infinity, the log of zero, goes far below the rest of its row."""
    logits = as_matrix(values)
    # One pass clears nearly any input: NaN, infinity or a huge value shows in the sum of the squares.
    if float(np.einsum("nk,nk->", logits, logits)) <= MAX_LOGIT**2:
        return logits
    zero = logits < -MAX_LOGIT
    for bad, cause in (
        (np.isnan(logits).any(axis=1), "holds NaN"),
        ((logits > MAX_LOGIT).any(axis=1), f"holds infinity, or a value above {MAX_LOGIT:g}"),
        (zero.all(axis=1), "has no finite value"),
    ):
        if bad.any():
            raise InputError(f"logits: row {first_row + bad.argmax()} {cause}.")
    lowest = np.where(zero, np.inf, logits).min(axis=1, keepdims=True)
    return np.where(zero, lowest + ZERO_LOGIT, logits)


def checked_labels(values: Any, rows: int, classes: int, names: Sequence[str] = ()) -> Int[np.ndarray, " n"]:
    """Class indices, from indices or `names`. Any other label is refused, as JAX would silently clamp it."""
    if names and np.ndim(values) == 1 and isinstance(next(iter(values), 0), str):
        # A name that two classes share names neither.
        uses = Counter(names)
        index = {name: y for y, name in enumerate(names) if uses[name] == 1}
        texts = list(values)
        values = [index.get(text, -1) for text in texts]
        if -1 in values:
            row = values.index(-1)
            raise InputError(
                f"labels must be numbers, or name one of class_names: row {row} is '{texts[row]}'."
            )
    labels = as_numbers("labels", values)
    if labels.ndim != 1:
        raise InputError(f"labels must be one integer a row, not shape {labels.shape}.")
    if len(labels) != rows:
        raise InputError(
            f"There are {len(labels):,} labels for {rows:,} rows of logits: "
            f"row {min(rows, len(labels))} has no partner."
        )
    bad = ~((labels >= 0) & (labels < classes) & (labels == np.floor(labels)))
    if bad.any():
        row = bad.argmax()
        raise InputError(f"labels: row {row} is {labels[row]}, but the classes are 0 to {classes - 1}.")
    return labels.astype(np.int32)


def true_ranks(logits: Float[np.ndarray, "n k"], labels: Int[np.ndarray, " n"]) -> Int[np.ndarray, " n"]:
    """Each true label's rank among its row's logits, from 1. Ties go to the lower class index."""
    true = np.take_along_axis(logits, labels[:, None], axis=1)
    earlier = np.arange(logits.shape[1], dtype=np.int32) < labels[:, None]
    return ((logits > true) | (earlier & (logits == true))).sum(axis=1, dtype=np.int32) + 1


def logits_from_probabilities(values: Any) -> Float[np.ndarray, "n k"]:
    """The logarithms of `values`, (n, k) probabilities. An exact zero becomes a logit far below the rest.

    >>> logits_from_probabilities([[1, 0, 0]]).tolist()
    [[0.0, -1000.0, -1000.0]]
    """
    probabilities = as_matrix(values, "probabilities")
    good = (
        (probabilities >= 0).all(axis=1) & np.isfinite(probabilities).all(axis=1) & probabilities.any(axis=1)
    )
    if not good.all():
        raise InputError(f"probabilities: row {good.argmin()} is all zero, or holds a negative value or NaN.")
    return np.log(probabilities, out=np.full_like(probabilities, ZERO_LOGIT), where=probabilities > 0)


def looks_like_probabilities(values: Float[Any, "n k"]) -> bool:
    """Whether the rows are non-negative and sum to 1, give or take the rounding of a text file."""
    return values.size > 0 and all(
        part.min() >= 0 and np.abs(part.sum(axis=1) - 1).max() <= 0.03 for part in (values[:1], values)
    )


def refuse_probabilities(logits: Float[Any, "n k"]) -> None:
    """Raise if the logits look like probabilities, which would give wrong sets and figures.

    A few typed rows of 0, ½ and 1 pass, and so do one or two rows that sum to about 1, as they may by chance.
    """
    if not looks_like_probabilities(logits):
        return
    values = np.asarray(logits)
    by_hand = len(values) < 20 and np.isin(values, (0, 0.5, 1)).all()
    if not by_hand and (len(values) > 2 or np.abs(values.sum(axis=1) - 1).max() < 5e-7):
        raise InputError(
            "These logits look like probabilities: every row sums to 1. If they are, pass "
            "jaxcore.logits_from_probabilities(values). If they are logits, subtract 1, "
            "which changes no result."
        )


def plainly_logits(logits: Float[np.ndarray, "n k"]) -> Float[np.ndarray, "n k"]:
    """Known logits, less 1 if they look like probabilities. That changes no result, and avoids a refusal."""
    return logits - 1 if looks_like_probabilities(logits) else logits
