"""`export --onnx`: one file that gives the logits that the predictor was calibrated with."""

import json
import re
import sys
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
from jaxcore.model.resnet import normalize
from jaxcore.model.weights import load_weights
from jaxcore.recipe import Recipe
from tests.small_resnet import shorten, timm_tensors, write
from tests.support import ROOT, SHARED, needs_shared
from tests.test_models import COLOURS, QUICK, pixels_of, write_onnx


def logits_of(content, pixels):
    session = onnxruntime.InferenceSession(content)
    return np.concatenate([session.run(["logits"], {"pixels": one[None]})[0] for one in pixels])


def test_a_resnet_and_its_head_and_the_example_of_the_docs(run, photos, monkeypatch, capsys):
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
    monkeypatch.syspath_prepend("rule")
    variables = {}
    exec(re.search(r"```py\n(.*?)```", (ROOT / "docs/export.md").read_text("utf-8"), re.DOTALL)[1], variables)
    np.testing.assert_array_equal(variables["pixels"], pixels_of(folder, ["green/3.png"], 32))
    (predicted,) = json.loads(run("predict", "predictor.npz", "photo.jpg", "--json").stdout)["predictions"]
    assert capsys.readouterr().out == f"{[one['name'] for one in predicted['set']]}\n" == "['green']\n"


@needs_shared
@pytest.mark.parametrize(("half", "most", "megabytes"), [(False, 1e-3, 103), (True, 0.03, 53)])
def test_resnet50_gives_the_reference_logits(real_weights, monkeypatch, half, most, megabytes):
    monkeypatch.setattr("jaxcore.model.weights.load_weights", lambda _: real_weights)
    recipe = Recipe(real_weights.name, real_weights.digest, 224, 0.95, "float32", "logits")
    graph, logits = to_onnx.resnet_graph(recipe, half)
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
    monkeypatch.setattr(to_onnx, "GREY", np.float32([1, 0, 0]))
    with pytest.raises(InputError, match="gives logits up to"):
        to_onnx.network_onnx(recipe, None, None, None)


def test_try_it_refuses_before_the_long_run(run, photos, monkeypatch):
    build = ["build", photos(COLOURS), "--try-it", "--out"]
    Path("mine.py").write_text("def score(logits, u):\n    return -logits")
    run(*build, "site.html", fails="must be a folder")
    run(*build, "site", "--model", "timm:resnet18", fails="--model FILE.onnx")
    run(*build, "site", "--model", "mine.py:predict", fails="is Python code")
    run(*build, "site", "--precision", "bfloat16", fails="without --precision")
    run(*build, "site", "--score", "mine.py:score", fails="function of your own")
    run(*build, "site", "--model", "a.onnx", "--model", "b.onnx", fails="one model")
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "jaxcore.model.to_onnx")
    run(*build, "site", fails="the onnx extra")
    assert not list(Path().glob("site*"))
