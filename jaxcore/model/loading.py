"""From what the user gave as --model to a `Model`. Each runtime is imported only if it is used."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.errors import InputError
from jaxcore.model.function_model import function_model
from jaxcore.model.model import Model
from jaxcore.model.onnx_model import onnx_model
from jaxcore.model.options import PREPROCESSING, ModelOptions
from jaxcore.model.timm_model import timm_model
from jaxcore.model.torch_model import is_module, torch_model
from jaxcore.recipe import Recipe
from jaxcore.user_code import load_function

# Two machines' answers to the same pictures differ by less than this.
FINGERPRINT_TOLERANCE = 1e-3


def _names_code(source: str) -> bool:
    return bool(re.search(r"\.py(:[^:/\\]*)?$", source, re.IGNORECASE)) and not source.startswith("timm:")


def _from_code(code: Any, place: str, options: ModelOptions, runtime: str) -> Model:
    # A predictor may have been calibrated with a module that takes bytes, as a function does.
    if is_module(code) and runtime != "function":
        return torch_model(code, Path(place).name or type(code).__name__, options)
    return function_model(code, place, options)


def _load(options: ModelOptions, runtime: str = "") -> Model:
    if isinstance(options.model, Model):
        return options.model
    if callable(options.model):
        return _from_code(options.model, "", options, runtime)
    source = os.path.expanduser(options.model)
    if _names_code(source):
        if source.lower().endswith((".py", ":")):
            raise InputError(f"Model {source}: name the function too, as in {source.rstrip(':')}:predict.")
        return _from_code(load_function(source), source, options, runtime)
    if source.startswith("timm:"):
        return timm_model(source, options)
    if source.lower().endswith(".onnx"):
        return onnx_model(Path(source), options)
    from jaxcore.model.engine import load_resnet  # Flax and Orbax take seconds to import

    return load_resnet(source, options)


def load_model(options: ModelOptions, features: bool = False, runtime: str = "") -> Model:
    """The model that `options` name; with `features`, its backbone. `runtime` is a saved recipe's."""
    model = _load(options, runtime)
    return model.backbone if features and model.backbone else model


def model_of(recipe: Recipe, given: Any = None) -> Model:
    """The very model that `recipe` was made with: `given`, or the one that it names."""
    is_code = recipe.runtime in ("function", "torch")
    if not callable(given) and not given:
        # A model that has moved may lie in the working directory.
        found = recipe.location and (recipe.runtime == "timm" or os.path.exists(recipe.location))
        given = recipe.location if found else recipe.model
        if is_code or _names_code(given):
            way = (
                f"--model {recipe.model}" if _names_code(recipe.model) else "model=, or --model FILE.py:NAME"
            )
            raise InputError(f"A saved file never runs code by itself. Give {recipe.model} again: {way}")
        if recipe.location and not found and not os.path.exists(given):
            raise InputError(f"The model is no longer at {recipe.location}. Give its place with --model.")
    settings = {field: getattr(recipe, field) for field in (*PREPROCESSING, "precision", "kind")}
    model = load_model(ModelOptions(given, **settings), recipe.output == "features", recipe.runtime)
    ours, theirs = model.recipe.fingerprint, recipe.fingerprint
    alike = len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=1e-3, atol=FINGERPRINT_TOLERANCE)
    if not alike or model.recipe._replace(fingerprint=theirs).key != recipe.key:
        what = "code or weights" if is_code else "weights"
        raise InputError(f"Calibration used other {what} than {model.recipe.model}. Give those with --model.")
    return replace(model, recipe=model.recipe._replace(fingerprint=theirs))
