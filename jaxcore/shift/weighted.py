"""Conformal p-values under a shift whose likelihood ratio is known."""

from typing import Any

import numpy as np
from jaxtyping import Float

from jaxcore.arrays import as_numbers
from jaxcore.errors import InputError


def _checked(what: str, values: Any, weights: Any) -> tuple[np.ndarray, np.ndarray]:
    scores = as_numbers(f"{what} scores", values)
    weights = as_numbers(f"{what} weights", weights).astype(np.float64)
    if np.isnan(scores).any():
        raise InputError(f"The {what} scores hold NaN.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"The {what} weights must be finite, and none negative.")
    return scores, weights


def weighted_p_values(
    calibration_scores: Any, new_scores: Any, calibration_weights: Any, new_weights: Any
) -> Float[np.ndarray, "m *k"]:
    """(Σ w_i·[α_i ≥ α] + w) / (Σ w_i + w), for every new score α (Tibshirani et al. 2019).

    `calibration_scores` are those of the n true labels, each with one of `calibration_weights`, and
    `new_scores` are (m, k) or (m,). A weight is the new density over the old at that example, up to one
    factor for all. `new_weights` has one for each row, (m,); or, where the weight depends on the label, (m,
    k) or (1, k).

    >>> weighted_p_values([0.1, 0.5, 0.9], [[0.5, 1.0]], [1, 1, 4], [2]).tolist()
    [[0.875, 0.25]]
    """
    known, weights = _checked("calibration", calibration_scores, calibration_weights)
    new, new_weights = _checked("new", new_scores, new_weights)
    if known.ndim != 1 or weights.shape != known.shape:
        raise InputError(
            "Give one score, the true label's, and one weight for each calibration example, "
            f"not shapes {known.shape} and {weights.shape}."
        )
    if new.ndim not in (1, 2) or new_weights.shape not in (new.shape[:1], new.shape, (1, *new.shape[1:])):
        raise InputError(
            f"New weights of shape {new_weights.shape} do not fit new scores of shape {new.shape}: "
            "give (m,) for the rows, (1, k) for the labels, or (m, k)."
        )
    if not weights.any():
        raise InputError("No calibration example has a weight above zero.")
    # Equal weights become exactly 1, so that they give the plain p-values to the last bit.
    new_weights = (new_weights[:, None] if new_weights.ndim < new.ndim else new_weights) / weights.max()
    weights = weights / weights.max()
    order = np.argsort(known)
    at_least = np.append(weights[order][::-1].cumsum()[::-1], 0)
    return (at_least[np.searchsorted(known[order], new)] + new_weights) / (at_least[0] + new_weights)
