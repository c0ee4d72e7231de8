"""From --model, or from a saved recipe, to a model of the right kind."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from jaxcore.data.classes import Classes
from jaxcore.errors import InputError
from jaxcore.model import loading
from jaxcore.model.model import Model, ModelKind
from jaxcore.model.options import ModelOptions
from jaxcore.model.recipes import make_recipe
from tests.support.networks import COLOURS, QUICK, SMALL, colour, write_onnx


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "gone.onnx"], "gone.onnx: no such file"),
        (["--model", "cut.onnx"], "cut.onnx: ONNX Runtime cannot load it"),
        (["--model", "wide.onnx"], "not one batch of square"),
        (["--model", "net.onnx", "--size", 64], "takes images of 8 pixels"),
        (["--model", "net.onnx", "--precision", "bfloat16"], "--precision does not apply"),
        (["--model", "net.onnx", "--mean", "124,116,104"], "by 255"),
        (["--model", "net.onnx", "--deviation", "1,1"], "one number or three"),
        (["--model", "mine.py"], "as in mine.py:predict"),
        (["--model", "mine.py:other"], "no function called 'other'"),
        (["--model", "mine.py:predict", "--mean", "0.5"], "--mean does not apply"),
        (["--model", "mine.pth"], "safetensors.torch.save_file"),
        (["--model", "timm:resnet18"], "needs the timm extra"),
    ],
)
def test_a_model_that_cannot_run_is_named(flags, message, run, photos, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    Path("mine.py").write_text("def predict(pixels): ...")
    Path("mine.pth").touch()
    write_onnx("wide.onnx", ["n", 3, 8, 16], np.eye(3))
    Path("cut.onnx").write_bytes(write_onnx(Path("net.onnx"), ["n", 3, 8, 8], np.eye(3)).read_bytes()[:-40])
    run("logits", photos(COLOURS, each=1), "--out", "store", *flags, fails=message)
    assert not Path("store").exists()


@pytest.mark.parametrize(
    ("given", "kind"),
    [
        ("microsoft/resnet-50", "resnet"),
        ("timm-models/my-resnet", "resnet"),
        (Path("NET.ONNX"), "onnx"),
        ("timm:resnet18", "timm"),
        ("timm:hf-hub:owner/net.py", "timm"),
        ("timm:local-dir:net.onnx", "timm"),
        ("mine.py:predict", "function"),
        (r"C:\code\mine.py:predict", "function"),
        (colour, "function"),
    ],
)
def test_each_kind_is_recognised(given, kind, run):
    Path("timm-models/my-resnet").mkdir(parents=True)
    assert loading.kind_of_model(given).name == kind


def test_a_new_kind_needs_only_its_place_in_the_list(run, photos, monkeypatch):
    def load(given, options):
        gain = int(given.text.removeprefix("gain:"))
        recipe = make_recipe(given.text, str(gain), options, SMALL, runtime="gain")
        return Model(recipe, lambda pixels: np.float32(gain * colour(pixels)), classes=Classes(COLOURS))

    kind = ModelKind("gain", lambda given: given.text.startswith("gain:"), load, lambda recipe: recipe.model)
    others = loading.KINDS
    monkeypatch.setattr(loading, "KINDS", (kind, *others))
    run("evaluate", photos(COLOURS, each=10), "--model", "gain:2", *QUICK, "--save-predictor", "p")
    predict = ["predict", "p", "photos/blue/0.png", "--epsilon", 0.04]
    assert json.loads(run(*predict, "--json").stdout)["predictions"][0]["set"][0]["name"] == "blue"
    run(*predict, "--model", "gain:3", fails="other weights")
    run("export", "p", "--out", "rule", "--onnx", fails="cannot carry")
    monkeypatch.setattr(loading, "KINDS", others)
    run(*predict, fails="is of the kind gain, which this release lacks")


def test_a_saved_recipe_never_runs_the_code_that_it_names(run):
    Path("mine.py").write_text("open('ran', 'w').close()")
    for kind in loading.KINDS:
        recipe = make_recipe("mine.py:net", "", ModelOptions(), {}, runtime=kind.name)
        with pytest.raises(InputError, match="never runs code by itself"):
            loading.model_of(recipe)
    assert not Path("ran").exists()


def test_a_files_recipe_keeps_the_key_that_the_release_gave_it(tmp_path):
    code = tmp_path / "mine.py"
    code.write_text("def predict(pixels):\n    return pixels.mean(axis=(1, 2)) / 20\n")
    assert loading.load_model(ModelOptions(f"{code}:predict", **SMALL)).recipe.key == "0b1520a7cc48"
    file = write_onnx(tmp_path / "net.onnx", ["n", 3, 8, 8], np.eye(3))
    assert loading.load_model(ModelOptions(file, mean=0.5)).recipe._replace(weights="").key == "eab1f2448b4b"
