"""Jitted, batched inference on every local device."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float32, UInt8

from jaxcore.errors import InputError, check_choice, checked_count
from jaxcore.model.resnet import ResNet50, normalize

PRECISIONS = ("float32", "bfloat16")
OUTPUTS = ("logits", "features")


class Engine:
    """Runs `model` over a stream of square RGB images, in batches of one compiled shape."""

    def __init__(
        self,
        model: ResNet50,
        *,
        size: int = 224,
        precision: str = "float32",
        output: str = "logits",
        batch_size: int | None = None,
    ) -> None:
        check_choice("precision", precision, PRECISIONS)
        check_choice("output", output, OUTPUTS)
        self.size = checked_count("size", size)
        devices = jax.local_devices()
        on_cpu = devices[0].platform == "cpu"
        self.device = describe(devices)
        if batch_size is None:
            batch_size = len(devices) * (2 if on_cpu else 128)
        # Every device takes an equal share.
        self.batch_size = -(-checked_count("batch_size", batch_size) // len(devices)) * len(devices)
        self._workers = 2

        mesh = Mesh(devices, ("images",))
        whole, self._shares = (
            NamedSharding(mesh, PartitionSpec()),
            NamedSharding(mesh, PartitionSpec("images")),
        )
        parameters = jax.tree.map(lambda array: array.astype(precision), model)
        self._parameters = jax.device_put(parameters, whole)
        forward = partial(_forward, precision=precision, output=output)
        self._forward = jax.jit(forward, out_shardings=self._shares)

    def run(
        self, pixels: Iterable[UInt8[np.ndarray, "size size 3"]]
    ) -> Iterator[Float32[np.ndarray, " width"]]:
        """One row per image, in order. If `pixels` raises, the rows of the images before come first."""
        images = iter(pixels)
        pending: deque[Future[np.ndarray]] = deque()
        failure, more = None, True
        with ThreadPoolExecutor(self._workers) as pool:
            while more or pending:
                if more:
                    batch, count, failure = self._pull(images)
                    more = count == self.batch_size
                    if count:
                        pending.append(pool.submit(self._compute, batch, count))
                if pending and (not more or len(pending) > 2 * self._workers):
                    yield from pending.popleft().result()
        if failure is not None:
            raise failure

    def _pull(self, images: Iterator[np.ndarray]) -> tuple[np.ndarray, int, Exception | None]:
        """A batch padded with black, how many images it holds, and what cut it short."""
        batch = np.zeros((self.batch_size, self.size, self.size, 3), np.uint8)
        count = 0
        try:
            for slot, image in zip(batch, images, strict=False):
                if image.shape != slot.shape or image.dtype != np.uint8:
                    raise InputError(f"Pixels must be uint8 {slot.shape}, not {image.dtype} {image.shape}.")
                slot[...] = image
                count += 1
        except Exception as error:
            return batch, count, error
        return batch, count, None

    def _compute(self, batch: np.ndarray, count: int) -> np.ndarray:
        return np.array(self._forward(self._parameters, jax.device_put(batch, self._shares)))[:count]


def describe(devices: list[Any]) -> str:
    if devices[0].platform == "cpu":
        return f"CPU ({os.cpu_count()} cores)"
    return f"{len(devices)} × {devices[0].device_kind}".removeprefix("1 × ")


def _forward(
    model: ResNet50, pixels: UInt8[Array, "n size size 3"], precision: str, output: str
) -> Float32[Array, "n width"]:
    features = model.features(normalize(pixels).astype(precision))
    return features if output == "features" else model.head(features)
