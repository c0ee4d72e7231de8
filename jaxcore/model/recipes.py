"""Making a model's recipe: each setting from a flag, else from the model's config, else the default."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxcore.errors import InputError
from jaxcore.model.options import ESSENTIAL, PREPROCESSING, ModelOptions
from jaxcore.recipe import Recipe
from jaxcore.settings.table import DEFAULT_PREPROCESSING


def _channels(what: str, values: Any) -> tuple[float, ...]:
    """A mean or a deviation, which `what` names, checked and with a number for each colour."""
    try:
        numbers = np.broadcast_to(np.asarray(values, float), 3)
    except (TypeError, ValueError):
        numbers = np.full(3, np.nan)
    if not np.isfinite(numbers).all() or (what == "deviation" and numbers.min() <= 0):
        raise InputError(f"{what} must be one number or three, and a deviation is positive: not {values!r}.")
    if numbers.max() > 1:
        raise InputError(f"{what} is for pixels from 0 to 1, so divide {values!r} by 255.")
    return tuple(numbers.tolist())


def options_of_recipe(recipe: Recipe, model: Any = None) -> ModelOptions:
    """The options under which a `model` runs as `recipe` says."""
    settings = {field: getattr(recipe, field) for field in (*PREPROCESSING, "precision", "kind")}
    return ModelOptions.of(model=model, **settings)


def make_recipe(
    name: str, weights: str, options: ModelOptions, config: Mapping[str, Any], **fields: Any
) -> Recipe:
    """The recipe of the model `name`, whose `weights` have this digest, with any further `fields`.

    Its preprocessing is as `options` say, or else as the model's `config` does.
    """
    flags = {field: value for field in PREPROCESSING if (value := getattr(options, field)) is not None}
    fields = {**DEFAULT_PREPROCESSING, **config, **flags, **fields}
    recipe = Recipe(name, weights, precision=options.precision, output="logits", **fields)
    try:
        options_of_recipe(recipe)  # What a config gives must be what a flag could.
    except InputError as error:
        raise InputError(f"Model {name}: {error}") from error
    return recipe._replace(
        size=int(recipe.size),
        crop=float(recipe.crop),
        mean=_channels("mean", recipe.mean),
        deviation=_channels("deviation", recipe.deviation),
    )


def left_open(options: ModelOptions, config: Mapping[str, Any], *unused: str) -> tuple[str, ...]:
    """The essential preprocessing that neither `options` nor `config` give, but for the `unused` fields."""
    needed = (field for field in ESSENTIAL if field not in config and field not in unused)
    return tuple(field for field in needed if getattr(options, field) is None)


def as_flags(fields: Mapping[str, Any]) -> str:
    """The flags that give these `fields` of a recipe.

    >>> as_flags({"size": 32, "mean": (0.5, 0.4, 0.3), "deviation": [1 / 255] * 3})
    '--size 32 --mean 0.5,0.4,0.3 --deviation 1/255'
    """

    def spelled(value: Any) -> str:
        if isinstance(value, list | tuple):
            return ",".join(map(spelled, value if len(set(value)) > 1 else value[:1]))
        return "1/255" if value == 1 / 255 else str(value).removesuffix(".0")

    return " ".join(f"--{field} {spelled(value)}" for field, value in fields.items() if field != "centre")


def refuse_unused(recipe: Recipe, reason: str, *fields: str) -> None:
    """Refuse a `recipe` that changes any of these `fields`, which its model has no use for."""
    defaults = {"precision": ModelOptions.precision, **Recipe._field_defaults}
    if changed := [field for field in fields if getattr(recipe, field) != defaults[field]]:
        raise InputError(f"--{changed[0]} does not apply to {recipe.model}, which {reason}.")


def find_file(recipe: Recipe) -> str:
    """The file or folder of a saved `recipe`: where it was, or in the working directory. Else its name."""
    if recipe.location and os.path.exists(recipe.location):
        return recipe.location
    if recipe.location and not os.path.exists(recipe.model):
        raise InputError(f"The model is no longer at {recipe.location}. Give its place with --model.")
    return recipe.model
