"""From whatever a user's network returns to logits, and the test patterns that show what it returns."""

import hashlib
import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Float, Float32, UInt8

from jaxcore.arrays import ZERO_LOGIT, as_numbers
from jaxcore.data.tables.values import ROUNDING, guess_kind, is_single
from jaxcore.errors import InputError
from jaxcore.model.model import Call, Model, Pixels
from jaxcore.recipe import Recipe

log = logging.getLogger(__name__)
PROBES = 4  # test patterns
FINGERPRINT_SUMS = 8
# What transformers calls a classifier's outputs, and a backbone's.
NAMED_OUTPUTS = ("logits", "image_embeds", "pooler_output")
# What a network gives for pixels, normalized as a recipe says: logits or probabilities.
RawOutputs = Callable[[Recipe, Pixels], Float[np.ndarray, "n outputs"]]


def _fixed_bytes(count: int, purpose: str) -> UInt8[np.ndarray, " count"]:
    """Random-looking bytes that depend on `purpose` alone, and not on the release of NumPy."""
    return np.frombuffer(hashlib.shake_128(purpose.encode()).digest(count), np.uint8)


def probe_pictures(size: int) -> Pixels:
    """The test patterns: fixed patchworks, to see what a model answers before it meets the user's images."""
    patches = _fixed_bytes(PROBES * 8 * 8 * 3, "patches").reshape(PROBES, 8, 8, 3)
    tints = _fixed_bytes(PROBES * 3, "tints").reshape(PROBES, 1, 1, 3)
    places = np.arange(size) * 8 // size
    return np.ascontiguousarray((patches // 2 + tints // 2)[:, places][:, :, places])


def fingerprint(rows: Float[np.ndarray, "n width"]) -> tuple[float, ...]:
    """A few sums of all the outputs in `rows`, with fixed signs: a change in any output moves them."""
    signs = np.where(_fixed_bytes(FINGERPRINT_SUMS * rows.size, "signs") < 128, -1, 1).reshape(
        FINGERPRINT_SUMS, -1
    )
    sums = signs @ np.nan_to_num(rows.ravel(), posinf=0, neginf=0) / rows.size**0.5
    return tuple((sums.round(4) + 0.0).tolist())  # without negative zeros


def as_rows(values: Any, count: int, name: str) -> Float[np.ndarray, "n width"]:
    """What the model `name` gave for `count` images, checked, as a float64 row for each.

    `values` may be an array, a tensor on any device, or the output of a model of transformers.
    """
    if isinstance(values, dict):
        values = next((values[key] for key in NAMED_OUTPUTS if key in values), values)
    values = getattr(values, "logits", values)
    if isinstance(values, tuple) and values and np.ndim(values[0]) == 2:
        raise InputError(f"{name} gave a tuple of {len(values)} outputs. Have it return the logits alone.")
    try:
        rows = as_numbers(f"The output of {name}", values)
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


def output_kind(rows: Float[np.ndarray, "n width"], name: str, named: str = "auto") -> str:
    """Whether the `rows` of the model `name` are "logits" or "probabilities", by the rule for files.

    It is "auto" if every row holds NaN or infinity. `named` is the kind that the output's name suggests.
    """
    usable = rows[(rows < np.inf).all(axis=1)]
    try:
        return guess_kind(usable, named, lambda _: "an image's row") if len(usable) else "auto"
    except InputError as error:
        raise InputError(f"Model {name}: {error}") from error


def _as_logits(
    rows: Float[np.ndarray, "n width"], recipe: Recipe, guessed: bool
) -> Float32[np.ndarray, "n k"]:
    """Turn a model's outputs, of the kind that `recipe` gives, into logits.

    One column is the second of two classes. NaN stays, so that its image can be named. If the outputs were
    `guessed` to be probabilities, every batch must bear that out.
    """
    kind = recipe.kind
    single = is_single(rows)
    if kind == "auto" or (guessed and kind == "probabilities" and not single):
        kind = output_kind(rows, recipe.model)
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


def logits_call(outputs: RawOutputs, recipe: Recipe, guessed: bool = False) -> Call:
    """The call from pixels to logits: `outputs` under `recipe`, whose kind may have been `guessed`."""
    return lambda pixels: _as_logits(outputs(recipe, pixels), recipe, guessed)


def probe_alone(outputs: RawOutputs, recipe: Recipe) -> Float[np.ndarray, "n width"]:
    """The `outputs` under `recipe` for the test patterns, each in a batch of its own."""
    return np.concatenate([outputs(recipe, picture[None]) for picture in probe_pictures(recipe.size)])


def steady_batch(outputs: RawOutputs, recipe: Recipe, alone: Float[np.ndarray, "n width"], most: int) -> int:
    """The batch size to use: `most`, or 1 if the test patterns get other outputs in a batch than `alone`."""
    together = outputs(recipe, probe_pictures(recipe.size)[:most])
    # Logits may differ by a share of their scale, and probabilities by a share of themselves.
    scale = -np.min(alone, where=np.isfinite(alone), initial=-1e-30)
    if np.allclose(together, alone[:most], rtol=1e-3, atol=1e-3 * scale, equal_nan=True):
        return most
    log.info("The outputs of %s depend on the rest of the batch, so each image runs alone.", recipe.model)
    return 1


def probed_model(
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
            recipe = recipe._replace(kind=output_kind(probed, recipe.model, named))
        except InputError:
            assumed += ("kind",)  # The user's images may settle what four patterns leave in doubt.
    call_under = partial(logits_call, outputs, guessed=guessed)
    return Model(
        recipe,
        call_under(recipe),
        width=max(probed.shape[1], 2),
        assumed=assumed,
        call_under=call_under,
        raw_call=partial(outputs, recipe),
        **fields,
    )
