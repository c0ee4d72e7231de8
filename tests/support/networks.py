"""A tiny network that tells pictures by their colour, as a function and as ONNX."""

import numpy as np
import pytest
from PIL import Image

COLOURS = ["red", "green", "blue"]
QUICK = ["--score", "negprob", "--predictor", "marginal"]
SMALL = {"size": 8, "crop": 1.0}


def colour(pixels):
    return pixels.mean(axis=(1, 2)) / 20


def pixels_of(folder, names, size=8):
    """Of the 48 × 40 pictures, worked out by hand."""
    wide = size * 48 // 40
    left = round((wide - size) / 2)
    resized = (Image.open(folder / name).resize((wide, size), Image.Resampling.BICUBIC) for name in names)
    return np.stack([np.asarray(image)[:, left : left + size] for image in resized])


def accuracy(run):
    return (run.logits.argmax(axis=1) == run.labels).mean()


def write_onnx(path, shape, weights, dtype="float32", last="Identity", metadata=None, beside=False):
    """The mean of each channel, times `weights`."""
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    make = onnx.helper
    first = shape[1] in (1, 3)
    nodes = [
        make.make_node("Cast", ["image"], ["floats"], to=onnx.TensorProto.FLOAT),
        make.make_node("ReduceMean", ["floats"], ["means"], axes=[2, 3] if first else [1, 2], keepdims=0),
        make.make_node("MatMul", ["means", "weights"], ["product"]),
        make.make_node(last, ["product"], ["out"]),
    ]
    graph = make.make_graph(
        nodes,
        "small",
        [make.make_tensor_value_info("image", make.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)],
        [make.make_tensor_value_info("out", onnx.TensorProto.FLOAT, [shape[0], weights.shape[1]])],
        [onnx.numpy_helper.from_array(np.float32(weights), "weights")],
    )
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=8)
    make.set_model_props(model, metadata or {})
    onnx.save(model, path, save_as_external_data=beside, location="weights.data", size_threshold=0)
    return path
