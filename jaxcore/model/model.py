"""Any classifier of images: what it is, as data, how to call it, and what its kind can do."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Float32, UInt8

from jaxcore.data.classes import Classes
from jaxcore.errors import InputError
from jaxcore.model.checkpoint import Checkpoint, locate
from jaxcore.model.config import Json
from jaxcore.model.graph import Graph
from jaxcore.model.options import ModelOptions
from jaxcore.recipe import Head, Recipe
from jaxcore.settings.table import DEFAULT_MODEL
from jaxcore.threads import map_ahead

Pixels = UInt8[np.ndarray, "n size size 3"]
# From a batch of images to their logits or features.
Call = Callable[[Pixels], Float32[np.ndarray, "n width"]]


class TextTower(NamedTuple):
    """The half of a zero-shot model that makes a head from a text for each class."""

    digest: Callable[[], str]  # of its weights
    head: Callable[[list[str]], Head]


@dataclass(frozen=True)
class Model:
    """A recipe, a call, and what else the network can do."""

    recipe: Recipe
    call: Call
    batch_size: int = 32  # the most images that one call gets
    workers: int = 1  # how many calls may run at once
    device: str = ""
    backbone: "Model | None" = None  # the same network, giving features for other classes than its own
    classes: Classes | None = None  # of its outputs, where they are known
    width: int | None = None  # how many outputs it has, where that is known
    assumed: tuple[str, ...] = ()  # the fields of the recipe that neither a flag nor a config gave
    always_checked: bool = False  # whether to try its preprocessing on some images even if nothing is assumed
    call_under: Callable[[Recipe], Call] | None = None  # for another size, scaling or kind of outputs
    raw_call: Callable[[Pixels], Float[np.ndarray, "n outputs"]] | None = None  # not yet turned into logits
    text_tower: TextTower | None = None  # with this, no example is needed to fit a head
    rounding: float = 0.0  # the machine epsilon of its arithmetic, where that is coarser than float32

    def __post_init__(self) -> None:
        if self.classes and self.width not in (None, count := len(self.classes.names)):
            raise InputError(
                f"Model {self.recipe.model} has {self.width:,} outputs, but {count:,} class names."
            )

    def under(self, **changes: Any) -> "Model":
        """The same network with these `changes` to its recipe. It must have `call_under`."""
        assert self.call_under is not None
        recipe = self.recipe._replace(**changes)
        return replace(self, recipe=recipe, call=self.call_under(recipe))

    def for_head(self) -> "Model | None":
        """The same network, giving features to fit a head on: its backbone's, or else its outputs."""
        if self.recipe.output == "features":
            return replace(self, text_tower=None)
        if self.backbone or not self.call_under:
            return self.backbone
        return replace(self.under(output="features", kind="logits"), classes=None)

    def run(self, pixels: Iterable[UInt8[np.ndarray, "size size 3"]]) -> Iterator[np.ndarray]:
        """One row of logits or features for each image, in order."""
        images = iter(pixels)
        batches = iter(lambda: list(islice(images, self.batch_size)), [])
        if self.workers == 1:
            # A faulty model is then called only once.
            yield from chain.from_iterable(map(self._rows, islice(batches, 1)))
        yield from chain.from_iterable(map_ahead(self._rows, batches, 2 * self.workers, self.workers))

    def _rows(self, images: list[np.ndarray]) -> Float32[np.ndarray, "n width"]:
        """Call the network on one batch, and check the shapes that go in and come out."""
        batch = np.stack(images)
        shape = (self.recipe.size, self.recipe.size, 3)
        if batch.shape[1:] != shape or batch.dtype != np.uint8:
            raise InputError(f"Pixels must be uint8 {shape}, not {batch.dtype} {batch.shape[1:]}.")
        rows = self.call(batch)
        width = len(self.classes.names) if self.classes else self.width or rows.shape[-1]
        if rows.shape != (len(batch), width):
            raise InputError(
                f"{self.recipe.model} gave shape {rows.shape} for {len(batch)} images and {width:,} classes."
            )
        return rows


@dataclass(frozen=True)
class Given:
    """What the user gave as a model."""

    text: str  # a path or a name; "" for a Python object
    code: Any = None  # that object; or, once its file has been run, what file.py:NAME names

    @property
    def names_code(self) -> bool:
        """Whether the text is file.py:NAME, or such a file without the name."""
        is_file = re.search(r"\.py(:[^:/\\]*)?$", self.text, re.IGNORECASE)
        return bool(is_file) and not re.match(r"\w{2,}:", self.text)  # unlike timm:owner/net.py

    @cached_property
    def checkpoint(self) -> Checkpoint:
        """The checkpoint that the text names. Any other text is refused."""
        return locate(self.text)

    @cached_property
    def config(self) -> Json:
        """The checkpoint's config.json, by which its kind is known. That of the default is not fetched."""
        return {} if self.checkpoint.repository == DEFAULT_MODEL else self.checkpoint.config("config.json")


class ModelKind(NamedTuple):
    """A kind of model, such as an ONNX file: how it is recognised, loaded, found again and exported."""

    name: str  # a recipe keeps this as its `runtime`, so it never changes
    recognises: Callable[[Given], bool]
    load: Callable[[Given, ModelOptions], Model]
    # The text that loads a saved recipe's model. Code has none, as a saved file must never run any.
    find_again: Callable[[Recipe], str] | None = None
    # The network as an ONNX graph, and its output's name. The flag asks for weights in float16.
    to_graph: Callable[[Model, bool], tuple[Graph, str]] | None = None
    export_may_fail: bool = False  # if so, the export is tried before a long run
