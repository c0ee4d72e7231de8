"""How images go through the model."""

from typing import Any

from jaxcore.settings.declaring import like
from jaxcore.settings.table import Kind, Network, Sampling

PREPROCESSING = ("size", "crop", "interpolation", "resize", "centre", "mean", "deviation")
# What costs much accuracy if it is wrong.
ESSENTIAL = ("size", "crop", "mean", "deviation")


class ModelOptions(Network, Kind, Sampling, kw_only=False):
    """A model, with the keywords of `evaluate` that say how it runs and how its head is fitted."""

    model: Any = like(Network, "model")
