"""A network and its head as one ONNX file, from the model's RGB bytes to the predictor's logits."""

from typing import Any

import numpy as np

from jaxcore.errors import InputError
from jaxcore.model.loading import kind_of_model, kind_of_recipe, load_model, model_of
from jaxcore.model.model import Model, ModelKind
from jaxcore.model.options import ModelOptions
from jaxcore.model.outputs import probe_pictures
from jaxcore.recipe import Head, Recipe

try:
    import onnx  # noqa: F401
    import onnxruntime
except ImportError as error:
    raise InputError(
        '--onnx and --try-it need the onnx extra: pip install "conformal-lens[onnx]".'
    ) from error

# How far the file's logits may be from the model's, with float32 and with float16 weights.
TOLERANCE = 1e-3
HALVED_TOLERANCE = 0.1


def _check_kind(kind: ModelKind, name: str, precision: str) -> None:
    """Refuse the model `name` if no model of its `kind`, or none in this `precision`, can be exported."""
    if not kind.to_graph:
        raise InputError(
            f"{name} runs in Python, which --onnx and --try-it cannot carry. "
            "Save the network as ONNX, and calibrate with --model FILE.onnx."
        )
    if precision != "float32":
        raise InputError(
            f"--onnx and --try-it compute in float32, so scores calibrated in {precision} would not hold for "
            "them. Calibrate without --precision."
        )


def check_exportable(options: ModelOptions, saved: Recipe | None = None) -> None:
    """Refuse, before the long run, a model that `network_onnx` could not write after it.

    `saved` is the recipe of a saved predictor, if that is what runs.
    """
    if saved:
        _check_kind(kind_of_recipe(saved), saved.model, saved.precision)
    kind = kind_of_model(options.model)
    _check_kind(kind, str(options.model), options.precision)
    if not kind.export_may_fail:
        return
    try:
        model = load_model(options)
    except InputError:
        return  # The run says so at once, unless it has what is lacking from a saved predictor or a store.
    # The user's images may yet have to show what kind of outputs it gives.
    _written(model.under(kind="logits") if model.recipe.kind == "auto" else model, None, None, half=False)


def network_onnx(
    recipe: Recipe | None, head: Head | None, columns: Any, given: Any, half: bool = False
) -> bytes:
    """The file for the model of `recipe`, and its `head` if it has one.

    `columns` are the classes kept, and `given` is --model. `half` stores weights in float16, where the kind
    of model allows that and the logits hardly move.
    """
    if recipe is None:
        raise InputError(
            "--onnx and --try-it need a network, and these are another model's outputs. Start from images."
        )
    _check_kind(kind_of_recipe(recipe), recipe.model, recipe.precision)
    return _written(model_of(recipe, given), head, columns, half)


def _written(model: Model, head: Head | None, columns: Any, half: bool) -> bytes:
    """Write the file, and check that it gives the model's own logits for the test patterns."""
    recipe = model.recipe
    if recipe.crop > 1:
        raise InputError(
            f"The crop of {recipe.model} is {recipe.crop:g}, and an exported rule cannot add the border that "
            "this needs. Calibrate with --crop 1."
        )
    to_graph = kind_of_recipe(recipe).to_graph
    assert to_graph is not None
    graph, x = to_graph(model, half)
    probes = probe_pictures(recipe.size)
    expected = np.stack(list(model.run(probes)))
    if head:
        x = graph.linear(x, *map(np.asarray, head))
        expected = head.logits(expected)
    if columns:
        x = graph.add("Gather", x, np.array(columns, np.int64), axis=1)
        expected = expected[:, list(columns)]
    try:
        content = graph.finished(x, recipe.size, expected.shape[1])
        session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        logits = np.concatenate([session.run(None, {"pixels": probe[None]})[0] for probe in probes])
        gap = abs(logits - expected).max()
    except Exception as error:  # The runtime's errors share no type.
        raise InputError(f"{recipe.model} cannot be written as one ONNX file: {error}") from error
    if gap <= (HALVED_TOLERANCE if graph.half else TOLERANCE):
        return content
    if graph.half:
        return _written(model, head, columns, half=False)
    raise InputError(f"As one ONNX file, {recipe.model} gives logits up to {gap:.2g} from its own.")
