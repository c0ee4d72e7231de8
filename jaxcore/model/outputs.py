"""From whatever another runtime returns to logits."""

import hashlib
import logging
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float, Float32, UInt8

from jaxcore.arrays import ZERO_LOGIT, as_numbers
from jaxcore.data.tables.values import ROUNDING, guess_kind, is_single
from jaxcore.errors import InputError
from jaxcore.model.model import Model, RawOutputs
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


def kind_of(rows: Float[np.ndarray, "n width"], name: str, named: str = "auto") -> str:
    """The kind of the `rows` of model `name`, by the rule for files; "auto" if all hold NaN or infinity.

    `named` is the kind that the output's name suggests.
    """
    usable = rows[(rows < np.inf).all(axis=1)]
    try:
        return guess_kind(usable, named, lambda _: "an image's row") if len(usable) else "auto"
    except InputError as error:
        raise InputError(f"Model {name}: {error}") from error


def model_logits(
    rows: Float[np.ndarray, "n width"], recipe: Recipe, guessed: bool
) -> Float32[np.ndarray, "n k"]:
    """The logits in `rows`. One column is the second of two classes. NaN stays, so its image can be named.

    `recipe` gives their kind. If that was `guessed` to be probabilities, every batch must bear it out.
    """
    kind, single = recipe.kind, is_single(rows)
    if kind == "auto" or (guessed and kind == "probabilities" and not single):
        kind = kind_of(rows, recipe.model)
    if "probabilities" in (kind, recipe.kind):
        if kind == "logits" or (rows < -ROUNDING).any() or (single and (rows > 1.01).any()):
            raise InputError(
                f"{recipe.model} gave values outside 0 to 1. If they are logits, pass --kind logits. "
                "If they are scaled probabilities, divide them in a function, for --model file.py:function."
            )
        rows = np.hstack([1 - rows, rows]) if single else rows
        rows = np.log(rows, out=np.full_like(rows, -np.inf), where=~(rows <= 0))
    elif single:
        rows = np.hstack([np.zeros_like(rows), rows])
    # Minus infinity is the logarithm of a probability of zero.
    if np.isneginf(rows).all(axis=1).any():
        raise InputError(f"{recipe.model} gave every class of an image a probability of zero.")
    with np.errstate(over="ignore"):
        return np.where(np.isneginf(rows), ZERO_LOGIT, rows).astype(np.float32)


def calling(outputs: RawOutputs, recipe: Recipe, guessed: bool = False) -> Callable[[np.ndarray], np.ndarray]:
    """From pixels to logits, through `outputs` under `recipe`, whose kind may have been `guessed`."""
    return lambda pixels: model_logits(outputs(recipe, pixels), recipe, guessed)


def one_by_one(outputs: RawOutputs, recipe: Recipe) -> Float[np.ndarray, "n width"]:
    """The `outputs` under `recipe` for the test patterns, each in a batch of its own."""
    return np.concatenate([outputs(recipe, picture[None]) for picture in probe_pictures(recipe.size)])


def steady_batch(outputs: RawOutputs, recipe: Recipe, alone: Float[np.ndarray, "n width"], most: int) -> int:
    """The batch size `most`, or 1 if the `outputs` under `recipe` differ from those it gives `alone`."""
    together = outputs(recipe, probe_pictures(recipe.size)[:most])
    # Logits may differ by a share of their scale, and probabilities by a share of themselves.
    scale = -np.min(alone, where=np.isfinite(alone), initial=-1e-30)
    if np.allclose(together, alone[:most], rtol=1e-3, atol=1e-3 * scale, equal_nan=True):
        return most
    log.info("The outputs of %s depend on the rest of the batch, so each image runs alone.", recipe.model)
    return 1


def model_around(
    outputs: RawOutputs,
    recipe: Recipe,
    probed: Float[np.ndarray, "n width"],
    assumed: tuple[str, ...],
    named: str = "auto",
    **fields: Any,
) -> Model:
    """The `Model` that gives `outputs` under `recipe`, with the `assumed` settings and any further `fields`.

    `probed` are its outputs for the test patterns, and `named` is the kind that their name suggests.
    """
    if guessed := recipe.kind == "auto":
        try:
            recipe = recipe._replace(kind=kind_of(probed, recipe.model, named))
        except InputError:
            assumed += ("kind",)  # The user's images may settle what four patterns leave in doubt.
    call, width = calling(outputs, recipe, guessed), max(probed.shape[1], 2)
    return Model(recipe, call, width=width, assumed=assumed, outputs=outputs, **fields)
