"""An ONNX file as the model."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import log_softmax

import jaxcore
from jaxcore.data.classes import imagenet
from jaxcore.data.store import Store
from jaxcore.errors import InputError
from jaxcore.model.kinds.onnx_file import open_session
from jaxcore.recipe import DEVIATION, MEAN, Recipe
from tests.support.networks import COLOURS, QUICK, accuracy, pixels_of, write_onnx


@pytest.mark.parametrize(
    ("shape", "last"),
    [
        (["n", 3, 8, 8], "Identity"),
        ([5, 8, 8, 3], "Softmax"),
        ([1, 3, "h", "w"], "Softmax"),
        ([None, 8, 8, 3], "Identity"),
    ],
)
def test_onnx_layouts_batches_and_kinds(shape, last, photos, tmp_path):
    folder, weights = photos(COLOURS), np.eye(3) + 0.1 * np.tri(3)
    file = write_onnx(
        tmp_path / "net.onnx", shape, weights, last=last, metadata={"names": str(dict(enumerate(COLOURS)))}
    )
    found = jaxcore.run_images(folder, file, crop=1.0, size=8 if "h" in shape else None)
    expected = (pixels_of(folder, found.names).mean(axis=(1, 2)) / 255 - MEAN) / DEVIATION @ weights
    np.testing.assert_allclose(
        found.logits, log_softmax(expected, axis=1) if last == "Softmax" else expected, atol=1e-4
    )
    assert (found.classes.names, accuracy(found), found.recipe.title) == (COLOURS, 1, "net.onnx")
    assert Recipe(**json.loads(json.dumps(found.recipe._asdict()))).key == found.recipe.key


def test_onnx_takes_its_config_and_flags_and_is_never_stale(run, photos):
    folder = photos(COLOURS, each=10)
    write_onnx("net.onnx", ["n", 3, 8, 8], np.eye(3), beside=True)
    Path("config.json").write_text(json.dumps({"id2label": {"2": "blue", "0": "red", "1": "green"}}))
    processor = {
        "size": {"height": 8, "width": 8},
        "resample": 2,
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
    }
    Path("preprocessor_config.json").write_text(json.dumps(processor))

    def logits(*flags):
        run("logits", folder, "--out", "store", "--model", "net.onnx", *flags)
        return Store(Path("store")).load().logits

    first, files = logits(), sorted(folder.glob("*/*"))
    means = np.mean(
        [Image.open(file).resize((8, 8), Image.Resampling.BILINEAR) for file in files], axis=(1, 2)
    )
    np.testing.assert_allclose(first, means / 127.5 - 1, atol=1e-5)
    np.testing.assert_allclose(logits("--mean", "0", "--deviation", "1/255"), means, atol=1e-3)
    run("evaluate", "store", *QUICK, "--save-predictor", "p")
    assert "credibility" in run("predict", "p", files[0]).stdout
    Path("weights.data").write_bytes(np.float32(2 * np.eye(3)).tobytes())
    np.testing.assert_allclose(logits(), 2 * first, atol=1e-5)
    run("predict", "p", files[0], fails="other weights than net.onnx")
    Path("net.onnx").rename("moved.onnx")
    run("predict", "p", files[0], fails="no longer at")


def test_onnx_of_bytes_of_grey_and_of_imagenet(photos, tmp_path):
    folder, file = photos(COLOURS), tmp_path / "net.onnx"
    found = jaxcore.run_images(
        folder, write_onnx(file, ["n", 8, 8, 3], np.eye(3), "uint8"), class_names=COLOURS, crop=1
    )
    pixels = pixels_of(folder, found.names)
    np.testing.assert_allclose(found.logits, pixels.mean(axis=(1, 2)), atol=1e-3)
    write_onnx(file, ["n", 1, 8, 8], np.ones((1, 3)))
    grey = jaxcore.run_images(folder, file, class_names=COLOURS, crop=1, mean=0, deviation=1 / 255).logits[
        :, 0
    ]
    np.testing.assert_allclose(
        grey, [np.mean(Image.fromarray(one).convert("L")) for one in pixels], atol=0.05
    )
    write_onnx(file, ["n", 3, 8, 8], np.eye(3, 1000))
    assert accuracy(jaxcore.run_images(photos(imagenet().ids[:3], name="fish"), file)) == 1
    with pytest.raises(InputError, match="class_names="):
        jaxcore.run_images(folder, file)


def test_cuda_libraries_are_loaded_before_a_session_that_needs_them(tmp_path, monkeypatch):
    file = write_onnx(tmp_path / "net.onnx", ["n", 3, 8, 8], np.eye(3))
    runtime, calls = sys.modules["onnxruntime"], []
    monkeypatch.setattr(runtime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(runtime, "preload_dlls", lambda: calls.append("preload"))
    monkeypatch.setattr(runtime, "InferenceSession", lambda *given: calls.append(given[2][0][0]))
    open_session(file)
    assert calls == ["preload", "CUDAExecutionProvider"]
