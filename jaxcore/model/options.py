"""How images go through the model."""

from typing import Any

from jaxcore.settings.declaring import like
from jaxcore.settings.table import Network, OutputKind, Sampling

# The settings, and fields of a recipe, that turn an image into the network's input.
PREPROCESSING = ("size", "crop", "interpolation", "resize", "centre", "mean", "deviation")
# Those that cost much accuracy if they are wrong.
ESSENTIAL = ("size", "crop", "mean", "deviation")


class ModelOptions(Network, OutputKind, Sampling, kw_only=False):
    """A model, with the keywords of `evaluate` that say how it runs and how its head is fitted."""

    model: Any = like(Network, "model")
