"""Jitted, batched inference on every local device."""

import math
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
from jaxcore.model import cpu
from jaxcore.model.resnet import ResNet50, normalize

PRECISIONS = ("float32", "bfloat16")
OUTPUTS = ("logits", "features")
# Any other platform runs the Flax module as it is.
TUNED_PLATFORM = "cpu"
ACCELERATOR_BATCH = 128

Network = ResNet50 | cpu.CpuResNet50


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
        self.device = describe(devices)
        network: Network
        if devices[0].platform == TUNED_PLATFORM:
            # A batch for each core is faster than all cores on each batch.
            self._workers, share = cores(), cpu.batch_size(size)
            network, dtype, options = cpu.rearrange(model, size, precision), "float32", cpu.COMPILER_OPTIONS
        else:
            # One batch is sent while another is computed.
            self._workers, share = 2, ACCELERATOR_BATCH
            network, dtype, options = jax.tree.map(lambda x: x.astype(precision), model), precision, {}
        if batch_size is not None:
            share = math.ceil(checked_count("batch_size", batch_size) / len(devices))
        self.batch_size = share * len(devices)

        mesh, whole, shares = Mesh(devices, ("images",)), PartitionSpec(), PartitionSpec("images")
        self._sharding = NamedSharding(mesh, shares)
        self._network = jax.device_put(network, NamedSharding(mesh, whole))
        forward = partial(_forward, dtype=dtype, output=output)
        sharded = jax.shard_map(forward, mesh=mesh, in_specs=(whole, shares), out_specs=shares)
        self._forward = jax.jit(sharded, compiler_options=options)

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
        return np.array(self._forward(self._network, jax.device_put(batch, self._sharding)))[:count]


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def describe(devices: list[Any]) -> str:
    if devices[0].platform == "cpu":
        return "CPU (1 core)" if cores() == 1 else f"CPU ({cores()} cores)"
    return f"{len(devices)} × {devices[0].device_kind}".removeprefix("1 × ")


def _forward(
    network: Network, pixels: UInt8[Array, "n size size 3"], dtype: str, output: str
) -> Float32[Array, "n width"]:
    features = network.features(normalize(pixels).astype(dtype))
    return features if output == "features" else network.head(features)
