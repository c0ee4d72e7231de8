"""Guesses about a model or a file are checked, and each refusal's advice is followed."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit, log_softmax, softmax

import jaxcore
from jaxcore.data.classes import imagenet
from jaxcore.data.source import Source
from jaxcore.data.store import Store
from jaxcore.data.tables.outputs import read_dataset
from jaxcore.errors import InputError
from jaxcore.recipe import DEVIATION, MEAN
from tests.support import seeded, slow
from tests.support.networks import COLOURS, SMALL, accuracy, colour, pixels_of, write_onnx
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
    assert "accuracy is 88.3%, and no other" in run(*COMMAND).stderr, "7 errors are too few to tell"
    for file in list(Path("tints").glob("*/*")):
        file.with_stem(f"copy{file.stem}").write_bytes(file.read_bytes())
    monkeypatch.setattr("jaxcore.model.assumptions.SAMPLE", 50)
    run(
        *COMMAND,
        fails="120 of the images, top-1 accuracy is 88.3%, but 100.0% with --mean 0.5 --deviation 0.5",
    )


def test_a_right_guess_goes_on_and_says_what_was_checked(tints, run):
    write_trained(MEAN, DEVIATION)
    assert "On 60 of the images, top-1 accuracy is 100.0%, and no other" in run(*COMMAND).stderr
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


def read(**arrays):
    np.savez("outputs.npz", **{name: values for name, values in arrays.items() if name != "kind"})
    return read_dataset(Source(Path("outputs.npz"), kind=arrays.get("kind", "auto")))


@pytest.mark.parametrize(
    ("squash", "doubt"),
    [
        (lambda z: np.rint(255 * softmax(z, axis=1)).astype(np.uint8), "look like counts"),
        (lambda z: 100 * softmax(z, axis=1), "look like probabilities"),
        (lambda z: expit(z - 4), "may be sigmoids. Multi-label"),
    ],
)
def test_a_model_and_a_file_of_its_outputs_are_read_by_one_rule(squash, doubt, run, photos):
    def network(pixels):
        return squash(colour(pixels) / 2)

    folder, settings = photos(COLOURS), {"class_names": COLOURS, **SMALL}
    found = jaxcore.run_images(folder, network, kind="probabilities", **settings)
    values = network(pixels_of(folder, found.names))
    np.testing.assert_allclose(softmax(found.logits, axis=1), values / values.sum(1)[:, None], atol=1e-6)
    in_file = read(outputs=values, labels=found.labels, kind="probabilities")
    np.testing.assert_allclose(in_file.logits, found.logits, atol=1e-6)
    with pytest.raises(InputError, match=rf"Model network.*{doubt}.*kind=.probabilities"):
        jaxcore.run_images(folder, network, **settings)
    with pytest.raises(InputError, match=rf"outputs\.npz.*{doubt}.*--kind probabilities"):
        read(outputs=values, labels=found.labels)


def test_the_users_images_settle_or_overturn_what_the_patterns_suggest(photos):
    def lopsided(pixels):
        return 3 + 20 * (np.ptp(colour(pixels), axis=1) > 9) * np.sign(colour(pixels) @ [-1, 1, 0])

    def seemingly_shares(pixels):
        return softmax(colour(pixels), axis=1) / (1 + (np.ptp(colour(pixels), axis=1) > 9))[:, None]

    found = jaxcore.run_images(photos(COLOURS[:2], name="two"), lopsided, class_names=COLOURS[:2], **SMALL)
    assert (found.recipe.kind, set(found.logits[:, 1])) == ("logits", {-17, 23})
    with pytest.raises(InputError, match=r"sums to 0\.5"):
        jaxcore.run_images(photos(COLOURS), seemingly_shares, class_names=COLOURS, **SMALL)


@pytest.mark.parametrize("classes", [2, 10, 1000])
def test_a_second_softmax_is_told_from_an_unsure_model(classes, run, caplog):
    logits, labels = seeded(400, classes, signal=4, scale=3)
    for honest in (1, 0.1, 0.01):
        read(probabilities=softmax(honest * logits, axis=1), labels=labels)
    assert "twice" not in caplog.text
    once = softmax(logits, axis=1)
    read(probabilities=softmax(once, axis=1), labels=labels)
    read(logits=log_softmax(once, axis=1), labels=labels)
    assert caplog.text.count(f"twice, so no class can get more than {np.e / (np.e + classes - 1):.1%}") == 2


@pytest.mark.parametrize("settings", [SMALL, {"size": 8}])
def test_a_second_softmax_in_a_model(settings, photos, caplog):
    def twice(pixels):
        return softmax(softmax(20 * colour(pixels), axis=1), axis=1)

    jaxcore.run_images(photos(COLOURS), twice, class_names=COLOURS, **settings)
    assert caplog.text.count("Model twice: softmax seems to have been applied twice") == 1


@pytest.mark.parametrize("classes", [3, 1000])
def test_a_background_column_is_named_and_both_remedies_work(classes, run):
    logits, labels = seeded(600, classes, signal=5)
    padded, right = np.insert(logits, 0, -9, axis=1), np.mean(logits.argmax(axis=1) == labels)
    with pytest.raises(InputError, match=rf"background class.* {right:.1%} if .*outputs\[:, 1:\]"):
        read(logits=padded, labels=labels)
    assert accuracy(read(logits=padded[:, 1:], labels=labels)) == right
    assert accuracy(read(logits=padded, labels=labels + 1)) == right


def test_a_bad_batch_of_one_class_is_not_an_offset(run):
    assert accuracy(read(logits=np.tile([-1.5, 2.5, 0], (50, 1)), labels=np.zeros(50, int))) == 0


def test_a_model_with_a_background_class(photos, tmp_path):
    file = write_onnx(tmp_path / "net.onnx", ["n", 3, 8, 8], np.eye(3, 1001, 1))
    found = jaxcore.run_images(photos(imagenet().ids[:3], name="fish"), file)
    assert (accuracy(found), found.classes.titles[:2]) == (1, ["background", "tench"])
    numbered = photos("012", each=6)
    with pytest.raises(InputError, match=r"background class.*100\.0%.*classes=.imagenet"):
        jaxcore.run_images(numbered, file)
    assert accuracy(jaxcore.run_images(numbered, file, classes="imagenet")) == 1
    assert accuracy(jaxcore.run_images(photos("123", name="added"), file)) == 1


@pytest.mark.parametrize("kind", ["auto", "probabilities"])
def test_multi_label_outputs_are_audited_one_class_at_a_time(kind, run):
    rng, names = np.random.default_rng(0), np.array(["rust", "mould", "scab"])
    truth = rng.random((200, 3)) < 0.3
    sigmoids = expit(rng.normal(size=truth.shape) + 4 * truth - 2)
    labels = ["|".join(names[row]) or "healthy" for row in truth]
    with pytest.raises(InputError, match=r"names several classes\. Multi-label.*column alone"):
        read(probabilities=sigmoids, labels=labels, kind=kind)
    alone = read(probabilities=sigmoids[:, 0], labels=truth[:, 0].astype(int))
    assert accuracy(alone) == np.mean((sigmoids[:, 0] > 0.5) == truth[:, 0])
