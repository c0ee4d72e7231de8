"""Published ResNet50 weights, converted once and kept as an Orbax checkpoint."""

import hashlib
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import orbax.checkpoint as ocp
from filelock import FileLock
from flax import nnx
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HFValidationError, RemoteEntryNotFoundError, RepositoryNotFoundError
from safetensors import SafetensorError
from safetensors.numpy import load_file

from jaxcore.data.files import atomic_file, cache_dir
from jaxcore.errors import InputError
from jaxcore.model.options import DEFAULT_MODEL
from jaxcore.model.resnet import STAGE_DEPTHS, ResNet50

WEIGHTS_FILE = "model.safetensors"
BATCH_NORM_EPSILON = 1e-5
# Raise this when the conversion changes, so that older checkpoints are left alone.
CHECKPOINT_VERSION = 1

# Parameters under their dotted path in `ResNet50`, such as "blocks.0.reduce.kernel".
Arrays = dict[str, np.ndarray]


class Weights(NamedTuple):
    model: ResNet50
    digest: str
    name: str


def load_weights(source: str = DEFAULT_MODEL) -> Weights:
    """The model from a Hugging Face name, or from a folder with one safetensors file.

    Tensors may be named as in `microsoft/resnet-50`, or as in timm and torchvision. The digest is the
    SHA-256 of the converted parameters, so equal weights share it under either naming.
    """
    file = _local_file(source)
    key = hashlib.sha256(source.encode() if file is None else file.read_bytes()).hexdigest()
    checkpoint = cache_dir().resolve() / "weights" / f"v{CHECKPOINT_VERSION}-{key[:32]}"
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(checkpoint.with_suffix(".lock")):
        arrays = _restore(checkpoint)
        if arrays is None:
            arrays = _convert(_download(source) if file is None else _read(file, source), source)
            # Orbax writes only on the first host. Any other that does not share its cache converts each time.
            if jax.process_index() == 0:
                _save(checkpoint, arrays)
    return as_weights(arrays, source if file is None else Path(source).resolve().name)


def _local_file(source: str) -> Path | None:
    """The weights in the folder `source`, or None where it is a Hugging Face name."""
    folder = Path(source)
    if not folder.is_dir():
        if folder.exists() or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
            raise InputError(f"Model {source}: not a folder, nor a Hugging Face name like {DEFAULT_MODEL}.")
        return None
    files = list(folder.glob(WEIGHTS_FILE)) or list(folder.glob("[!.]*.safetensors"))
    if len(files) != 1:
        raise InputError(f"Model {source}: the folder must hold one .safetensors file, not {len(files)}.")
    return files[0]


def _read(file: Path, source: str) -> Arrays:
    try:
        return load_file(file)
    except (SafetensorError, OSError) as error:
        raise InputError(f"Model {source}: {file.name} is cut short or damaged ({error}).") from error


def _download(name: str) -> Arrays:
    file = _fetch(name, again=False)
    try:
        return _read(file, name)
    except InputError:
        # The hub's own cache would serve a damaged copy for ever.
        return _read(_fetch(name, again=True), name)


def _fetch(name: str, *, again: bool) -> Path:
    try:
        return Path(hf_hub_download(name, WEIGHTS_FILE, force_download=again))
    except (RepositoryNotFoundError, HFValidationError) as error:
        raise InputError(f"Model {name}: no such folder, and no such model on Hugging Face.") from error
    except RemoteEntryNotFoundError as error:
        raise InputError(f"Model {name}: Hugging Face has no {WEIGHTS_FILE} under that name.") from error
    except Exception as error:  # The hub lets its HTTP client's own errors through.
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(
            f"Model {name}: the download failed ({cause}). Check the network, or give a folder of weights."
        ) from error


def _layer_names() -> Iterator[tuple[str, str, str, str]]:
    """Each convolution's path here, its name in transformers, and its and its batch norm's in timm."""
    yield "stem", "resnet.embedder.embedder", "conv1", "bn1"
    places = [(stage, index) for stage, depth in enumerate(STAGE_DEPTHS) for index in range(depth)]
    for block, (stage, index) in enumerate(places):
        path, hub = f"blocks.{block}", f"resnet.encoder.stages.{stage}.layers.{index}"
        timm = f"layer{stage + 1}.{index}"
        for i, part in enumerate(("reduce", "spatial", "expand")):
            yield f"{path}.{part}", f"{hub}.layer.{i}", f"{timm}.conv{i + 1}", f"{timm}.bn{i + 1}"
        if index == 0:
            yield f"{path}.shortcut", f"{hub}.shortcut", f"{timm}.downsample.0", f"{timm}.downsample.1"


def _convert(tensors: Arrays, source: str) -> Arrays:
    """Fold each batch norm into its convolution, and reorder PyTorch's axes to Flax's."""
    unused = {name: tensor for name, tensor in tensors.items() if not name.endswith("num_batches_tracked")}
    refusal = f"Model {source}: not an ImageNet ResNet50, as"

    def take(name: str, shape: tuple[int, ...]) -> np.ndarray:
        if name not in unused:
            raise InputError(f"{refusal} it has no tensor {name}.")
        tensor = unused.pop(name).astype(np.float64)
        if tensor.shape != shape:
            raise InputError(f"{refusal} {name} has shape {tensor.shape}, not {shape}.")
        if not np.isfinite(tensor).all() or (name.endswith("running_var") and tensor.min() < 0):
            raise InputError(f"Model {source}: {name} holds NaN, infinity or a negative variance.")
        return tensor

    shapes, arrays = parameter_shapes(), {}
    microsoft = any(name.startswith("resnet.") for name in tensors)
    for path, hub, *timm in _layer_names():
        convolution, norm = (f"{hub}.convolution", f"{hub}.normalization") if microsoft else timm
        height, width, inputs, outputs = shapes[f"{path}.kernel"]
        kernel = take(f"{convolution}.weight", (outputs, inputs, height, width)).transpose(2, 3, 1, 0)
        gain, shift, mean, variance = (
            take(f"{norm}.{part}", (outputs,)) for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / np.sqrt(variance + BATCH_NORM_EPSILON)
        arrays[f"{path}.kernel"], arrays[f"{path}.bias"] = kernel * scale, shift - mean * scale
    head = "classifier.1" if microsoft else "fc"
    arrays["head.kernel"] = take(f"{head}.weight", shapes["head.kernel"][::-1]).T
    arrays["head.bias"] = take(f"{head}.bias", shapes["head.bias"])
    # A ResNet101 holds every tensor of a ResNet50, and more.
    if unused:
        raise InputError(f"{refusal} it has the extra tensor {min(unused)}.")
    return {path: np.ascontiguousarray(array, np.float32) for path, array in arrays.items()}


def _blank_model() -> ResNet50:
    return nnx.eval_shape(lambda: ResNet50(nnx.Rngs(0)))


def _parameters(model: ResNet50) -> dict[str, Any]:
    return {".".join(map(str, path)): value for path, value in nnx.to_flat_state(nnx.state(model))}


def parameter_shapes() -> dict[str, tuple[int, ...]]:
    return {path: parameter.shape for path, parameter in _parameters(_blank_model()).items()}


def as_weights(arrays: Arrays, name: str) -> Weights:
    model, digest = _blank_model(), hashlib.sha256()
    for path, parameter in sorted(_parameters(model).items()):
        digest.update(path.encode())
        digest.update(arrays[path].data)
        parameter.set_value(jax.device_put(arrays[path]))
    return Weights(model, digest.hexdigest(), name)


def _checkpointer() -> ocp.Checkpointer:
    """One that does not wait for other hosts, which may be waiting for the lock."""
    process = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=process, active_processes={process})
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def _seal(checkpoint: Path) -> bytes:
    """A hash of the checkpoint's files. Kept beside it, it shows that they are whole and unchanged."""
    seal = hashlib.sha256()
    for file in sorted(filter(Path.is_file, checkpoint.rglob("*"))):
        seal.update(file.relative_to(checkpoint).as_posix().encode())
        seal.update(file.read_bytes())
    return seal.hexdigest().encode()


def _save(checkpoint: Path, arrays: Arrays) -> None:
    shutil.rmtree(checkpoint, ignore_errors=True)
    # Orbax would answer a full disk with pages of tracebacks.
    needed = sum(array.nbytes for array in arrays.values())
    if shutil.disk_usage(checkpoint.parent).free < needed:
        raise InputError(f"The disk is full: the weights need {needed / 1e6:.0f} MB in {checkpoint.parent}.")
    with _checkpointer() as checkpointer:
        checkpointer.save(checkpoint, arrays)
    with atomic_file(checkpoint.with_suffix(".sha256")) as file:
        file.write(_seal(checkpoint))


def _restore(checkpoint: Path) -> Arrays | None:
    """The saved parameters, unless they are missing or damaged."""
    seal = checkpoint.with_suffix(".sha256")
    if not seal.exists() or seal.read_bytes() != _seal(checkpoint):
        return None
    with _checkpointer() as checkpointer:
        return checkpointer.restore(checkpoint)
