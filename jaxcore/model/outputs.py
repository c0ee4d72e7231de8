"""From whatever another runtime returns to logits."""

import hashlib
import logging
from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

from jaxcore.arrays import ZERO_LOGIT, as_numbers, looks_like_probabilities
from jaxcore.errors import InputError
from jaxcore.recipe import Recipe

log = logging.getLogger(__name__)
PROBES, FINGERPRINT = 4, 8


def noise(count: int, purpose: str) -> UInt8[np.ndarray, " count"]:
    """Bytes that no release of NumPy changes."""
    return np.frombuffer(hashlib.shake_128(purpose.encode()).digest(count), np.uint8)


def probe_pictures(size: int) -> UInt8[np.ndarray, "n size size 3"]:
    """A few fixed patchworks, to see what a model answers before it meets the user's images."""
    patches = noise(PROBES * 8 * 8 * 3, "patches").reshape(PROBES, 8, 8, 3)
    tints, places = noise(PROBES * 3, "tints").reshape(PROBES, 1, 1, 3), np.arange(size) * 8 // size
    return np.ascontiguousarray((patches // 2 + tints // 2)[:, places][:, :, places])


def fingerprint(rows: Float[np.ndarray, "n width"]) -> tuple[float, ...]:
    """A few sums of all the outputs in `rows`, with fixed signs: a change in any output moves them."""
    signs = np.where(noise(FINGERPRINT * rows.size, "signs") < 128, -1, 1).reshape(FINGERPRINT, -1)
    sums = signs @ np.nan_to_num(rows.ravel(), posinf=0, neginf=0) / rows.size**0.5
    return tuple((sums.round(4) + 0.0).tolist())  # without negative zeros


def as_rows(values: Any, count: int, name: str) -> Float[np.ndarray, "n width"]:
    """Arrays, tensors on any device, and the outputs of transformers are all taken."""
    values = values.get("logits", values) if isinstance(values, dict) else getattr(values, "logits", values)
    if isinstance(values, tuple) and values and np.ndim(values[0]) == 2:
        raise InputError(f"{name} gave a tuple of {len(values)} outputs. Have it return the logits alone.")
    try:
        rows = as_numbers(f"The output of {name}", values.cpu() if hasattr(values, "cpu") else values)
    except TypeError as error:
        raise InputError(f"The output of {name} is not an array: {error}") from error
    if count == 1 and rows.ndim < 2:
        rows = rows.reshape(1, -1)  # as squeeze() leaves one image's outputs
    # Some convolutional heads leave axes of one.
    if rows.shape[:1] != (count,) or not rows.size or rows.size != count * max(rows.shape[1:], default=1):
        raise InputError(
            f"{name} gave shape {rows.shape} for {count} images. It must give a row for each image, "
            "with a column for each class."
        )
    return rows.reshape(count, -1).astype(np.float64)


def kind_of(rows: Float[np.ndarray, "n width"], recipe: Recipe) -> str:
    """Logits or probabilities: as the user said, or as these rows show."""
    if recipe.kind != "auto":
        return recipe.kind
    if rows.shape[1] > 1 and looks_like_probabilities(rows):
        return "probabilities"
    if rows.min() >= 0 and rows.max() <= 1:
        doubt = f"The outputs of {recipe.model} lie between 0 and 1"
        if rows.shape[1] == 1:
            raise InputError(f"{doubt}. Say what they are: --kind probabilities, or --kind logits.")
        log.warning("%s but do not sum to 1, so they are read as logits. --kind says otherwise.", doubt)
    return "logits"


def as_logits(values: Any, count: int, recipe: Recipe) -> np.ndarray:
    """One column stands for the second of two classes. NaN stays, for the caller to name the image."""
    rows = as_rows(values, count, recipe.model)
    if kind_of(rows, recipe) == "logits":
        rows = np.hstack([np.zeros_like(rows), rows]) if rows.shape[1] == 1 else rows
    else:
        if (rows < -1e-6).any() or (rows > 1.01).any():
            raise InputError(
                f"{recipe.model} gave values outside 0 to 1. If they are logits, pass --kind logits."
            )
        rows = np.hstack([1 - rows, rows]) if rows.shape[1] == 1 else rows
        rows = np.log(rows, out=np.full_like(rows, -np.inf), where=~(rows <= 0))
    # Minus infinity is the logarithm of a probability of zero.
    if np.isneginf(rows).all(axis=1).any():
        raise InputError(f"{recipe.model} gave every class of an image a probability of zero.")
    with np.errstate(over="ignore"):
        return np.where(np.isneginf(rows), ZERO_LOGIT, rows).astype(np.float32)
