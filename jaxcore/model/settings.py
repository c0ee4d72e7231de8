"""A model's recipe: each setting from a flag, else from the model's config, else the default."""

import logging
from typing import Any

import numpy as np

from jaxcore.errors import InputError, check_choice, checked_count
from jaxcore.model.options import CHOICES, PREPROCESSING, ModelOptions
from jaxcore.recipe import Recipe

log = logging.getLogger(__name__)


def _channels(what: str, values: Any) -> tuple[float, ...]:
    try:
        numbers = np.broadcast_to(np.asarray(values, float), 3)
    except (TypeError, ValueError):
        numbers = np.full(3, np.nan)
    if not np.isfinite(numbers).all() or (what == "deviation" and numbers.min() <= 0):
        raise InputError(f"{what} must be one number or three, and a deviation is positive: not {values!r}.")
    if numbers.max() > 1:
        raise InputError(f"{what} is for pixels from 0 to 1, so divide {values!r} by 255.")
    return tuple(numbers.tolist())


def make_recipe(
    name: str, weights: str, options: ModelOptions, config: dict[str, Any], **more: Any
) -> Recipe:
    flags = {field: value for field in PREPROCESSING if (value := getattr(options, field)) is not None}
    recipe = Recipe(name, weights, 224, 0.95, options.precision, "logits")._replace(**config | flags | more)
    for field, choices in CHOICES.items():
        check_choice(field, getattr(recipe, field), choices)
    if not 0.25 <= recipe.crop <= 1:
        raise InputError(f"Model {name}: crop must be from 0.25 to 1, not {recipe.crop!r}.")
    return recipe._replace(
        size=checked_count("size", recipe.size, most=4096),
        crop=float(recipe.crop),
        mean=_channels("mean", recipe.mean),
        deviation=_channels("deviation", recipe.deviation),
    )


def warn_of_assumptions(name: str, options: ModelOptions, config: dict[str, Any], *needed: str) -> None:
    """Other preprocessing than in training costs accuracy, and nothing else would show it."""
    if assumed := [
        f"--{field}" for field in needed if field not in config and getattr(options, field) is None
    ]:
        log.warning("No config of %s gives %s, so the defaults are assumed.", name, ", ".join(assumed))


def refuse_unused(recipe: Recipe, reason: str, *fields: str) -> None:
    plain = Recipe("", "", 0, 0, "float32", "")
    if unused := [field for field in fields if getattr(recipe, field) != getattr(plain, field)]:
        raise InputError(f"--{unused[0]} does not apply to {recipe.model}, which {reason}.")
