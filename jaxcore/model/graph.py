"""Building an ONNX graph. ONNX is an extra, so it is imported only once there is a graph."""

from importlib import import_module
from typing import Any

import numpy as np

from jaxcore.recipe import Recipe

OPSET = 17
IR_VERSION = 8
# Smaller tensors save little room in float16, and would add most of its error.
LEAST_HALVED = 100_000


class Graph:
    """Nodes added to an ONNX model, with names that cannot clash with its own. Its input is "pixels".

    Args:
        model: An `onnx.ModelProto`; by default an empty one.
        half: Whether to store large constants in float16.
        rows: The batch size, if it is fixed.
    """

    def __init__(self, model: Any = None, half: bool = False, rows: int | None = None) -> None:
        self.onnx = import_module("onnx")
        self.model = model or self.onnx.ModelProto(ir_version=IR_VERSION, opset_import=[{"version": OPSET}])
        self.half = half
        self.rows = rows or "n"

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Append a node, and return its output's name. An input is a name, or values."""
        names = [one if isinstance(one, str) else self._constant(np.asarray(one)) for one in inputs]
        output = f"lens/{operator}_{len(self.model.graph.node)}"
        self.model.graph.node.append(self.onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def cast(self, x: str, dtype: str) -> str:
        return self.add("Cast", x, to=self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _constant(self, values: np.ndarray) -> str:
        """Store `values` in the model, and return their name."""
        name = f"lens/constant_{len(self.model.graph.initializer)}"
        halved = self.half and values.size >= LEAST_HALVED and abs(values).max() <= np.finfo(np.float16).max
        stored = values.astype(np.float16 if halved else np.float32) if values.dtype.kind == "f" else values
        self.model.graph.initializer.append(self.onnx.numpy_helper.from_array(stored, name))
        # The runtime widens them once, on loading, and computes in float32.
        return self.cast(name, "float32") if halved else name

    def normalized(self, x: str, recipe: Recipe, channels: int = 3) -> str:
        """Pixels from 0 to 255, with channels last, on the scale that `recipe` gives."""
        mean, deviation = recipe.byte_scaling(channels)
        return self.add("Div", self.add("Sub", x, mean), deviation)

    def linear(self, x: str, weights: Any, bias: Any) -> str:
        return self.add("Add", self.add("MatMul", x, weights), bias)

    def finished(self, logits: str, size: int, classes: int) -> bytes:
        """The file, whose only input is "pixels" and whose only output is "logits"."""
        graph = self.model.graph
        describe = self.onnx.helper.make_tensor_value_info
        graph.name = "classifier"
        graph.node.append(self.onnx.helper.make_node("Identity", [logits], ["logits"]))
        del graph.input[:], graph.output[:]
        graph.input.append(describe("pixels", self.onnx.TensorProto.UINT8, [self.rows, size, size, 3]))
        graph.output.append(describe("logits", self.onnx.TensorProto.FLOAT, [self.rows, classes]))
        return self.model.SerializeToString()
