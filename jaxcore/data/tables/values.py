"""Whether outputs are logits or probabilities. What might be either is refused."""

import numpy as np
from jaxtyping import Float, Float32

from jaxcore.arrays import as_matrix, as_numbers, checked_logits, logits_from_probabilities
from jaxcore.data.tables.array_files import Outputs
from jaxcore.data.tables.headings import kind_named
from jaxcore.errors import InputError, check_choice

KINDS = ("auto", "logits", "probabilities")
# How far below 0 arithmetic may leave a probability.
ROUNDING = 1e-6


def is_single(values: np.ndarray) -> bool:
    """Whether this is a binary classifier's one number for each example."""
    return values.ndim > 0 and values.shape[1:] in ((), (1,))


def _place(outputs: Outputs, row: np.intp) -> str:
    return f"line {outputs.lines[row]}" if outputs.lines else f"row {row}"


def _kind_of_matrix(outputs: Outputs, values: Float[np.ndarray, "n k"], named: str) -> str:
    lowest = values.min(axis=1)
    signed = lowest < -ROUNDING
    if signed.mean() >= 0.5:
        return "logits"
    sums = values.sum(axis=1)
    if not signed.any() and np.abs(sums - 1).max() <= 0.03:
        return "probabilities"
    usual, unsigned = np.median(sums), values[~signed]
    # Votes, percentages and sums over folds add up alike in every row, and come close to 0.
    shares = np.mean(np.isclose(sums, usual, rtol=0.03)) > 0.9 and lowest.min() < 0.1 * usual
    shares |= np.isclose(usual, (1, 100), rtol=0.03).any()
    counts = (unsigned == np.floor(unsigned)).all()
    if not (named == "probabilities" or shares or counts or unsigned.max() <= 1):
        return "logits"
    if signed.any():
        raise InputError(
            f"the values look like probabilities, but {_place(outputs, lowest.argmin())} holds "
            f"{lowest.min():.4g}. Correct it, or pass --kind logits."
        )
    row = np.abs(sums - 1).argmax()
    raise InputError(
        f"the values look like {'counts' if counts else 'probabilities'}, but {_place(outputs, row)} sums to "
        f"{sums[row]:.4g}. Pass --kind probabilities to normalize them, or --kind logits."
        + " If the columns are not the classes, pass --outputs."
        * (len(outputs.parts.get("outputs", ())) > 1)
    )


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


def _two_columns(column: Float[np.ndarray, " n"], kind: str) -> Float[np.ndarray, "n 2"]:
    if kind == "logits":
        # softmax(0, z) is the sigmoid of z.
        return np.stack([np.zeros_like(column), column], axis=1)
    total = 100 if column.max() > 2 else 1
    return np.stack([total - column, column], axis=1)


def as_logits(outputs: Outputs, origin: object, kind: str = "auto") -> tuple[Float32[np.ndarray, "n k"], str]:
    """The logits, and the kind that the values were read as. One column is the second of two classes."""
    check_choice("kind", kind, KINDS)
    try:
        values = as_numbers("the outputs", outputs.values)
        single = is_single(values)
        values = values.astype(float).reshape(-1, 1) if single else as_matrix(values)
        if not len(values):
            raise InputError("there are no rows.")
        if not values.max() < np.inf:
            row = (values < np.inf).all(axis=1).argmin()
            raise InputError(f"{_place(outputs, row)} holds NaN or infinity.")
        if kind == "auto":
            named = {kind_named(title) for title in outputs.parts.get("outputs", [])}
            hint = named.pop() if len(named) == 1 else "auto"
            kind = _kind_of_column(values[:, 0], hint) if single else _kind_of_matrix(outputs, values, hint)
        values = _two_columns(values[:, 0], kind) if single else values
        if kind == "probabilities":
            logits = logits_from_probabilities(values.clip(0) if -ROUNDING <= values.min() < 0 else values)
        else:
            logits = checked_logits(values)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from error
    return logits.astype(np.float32, order="C", copy=False), kind
