"""Guesses about a model's preprocessing are checked, and each refusal's advice is followed."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import jaxcore
from jaxcore.data.store import Store
from jaxcore.errors import InputError
from jaxcore.recipe import DEVIATION, MEAN
from tests.support import slow
from tests.support.networks import write_onnx
from tests.support.small_resnet import shorten, timm_tensors, write

onnx = pytest.importorskip("onnx")
# Close colours, which only the right scaling tells apart.
TINTS = {"amber": (110, 70, 30), "moss": (60, 85, 40), "slate": (45, 55, 70)}
CENTRES = np.array(list(TINTS.values())) / 255
WEIGHTS, BIAS = 300 * CENTRES.T, -150 * (CENTRES**2).sum(axis=1)
COMMAND = ["logits", "tints", "--out", "store", "--model", "net.onnx"]


@pytest.fixture
def tints(run):
    """Sixty pictures in the folder "tints". Returns a trained network's logits for them."""
    rng, means = np.random.default_rng(0), []
    for name, tint in TINTS.items():
        Path("tints", name).mkdir(parents=True)
        for number in range(20):
            means.append(np.rint(tint + rng.normal(0, 6, 3)))
            Image.new("RGB", (16, 16), tuple(map(int, means[-1]))).save(f"tints/{name}/{number:02}.png")
    return np.array(means) / 255 @ WEIGHTS + BIAS


def write_trained(mean, deviation, order=1, side=16, **metadata):
    """The network of `tints`, as trained on pixels that were normalized so."""
    weights, bias = (
        WEIGHTS[::order] * np.reshape(deviation, (-1, 1)),
        BIAS + np.ones(3) * mean @ WEIGHTS[::order],
    )
    model = onnx.load(write_onnx("net.onnx", ["n", 3, side, side], weights))
    model.graph.node[-1].CopyFrom(onnx.helper.make_node("Add", ["product", "bias"], ["out"]))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(bias), "bias"))
    onnx.helper.set_model_props(model, {"names": str(list(TINTS)), **metadata})
    onnx.save(model, "net.onnx")


def stored():
    return Store(Path("store")).load()


@slow
@pytest.mark.parametrize(("mean", "deviation"), [(0, 1), (0, 1 / 255), (MEAN, 1 / 255)])
def test_a_wrong_guess_of_the_scaling_stops_and_its_flags_work(mean, deviation, tints, run):
    write_trained(mean, deviation)
    said = run(*COMMAND, fails="net.onnx: the preprocessing seems wrong").stderr
    assert not Path("store").exists()
    better, kept = re.search(r"100.0% with (.*?)\. If .* defaults, pass (.*)\.", said).groups()
    run(*COMMAND, *better.split())
    np.testing.assert_allclose(stored().logits, tints, atol=1e-2)
    run(*COMMAND, *kept.split())
    assert (stored().recipe.mean, stored().recipe.deviation) == (MEAN, DEVIATION)


def test_a_close_call_is_decided_on_more_images(tints, run, monkeypatch):
    write_trained(0.5, 0.5)
    assert "accuracy is 88.3%. Wrong steps can cost" in run(*COMMAND).stderr, "7 errors are too few to tell"
    for file in list(Path("tints").glob("*/*")):
        file.with_stem(f"copy{file.stem}").write_bytes(file.read_bytes())
    monkeypatch.setattr("jaxcore.model.assumptions.SAMPLE", 50)
    run(
        *COMMAND,
        fails="120 of the images, top-1 accuracy is 88.3%, but 100.0% with --mean 0.5 --deviation 0.5",
    )


def test_a_close_call_between_crops_is_decided_on_more_images_too(run, monkeypatch):
    """One picture in ten shows its class only at its edge, which the default crop cuts off."""
    for number in range(240):
        pixels = np.zeros((40, 40, 3), np.uint8)
        pixels[: 1 if number % 10 == 1 else 40, :, number % 2] = 255 - number // 2
        Path("edges", str(number % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(f"edges/{number % 2}/{number}.png")

    def brightest(pixels):
        return pixels.max(axis=(1, 2))[:, :2] / 10 + [-20, -30]

    monkeypatch.setattr("jaxcore.model.assumptions.SAMPLE", 60)
    with pytest.raises(InputError, match=r"240 of the images.* 90.0%, but 100.0% with crop=1\."):
        jaxcore.run_images("edges", brightest, size=40)
    assert jaxcore.run_images("edges", brightest, size=40, crop=1).top1 == 1


def test_a_right_guess_goes_on_and_says_what_was_checked(tints, run):
    write_trained(MEAN, DEVIATION)
    assert "On 60 of the images, top-1 accuracy is 100.0%. Wrong steps can cost" in run(*COMMAND).stderr
    np.testing.assert_allclose(stored().logits, tints, atol=1e-2)


def test_chance_is_traced_to_flags_that_are_wrong(tints, run):
    write_trained(0, 1 / 255)
    said = run(*COMMAND, "--crop", 1, "--mean", 0, "--deviation", 1).stderr
    assert re.search(r"preprocessing seems wrong.*where chance gives.* --mean 0 --deviation 1/255", said)
    assert stored().recipe.deviation == (1, 1, 1)


def test_bgr_is_named_and_a_function_takes_it(tints, run):
    write_trained(MEAN[::-1], 1 / 255, order=-1)
    run(*COMMAND, fails="red and blue swapped, and --mean 0.406,0.456,0.485 --deviation 1/255")
    Path("mine.py").write_text(
        "import onnxruntime\nsession = onnxruntime.InferenceSession('net.onnx')\n"
        f"def predict(pixels):\n    x = (pixels[..., ::-1] / 255 - {MEAN[::-1]}) * 255\n"
        "    return session.run(None, {'image': x.transpose(0, 3, 1, 2).astype('f')})[0]\n"
        f"predict.classes = {list(TINTS)}"
    )
    run(*COMMAND[:-1], "mine.py:predict", "--size", 16)
    np.testing.assert_allclose(stored().logits, tints, atol=1e-2)


def test_a_wrong_guess_of_the_size_stops(tints):
    def summed(pixels):
        return pixels.sum(axis=(1, 2)) / (255 * 32**2) @ WEIGHTS + BIAS

    with pytest.raises(InputError, match=r"100.0% with size=32\..*pass size=224\."):
        jaxcore.run_images("tints", summed, class_names=list(TINTS))
    found = jaxcore.run_images("tints", summed, class_names=list(TINTS), size=32)
    np.testing.assert_allclose(found.logits, tints, atol=1e-3)


@slow
def test_a_resnet_without_a_config_is_checked_too(tints, monkeypatch):
    shorten(monkeypatch)
    body = {name: tensor for name, tensor in timm_tensors().items() if not name.startswith("fc.")}
    settings = {"size": 16, "crop": 1.0, "batch_size": 4}
    head = jaxcore.run_images("tints", write(Path("bare"), body), mean=0, deviation=1 / 255, **settings).head
    tuned = write(Path("tuned"), body | {"fc.weight": head.weights.T.copy(), "fc.bias": head.bias})
    with pytest.raises(InputError, match="with mean=0, deviation=1/255"):
        jaxcore.run_images("tints", tuned, class_names=list(TINTS), **settings)


def test_an_ultralytics_file_has_its_own_preprocessing(tints, run):
    write_trained(0, 1, side="side", author="Ultralytics", task="classify", imgsz="[12, 12]")
    said = run(*COMMAND).stderr
    assert "bilinear resize of the shorter side to 12 px, the centre 12 px, mean 0 0 0" in said
    assert "assumed" not in said
    np.testing.assert_allclose(stored().logits, tints, atol=1e-2)
    write_trained(0, 1, author="Ultralytics", task="detect")
    run(*COMMAND, fails="its task is detect")
