"""A user's function, from a batch of uint8 pixels to logits, as a `Model`."""

import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.data.tables.values import warn_of_second_softmax
from jaxcore.errors import InputError
from jaxcore.findings import note
from jaxcore.model.config import named_classes
from jaxcore.model.model import Model
from jaxcore.model.options import ModelOptions
from jaxcore.model.outputs import PROBES, as_rows, calling, fingerprint, model_around, probe_pictures
from jaxcore.model.settings import left_open, make_recipe, refuse_unused
from jaxcore.recipe import Recipe


def _identity(given: Callable[..., Any], place: str) -> tuple[str, bytes]:
    """The function's name and code: the whole file, or in Python its own source if that is known."""
    if place:
        return Path(place).name, Path(place.rpartition(":")[0]).read_bytes().replace(b"\r\n", b"\n")
    named: Any = given if hasattr(given, "__name__") else type(given)
    try:
        return named.__name__, inspect.getsource(named).encode()
    except (OSError, TypeError):
        return named.__name__, b""


def function_model(function: Callable[..., Any], place: str, options: ModelOptions) -> Model:
    """`function` under `options`. `place` is the file.py:name that it was loaded from, if any."""
    name, code = _identity(function, place)
    batch_size, version = options.batch_size or 32, getattr(function, "version", "")
    digest = hashlib.sha256(f"{name.rpartition(':')[2]} {version} ".encode() + code).hexdigest()
    recipe = make_recipe(name, digest, options, {}, runtime="function", kind=options.kind)
    refuse_unused(recipe, "gets the pixels as bytes", "mean", "deviation", "precision")
    assumed = left_open(options, {}, "mean", "deviation")
    classes = named_classes(getattr(function, "classes", None))

    def ask(pixels: np.ndarray) -> Any:
        try:
            return function(pixels)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"{name} failed on uint8 pixels of shape {pixels.shape}: {cause}") from error

    def outputs(_: Recipe, pixels: np.ndarray) -> np.ndarray:
        return as_rows(ask(pixels), len(pixels), name)

    try:
        batches = np.split(probe_pictures(recipe.size), PROBES if batch_size < PROBES else 1)
        answers = [(ask(batch), len(batch)) for batch in batches]
    except InputError as error:
        note(f"{error}. On test patterns, that is; so a change outside its code will not be noticed.", name)
        call = calling(outputs, recipe)
        return Model(recipe, call, batch_size, classes=classes, assumed=assumed, outputs=outputs)
    rows = np.concatenate([as_rows(*answer, name) for answer in answers])
    # Where something is assumed, the user's images are tried, and show this better.
    if not assumed and rows.shape[1] > 1 and ((rows > 0) & (rows < 1)).all():
        warn_of_second_softmax(np.log(rows), f"Model {name}")
    # The code does not show what the function loads, such as its weights. Its answers do.
    recipe = recipe._replace(fingerprint=fingerprint(rows))
    return model_around(outputs, recipe, rows, assumed, batch_size=batch_size, classes=classes)
