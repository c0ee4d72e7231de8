"""A user's function, from a batch of uint8 pixels to logits, as a `Model`."""

import hashlib
import inspect
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.data.tables.values import warn_of_second_softmax
from jaxcore.errors import InputError
from jaxcore.findings import note
from jaxcore.model.config import named_classes
from jaxcore.model.model import Given, Model, ModelKind
from jaxcore.model.options import ModelOptions
from jaxcore.model.outputs import PROBES, as_rows, fingerprint, logits_call, probe_pictures, probed_model
from jaxcore.model.recipes import left_open, make_recipe, refuse_unused
from jaxcore.recipe import Recipe


def _name_and_source(given: Given) -> tuple[str, bytes]:
    """The function's name, and its code: the whole file, or in Python its own source if that is known."""
    if given.text:
        file = Path(given.text.rpartition(":")[0])
        return Path(given.text).name, file.read_bytes().replace(b"\r\n", b"\n")
    named = given.code if hasattr(given.code, "__name__") else type(given.code)
    try:
        return named.__name__, inspect.getsource(named).encode()
    except (OSError, TypeError):
        return named.__name__, b""


def _load(given: Given, options: ModelOptions) -> Model:
    """The function, known by its code and by its answers to the test patterns."""
    function = given.code
    name, source = _name_and_source(given)
    version = getattr(function, "version", "")
    digest = hashlib.sha256(f"{name.rpartition(':')[2]} {version} ".encode() + source).hexdigest()
    recipe = make_recipe(name, digest, options, {}, runtime=KIND.name, kind=options.kind)
    refuse_unused(recipe, "gets the pixels as bytes", "mean", "deviation", "precision")
    assumed = left_open(options, {}, "mean", "deviation")
    batch_size = options.batch_size or Model.batch_size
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
        under = partial(logits_call, outputs)
        return Model(recipe, under(recipe), batch_size, classes=classes, assumed=assumed, call_under=under)
    rows = np.concatenate([as_rows(*answer, name) for answer in answers])
    # Where something is assumed, the user's images are tried, and show this better.
    if not assumed and rows.shape[1] > 1 and ((rows > 0) & (rows < 1)).all():
        warn_of_second_softmax(np.log(rows), f"Model {name}")
    # The code does not show what the function loads, such as its weights. Its answers do.
    recipe = recipe._replace(fingerprint=fingerprint(rows))
    return probed_model(outputs, recipe, rows, assumed, batch_size=batch_size, classes=classes)


KIND: ModelKind = ModelKind("function", lambda given: given.code is not None or given.names_code, _load)
