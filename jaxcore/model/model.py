"""Any classifier of images: what it is, as data, and how to call it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from jaxtyping import Float, Float32, UInt8

from jaxcore.data.classes import Classes
from jaxcore.errors import InputError
from jaxcore.recipe import Recipe
from jaxcore.threads import map_ahead

# What a network gives for pixels, normalized as a recipe says, before its kind of values is understood.
RawOutputs = Callable[[Recipe, UInt8[np.ndarray, "n size size 3"]], Float[np.ndarray, "n outputs"]]


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    call: Callable[[UInt8[np.ndarray, "n size size 3"]], Float32[np.ndarray, "n width"]]
    batch_size: int = 32  # the most images that one call gets
    workers: int = 1  # how many calls may run at once
    device: str = ""
    backbone: "Model | None" = None  # the same network, giving features for other classes than its own
    classes: Classes | None = None  # of its outputs, where they are known
    width: int | None = None  # how many outputs it has, where that is known
    assumed: tuple[str, ...] = ()  # the fields of the recipe that neither a flag nor a config gave
    outputs: RawOutputs | None = None  # for trying other recipes

    def __post_init__(self) -> None:
        if self.classes and self.width not in (None, len(self.classes.names)):
            name, count = self.recipe.model, len(self.classes.names)
            raise InputError(f"Model {name} has {self.width:,} outputs, but {count:,} class names.")

    def run(self, pixels: Iterable[UInt8[np.ndarray, "size size 3"]]) -> Iterator[np.ndarray]:
        """One row of logits or features for each image, in order."""
        images = iter(pixels)
        batches = iter(lambda: list(islice(images, self.batch_size)), [])
        if self.workers == 1:
            # A faulty model is then called only once.
            yield from chain.from_iterable(map(self._rows, islice(batches, 1)))
        yield from chain.from_iterable(map_ahead(self._rows, batches, 2 * self.workers, self.workers))

    def _rows(self, images: list[np.ndarray]) -> Float32[np.ndarray, "n width"]:
        batch, shape = np.stack(images), (self.recipe.size, self.recipe.size, 3)
        if batch.shape[1:] != shape or batch.dtype != np.uint8:
            raise InputError(f"Pixels must be uint8 {shape}, not {batch.dtype} {batch.shape[1:]}.")
        rows = self.call(batch)
        width = len(self.classes.names) if self.classes else self.width or rows.shape[-1]
        if rows.shape != (len(batch), width):
            raise InputError(
                f"{self.recipe.model} gave shape {rows.shape} for {len(batch)} images and {width:,} classes."
            )
        return rows
