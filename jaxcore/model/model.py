"""Any classifier of images: what it is, as data, and how to call it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from jaxtyping import Float32, UInt8

from jaxcore.errors import InputError
from jaxcore.recipe import Recipe
from jaxcore.threads import map_ahead


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    call: Callable[[UInt8[np.ndarray, "n size size 3"]], Float32[np.ndarray, "n width"]]
    batch_size: int = 32  # the most images that one call gets
    workers: int = 1  # how many calls may run at once
    device: str = "its own device"
    backbone: "Model | None" = None  # the same network, giving features for other classes than its own

    def run(self, pixels: Iterable[UInt8[np.ndarray, "size size 3"]]) -> Iterator[np.ndarray]:
        """One row of logits or features for each image, in order."""
        images = iter(pixels)
        batches = iter(lambda: list(islice(images, self.batch_size)), [])
        yield from chain.from_iterable(map_ahead(self._rows, batches, 2 * self.workers, self.workers))

    def _rows(self, images: list[np.ndarray]) -> Float32[np.ndarray, "n width"]:
        batch, shape = np.stack(images), (self.recipe.size, self.recipe.size, 3)
        if batch.shape[1:] != shape or batch.dtype != np.uint8:
            raise InputError(f"Pixels must be uint8 {shape}, not {batch.dtype} {batch.shape[1:]}.")
        return self.call(batch)
