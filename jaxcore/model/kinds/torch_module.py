"""A PyTorch module as a `Model`. PyTorch is imported only once there is a module."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxcore.errors import InputError
from jaxcore.model.config import named_classes
from jaxcore.model.model import Given, Model, ModelKind, Pixels
from jaxcore.model.options import ModelOptions
from jaxcore.model.outputs import as_rows, fingerprint, probe_alone, probed_model, steady_batch
from jaxcore.model.recipes import left_open, make_recipe
from jaxcore.recipe import Recipe

CPU_BATCH = 8
GPU_BATCH = 128
# The machine epsilon of the precisions that are coarser than float32.
ROUNDING = {"tf32": 2**-10, "bfloat16": 2**-7}


def _is_module(given: Given) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(given.code, torch.nn.Module)


def _placement(network: Any) -> tuple[Any, Any]:
    """The device and the dtype of the first floats that the module holds."""
    import torch

    floats = (one for one in chain(network.parameters(), network.buffers()) if one.is_floating_point())
    first = next(floats, torch.zeros(()))
    return first.device, first.dtype


def best_device() -> str:
    """Where a network goes that is loaded here, and not by the user."""
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


@contextmanager
def _tf32(allowed: bool) -> Iterator[None]:
    """Say whether a GPU may multiply float32 with fewer bits, by the kind of switch that the caller uses.

    PyTorch has an older and a newer kind, and raises where it reads a mixture.
    """
    import torch

    cudnn = torch.backends.cudnn
    matmul = torch.backends.cuda.matmul
    wanted: Any = allowed
    try:
        switch = "allow_tf32"
        before: list[tuple[Any, Any]] = [(backend, backend.allow_tf32) for backend in (cudnn, matmul)]
    except RuntimeError:
        switch = "fp32_precision"
        wanted = "tf32" if allowed else "ieee"
        backends = (getattr(cudnn, "conv"), getattr(cudnn, "rnn"), matmul)  # noqa: B009 - they are untyped
        before = [(backend, backend.fp32_precision) for backend in backends]
    changed = [(backend, value) for backend, value in before if value != wanted]
    try:
        for backend, _ in changed:
            setattr(backend, switch, wanted)
        yield
    finally:
        for backend, value in changed:
            if switch == "fp32_precision":
                backend.fp32_precision = "none"  # It may have followed a wider switch, and should again.
            if switch == "allow_tf32" or backend.fp32_precision != value:
                setattr(backend, switch, value)


@contextmanager
def evaluating(network: Any, device: str, precision: str) -> Iterator[None]:
    """Evaluation mode without gradients. Afterwards, every mode and switch is as the caller had it."""
    import torch

    modes = [(part, part.training) for part in network.modules() if hasattr(part, "training")]
    try:
        with suppress(NotImplementedError):  # The mode of an exported program is fixed.
            network.eval()
        with (
            _tf32(precision == "tf32") if device == "cuda" else nullcontext(),
            # Not inference_mode: a tensor that the module caches there could never be trained with.
            torch.no_grad(),
            torch.autocast(device, torch.bfloat16, enabled=precision == "bfloat16"),
        ):
            yield
    finally:
        if modes and modes[0][1]:
            with suppress(NotImplementedError):
                network.train()  # A module may do more there than set its flag.
        for part, training in modes:
            part.training = training


def run_module(
    network: Any, forward: Callable[[Any], Any], recipe: Recipe, pixels: Pixels
) -> Float[np.ndarray, "n width"]:
    """Call `forward`, which runs `network`, on the `pixels` as NCHW floats that `recipe` normalizes."""
    import torch

    device, dtype = _placement(network)
    mean, deviation = (torch.tensor(xs, device=device) * 255 for xs in (recipe.mean, recipe.deviation))
    x = ((torch.tensor(pixels, device=device) - mean) / deviation).permute(0, 3, 1, 2).to(dtype)
    try:
        with evaluating(network, device.type, recipe.precision):
            values = forward(x)
    except Exception as error:  # The module is anyone's code.
        raise InputError(
            f"Model {recipe.model} failed on images of {recipe.size} pixels: {type(error).__name__}: "
            f"{error}. If it takes another size, give --size."
        ) from error
    return as_rows(values, len(pixels), recipe.model)


def batch_and_device(network: Any, options: ModelOptions) -> tuple[int, str]:
    """The `batch_size` and `device` of a `Model`, from `options` and from where `network` is."""
    device = _placement(network)[0].type
    return options.batch_size or (CPU_BATCH if device == "cpu" else GPU_BATCH), f"PyTorch, {device.upper()}"


def tensor_bytes(value: Any) -> Iterator[bytes]:
    """The bytes of a tensor, or of each tensor in nested lists."""
    import torch

    if isinstance(value, torch.Tensor):
        plain = value.dequantize() if value.is_quantized else value.detach().to_dense()
        yield plain.cpu().contiguous().flatten().view(torch.uint8).numpy().tobytes()
    elif isinstance(value, tuple | list):  # Quantized layers pack their tensors.
        yield from chain.from_iterable(map(tensor_bytes, value))


def _load(given: Given, options: ModelOptions) -> Model:
    """The module as it is, with the preprocessing that `options` give."""
    import torch

    network = given.code
    name = Path(given.text).name or type(network).__name__
    if any(torch.nn.parameter.is_lazy(one) or one.is_meta for one in network.parameters()):
        raise InputError(f"Model {name} has parameters without values. Load its weights first.")
    digest = hashlib.sha256()
    # Without the tensors' names, which DataParallel and torch.compile change.
    for content in tensor_bytes(list(network.state_dict().values())):
        digest.update(content)
    recipe = make_recipe(name, digest.hexdigest(), options, {}, runtime=KIND.name, kind=options.kind)
    # Channels last is faster, but a user's forward may call view(), which needs them first.
    outputs = partial(run_module, network, lambda x: network(x.contiguous()))
    rows = probe_alone(outputs, recipe)
    batch_size, device = batch_and_device(network, options)
    dtype = _placement(network)[1]
    rounding = max(ROUNDING.get(recipe.precision, 0.0), torch.finfo(dtype).eps if dtype.itemsize < 4 else 0.0)
    # With fewer bits, rounding alone moves the outputs.
    if not rounding:
        batch_size = steady_batch(outputs, recipe, rows, batch_size)
    names = getattr(network, "classes", getattr(getattr(network, "config", None), "id2label", None))
    return probed_model(
        outputs,
        # The tensors do not show what `forward` does with them. The answers do.
        recipe._replace(fingerprint=fingerprint(rows)),
        rows,
        left_open(options, {}),
        batch_size=batch_size,
        device=device,
        classes=None if isinstance(names, int) else named_classes(names),
        always_checked=True,
        rounding=rounding,
    )


KIND: ModelKind = ModelKind("torch", _is_module, _load)
