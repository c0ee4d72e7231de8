"""A network and its head as one ONNX file, from the model's RGB bytes to the predictor's logits."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.arrays import MAX_LOGIT, ZERO_LOGIT
from jaxcore.errors import InputError
from jaxcore.model.loading import model_of
from jaxcore.model.model import Model
from jaxcore.model.onnx_model import (
    GREY,
    TYPES,
    input_layout,
    onnx_model,
    open_session,
    output_name,
    tensors_beside,
)
from jaxcore.model.options import ModelOptions
from jaxcore.model.outputs import calling, probe_pictures
from jaxcore.recipe import Head, Recipe

try:
    import onnx
    import onnxruntime
except ImportError as error:
    raise InputError(
        '--onnx and --try-it need the onnx extra: pip install "conformal-lens[onnx]".'
    ) from error

OPSET, IR_VERSION = 17, 8
# The first with every operator that is added around a user's file.
LEAST_OPSET = 11
# Smaller tensors save little room in float16, and would add most of its error.
LEAST_HALVED = 100_000
# How far the file's logits may be from the model's, with float32 and with float16 weights.
TOLERANCE, HALVED_TOLERANCE = 1e-3, 0.1


class Graph:
    """Nodes added to an ONNX model, with names that cannot clash with its own."""

    def __init__(self, model: onnx.ModelProto, half: bool = False, rows: int | None = None) -> None:
        self.model, self.half, self.rows = model, half, rows or "n"

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Append a node, and return its output's name. An input is a name, or values."""
        names = [one if isinstance(one, str) else self._constant(np.asarray(one)) for one in inputs]
        output = f"lens/{operator}_{len(self.model.graph.node)}"
        self.model.graph.node.append(onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def cast(self, x: str, dtype: str) -> str:
        return self.add("Cast", x, to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _constant(self, values: np.ndarray) -> str:
        name = f"lens/constant_{len(self.model.graph.initializer)}"
        halved = self.half and values.size >= LEAST_HALVED and abs(values).max() <= np.finfo(np.float16).max
        stored = values.astype(np.float16 if halved else np.float32) if values.dtype.kind == "f" else values
        self.model.graph.initializer.append(onnx.numpy_helper.from_array(stored, name))
        # The runtime widens them once, on loading, and computes in float32.
        return self.cast(name, "float32") if halved else name

    def normalized(self, x: str, recipe: Recipe, channels: int = 3) -> str:
        mean, deviation = (
            np.array(values[:channels], np.float32) * 255 for values in (recipe.mean, recipe.deviation)
        )
        return self.add("Div", self.add("Sub", x, mean), deviation)

    def linear(self, x: str, weights: Any, bias: Any) -> str:
        return self.add("Add", self.add("MatMul", x, weights), bias)

    def finished(self, logits: str, size: int, classes: int) -> bytes:
        """The file, whose only input is "pixels" and whose only output is "logits"."""
        graph, describe = self.model.graph, onnx.helper.make_tensor_value_info
        graph.name = "classifier"
        graph.node.append(onnx.helper.make_node("Identity", [logits], ["logits"]))
        del graph.input[:], graph.output[:]
        graph.input.append(describe("pixels", onnx.TensorProto.UINT8, [self.rows, size, size, 3]))
        graph.output.append(describe("logits", onnx.TensorProto.FLOAT, [self.rows, classes]))
        return self.model.SerializeToString()


def resnet_graph(recipe: Recipe, half: bool) -> tuple[Graph, str]:
    from jaxcore.model.weights import load_weights  # Flax and Orbax take seconds to import

    network: Any = load_weights(recipe.location or recipe.model).model
    graph = Graph(onnx.ModelProto(ir_version=IR_VERSION, opset_import=[{"version": OPSET}]), half)
    add = graph.add

    def convolve(x: str, layer: Any) -> str:
        shape = {"strides": [layer.strides] * 2, "pads": [layer.padding] * 4}
        return add("Conv", x, np.transpose(layer.kernel[...], (3, 2, 0, 1)), layer.bias[...], **shape)

    x = add("Transpose", graph.normalized(graph.cast("pixels", "float32"), recipe), perm=[0, 3, 1, 2])
    x = add("Relu", convolve(x, network.stem))
    x = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in network.blocks:
        branch = add("Relu", convolve(add("Relu", convolve(x, block.reduce)), block.spatial))
        shortcut = x if block.shortcut is None else convolve(x, block.shortcut)
        x = add("Relu", add("Add", convolve(branch, block.expand), shortcut))
    x, head = add("Flatten", add("GlobalAveragePool", x)), network.head
    return graph, x if recipe.output == "features" else graph.linear(x, head.kernel[...], head.bias[...])


def _whole_file(path: Path) -> onnx.ModelProto:
    """With its weights inside, and in an opset that has the operators needed here."""
    model = onnx.load(path, load_external_data=False)
    # The library's own loader refuses links, of which Hugging Face's cache is made.
    for tensor, place in tensors_beside(model):
        with (path.parent / place["location"]).open("rb") as file:
            file.seek(int(place.get("offset", 0)))
            tensor.raw_data = file.read(int(place.get("length", -1)))
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
    if any(one.domain in ("", "ai.onnx") and one.version < LEAST_OPSET for one in model.opset_import):
        return onnx.version_converter.convert_version(model, LEAST_OPSET)
    return model


def _wrapped(recipe: Recipe, alone: bool) -> tuple[Graph, str]:
    """A user's file, between the steps that `onnx_model` takes around it. `alone` fixes a batch of 1."""
    path = Path(recipe.location)
    session = open_session(path)[0]
    (batch, channels_first, channels, _), entry = input_layout(session, path), session.get_inputs()[0]
    if batch not in (None, 1):
        raise InputError(
            f"{path} takes only batches of {batch}. Export it with a batch of 1, or of any size."
        )
    try:
        inner = onnx.compose.add_prefix(_whole_file(path), "model/")
    except Exception as error:  # The library's errors share no type.
        raise InputError(
            f"{path} cannot be rewritten: {error}. Export it again with opset {OPSET}."
        ) from error
    nodes, graph = list(inner.graph.node), Graph(inner, rows=1 if alone else batch)
    inner.ir_version, add = max(inner.ir_version, 4), graph.add
    del inner.graph.node[:]
    x = graph.cast("pixels", "float32")
    x = add("Round", add("MatMul", x, GREY[:, None])) if channels == 1 else x
    x = x if TYPES[entry.type] == "uint8" else graph.normalized(x, recipe, channels)
    x = graph.cast(add("Transpose", x, perm=[0, 3, 1, 2]) if channels_first else x, TYPES[entry.type])
    # The runtime would merge adjacent casts, and so skip the rounding of a float16 input and output.
    add("Reshape", x, np.array([0, 0, 0, -1]))
    inner.graph.node[-1].output[0] = f"model/{entry.name}"
    inner.graph.node.extend(nodes)
    x = graph.cast(add("Flatten", f"model/{output_name(session, path)}"), "float32")
    probabilities = recipe.kind == "probabilities"
    if next(one for one in session.get_outputs() if one.name == output_name(session, path)).shape[1:] in (
        [],
        [1],
    ):
        x = add("Concat", add("Sub", 1.0, x) if probabilities else add("Sub", x, x), x, axis=1)
    x = add("Log", add("Relu", x)) if probabilities else x
    return graph, add("Where", add("Less", x, -MAX_LOGIT), ZERO_LOGIT, x)


def _check_runtime(name: str, is_code: bool, precision: str) -> None:
    if is_code:
        raise InputError(
            f"{name} is Python code, which --onnx and --try-it cannot carry. "
            "Save the network as ONNX, and calibrate with --model FILE.onnx."
        )
    if precision != "float32":
        raise InputError(
            f"--onnx and --try-it compute in float32, so scores calibrated in {precision} would not hold for "
            "them. Calibrate without --precision."
        )


def check_model(name: str, is_code: bool, precision: str) -> None:
    """Refuse, before the long run, a model that `network_onnx` could not write after it.

    `name` is what --model was given, `is_code` whether that is Python code, and `precision` is --precision.
    """
    _check_runtime(name, is_code, precision)
    path = Path(name).expanduser()
    if path.suffix.lower() != ".onnx" or not path.is_file():
        return
    try:
        model = onnx_model(path, ModelOptions(crop=1.0))
    except InputError:
        # It may need flags to run, such as --size. Its graph can be rewritten without them.
        _wrapped(Recipe(name, "", 1, 1.0, precision, "logits", location=str(path)), alone=True)
        return
    if model.recipe.kind == "auto" and model.outputs:
        recipe = model.recipe._replace(kind="logits")
        model = replace(model, recipe=recipe, call=calling(model.outputs, recipe))
    _written(model, None, None, half=False)


def network_onnx(
    recipe: Recipe | None, head: Head | None, columns: Any, given: Any, half: bool = False
) -> bytes:
    """The file for the model of `recipe`, and its `head` if it has one.

    `columns` are the classes kept, and `given` is --model. `half` stores ResNet50's weights in float16.
    """
    if recipe is None:
        raise InputError(
            "--onnx and --try-it need a network, and these are another model's outputs. Start from images."
        )
    _check_runtime(recipe.model, recipe.runtime not in ("resnet", "onnx"), recipe.precision)
    return _written(model_of(recipe, given), head, columns, half and recipe.runtime == "resnet")


def _written(model: Model, head: Head | None, columns: Any, half: bool) -> bytes:
    """The file, once it has given the model's own logits for the test patterns."""
    recipe, size = model.recipe, model.recipe.size
    if recipe.crop > 1:
        raise InputError(
            f"The crop of {recipe.model} is {recipe.crop:g}, and an exported rule cannot add the border that "
            "this needs. Calibrate with --crop 1."
        )
    graph, x = (
        resnet_graph(recipe, half) if recipe.runtime == "resnet" else _wrapped(recipe, model.batch_size == 1)
    )
    probes = probe_pictures(size)
    expected = np.stack(list(model.run(probes)))
    if head:
        x, expected = graph.linear(x, *map(np.asarray, head)), head.logits(expected)
    if columns:
        x, expected = graph.add("Gather", x, np.array(columns, np.int64), axis=1), expected[:, list(columns)]
    try:
        content = graph.finished(x, size, expected.shape[1])
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        found = np.concatenate([session.run(None, {"pixels": probe[None]})[0] for probe in probes])
        error = abs(found - expected).max()
    except Exception as failure:  # The runtime's errors share no type.
        raise InputError(f"{model.recipe.model} cannot be written as one ONNX file: {failure}") from failure
    if error <= (HALVED_TOLERANCE if half else TOLERANCE):
        return content
    if half:
        return _written(model, head, columns, half=False)
    raise InputError(f"As one ONNX file, {model.recipe.model} gives logits up to {error:.2g} from its own.")
