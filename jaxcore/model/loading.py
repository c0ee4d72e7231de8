"""From what the user gave as --model, or from a saved recipe, to a `Model`."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from jaxcore.errors import InputError
from jaxcore.model.extras import check_torchvision, import_extra
from jaxcore.model.kinds import (
    function,
    onnx_file,
    resnet50,
    timm_name,
    torch_module,
    transformers_backbone,
    transformers_classifier,
    zero_shot,
)
from jaxcore.model.model import Given, Model, ModelKind
from jaxcore.model.options import ModelOptions
from jaxcore.model.prompts import check_prompt
from jaxcore.model.recipes import options_of_recipe
from jaxcore.recipe import Recipe
from jaxcore.user_code import load_function

# The first that recognises a model loads it. `settings.table.MODEL_KINDS` describes them to the user.
KINDS = (
    torch_module.KIND,
    function.KIND,
    timm_name.KIND,
    onnx_file.KIND,
    transformers_classifier.KIND,
    zero_shot.KIND,
    transformers_backbone.KIND,
    resnet50.KIND,
)
# The extra that a kind of model needs, by the kind's name.
EXTRAS = {onnx_file.KIND.name: "onnx", timm_name.KIND.name: "timm"} | {
    kind.KIND.name: "transformers" for kind in (transformers_classifier, zero_shot, transformers_backbone)
}
# Two machines' answers to the same pictures differ by less than this.
FINGERPRINT_TOLERANCE = 1e-3
# With fewer bits, they differ by less than so many roundings of a typical answer.
ROUNDINGS = 10


def _as_given(model: Any) -> Given:
    return Given("", model) if callable(model) else Given(os.path.expanduser(model))


def kind_of_recipe(recipe: Recipe) -> ModelKind:
    """The kind of model that a recipe was made with."""
    for kind in KINDS:
        if kind.name == recipe.runtime:
            return kind
    raise InputError(
        f"Model {recipe.model} is of the kind {recipe.runtime}, which this release lacks. Upgrade it."
    )


def kind_of_model(model: Any) -> ModelKind:
    """The kind of what --model was given. No file is run, so any file.py:NAME counts as a function."""
    if isinstance(model, Model):
        return kind_of_recipe(model.recipe)
    given = _as_given(model)
    return next(kind for kind in KINDS if kind.recognises(given))


def check_extra(model: Any) -> None:
    """Refuse what --model was given if it needs an extra that is missing. No weights are read."""
    if extra := EXTRAS.get(kind_of_model(model).name):
        import_extra(extra, str(model))


def load_model(options: ModelOptions, preferred: ModelKind | None = None) -> Model:
    """The model that `options` name. Code that two kinds recognise is loaded as the `preferred` one."""
    if isinstance(options.model, Model):
        return options.model
    check_prompt(options.prompt)
    given = _as_given(options.model)
    if given.names_code:
        if given.text.lower().endswith((".py", ":")):
            example = f"{given.text.rstrip(':')}:predict"
            raise InputError(f"Model {given.text}: name the function too, as in {example}.")
        try:
            given = Given(given.text, load_function(given.text))
        except InputError as error:
            if "torchvision" in str(error):
                check_torchvision(given.text)
            raise
    kinds = (preferred, *KINDS) if preferred and given.code is not None else KINDS
    return next(kind for kind in kinds if kind.recognises(given)).load(given, options)


def _find_again(recipe: Recipe, kind: ModelKind) -> str:
    """What --model would have to be given for the model of a saved `recipe`, unless that is code."""
    if kind.find_again and not Given(text := kind.find_again(recipe)).names_code:
        return text
    way = f"--model {recipe.model}" if Given(recipe.model).names_code else "model=, or --model FILE.py:NAME"
    raise InputError(f"A saved file never runs code by itself. Give {recipe.model} again: {way}")


def model_of(recipe: Recipe, given: Any = None) -> Model:
    """The very model that `recipe` was made with: `given`, or the one that it names. Any other is refused."""
    kind = kind_of_recipe(recipe)
    if not callable(given) and not given:
        given = _find_again(recipe, kind)
    # The predictor's own kind comes first, as a module may have been calibrated as a function, on bytes.
    model = load_model(options_of_recipe(recipe, given), preferred=kind)
    if recipe.output == "features":
        model = model.for_head() or model
    now = model.recipe.fingerprint
    then = recipe.fingerprint
    typical = np.linalg.norm(then) / max(len(then), 1) ** 0.5
    tolerance = FINGERPRINT_TOLERANCE + ROUNDINGS * model.rounding * typical
    answers_alike = len(now) == len(then) and np.allclose(now, then, rtol=1e-3, atol=tolerance)
    model = replace(model, recipe=model.recipe._replace(fingerprint=then))
    if not answers_alike or model.recipe.key != recipe.key:
        what = "weights" if kind.find_again else "code or weights"
        raise InputError(f"Calibration used other {what} than {model.recipe.model}. Give those with --model.")
    return model
