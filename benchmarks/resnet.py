"""ResNet50 beside PyTorch and ONNX Runtime, from bytes of pixels to logits."""

import io
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import jax
import numpy as np
import onnxruntime
import torch
from PIL import Image

import jaxcore
from benchmarks.seeded_resnet import seeded_weights
from benchmarks.timing import Row, interleaved
from benchmarks.torch_resnet import torch_resnet
from jaxcore.errors import InputError
from jaxcore.model.engine import ACCELERATOR_BATCH, describe, resnet_model
from jaxcore.model.model import Model as Ours
from jaxcore.model.options import ModelOptions
from jaxcore.model.weights import Weights, load_weights
from jaxcore.recipe import DEVIATION, MEAN
from jaxcore.threads import cores

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
ROUNDS = 5
# Each peer is credited with its fastest batch size.
PEER_BATCHES = (8, 16)
TOLERANCE = 1e-3
# As a share of the logits' deviation, on average.
BFLOAT16_TOLERANCE = 0.05
SPLITS = 20

FLOAT32 = "ResNet50, float32, CPU"
BFLOAT16 = "ResNet50, bfloat16, CPU"
GPU = "ResNet50 on a GPU"
GPU_PEER = "PyTorch channels_last, same precision"

Model = Callable[[np.ndarray], np.ndarray]


def best_weights() -> tuple[Weights, bool]:
    """The weights, and whether they are the published ones."""
    try:
        return load_weights(), True
    except InputError as error:
        print(f"{error} Using seeded weights.", file=sys.stderr)
        return seeded_weights(0), False


def rows() -> Iterator[Row]:
    weights, published = best_weights()
    if jax.default_backend() == "cpu":
        yield from _cpu_rows(weights, published)
        yield Row(GPU, GPU_PEER, "not measured", "1.1×", None, "JAX has no GPU here.")
        return
    for work in (FLOAT32, BFLOAT16):
        yield Row(work, "ONNX Runtime", "not measured", "1.0×", None, "Run with JAX_PLATFORMS=cpu.")
    for precision in ("float32", "bfloat16"):
        yield _accelerator_row(weights, precision)


def _cpu_rows(weights: Weights, published: bool) -> Iterator[Row]:
    torch.set_num_threads(cores())
    module = torch_resnet(weights)
    engines = {
        precision: resnet_model(weights, ModelOptions(precision=precision))
        for precision in ("float32", "bfloat16")
    }
    peers = {"PyTorch": _pytorch(module, "cpu", torch.float32), "ONNX Runtime": _onnx_runtime(module)}
    models = {precision: _ours(engine) for precision, engine in engines.items()}
    for name, peer in peers.items():
        models |= {f"{name}, batch {batch}": _batched(peer, batch) for batch in PEER_BATCHES}

    pixels = _pixels(16 * cores())
    expected = peers["PyTorch"](pixels)
    gaps = {name: _check(name, model(pixels), expected) for name, model in models.items()}
    speeds = _speeds(models, pixels)

    def row(work: str, precision: str, peer: str, reach: float, note: str) -> Row:
        fastest = max((name for name in speeds if name.startswith(peer)), key=speeds.__getitem__)
        return _row(work, fastest, speeds[precision], speeds[fastest], reach, note)

    note = f"{describe(jax.local_devices())}; logits within {gaps['float32']:.0e} of PyTorch's."
    yield row(FLOAT32, "float32", "PyTorch", 1.15, note)
    yield row(FLOAT32, "float32", "ONNX Runtime", 1.0, note)
    cost = "Agreement needs the published weights and the photographs in ../shared."
    if published and SHARED.is_dir():
        cost = _cost_of_bfloat16(models["bfloat16"])
    yield row(BFLOAT16, "bfloat16", "ONNX Runtime", 1.0, cost)


def _accelerator_row(weights: Weights, precision: str) -> Row:
    engine, work = resnet_model(weights, ModelOptions(precision=precision)), f"{GPU}, {precision}"
    pixels = _pixels(16 * engine.batch_size)
    expected = _pytorch(torch_resnet(weights), "cpu", torch.float32)(pixels[:16])
    models = {precision: _ours(engine)}
    if torch.cuda.is_available():
        torch.backends.cudnn.benchmark = True
        # Our float32 is true float32, so the peer may not round to TensorFloat-32.
        torch.backends.cudnn.allow_tf32 = False
        peer = _pytorch(torch_resnet(weights), "cuda", getattr(torch, precision))
        models[f"PyTorch {precision}"] = _batched(peer, ACCELERATOR_BATCH)
    gaps = {name: _check(name, model(pixels[:16]), expected) for name, model in models.items()}
    ours, *theirs = _speeds(models, pixels).values()
    note = f"{describe(jax.local_devices())}; logits within {gaps[precision]:.0e} of the CPU's."
    if not theirs:
        return Row(work, GPU_PEER, f"{ours:.1f} images/s", "1.1×", None, f"{note} PyTorch has no GPU here.")
    # The peer runs on one device.
    return _row(work, GPU_PEER, ours / jax.local_device_count(), theirs[0], 1.1, f"{note} Speed per device.")


def _row(work: str, peer: str, ours: float, theirs: float, reach: float, note: str) -> Row:
    measured = f"{ours / theirs:.2f}× ({ours:.1f} against {theirs:.1f} images/s)"
    return Row(work, peer, measured, f"{reach}×", ours >= reach * theirs, note)


def _speeds(models: dict[str, Model], pixels: np.ndarray) -> dict[str, float]:
    seconds = interleaved({name: partial(model, pixels) for name, model in models.items()}, ROUNDS)
    return {name: len(pixels) / times.seconds for name, times in seconds.items()}


def _check(name: str, logits: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference, unless the logits disagree."""
    gaps = np.abs(logits - expected)
    agree = (
        gaps.mean() < BFLOAT16_TOLERANCE * expected.std() if "bfloat16" in name else gaps.max() < TOLERANCE
    )
    if not agree:
        raise AssertionError(f"{name}: logits differ from PyTorch's on the CPU by up to {gaps.max():.2g}.")
    return float(gaps.max())


def _ours(engine: Ours) -> Model:
    return lambda pixels: np.stack(list(engine.run(pixels)))


def _batched(model: Model, batch: int) -> Model:
    return lambda pixels: np.concatenate([model(pixels[i : i + batch]) for i in range(0, len(pixels), batch)])


def normalized(pixels: np.ndarray, device: str = "cpu") -> torch.Tensor:
    mean, deviation = (torch.tensor(values, device=device) * 255 for values in (MEAN, DEVIATION))
    return torch.from_numpy(pixels).to(device).float().sub_(mean).div_(deviation).permute(0, 3, 1, 2)


def _pytorch(module: torch.nn.Module, device: str, dtype: torch.dtype) -> Model:
    module = module.to(device, dtype)

    @torch.inference_mode()
    def model(pixels: np.ndarray) -> np.ndarray:
        return module(normalized(pixels, device).to(dtype)).float().cpu().numpy()

    return model


def _onnx_runtime(module: torch.nn.Module) -> Model:
    exported, example = io.BytesIO(), (torch.zeros(1, 3, 224, 224),)
    # The newer exporter would need one more package, onnxscript.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            module, example, exported, input_names=["x"], dynamic_axes={"x": {0: "n"}}, dynamo=False
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores()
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


def _photograph(name: str) -> np.ndarray:
    with Image.open(SHARED / "imagenet-val-1300" / "data" / name) as image:
        return np.asarray(image.convert("RGB").resize((235, 235), Image.Resampling.BICUBIC))[6:230, 6:230]


def _cost_of_bfloat16(model: Model) -> str:
    with np.load(SHARED / "reference" / "resnet50-imagenet-val-1300.npz") as reference:
        names, labels, exact = reference["names"], reference["labels"], reference["logits"]
    rounded = model(np.stack([_photograph(name) for name in names]))
    _check("bfloat16", rounded, exact)
    same = np.sum(rounded.argmax(axis=1) == exact.argmax(axis=1))
    before, after = (_mean_set_size(logits, labels) for logits in (exact, rounded))
    return (
        f"Top-1 agrees with float32 on {same:,} of {len(names):,} photographs; the mean set size "
        f"(marginal, ε = 0.1, {SPLITS} splits in half) goes from {before:.3f} to {after:.3f}."
    )


def _mean_set_size(logits: np.ndarray, labels: np.ndarray) -> float:
    sizes = []
    for seed in range(SPLITS):
        calibration, test = np.array_split(np.random.default_rng(seed).permutation(len(labels)), 2)
        fitted = jaxcore.conformalize(
            logits[calibration], labels[calibration], score="negprob", predictor="marginal"
        )
        sizes.append(np.sum(fitted.sets(logits[test], epsilon=0.1)) / len(test))
    return float(np.mean(sizes))
