"""An ONNX file as a `Model`, through ONNX Runtime."""

import ast
import hashlib
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.data.classes import Classes
from jaxcore.data.schema.headings import kind_named
from jaxcore.errors import InputError
from jaxcore.model.config import named_classes, read_config, read_json
from jaxcore.model.model import Model
from jaxcore.model.options import ModelOptions
from jaxcore.model.outputs import as_rows, model_around, one_by_one, steady_batch
from jaxcore.model.settings import left_open, make_recipe, refuse_unused
from jaxcore.recipe import Recipe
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


def tensors_beside(model: Any) -> list[tuple[Any, dict[str, str]]]:
    """The tensors that a large `model` keeps in other files, each with its location, offset and length."""
    graph = model.graph
    tensors = [*graph.initializer, *(attribute.t for node in graph.node for attribute in node.attribute)]
    return [
        (one, {entry.key: entry.value for entry in one.external_data}) for one in tensors if one.external_data
    ]


def _digest(path: Path) -> str:
    """Of the file, and of the files of weights beside it."""
    import onnx

    beside = {place["location"] for _, place in tensors_beside(onnx.load(path, load_external_data=False))}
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
        gpu = []
        if "CUDAExecutionProvider" in available:
            onnxruntime.preload_dlls()  # It would not find the CUDA and cuDNN that pip installs.
            # Left to itself, a GPU multiplies float32 with fewer bits.
            gpu = [("CUDAExecutionProvider", {"use_tf32": 0})]
        return onnxruntime.InferenceSession(path, settings, [*gpu, "CPUExecutionProvider"]), _digest(path)
    except ImportError as error:
        raise InputError(f'{path} needs the onnx extra: pip install "conformal-lens[onnx]".') from error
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
    names = [one.name for one in session.get_outputs() if one.type in (*TYPES, "tensor(int8)")]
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


def _own_preprocessing(session: Any, path: Path) -> dict[str, Any]:
    """That of an Ultralytics classifier, which its metadata gives."""
    metadata = session.get_modelmeta().custom_metadata_map
    if metadata.get("author") != "Ultralytics" or "task" not in metadata:
        return {}
    if metadata["task"] != "classify":
        raise InputError(f"Model {path} is not a classifier: its task is {metadata['task']}.")
    steps = {"crop": 1.0, "interpolation": "bilinear", "mean": 0, "deviation": 1}
    sides = set(re.findall(r"\d+", metadata.get("imgsz", "")))
    return steps | {"size": int(sides.pop())} if len(sides) == 1 else steps


def onnx_model(path: Path, options: ModelOptions) -> Model:
    """The file at `path`. Flags in `options` override its metadata, and any config beside it."""
    session, digest = open_session(path)
    (fixed_batch, channels_first, channels, sides), output = (
        input_layout(session, path),
        output_name(session, path),
    )
    entry, dtype = session.get_inputs()[0].name, TYPES[session.get_inputs()[0].type]
    # Repositories on Hugging Face keep their configs above a folder called onnx.
    above = path.absolute().parent.name == "onnx" and not path.with_name("config.json").exists()
    folder = path.absolute().parents[above]
    preprocessing, classes = read_config(lambda name: read_json(folder / name), str(path), options)
    preprocessing = _own_preprocessing(session, path) or preprocessing
    if sides:
        preprocessing["size"] = min(sides)
    unused = ("mean", "deviation") if dtype == "uint8" else ()
    preprocessing = {name: value for name, value in preprocessing.items() if name not in unused}
    place = {"runtime": "onnx", "location": str(path.absolute()), "kind": options.kind}
    recipe = make_recipe(path.name, digest, options, preprocessing, **place)
    if sides - {recipe.size}:
        raise InputError(f"Model {path} takes images of {min(sides)} pixels, not --size {recipe.size}.")
    refuse_unused(recipe, f"takes {dtype}", "precision", *unused)

    def outputs(steps: Recipe, pixels: np.ndarray) -> np.ndarray:
        x = np.rint(pixels @ GREY)[..., None] if channels == 1 else pixels
        # A fixed batch is filled with copies, which change no statistic of a lone image's batch.
        spare = [(0, (fixed_batch or len(x)) - len(x)), (0, 0), (0, 0), (0, 0)]
        x = np.pad(x, spare, "edge").transpose(0, 3, 1, 2)
        if dtype != "uint8":
            mean, deviation = (
                np.array(xs[:channels], np.float32) * 255 for xs in (steps.mean, steps.deviation)
            )
            x = (x.astype(np.float32, order="C") - mean[:, None, None]) / deviation[:, None, None]
        x = np.ascontiguousarray(x if channels_first else x.transpose(0, 2, 3, 1), dtype)
        try:
            (values,) = session.run([output], {entry: x})
        except Exception as error:
            resize = "" if sides else " If it takes another size, give --size."
            raise InputError(
                f"Model {path} failed on an input of shape {x.shape}: {error}{resize}"
            ) from error
        return as_rows(values, len(x), path.name)[: len(pixels)]

    on_gpu = len(session.get_providers()) > 1
    batch_size = fixed_batch or options.batch_size or (GPU_BATCH if on_gpu else CPU_BATCH)
    rows = one_by_one(outputs, recipe)
    # Dynamic quantization scales each batch by its range. In float16, rounding alone moves the outputs.
    batch_size = batch_size if dtype == "float16" else steady_batch(outputs, recipe, rows, batch_size)
    return model_around(
        outputs,
        recipe,
        rows,
        left_open(options, preprocessing, *unused),
        kind_named(output),
        batch_size=batch_size,
        workers=2 if on_gpu else cores(),
        device=f"ONNX Runtime, {'a GPU' if on_gpu else 'CPU'}",
        classes=classes or _classes(session),
    )
