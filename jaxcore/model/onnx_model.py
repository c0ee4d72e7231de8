"""An ONNX file as a `Model`, through ONNX Runtime."""

import ast
import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.data.classes import Classes
from jaxcore.errors import InputError
from jaxcore.model.config import named_classes, read_config, read_json
from jaxcore.model.model import Model
from jaxcore.model.options import ModelOptions
from jaxcore.model.outputs import as_logits, as_rows, kind_of, probe_pictures
from jaxcore.model.settings import make_recipe, refuse_unused, warn_of_assumptions
from jaxcore.threads import cores

TYPES = {
    "tensor(float)": "float32",
    "tensor(float16)": "float16",
    "tensor(double)": "float64",
    "tensor(uint8)": "uint8",
}
USE_A_FUNCTION = "Wrap it in a function, for --model file.py:function."
CPU_BATCH, GPU_BATCH = 4, 64
# As Pillow turns colour to grey.
GREY = np.array([0.299, 0.587, 0.114], np.float32)


def _digest(path: Path) -> str:
    """Of the file, and of the files of weights that large models keep beside it."""
    import onnx

    graph = onnx.load(path, load_external_data=False).graph
    tensors = [*graph.initializer, *(attribute.t for node in graph.node for attribute in node.attribute)]
    beside = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
    digest = hashlib.sha256()
    for part in [path, *(path.parent / name for name in sorted(beside))]:
        with part.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def open_session(path: Path) -> tuple[Any, str]:
    if not path.is_file():
        raise InputError(f"Model {path}: no such file.")
    try:
        import onnxruntime

        settings, available = onnxruntime.SessionOptions(), onnxruntime.get_available_providers()
        # A batch for each core is faster than all cores on each batch.
        settings.intra_op_num_threads, settings.log_severity_level = 1, 4
        # Left to itself, a GPU multiplies float32 with fewer bits.
        gpu = [("CUDAExecutionProvider", {"use_tf32": 0})] * ("CUDAExecutionProvider" in available)
        return onnxruntime.InferenceSession(path, settings, [*gpu, "CPUExecutionProvider"]), _digest(path)
    except ImportError as error:
        raise InputError(
            f'{path} needs the onnx extra: pip install ".[onnx]" in the project\'s folder.'
        ) from error
    except Exception as error:  # The runtime's errors share no type.
        raise InputError(f"Model {path}: ONNX Runtime cannot load it: {error}") from error


def input_layout(session: Any, path: Path) -> tuple[int | None, bool, int, set[int]]:
    """Any fixed batch size, whether channels come first, their number, and any fixed sides."""
    inputs = session.get_inputs()
    if len(inputs) == 1 and len(inputs[0].shape) == 4 and inputs[0].type in TYPES:
        batch, *shape = (side if isinstance(side, int) and side > 0 else None for side in inputs[0].shape)
        # Exports of transformers fix no axis, and name the second "num_channels".
        first = shape[0] in (1, 3) or "channel" in str(inputs[0].shape[1])
        channels, *sides = shape if first else shape[::-1]
        if (first or channels in (1, 3)) and len(set(sides) - {None}) < 2:
            return batch, first, channels or 3, {side for side in sides if side}
    found = ", ".join(f"{one.name} {one.type} {one.shape}" for one in inputs)
    raise InputError(
        f"Model {path} takes {found}, not one batch of square NCHW or NHWC images. {USE_A_FUNCTION}"
    )


def output_name(session: Any, path: Path) -> str:
    names = [one.name for one in session.get_outputs() if one.type in TYPES]
    for word in ("logit", "prob", ""):
        if len(fitting := [name for name in names if word in name.lower()]) == 1:
            return fitting[0]
    raise InputError(
        f"Model {path}: no one output of {names} is named logits or probabilities. {USE_A_FUNCTION}"
    )


def _classes(session: Any) -> Classes | None:
    metadata = session.get_modelmeta().custom_metadata_map
    for key in ("classes", "class_names", "labels", "names", "id2label"):
        with suppress(KeyError, ValueError, SyntaxError):
            if isinstance(names := ast.literal_eval(metadata[key]), list | dict):
                return named_classes(names)
    return None


def onnx_model(path: Path, options: ModelOptions) -> Model:
    session, digest = open_session(path)
    (fixed_batch, channels_first, channels, sides), output = (
        input_layout(session, path),
        output_name(session, path),
    )
    entry, dtype = session.get_inputs()[0].name, TYPES[session.get_inputs()[0].type]
    # Repositories on Hugging Face keep their configs above a folder called onnx.
    above = path.absolute().parent.name == "onnx" and not path.with_name("config.json").exists()
    folder = path.absolute().parents[above]
    preprocessing, classes = read_config(lambda name: read_json(folder / name), str(path))
    if sides:
        preprocessing["size"] = min(sides)
    if dtype == "uint8":
        preprocessing = {
            name: value for name, value in preprocessing.items() if name not in ("mean", "deviation")
        }
    place = {"runtime": "onnx", "location": str(path.absolute()), "kind": options.kind}
    recipe = make_recipe(path.name, digest, options, preprocessing, **place)
    if sides - {recipe.size}:
        raise InputError(f"Model {path} takes images of {min(sides)} pixels, not --size {recipe.size}.")
    scaling = ("mean", "deviation")
    refuse_unused(recipe, f"takes {dtype}", "precision", *scaling * (dtype == "uint8"))
    warn_of_assumptions(path.name, options, preprocessing, "size", "crop", *scaling * (dtype != "uint8"))
    mean, deviation = (
        np.array(values[:channels], np.float32) * 255 for values in (recipe.mean, recipe.deviation)
    )

    def ask(pixels: np.ndarray) -> np.ndarray:
        x = np.rint(pixels @ GREY)[..., None] if channels == 1 else pixels
        x = np.pad(x, [(0, (fixed_batch or len(x)) - len(x)), (0, 0), (0, 0), (0, 0)]).transpose(0, 3, 1, 2)
        if dtype != "uint8":
            x = (x.astype(np.float32, order="C") - mean[:, None, None]) / deviation[:, None, None]
        x = np.ascontiguousarray(x if channels_first else x.transpose(0, 2, 3, 1), dtype)
        try:
            (values,) = session.run([output], {entry: x})
        except Exception as error:
            raise InputError(f"Model {path} failed on an input of shape {x.shape}: {error}") from error
        return as_rows(values, len(x), path.name)[: len(pixels)]

    on_gpu = len(session.get_providers()) > 1
    batch_size = fixed_batch or options.batch_size or (GPU_BATCH if on_gpu else CPU_BATCH)
    rows = ask(probe_pictures(recipe.size)[:batch_size])
    recipe = recipe._replace(kind=kind_of(rows, recipe))
    model = Model(recipe, lambda pixels: as_logits(ask(pixels), len(pixels), recipe), batch_size)
    workers, device = (2, "a GPU") if on_gpu else (cores(), "CPU")
    classes, width = classes or _classes(session), max(rows.shape[1], 2)
    return replace(model, workers=workers, device=f"ONNX Runtime, {device}", classes=classes, width=width)
