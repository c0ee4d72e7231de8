"""ResNet50 beside PyTorch and ONNX Runtime, from bytes of pixels to logits."""

import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import jax
import numpy as np
import torch
from PIL import Image

from benchmarks.accelerator import ROUNDED_TOLERANCE, TOLERANCE
from benchmarks.seeded_resnet import best_weights
from benchmarks.timing import Row, Times, interleaved, not_measured, speedup
from benchmarks.torch_resnet import torch_resnet
from jaxcore.model.engine import ACCELERATOR_BATCH, describe, has_bfloat16, resnet_model
from jaxcore.model.model import Model as Ours
from jaxcore.model.options import ModelOptions
from jaxcore.model.weights import Weights
from jaxcore.recipe import DEVIATION, MEAN
from jaxcore.threads import cores, map_ahead

ROUNDS = 5
IMAGES = 256
# Each peer is credited with its fastest batch size, and its faster way to share the cores.
PEER_BATCHES = (1, 4, 16)

FLOAT32 = "ResNet50, float32, CPU"
BFLOAT16 = "ResNet50, bfloat16, CPU"
GPU = "ResNet50 on a GPU"
GPU_PEER = "Compiled PyTorch, channels_last, same precision"

Model = Callable[[np.ndarray], np.ndarray]


def rows() -> Iterator[Row]:
    weights = best_weights()[0]
    if jax.default_backend() == "cpu":
        yield from _cpu_rows(weights)
        yield _bfloat16_row(weights)
        yield Row(GPU, GPU_PEER, "not measured", "1.1×", None, "JAX has no GPU here.")
        return
    yield Row(FLOAT32, "ONNX Runtime", "not measured", "1×", None, "Run with JAX_PLATFORMS=cpu.")
    for precision in ("float32", "tf32", "bfloat16"):
        yield _accelerator_row(weights, precision)


def _fastest(models: dict[str, Model], pixels: np.ndarray) -> tuple[str, Model]:
    times = _times(models, pixels, 2)
    return min(models.items(), key=lambda one: min(times[one[0]].wall))


def _cpu_rows(weights: Weights) -> Iterator[Row]:
    torch.set_num_threads(cores())
    module = torch_resnet(weights)
    pixels = _pixels(IMAGES)
    few = pixels[: 8 * cores()]
    pytorch = _pytorch(module, "cpu", torch.float32)
    together = _onnx_runtime(module, cores())
    alone = _onnx_runtime(module, 1)
    ways = {f"ONNX Runtime, batch {size}": _batched(together, size) for size in PEER_BATCHES}
    ways |= {
        f"ONNX Runtime, batch {size} a core": _batched(alone, size, cores()) for size in PEER_BATCHES[:2]
    }
    peers = dict(
        [
            _fastest(ways, few),
            _fastest({f"PyTorch, batch {size}": _batched(pytorch, size) for size in PEER_BATCHES}, few),
        ]
    )
    models = {"ours": _ours(resnet_model(weights, ModelOptions())), **peers}
    gaps = {name: _check(name, model(few), pytorch(few)) for name, model in models.items()}
    times = _times(models, pixels, ROUNDS, warm_up=False)
    speed = IMAGES / times["ours"].seconds
    note = f"{IMAGES} images; ours {speed:.1f} a second, within {gaps['ours']:.0e} of PyTorch's logits."
    for peer in peers:
        yield speedup(FLOAT32, peer, times["ours"], times[peer], 1, note)


def _bfloat16_row(weights: Weights) -> Row:
    if not has_bfloat16(jax.devices()[0]):
        return not_measured(BFLOAT16, "This CPU has no bfloat16 instructions.")
    pixels = _pixels(2 * IMAGES)
    few = pixels[: 16 * cores()]
    expected = _pytorch(torch_resnet(weights), "cpu", torch.float32)(few)
    pytorch = _pytorch(torch_resnet(weights), "cpu", torch.bfloat16)
    peer, theirs = _fastest({f"PyTorch, batch {size}": _batched(pytorch, size) for size in PEER_BATCHES}, few)
    models = {"our": _ours(resnet_model(weights, ModelOptions(precision="bfloat16"))), "PyTorch's": theirs}
    for whose, model in models.items():
        _check(f"{whose} bfloat16", model(few), expected)
    ours, peers = _times(models, pixels, ROUNDS, warm_up=False).values()
    note = f"{len(pixels)} images; ours {len(pixels) / ours.seconds:.1f} a second."
    return speedup(BFLOAT16, peer, ours, peers, 1.2, note)


def _accelerator_row(weights: Weights, precision: str) -> Row:
    engine = resnet_model(weights, ModelOptions(precision=precision))
    work = f"{GPU}, {precision}"
    pixels = _pixels(16 * engine.batch_size)
    expected = _pytorch(torch_resnet(weights), "cpu", torch.float32)(pixels[:16])
    models = {precision: _ours(engine)}
    # The peer runs on one device.
    if torch.cuda.is_available() and jax.local_device_count() == 1:
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = precision == "tf32"
        dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
        peer = _pytorch(torch.compile(torch_resnet(weights)), "cuda", dtype)
        models[f"PyTorch {precision}"] = _batched(peer, ACCELERATOR_BATCH)
    gaps = {name: _check(name, model(pixels[:16]), expected) for name, model in models.items()}
    ours, *theirs = _times(models, pixels, ROUNDS).values()
    speed = f"{len(pixels) / ours.seconds:.0f} images/s"
    note = f"{describe(jax.local_devices())}; logits within {gaps[precision]:.0e} of the CPU's."
    if not theirs:
        return Row(work, GPU_PEER, speed, "1.1×", None, f"{note} The peer needs exactly one GPU.")
    return speedup(work, GPU_PEER, ours, theirs[0], 1.1, f"Ours {speed}. {note}")


def _times(
    models: dict[str, Model], pixels: np.ndarray, rounds: int, warm_up: bool = True
) -> dict[str, Times]:
    return interleaved({name: partial(model, pixels) for name, model in models.items()}, rounds, warm_up)


def _check(name: str, logits: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference, unless the logits disagree."""
    gaps = np.abs(logits - expected)
    rounded = name.endswith(("tf32", "bfloat16"))
    if not (gaps.mean() < ROUNDED_TOLERANCE * expected.std() if rounded else gaps.max() < TOLERANCE):
        raise AssertionError(f"{name}: logits differ from PyTorch's on the CPU by up to {gaps.max():.2g}.")
    return float(gaps.max())


def _ours(engine: Ours) -> Model:
    return lambda pixels: np.stack(list(engine.run(pixels)))


def _batched(model: Model, size: int, workers: int = 1) -> Model:
    def run(pixels: np.ndarray) -> np.ndarray:
        batches = (pixels[start : start + size] for start in range(0, len(pixels), size))
        return np.concatenate(
            list(map(model, batches) if workers == 1 else map_ahead(model, batches, workers=workers))
        )

    return run


def normalized(pixels: np.ndarray, device: str = "cpu") -> torch.Tensor:
    mean, deviation = (torch.tensor(values, device=device) * 255 for values in (MEAN, DEVIATION))
    return torch.from_numpy(pixels).to(device).float().sub_(mean).div_(deviation).permute(0, 3, 1, 2)


def _pytorch(module: torch.nn.Module, device: str, dtype: torch.dtype) -> Model:
    module = module.to(device, dtype)

    @torch.inference_mode()
    def model(pixels: np.ndarray) -> np.ndarray:
        return module(normalized(pixels, device).to(dtype)).float().cpu().numpy()

    return model


def _onnx_runtime(module: torch.nn.Module, threads: int) -> Model:
    import onnxruntime  # Only a CPU is measured against it.

    exported = io.BytesIO()
    example = (torch.zeros(1, 3, 224, 224),)
    # The newer exporter would need one more package, onnxscript.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            module, example, exported, input_names=["x"], dynamic_axes={"x": {0: "n"}}, dynamo=False
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(exported.getvalue(), options, providers=["CPUExecutionProvider"])
    mean, deviation = (255 * np.float32(values)[:, None, None] for values in (MEAN, DEVIATION))

    def model(pixels: np.ndarray) -> np.ndarray:
        # In NumPy, as PyTorch's idle threads would spin on the cores that ONNX Runtime needs.
        planes = pixels.transpose(0, 3, 1, 2).astype(np.float32, order="C")
        return session.run(None, {"x": (planes - mean) / deviation})[0]

    return model


def _pixels(count: int) -> np.ndarray:
    """Smooth random pictures: what they show makes no difference to the time."""
    coarse = np.random.default_rng(0).integers(0, 256, (count, 7, 7, 3), np.uint8)
    return np.stack([Image.fromarray(image).resize((224, 224)) for image in coarse])
