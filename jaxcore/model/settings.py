"""A model's recipe: each setting from a flag, else from the model's config, else the default."""

from typing import Any

import numpy as np

from jaxcore.errors import InputError
from jaxcore.model.options import ESSENTIAL, PREPROCESSING, ModelOptions
from jaxcore.recipe import Recipe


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
    try:
        # What a config gives must be what a flag could.
        ModelOptions(**{field: getattr(recipe, field) for field in (*PREPROCESSING, "precision", "kind")})
    except InputError as error:
        raise InputError(f"Model {name}: {error}") from error
    return recipe._replace(
        size=int(recipe.size),
        crop=float(recipe.crop),
        mean=_channels("mean", recipe.mean),
        deviation=_channels("deviation", recipe.deviation),
    )


def left_open(options: ModelOptions, config: dict[str, Any], *fixed: str) -> tuple[str, ...]:
    """The preprocessing that neither `options` nor `config` give, apart from the `fixed` fields."""
    needed = (field for field in ESSENTIAL if field not in config and field not in fixed)
    return tuple(field for field in needed if getattr(options, field) is None)


def as_flags(settings: dict[str, Any]) -> str:
    """The flags that give these `settings` of a recipe.

    >>> as_flags({"size": 32, "mean": (0.5, 0.4, 0.3), "deviation": [1 / 255] * 3})
    '--size 32 --mean 0.5,0.4,0.3 --deviation 1/255'
    """

    def spelled(value: Any) -> str:
        if isinstance(value, list | tuple):
            return ",".join(map(spelled, value if len(set(value)) > 1 else value[:1]))
        return "1/255" if value == 1 / 255 else str(value).removesuffix(".0")

    return " ".join(f"--{field} {spelled(value)}" for field, value in settings.items() if field != "centre")


def refuse_unused(recipe: Recipe, reason: str, *fields: str) -> None:
    plain = Recipe("", "", 0, 0, "float32", "")
    if unused := [field for field in fields if getattr(recipe, field) != getattr(plain, field)]:
        raise InputError(f"--{unused[0]} does not apply to {recipe.model}, which {reason}.")
