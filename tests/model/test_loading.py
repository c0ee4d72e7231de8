"""Users' own models: functions, ONNX files and fine-tuned ResNets, from images to a store and a set."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import log_softmax, softmax

import jaxcore
from jaxcore.data.classes import imagenet
from jaxcore.data.images.decode import model_pixels
from jaxcore.data.store import Store
from jaxcore.errors import InputError
from jaxcore.model.config import named_classes, read_config
from jaxcore.model.loading import load_model, model_of
from jaxcore.model.onnx_model import open_session
from jaxcore.model.options import ModelOptions
from jaxcore.recipe import DEVIATION, MEAN, Recipe
from tests.support import slow
from tests.support.networks import COLOURS, QUICK, SMALL, accuracy, colour, pixels_of, write_onnx
from tests.support.small_resnet import shorten, timm_tensors, write

# The model's order, which is not the folders' alphabetical one.
FUNCTION = """
import numpy as np
def predict(pixels):
    return pixels.mean(axis=(1, 2)) / 20 + np.load("bias.npy")
predict.classes = ["red", "green", "blue"]
"""


@slow
def test_a_function_gets_the_store_the_site_and_predict(run, photos):
    Path("mine.py").write_text(FUNCTION)
    np.save("bias.npy", np.zeros(3))
    folder, flags = photos(COLOURS, each=10), ["--model", "mine.py:predict", "--size", 8, "--crop", 1]
    said = run(
        "build",
        folder,
        "--no-plots",
        "--out",
        "site",
        *flags,
        *QUICK,
        "--resplits",
        5,
        "--save-predictor",
        "p",
    ).stderr
    assert "mine.py:predict: bicubic resize of the shorter side to 8 px" in said
    found = Store(Path("site.store")).load()
    assert (found.classes.names, accuracy(found), found.head) == (COLOURS, 1, None)
    np.testing.assert_allclose(found.logits, colour(pixels_of(folder, found.names)), rtol=1e-6)
    for page in ("index.html", "notes.html"):
        assert "ResNet50" not in Path("site", page).read_text("utf-8")
        assert "mine.py:predict" in Path("site", page).read_text("utf-8")

    new = ["predict", "p", "photos/blue/0.png", "--json", "--epsilon", 0.04]
    run(*new, fails="--model mine.py:predict")
    assert json.loads(run(*new, *flags[:2]).stdout)["predictions"][0]["set"][0]["name"] == "blue"
    again = ["logits", folder, "--out", "site.store", *flags]
    assert "30 of 30 images are already" in run(*again).stderr
    # The function's code is the same, but not what it loads.
    np.save("bias.npy", [0, 0.01, 0])
    run(*new, *flags[:2], fails="other code or weights")
    assert "already" not in run(*again).stderr
    Path("mine.py").write_text(FUNCTION.replace("20", "10"))
    run(*again)
    np.testing.assert_allclose(
        Store(Path("site.store")).load().logits, 2 * found.logits + [0, 0.01, 0], rtol=1e-6
    )


def test_an_interrupted_function_goes_on_where_it_stopped(photos, tmp_path):
    folder, seen = photos(COLOURS), []

    def fragile(pixels):
        seen.append(len(pixels))
        if len(seen) == 3:
            raise RuntimeError("out of memory")
        return colour(pixels)

    settings = {"class_names": COLOURS, "store": tmp_path / "store", "batch_size": 5, **SMALL}
    with pytest.raises(InputError, match=r"fragile failed .* RuntimeError: out of memory"):
        jaxcore.run_images(folder, fragile, **settings)
    seen[:] = [0] * 3
    assert accuracy(jaxcore.run_images(folder, fragile, **settings)) == 1
    assert seen[3:] == [4, 5, 2], "the test patterns, and the 7 images that were left"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda z: z * np.nan, r"gave NaN for .*blue.0\.png"),
        (lambda z: z + np.inf, "gave infinity"),
        (lambda z: z - np.inf, "a probability of zero"),
        (lambda z: z.T, r"gave shape \(3, 4\) for 4 images"),
        (lambda z: z[:1], r"gave shape \(1, 3\)"),
        (lambda z: z[:, :2], "2 outputs, but 3 class names"),
        (lambda z: np.stack([z, z], axis=1), r"gave shape \(4, 2, 3\)"),
        (lambda z: {"scores": z}, "must be numbers"),
        (lambda z: None, "must be numbers"),
    ],
)
def test_a_bad_output_stops_at_the_first_batch(spoil, message, photos):
    calls = []

    def bad(pixels):
        calls.append(1)
        return spoil(colour(pixels))

    with pytest.raises(InputError, match=message):
        jaxcore.run_images(photos(COLOURS), bad, class_names=COLOURS, batch_size=4, **SMALL)
    assert len(calls) <= 2, "the test patterns, and one batch"


def test_the_order_of_classes_is_never_assumed(photos, tmp_path):
    def named(pixels):
        return colour(pixels)

    named.classes, folder = ["Red", "green", "BLUE"], photos(COLOURS)
    with pytest.raises(InputError, match=r"outputs without names.*class_names="):
        jaxcore.run_images(folder, colour, **SMALL)
    assert accuracy(jaxcore.run_images(folder, named, class_names=sorted(COLOURS), **SMALL)) == 1
    some = jaxcore.run_images(photos(COLOURS[:2], name="some"), named, **SMALL)
    assert (some.classes.names, set(some.labels), accuracy(some)) == (named.classes, {0, 1}, 1)
    with pytest.raises(InputError, match=r"'pink' is not one of the 3 classes. The model's are Red"):
        jaxcore.run_images(photos(["red", "pink"], name="other"), named, **SMALL)
    # Numbers are indices, and not ImageNet's.
    assert accuracy(jaxcore.run_images(photos("012", name="numbered"), colour, **SMALL)) == 1
    counted = photos("123", name="from-one")
    assert accuracy(jaxcore.run_images(counted, colour, label_base=1, **SMALL)) == 1
    with pytest.raises(InputError, match="label_base=1"):
        jaxcore.run_images(counted, colour, **SMALL)


def test_folders_of_digits_follow_the_models_names(photos):
    def wide(pixels):
        return np.tile(colour(pixels), 4)

    folder, as_text = photos([str(number) for number in range(12)], each=1), sorted(map(str, range(12)))
    with pytest.raises(InputError, match="with 10 before 2"):
        jaxcore.run_images(folder, wide, **SMALL)
    by_flag = jaxcore.run_images(folder, wide, class_names=as_text, **SMALL)
    wide.classes = as_text
    for found in (by_flag, jaxcore.run_images(folder, wide, **SMALL)):
        assert [found.classes.names[y] for y in found.labels] == [name.split("/")[0] for name in found.names]
        assert found.classes.names == as_text


def test_probabilities_and_single_columns(photos):
    folder = photos(COLOURS[:2])

    def logits(function, **options):
        return jaxcore.run_images(folder, function, class_names=COLOURS[:2], **SMALL, **options).logits

    def share(pixels):
        return softmax(colour(pixels)[:, :2], axis=1)

    expected = log_softmax(logits(lambda pixels: colour(pixels)[:, :2]), axis=1)
    np.testing.assert_allclose(logits(share), expected, atol=1e-5)
    np.testing.assert_allclose(
        logits(lambda pixels: share(pixels)[:, 1], kind="probabilities"), expected, atol=1e-5
    )
    np.testing.assert_allclose(
        log_softmax(logits(lambda x: colour(x) @ [-1, 1, 0]), axis=1), expected, atol=1e-5
    )
    assert set(logits(lambda pixels: share(pixels).round()).ravel()) == {0, -1000}
    np.testing.assert_allclose(logits(lambda pixels: share(pixels)[:, 1]), expected, atol=1e-5)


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
    Path("mine.py").write_text(FUNCTION)
    Path("mine.pth").touch()
    write_onnx("wide.onnx", ["n", 3, 8, 16], np.eye(3))
    Path("cut.onnx").write_bytes(write_onnx(Path("net.onnx"), ["n", 3, 8, 8], np.eye(3)).read_bytes()[:-40])
    run("logits", photos(COLOURS, each=1), "--out", "store", *flags, fails=message)
    assert not Path("store").exists()


@slow
def test_a_fine_tuned_resnet_and_its_bare_backbone(photos, tmp_path, monkeypatch):
    shorten(monkeypatch)
    body = {name: tensor for name, tensor in timm_tensors().items() if not name.startswith("fc.")}
    head = np.random.default_rng(0).standard_normal((3, 256), np.float32)
    tuned = write(tmp_path / "tuned", body | {"fc.1.weight": head, "fc.1.bias": np.float32([1, 2, 3])})
    settings = {"input_size": [3, 16, 16], "crop_pct": 1.0, "mean": [0.5] * 3, "std": [0.25] * 3}
    config = {"architecture": "resnet50", "label_names": COLOURS, "pretrained_cfg": settings}
    Path(tuned, "config.json").write_text(json.dumps(config))
    found = jaxcore.run_images(folder := photos(COLOURS), tuned, batch_size=4)
    assert (found.classes.names, found.labels[0], found.head, found.recipe.size) == (COLOURS, 2, None, 16)
    assert model_of(found.recipe).recipe == found.recipe

    bare = write(tmp_path / "bare", body)
    options = {"size": 16, "crop": 1.0, "mean": 0.5, "deviation": 0.25, "batch_size": 4}
    backbone = load_model(ModelOptions(bare, **options))
    features = np.stack(list(backbone.run(pixels_of(folder, found.names, 16))))
    np.testing.assert_allclose(found.logits, features @ head.T + [1, 2, 3], atol=1e-3)
    fitted = jaxcore.run_images(folder, backbone)
    assert (fitted.head_examples, accuracy(fitted)) == (6, 1)
    with pytest.raises(InputError, match=r"'cat' is not one of the 3 classes.*classes=.own"):
        jaxcore.run_images(photos(["red", "cat"], name="other"), tuned)


NORMAL = {"image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]}
CROPPED = {"size": {"shortest_edge": 224}, "crop_size": {"height": 224, "width": 224}}


@pytest.mark.parametrize(
    ("processor", "side", "size", "resize"),
    [
        ({"size": 224, "crop_pct": 0.875}, 256, 224, "shorter"),
        ({"size": {"shortest_edge": 384}, "crop_pct": 0.875}, 384, 384, "squash"),
        ({"size": 224}, 224, 224, "squash"),
        (
            CROPPED | {"image_processor_type": "PoolFormerImageProcessor", "crop_pct": 0.9},
            248,
            224,
            "shorter",
        ),
        (CROPPED | {"image_processor_type": "LevitImageProcessorFast"}, 256, 224, "shorter"),
        (
            {"feature_extractor_type": "LevitFeatureExtractor", "size": 224, "crop_size": 224},
            256,
            224,
            "shorter",
        ),
        (
            {"size": {"height": 256, "width": 256}, "crop_size": {"height": 224, "width": 224}},
            256,
            224,
            "squash",
        ),
        ({"size": 224, "crop_size": 200, "do_center_crop": False}, 224, 224, "squash"),
        *(
            ({"size": {"shortest_edge": side}, "crop_size": 224}, side, 224, "shorter")
            for side in (232, 249, 255)
        ),
    ],
)
def test_the_processors_of_transformers(processor, side, size, resize):
    found = read_config(lambda file: processor | NORMAL if "processor" in file else {}, "x").preprocessing
    assert (int(found["size"] / found["crop"]), found["size"], found["resize"]) == (side, size, resize)
    assert (found["mean"], found["centre"]) == ([0.5] * 3, "floor")


def test_an_unknown_processor_is_refused_until_flags_stand_in(photos, tmp_path):
    processor = NORMAL | CROPPED | {"image_processor_type": "PerceiverImageProcessor"}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
    folder, file = photos(COLOURS), write_onnx(tmp_path / "net.onnx", ["n", 3, 8, 8], np.eye(3))
    with pytest.raises(InputError, match=r"PerceiverImageProcessor are unknown.*size=, crop=, mean="):
        jaxcore.run_images(folder, file, class_names=COLOURS)
    found = jaxcore.run_images(folder, file, class_names=COLOURS, mean=0.5, deviation=0.5, **SMALL)
    np.testing.assert_allclose(found.logits, colour(pixels_of(folder, found.names)) / 6.375 - 1, atol=1e-5)


def test_a_checkpoint_of_another_network_is_shown_a_way(run, photos):
    Path("vit").mkdir()
    Path("vit/model.safetensors").touch()
    Path("vit/config.json").write_text('{"model_type": "vit"}')
    Path("vit/preprocessor_config.json").write_text(json.dumps(NORMAL | {"size": 224}))
    command = ["logits", photos(COLOURS), "--out", "store", "--model", "vit"]
    flags = "--mean 0.5 --deviation 0.5 --size 224 --crop 1 --resize squash --interpolation bilinear"
    run(*command, fails=f"from_pretrained('vit')\nThen give --model mine.py:net {flags}")
    Path("vit/config.json").write_text('{"architecture": "vit_base_patch16_224"}')
    run(*command, fails="--model timm:local-dir:vit")


def test_a_crop_above_one_adds_a_black_border(photos):
    def edges(pixels):
        assert pixels.shape[1:] == (23, 23, 3)
        return (pixels.max(axis=3) > 0).any(axis=2)[:, [0, 1, 20, 21]] - 0.5

    # 23 / 1.15 is 20 rows, of which timm puts the first in row 1.
    found = jaxcore.run_images(photos("0123", each=1), edges, size=23, crop=1.15)
    assert found.logits.tolist() == [[-0.5, 0.5, 0.5, -0.5]] * 4


def test_cuda_libraries_are_loaded_before_a_session_that_needs_them(tmp_path, monkeypatch):
    file = write_onnx(tmp_path / "net.onnx", ["n", 3, 8, 8], np.eye(3))
    runtime, calls = sys.modules["onnxruntime"], []
    monkeypatch.setattr(runtime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(runtime, "preload_dlls", lambda: calls.append("preload"))
    monkeypatch.setattr(runtime, "InferenceSession", lambda *given: calls.append(given[2][0][0]))
    open_session(file)
    assert calls == ["preload", "CUDAExecutionProvider"]


def test_a_crop_is_placed_as_its_library_does():
    ramp = Image.fromarray(np.tile(np.arange(15, dtype=np.uint8), (8, 1))).convert("RGB")
    assert [model_pixels(ramp, 8, 1.0, centre=way)[0, 0, 0] for way in ("round", "floor")] == [4, 3]


def test_imagenets_names_are_known_only_in_their_order():
    short = [name.split(",")[0] for name in imagenet().names]
    assert named_classes(short) == named_classes(imagenet().ids) == imagenet()
    assert named_classes(sorted(short)).names == sorted(short)
    assert named_classes({"0": "LABEL_0", "1": "LABEL_1"}) is None
