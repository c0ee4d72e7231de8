"""An ONNX file as a `Model`, through ONNX Runtime."""

import ast
import hashlib
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxcore.arrays import MAX_LOGIT, ZERO_LOGIT
from jaxcore.data.classes import Classes
from jaxcore.data.schema.headings import kind_named
from jaxcore.errors import InputError
from jaxcore.model.config import Preprocessing, named_classes, read_config, read_json
from jaxcore.model.extras import import_extra
from jaxcore.model.graph import OPSET, Graph
from jaxcore.model.model import Given, Model, ModelKind
from jaxcore.model.options import ModelOptions
from jaxcore.model.outputs import as_rows, probe_alone, probed_model, steady_batch
from jaxcore.model.recipes import find_file, left_open, make_recipe, refuse_unused
from jaxcore.recipe import Recipe
from jaxcore.threads import cores

TYPES = {
    "tensor(float)": "float32",
    "tensor(float16)": "float16",
    "tensor(double)": "float64",
    "tensor(uint8)": "uint8",
}
USE_A_FUNCTION = "Wrap it in a function, for --model file.py:function."
CPU_BATCH = 4
GPU_BATCH = 64
# As Pillow turns colour to grey.
GREY = np.array([0.299, 0.587, 0.114], np.float32)
# The first with every operator that the export adds around a file.
LEAST_OPSET = 11


class Input(NamedTuple):
    """The batch of images that a file takes."""

    name: str
    dtype: str
    batch: int | None  # if the file fixes it
    channels_first: bool
    channels: int
    side: int | None  # if the file fixes it


def _tensors_beside(model: Any) -> list[tuple[Any, dict[str, str]]]:
    """The tensors that a large `model` keeps in other files, each with its location, offset and length."""
    graph = model.graph
    tensors = [*graph.initializer, *(attribute.t for node in graph.node for attribute in node.attribute)]
    return [
        (tensor, {entry.key: entry.value for entry in tensor.external_data})
        for tensor in tensors
        if tensor.external_data
    ]


def _digest(path: Path) -> str:
    """A hash of the file, and of the files of weights beside it."""
    import onnx

    beside = {place["location"] for _, place in _tensors_beside(onnx.load(path, load_external_data=False))}
    digest = hashlib.sha256()
    for part in [path, *(path.parent / name for name in sorted(beside))]:
        with part.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def open_session(path: Path) -> tuple[Any, str]:
    """A session of ONNX Runtime for the file, on a GPU if there is one; and the file's digest."""
    if not path.is_file():
        raise InputError(f"Model {path}: no such file.")
    import_extra("onnx", str(path))
    import onnxruntime

    try:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1  # A batch for each core is faster than all cores on each batch.
        settings.log_severity_level = 4
        gpu = []
        if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            onnxruntime.preload_dlls()  # It would not find the CUDA and cuDNN that pip installs.
            # Left to itself, a GPU multiplies float32 with fewer bits.
            gpu = [("CUDAExecutionProvider", {"use_tf32": 0})]
        return onnxruntime.InferenceSession(path, settings, [*gpu, "CPUExecutionProvider"]), _digest(path)
    except Exception as error:  # The runtime's errors share no type.
        raise InputError(f"Model {path}: ONNX Runtime cannot load it: {error}") from error


def _input(session: Any, path: Path) -> Input:
    """The file's one input, which must be a batch of square images."""
    inputs = session.get_inputs()
    if len(inputs) == 1 and len(inputs[0].shape) == 4 and inputs[0].type in TYPES:
        batch, *shape = (side if isinstance(side, int) and side > 0 else None for side in inputs[0].shape)
        # Exports of transformers fix no axis, and name the second "num_channels".
        channels_first = shape[0] in (1, 3) or "channel" in str(inputs[0].shape[1])
        channels, *sides = shape if channels_first else shape[::-1]
        if (channels_first or channels in (1, 3)) and len(set(sides) - {None}) < 2:
            dtype = TYPES[inputs[0].type]
            return Input(inputs[0].name, dtype, batch, channels_first, channels or 3, sides[0] or sides[1])
    described = ", ".join(f"{one.name} {one.type} {one.shape}" for one in inputs)
    raise InputError(
        f"Model {path} takes {described}, not one batch of square NCHW or NHWC images. {USE_A_FUNCTION}"
    )


def _output(session: Any, path: Path) -> Any:
    """The output to read: the one named like logits, or like probabilities, or else the only one."""
    outputs = [one for one in session.get_outputs() if one.type in (*TYPES, "tensor(int8)")]
    for word in ("logit", "prob", ""):
        if len(fitting := [one for one in outputs if word in one.name.lower()]) == 1:
            return fitting[0]
    names = [one.name for one in outputs]
    raise InputError(
        f"Model {path}: no one output of {names} is named logits or probabilities. {USE_A_FUNCTION}"
    )


def _classes(session: Any) -> Classes | None:
    """The classes that the file's metadata names."""
    metadata = session.get_modelmeta().custom_metadata_map
    for key in ("classes", "class_names", "labels", "names", "id2label"):
        with suppress(KeyError, ValueError, SyntaxError):
            if isinstance(names := ast.literal_eval(metadata[key]), list | dict):
                return named_classes(names)
    return None


def _ultralytics_preprocessing(session: Any, path: Path) -> Preprocessing:
    """The preprocessing of a classifier that Ultralytics exported; nothing for any other file."""
    metadata = session.get_modelmeta().custom_metadata_map
    if metadata.get("author") != "Ultralytics" or "task" not in metadata:
        return {}
    if metadata["task"] != "classify":
        raise InputError(f"Model {path} is not a classifier: its task is {metadata['task']}.")
    steps = Preprocessing(crop=1.0, interpolation="bilinear", mean=[0], deviation=[1])
    if len(sides := set(re.findall(r"\d+", metadata.get("imgsz", "")))) == 1:
        steps["size"] = int(sides.pop())
    return steps


def _prepared(pixels: np.ndarray, taken: Input, recipe: Recipe) -> np.ndarray:
    """RGB bytes in the layout, type and scale that the file takes. `_to_graph` takes the same steps."""
    x = np.rint(pixels @ GREY)[..., None] if taken.channels == 1 else pixels
    # A fixed batch is filled with copies, which change no statistic of a lone image's batch.
    spare = [(0, (taken.batch or len(x)) - len(x)), (0, 0), (0, 0), (0, 0)]
    x = np.pad(x, spare, "edge").transpose(0, 3, 1, 2)
    if taken.dtype != "uint8":
        mean, deviation = recipe.byte_scaling(taken.channels)
        x = (x.astype(np.float32, order="C") - mean[:, None, None]) / deviation[:, None, None]
    return np.ascontiguousarray(x if taken.channels_first else x.transpose(0, 2, 3, 1), taken.dtype)


def _load(given: Given, options: ModelOptions) -> Model:
    """Flags in `options` override the file's metadata, and any config beside it."""
    path = Path(given.text)
    session, digest = open_session(path)
    taken = _input(session, path)
    output = _output(session, path).name
    # Repositories on Hugging Face keep their configs above a folder called onnx.
    above = path.absolute().parent.name == "onnx" and not path.with_name("config.json").exists()
    folder = path.absolute().parents[above]
    preprocessing, classes = read_config(lambda name: read_json(folder / name), str(path), options)
    preprocessing = _ultralytics_preprocessing(session, path) or preprocessing
    if taken.side:
        preprocessing["size"] = taken.side
    unused = ("mean", "deviation") if taken.dtype == "uint8" else ()
    config = {field: value for field, value in preprocessing.items() if field not in unused}
    fields = {"runtime": KIND.name, "location": str(path.absolute()), "kind": options.kind}
    recipe = make_recipe(path.name, digest, options, config, **fields)
    if taken.side not in (None, recipe.size):
        raise InputError(f"Model {path} takes images of {taken.side} pixels, not --size {recipe.size}.")
    refuse_unused(recipe, f"takes {taken.dtype}", "precision", *unused)

    def outputs(recipe: Recipe, pixels: np.ndarray) -> np.ndarray:
        x = _prepared(pixels, taken, recipe)
        try:
            (values,) = session.run([output], {taken.name: x})
        except Exception as error:
            hint = "" if taken.side else " If it takes another size, give --size."
            raise InputError(f"Model {path} failed on an input of shape {x.shape}: {error}{hint}") from error
        return as_rows(values, len(x), path.name)[: len(pixels)]

    on_gpu = len(session.get_providers()) > 1
    batch_size = taken.batch or options.batch_size or (GPU_BATCH if on_gpu else CPU_BATCH)
    rows = probe_alone(outputs, recipe)
    # Dynamic quantization scales each batch by its range. In float16, rounding alone moves the outputs.
    if taken.dtype != "float16":
        batch_size = steady_batch(outputs, recipe, rows, batch_size)
    return probed_model(
        outputs,
        recipe,
        rows,
        left_open(options, config, *unused),
        kind_named(output),
        batch_size=batch_size,
        workers=2 if on_gpu else cores(),
        device=f"ONNX Runtime, {'a GPU' if on_gpu else 'CPU'}",
        classes=classes or _classes(session),
        always_checked=True,
    )


def _rewritable(path: Path) -> Any:
    """The file's model with its weights inside, "model/" before its names, and at least `LEAST_OPSET`."""
    import onnx

    model = onnx.load(path, load_external_data=False)
    # The library's own loader refuses links, of which Hugging Face's cache is made.
    for tensor, place in _tensors_beside(model):
        with (path.parent / place["location"]).open("rb") as file:
            file.seek(int(place.get("offset", 0)))
            tensor.raw_data = file.read(int(place.get("length", -1)))
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
    if any(one.domain in ("", "ai.onnx") and one.version < LEAST_OPSET for one in model.opset_import):
        model = onnx.version_converter.convert_version(model, LEAST_OPSET)
    model.ir_version = max(model.ir_version, 4)
    return onnx.compose.add_prefix(model, "model/")


def _to_graph(model: Model, half: bool) -> tuple[Graph, str]:
    """The file's own graph, between the steps from pixels and the steps to logits. It is never halved."""
    recipe = model.recipe
    path = Path(recipe.location)
    session, _ = open_session(path)
    taken = _input(session, path)
    output = _output(session, path)
    if taken.batch not in (None, 1):
        raise InputError(
            f"{path} takes only batches of {taken.batch}. Export it with a batch of 1, or of any size."
        )
    try:
        inner = _rewritable(path)
    except Exception as error:  # The library's errors share no type.
        raise InputError(
            f"{path} cannot be rewritten: {error}. Export it again with opset {OPSET}."
        ) from error
    nodes = list(inner.graph.node)
    del inner.graph.node[:]
    graph = Graph(inner, rows=1 if model.batch_size == 1 else taken.batch)
    add = graph.add
    x = graph.cast("pixels", "float32")
    x = add("Round", add("MatMul", x, GREY[:, None])) if taken.channels == 1 else x
    x = x if taken.dtype == "uint8" else graph.normalized(x, recipe, taken.channels)
    x = graph.cast(add("Transpose", x, perm=[0, 3, 1, 2]) if taken.channels_first else x, taken.dtype)
    # The runtime would merge adjacent casts, and so skip the rounding of a float16 input and output.
    add("Reshape", x, np.array([0, 0, 0, -1]))
    inner.graph.node[-1].output[0] = f"model/{taken.name}"
    inner.graph.node.extend(nodes)
    x = graph.cast(add("Flatten", f"model/{output.name}"), "float32")
    probabilities = recipe.kind == "probabilities"
    if output.shape[1:] in ([], [1]):  # One column is the second of two classes.
        x = add("Concat", add("Sub", 1.0, x) if probabilities else add("Sub", x, x), x, axis=1)
    x = add("Log", add("Relu", x)) if probabilities else x
    return graph, add("Where", add("Less", x, -MAX_LOGIT), ZERO_LOGIT, x)


KIND: ModelKind = ModelKind(
    "onnx",
    recognises=lambda given: given.text.lower().endswith(".onnx"),
    load=_load,
    find_again=find_file,
    to_graph=_to_graph,
    export_may_fail=True,
)
