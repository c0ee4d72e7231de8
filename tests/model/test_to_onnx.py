"""`export --onnx`: one file that gives the logits that the predictor was calibrated with."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import onnx
import onnxruntime
import pytest

import jaxcore
from jaxcore.data.images.decode import decode, model_pixels
from jaxcore.errors import InputError
from jaxcore.model import to_onnx
from jaxcore.model.graph import Graph
from jaxcore.model.kinds import resnet50
from jaxcore.model.model import Model
from jaxcore.model.options import ModelOptions
from jaxcore.model.resnet import normalize
from jaxcore.model.weights import load_weights
from jaxcore.recipe import DEVIATION, MEAN, Recipe
from tests.support import SHARED, needs_shared, slow
from tests.support.networks import COLOURS, QUICK, pixels_of, write_onnx
from tests.support.small_resnet import shorten, timm_tensors, write


def logits_of(content, pixels):
    session = onnxruntime.InferenceSession(content)
    return np.concatenate([session.run(["logits"], {"pixels": one[None]})[0] for one in pixels])


@slow
def test_a_resnet_and_its_head_and_the_script(run, photos, monkeypatch):
    shorten(monkeypatch)
    folder, weights = photos(COLOURS, each=20), write(Path("weights"), timm_tensors())
    flags = ["--model", weights, "--size", 32, "--crop", 1, "--store", "store", "--epsilon", 0.2]
    run("evaluate", folder, *flags, *QUICK, "--save-predictor", "predictor.npz")
    run("export", "predictor.npz", "--out", "rule", "--onnx")
    onnx.checker.check_model("rule/model.onnx", full_check=True)
    pixels = pixels_of(folder, ["red/0.png", "blue/1.png"], 32)
    features = np.asarray(load_weights(weights).model.features(normalize(jnp.asarray(pixels))))
    expected = jaxcore.Predictor.load("predictor.npz").head.logits(features)
    np.testing.assert_allclose(logits_of("rule/model.onnx", pixels), expected, rtol=0, atol=1e-3)
    assert str(Path.cwd()) not in Path("rule/rule.json").read_text()

    Path("photo.jpg").write_bytes((folder / "green/3.png").read_bytes())
    (predicted,) = json.loads(run("predict", "predictor.npz", "photo.jpg", "--json").stdout)["predictions"]
    found = json.loads(subprocess.check_output([sys.executable, "rule/predict.py", "photo.jpg", "--json"]))
    assert [one["name"] for one in found["set"]] == [one["name"] for one in predicted["set"]] == ["green"]


@slow
@needs_shared
@pytest.mark.parametrize(("half", "most", "megabytes"), [(False, 1e-3, 103), (True, 0.03, 53)])
def test_resnet50_gives_the_reference_logits(real_weights, monkeypatch, half, most, megabytes):
    monkeypatch.setattr("jaxcore.model.weights.load_weights", lambda _: real_weights)
    recipe = Recipe(real_weights.name, real_weights.digest, 224, 0.95, "float32", "logits")
    graph, logits = resnet50.KIND.to_graph(Model(recipe, lambda pixels: pixels), half)
    content = graph.finished(logits, 224, 1000)
    with np.load(SHARED / "reference" / "resnet50-imagenet-val-1300.npz") as reference:
        files = [SHARED / "imagenet-val-1300" / "data" / Path(name).name for name in reference["names"][:2]]
        pixels = [model_pixels(decode(file.read_bytes(), file)) for file in files]
        assert abs(logits_of(content, pixels) - reference["logits"][:2]).max() < most
    assert len(content) < megabytes * 1e6


@pytest.mark.parametrize(
    ("shape", "outputs", "options", "kind"),
    [
        (["n", 3, 8, 8], 3, {"beside": True}, "auto"),
        ([1, 8, 8, 3], 3, {"last": "Softmax"}, "auto"),
        (["n", 8, 8, 3], 3, {"dtype": "uint8", "last": "Softmax"}, "auto"),
        (["n", 1, 8, 8], 3, {"dtype": "float16"}, "auto"),
        (["n", 3, 8, 8], 1, {"last": "Sigmoid"}, "probabilities"),
        (["n", 3, 8, 8], 1, {}, "logits"),
    ],
)
def test_a_users_onnx_file_gets_the_same_input_and_output(shape, outputs, options, kind, photos, tmp_path):
    classes, weights = COLOURS[: max(outputs, 2)], (np.eye(3) + 0.1 * np.tri(3))[: 1 if shape[1] == 1 else 3]
    folder, file = photos(classes), write_onnx(tmp_path / "net.onnx", shape, weights[:, :outputs], **options)
    found = jaxcore.run_images(folder, file, crop=1.0, class_names=classes, kind=kind)
    columns = [0, 2] if outputs == 3 else None
    content = to_onnx.network_onnx(found.recipe, None, columns, None)
    onnx.checker.check_model(content, full_check=True)
    expected = found.logits[:, columns or slice(None)]
    np.testing.assert_allclose(
        logits_of(content, pixels_of(folder, found.names)), expected, rtol=0, atol=1e-3
    )


def test_a_file_that_would_give_other_logits_is_refused(photos, tmp_path, monkeypatch):
    folder, file = photos(COLOURS), tmp_path / "net.onnx"
    recipe = jaxcore.run_images(folder, write_onnx(file, [5, 3, 8, 8], np.eye(3)), class_names=COLOURS).recipe
    with pytest.raises(InputError, match="only batches of 5"):
        to_onnx.network_onnx(recipe, None, None, None)
    write_onnx(file, ["n", 1, 8, 8], np.ones((1, 3)))
    with pytest.raises(InputError, match="other weights"):
        to_onnx.network_onnx(recipe, None, None, None)
    recipe = jaxcore.run_images(folder, file, class_names=COLOURS).recipe
    monkeypatch.setattr(Graph, "normalized", lambda graph, x, *_: x)
    with pytest.raises(InputError, match="gives logits up to"):
        to_onnx.network_onnx(recipe, None, None, None)


def write_layers(path, opset=13, dtype="float32", batch="n", **saving):
    """Two seeded layers on an image of 8 pixels."""
    make, rng = onnx.helper, np.random.default_rng(0)
    weights = {"first": rng.normal(size=(192, 64)) / 8, "second": rng.normal(size=(64, 3))}
    steps = [("Flatten", ["x"], ["a"]), ("MatMul", ["a", "first"], ["b"]), ("Relu", ["b"], ["c"])]
    nodes = [make.make_node(*step) for step in [*steps, ("MatMul", ["c", "second"], ["out"])]]
    kind = make.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ends = [[make.make_tensor_value_info(x, kind, [batch, *s])] for x, s in [("x", [3, 8, 8]), ("out", [3])]]
    tensors = [onnx.numpy_helper.from_array(values.astype(dtype), name) for name, values in weights.items()]
    graph = make.make_graph(nodes, "layers", *ends, tensors)
    onnx.save(
        make.make_model(graph, ir_version=7, opset_imports=[make.make_opsetid("", opset)]), path, **saving
    )


def behind_links(path):
    """As in Hugging Face's cache."""
    write_layers(path, save_as_external_data=True, location="net.data", size_threshold=0)
    for file in (path, path.with_name("net.data")):
        file.symlink_to(file.rename(file.with_name(f"blob{file.suffix[1:]}")))


def quantized(path, batch="n"):
    from onnxruntime.quantization import QuantType, quantize_dynamic

    write_layers(path, batch=batch)
    quantize_dynamic(path, path, weight_type=QuantType.QUInt8)


@pytest.mark.parametrize(
    "write", [partial(write_layers, opset=7), partial(write_layers, dtype="float16"), behind_links, quantized]
)
def test_old_halved_linked_and_quantized_files_are_exported(write, photos, tmp_path):
    folder, file = photos(COLOURS), tmp_path / "net.onnx"
    write(file)
    to_onnx.check_exportable(ModelOptions(file))
    found = jaxcore.run_images(folder, file, crop=1.0, mean=MEAN, deviation=DEVIATION, class_names=COLOURS)
    content = to_onnx.network_onnx(found.recipe, None, None, None)
    np.testing.assert_allclose(logits_of(content, pixels_of(folder, found.names)), found.logits, atol=1e-4)
    assert onnxruntime.InferenceSession(content).get_inputs()[0].shape[0] == (
        1 if write is quantized else "n"
    )


@pytest.mark.parametrize("batch", ["n", 3])
def test_a_quantized_file_gives_an_image_the_logits_that_it_has_alone(batch, photos, tmp_path):
    folder, file = photos(COLOURS), tmp_path / "net.onnx"
    quantized(file, batch)
    found = jaxcore.run_images(folder, file, crop=1.0, mean=0, deviation=1 / 255, class_names=COLOURS)
    session, images = onnxruntime.InferenceSession(file), pixels_of(folder, found.names).transpose(0, 3, 1, 2)
    alone = [session.run(None, {"x": np.float32([image] * 3)})[0][0] for image in images]
    np.testing.assert_allclose(found.logits, alone, atol=1e-3)


def test_a_file_that_cannot_be_exported_is_refused_before_the_long_run(run, photos):
    build = ["build", photos(COLOURS), "--try-it", "--no-plots", "--out", "site", "--model", "net.onnx"]
    write_layers("net.onnx", batch=5)
    run(*build, fails="only batches of 5")
    assert not list(Path().glob("site*"))


def test_a_border_is_not_exported_and_a_crop_of_one_is(photos, tmp_path):
    folder, file = photos(COLOURS), write_onnx(tmp_path / "net.onnx", ["n", 3, 8, 8], np.eye(3))
    (tmp_path / "config.json").write_text('{"input_size": [3, 8, 8], "crop_pct": 1.15}')
    with pytest.raises(InputError, match="Calibrate with --crop 1"):
        to_onnx.network_onnx(jaxcore.run_images(folder, file, class_names=COLOURS).recipe, None, None, None)
    with pytest.raises(InputError, match="Calibrate with --crop 1"):
        to_onnx.check_exportable(ModelOptions(file))
    to_onnx.check_exportable(ModelOptions(file, crop=1))
    found = jaxcore.run_images(folder, file, class_names=COLOURS, crop=1)
    content = to_onnx.network_onnx(found.recipe, None, None, None)
    np.testing.assert_allclose(logits_of(content, pixels_of(folder, found.names)), found.logits, atol=1e-4)


def test_try_it_refuses_before_the_long_run(run, photos, monkeypatch):
    build = ["build", photos(COLOURS), "--try-it", "--out"]
    Path("mine.py").write_text("def score(logits, u):\n    return -logits")
    run(*build, "site.html", fails="must be a folder")
    run(*build, "site", "--model", "timm:resnet18", fails="--model FILE.onnx")
    run(*build, "site", "--model", "mine.py:predict", fails="runs in Python")
    run(*build, "site", "--precision", "bfloat16", fails="without --precision")
    run(*build, "site", "--score", "mine.py:score", fails="function of your own")
    run(*build, "site", "--model", "a.onnx", "--model", "b.onnx", fails="one model")
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "jaxcore.model.to_onnx")
    run(*build, "site", fails="the onnx extra")
    assert not list(Path().glob("site*"))
