"""A user's function, from a batch of uint8 pixels to logits, as a `Model`."""

import hashlib
import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.errors import InputError
from jaxcore.model.config import named_classes
from jaxcore.model.model import Model
from jaxcore.model.options import ModelOptions
from jaxcore.model.outputs import PROBES, as_logits, as_rows, fingerprint, kind_of, probe_pictures
from jaxcore.model.settings import make_recipe, refuse_unused, warn_of_assumptions

log = logging.getLogger(__name__)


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
    warn_of_assumptions(name, options, {}, "size", "crop")

    def ask(pixels: np.ndarray) -> Any:
        try:
            return function(pixels)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"{name} failed on uint8 pixels of shape {pixels.shape}: {cause}") from error

    pictures, width = probe_pictures(recipe.size), None
    try:
        batches = np.split(pictures, PROBES if batch_size < PROBES else 1)
        answers = [(ask(batch), len(batch)) for batch in batches]
    except InputError as error:
        log.warning("%s. On test patterns, that is; so a change outside its code will not be noticed.", error)
    else:
        rows = np.concatenate([as_rows(*answer, name) for answer in answers])
        if not np.isnan(rows).any():
            recipe = recipe._replace(kind=kind_of(rows, recipe))
        # The code does not show what the function loads, such as its weights. Its answers do.
        recipe, width = recipe._replace(fingerprint=fingerprint(rows)), max(rows.shape[1], 2)
    classes = named_classes(getattr(function, "classes", None))
    return Model(
        recipe,
        lambda pixels: as_logits(ask(pixels), len(pixels), recipe),
        batch_size,
        classes=classes,
        width=width,
    )
