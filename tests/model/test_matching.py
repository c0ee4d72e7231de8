"""Labels are matched to a model's outputs by name, and never by a guess."""

from pathlib import Path

import numpy as np
import pytest

import jaxcore
from jaxcore.data.classes import imagenet
from jaxcore.errors import InputError
from tests.support.networks import COLOURS, QUICK, SMALL, accuracy, colour, pixels_of, write_onnx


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


def test_a_model_with_a_background_class(photos, tmp_path):
    file = write_onnx(tmp_path / "net.onnx", ["n", 3, 8, 8], np.eye(3, 1001, 1))
    found = jaxcore.run_images(photos(imagenet().ids[:3], name="fish"), file)
    assert (accuracy(found), found.classes.titles[:2]) == (1, ["background", "tench"])
    numbered = photos("012", each=6)
    with pytest.raises(InputError, match=r"background class.*100\.0%.*classes=.imagenet"):
        jaxcore.run_images(numbered, file)
    assert accuracy(jaxcore.run_images(numbered, file, classes="imagenet")) == 1
    assert accuracy(jaxcore.run_images(photos("123", name="added"), file)) == 1


PROJECTION = np.random.default_rng(0).standard_normal((3, 48))


def embed(pixels):
    return colour(pixels) @ PROJECTION / 10


@pytest.mark.parametrize("classes", [COLOURS, "012"])
def test_embeddings_get_a_head_and_are_never_audited_as_classes(classes, photos):
    folder = photos(classes, each=12)
    with pytest.raises(InputError, match=r'classes="own"'):
        jaxcore.run_images(folder, embed, **SMALL)
    found = jaxcore.run_images(folder, embed, classes="own", **SMALL)
    assert (found.head.weights.shape, found.head_examples, accuracy(found)) == ((48, 3), 12, 1)
    expected = found.head.logits(np.float32(embed(pixels_of(folder, found.names))))
    np.testing.assert_allclose(found.logits, expected, atol=1e-5)


def test_a_good_classifier_of_more_classes_than_the_labels_is_not_taken_for_embeddings(photos):
    found = jaxcore.run_images(photos("012", each=12), lambda x: colour(x) @ np.eye(3, 48) - 1, **SMALL)
    assert (found.logits.shape, accuracy(found)) == ((36, 48), 1)


@pytest.mark.parametrize("model", ["mine.py:embed", "net.onnx"])
def test_the_head_on_a_models_outputs_is_saved_with_its_predictor(model, run, photos):
    Path("mine.py").write_text("from tests.model.test_matching import embed")
    write_onnx("net.onnx", ["n", 3, 8, 8], PROJECTION)
    flags = ["--model", model, "--size", 8, "--classes", "own", *QUICK]
    run("evaluate", photos(COLOURS, each=20), *flags, "--save-predictor", "p")
    (answer,) = jaxcore.predict("p", "photos/green/0.png", model=model)
    assert np.argmax(answer["p_values"]) == sorted(COLOURS).index("green")
    if model == "net.onnx":  # The export checks its file against the model and its head.
        run("export", "p", "--out", "rule", "--onnx")
