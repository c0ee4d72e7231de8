"""Published ResNet50 weights, converted once and kept as an Orbax checkpoint."""

import hashlib
import logging
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import orbax.checkpoint as ocp
from filelock import FileLock
from flax import nnx
from safetensors import SafetensorError
from safetensors.numpy import load_file

from jaxcore.errors import InputError
from jaxcore.files import atomic_file, cache_dir
from jaxcore.model.checkpoint import AS_A_MODULE, Checkpoint, check_plain_resnet50, locate
from jaxcore.model.resnet import CLASSES, STAGE_DEPTHS, ResNet50
from jaxcore.settings.table import DEFAULT_MODEL

# What DataParallel, torch.compile, transformers and training scripts put before every name.
WRAPPERS = re.compile(r"^((module|_orig_mod|resnet|model|backbone|net|base_model)\.)+")
# A bare backbone gets a head of one output, which is never used.
NO_HEAD = 1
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
    """The model from a Hugging Face name, a safetensors file, or a folder with one.

    Tensors may be named as in `microsoft/resnet-50`, or as in timm and torchvision. The digest is the
    SHA-256 of the converted parameters, so equal weights share it under either naming.
    """
    origin = locate(source)
    if origin.local:
        check_plain_resnet50(origin)
    # A name that is not pinned may mean new weights tomorrow.
    key = hashlib.sha256(source.encode() if origin.pinned else origin.weights().read_bytes()).hexdigest()
    checkpoint = cache_dir().resolve() / "weights" / f"v{CHECKPOINT_VERSION}-{key[:32]}"
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(checkpoint.with_suffix(".lock")):
        arrays = _restore(checkpoint)
        if arrays is None:
            arrays = _convert(_read(origin, source), source)
            # Orbax writes only on the first host. Any other that does not share its cache converts each time.
            if jax.process_index() == 0:
                _save(checkpoint, arrays)
    return as_weights(arrays, origin.name)


def _read(origin: Checkpoint, source: str, again: bool = False) -> Arrays:
    """The checkpoint's tensors. A damaged download is fetched `again`, once."""
    file = origin.weights(again)
    try:
        return load_file(file)
    except (SafetensorError, OSError) as error:
        if origin.local or again:
            raise InputError(f"Model {source}: {file.name} is cut short or damaged ({error}).") from error
        # The hub's own cache would serve a damaged copy for ever.
        return _read(origin, source, again=True)


def _layer_names() -> Iterator[tuple[str, str, str, str]]:
    """Each convolution's path here, its name in transformers, its name in timm, and its norm's in timm."""
    yield "stem", "embedder.embedder", "conv1", "bn1"
    places = [(stage, index) for stage, depth in enumerate(STAGE_DEPTHS) for index in range(depth)]
    for block, (stage, index) in enumerate(places):
        path = f"blocks.{block}"
        hub = f"encoder.stages.{stage}.layers.{index}"
        timm = f"layer{stage + 1}.{index}"
        for i, part in enumerate(("reduce", "spatial", "expand")):
            yield f"{path}.{part}", f"{hub}.layer.{i}", f"{timm}.conv{i + 1}", f"{timm}.bn{i + 1}"
        if index == 0:
            yield f"{path}.shortcut", f"{hub}.shortcut", f"{timm}.downsample.0", f"{timm}.downsample.1"


def _convert(tensors: Arrays, source: str) -> Arrays:
    """Fold each batch norm into its convolution, and reorder PyTorch's axes to Flax's."""
    names = [name for name in tensors if not name.endswith("num_batches_tracked")]
    unused = {WRAPPERS.sub("", name): tensors[name] for name in names}
    if len(unused) < len(names):
        raise InputError(f"Model {source}: it holds the same tensors under two prefixes. Save one network.")
    refusal = f"Model {source}: not a ResNet50, as"

    def take(name: str, shape: tuple[int, ...]) -> np.ndarray:
        if name not in unused:
            raise InputError(f"{refusal} it has no tensor {name}. {AS_A_MODULE}")
        tensor = unused.pop(name).astype(np.float64)
        if tensor.shape != shape:
            raise InputError(f"{refusal} {name} has shape {tensor.shape}, not {shape}. {AS_A_MODULE}")
        if not np.isfinite(tensor).all() or (name.endswith("running_var") and tensor.min() < 0):
            raise InputError(f"Model {source}: {name} holds NaN, infinity or a negative variance.")
        return tensor

    shapes = parameter_shapes()
    arrays = {}
    microsoft = any(name.startswith("embedder.") for name in unused)
    for path, hub, *timm in _layer_names():
        convolution, norm = (f"{hub}.convolution", f"{hub}.normalization") if microsoft else timm
        height, width, inputs, outputs = shapes[f"{path}.kernel"]
        kernel = take(f"{convolution}.weight", (outputs, inputs, height, width)).transpose(2, 3, 1, 0)
        gain, shift, mean, variance = (
            take(f"{norm}.{part}", (outputs,)) for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / np.sqrt(variance + BATCH_NORM_EPSILON)
        arrays[f"{path}.kernel"] = kernel * scale
        arrays[f"{path}.bias"] = shift - mean * scale
    # What is left is the head, whatever its name: fc, classifier.1, or fc.1 after a dropout.
    heads = [name for name in unused if unused[name].ndim == 2]
    features = shapes["head.kernel"][0]
    kernel = np.zeros((NO_HEAD, features))
    bias = np.zeros(NO_HEAD)
    if len(heads) > 1:
        raise InputError(f"{refusal} its head has several layers. {AS_A_MODULE}")
    if heads:
        kernel = take(heads[0], (len(unused[heads[0]]), features))
        bias_name = heads[0].removesuffix("weight") + "bias"
        bias = take(bias_name, kernel.shape[:1]) if bias_name in unused else np.zeros(len(kernel))
        if len(kernel) == 1:
            # A binary classifier's one logit is that of its second class.
            kernel = np.vstack([0 * kernel, kernel])
            bias = np.hstack([0, bias])
    arrays["head.kernel"] = kernel.T
    arrays["head.bias"] = bias
    # A ResNet101 holds every tensor of a ResNet50, and more.
    if unused:
        raise InputError(f"{refusal} it has the extra tensor {min(unused)}. {AS_A_MODULE}")
    return {path: np.ascontiguousarray(array, np.float32) for path, array in arrays.items()}


class _OneKey(nnx.Rngs):
    """Gives every layer the same random key. Only shapes are wanted, and a key for each would be slow."""

    def params(self) -> jax.Array:
        return jax.random.key(0)


def _blank_model(classes: int = CLASSES) -> ResNet50:
    return nnx.eval_shape(lambda: ResNet50(_OneKey(), classes))


def _parameters(model: ResNet50) -> dict[str, nnx.Variable]:
    """The model's parameters by their dotted paths."""
    return {".".join(map(str, path)): value for path, value in nnx.to_flat_state(nnx.state(model))}


def parameter_shapes() -> dict[str, tuple[int, ...]]:
    return {path: parameter.shape for path, parameter in _parameters(_blank_model()).items()}


def as_weights(arrays: Arrays, name: str) -> Weights:
    """A ResNet50 with these parameters, and their digest."""
    model = _blank_model(len(arrays["head.bias"]))
    digest = hashlib.sha256()
    for path, parameter in sorted(_parameters(model).items()):
        digest.update(path.encode())
        digest.update(arrays[path].data)
        parameter.set_value(jax.device_put(arrays[path]))
    return Weights(model, digest.hexdigest(), name)


def _checkpointer() -> ocp.Checkpointer:
    """A checkpointer that does not wait for other hosts, which may be waiting for the lock."""
    process = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=process, active_processes={process})
    # Orbax finds the parts of its OCDBT format by a glob, which brackets in the path would defeat.
    handler = ocp.PyTreeCheckpointHandler(use_ocdbt=False, multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def _not_about_ocdbt(record: logging.LogRecord) -> bool:
    """A log filter. Orbax warns that it has no OCDBT files to merge, even when told to write none."""
    return "Skipping merge of OCDBT" not in str(record.msg)


def _seal(checkpoint: Path) -> bytes:
    """A hash of the checkpoint's files. Kept beside it, it shows that they are whole and unchanged."""
    seal = hashlib.sha256()
    for file in sorted(filter(Path.is_file, checkpoint.rglob("*"))):
        seal.update(file.relative_to(checkpoint).as_posix().encode())
        seal.update(file.read_bytes())
    return seal.hexdigest().encode()


def _save(checkpoint: Path, arrays: Arrays) -> None:
    """Write an Orbax checkpoint, and then its seal."""
    shutil.rmtree(checkpoint, ignore_errors=True)
    # Orbax would answer a full disk with pages of tracebacks.
    needed = sum(array.nbytes for array in arrays.values())
    if shutil.disk_usage(checkpoint.parent).free < needed:
        raise InputError(f"The disk is full: the weights need {needed / 1e6:.0f} MB in {checkpoint.parent}.")
    logging.getLogger("absl").addFilter(_not_about_ocdbt)
    with _checkpointer() as checkpointer:
        checkpointer.save(checkpoint, arrays)
    with atomic_file(checkpoint.with_suffix(".sha256")) as file:
        file.write(_seal(checkpoint))


def _restore(checkpoint: Path) -> Arrays | None:
    """The saved parameters, unless they are missing or damaged."""
    seal = checkpoint.with_suffix(".sha256")
    if not seal.exists() or seal.read_bytes() != _seal(checkpoint):
        return None
    try:
        with _checkpointer() as checkpointer:
            return checkpointer.restore(checkpoint)
    except Exception:  # Such as one that another release of Orbax wrote. It can be converted again.
        return None
