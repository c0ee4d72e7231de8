"""CLIP and SigLIP as the model, against the pipeline of transformers."""

from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from scipy.special import logit, softmax

import jaxcore
from jaxcore.data.classes import imagenet
from jaxcore.data.store import Store
from jaxcore.errors import InputError
from jaxcore.model import pretrained, running
from jaxcore.model.kinds import zero_shot
from tests.support import slow, sweep
from tests.support.checkpoints import pictures, pipeline, published, save_vit, save_zero_shot, scores
from tests.support.networks import COLOURS, QUICK, accuracy

pytestmark = pytest.mark.usefixtures("run")


def pipelines_scores(model, run, prompt="a photo of a {}", names=None):
    names = names or run.classes.names
    classifier = pipeline("zero-shot-image-classification", model)
    return scores(classifier(pictures(run), candidate_labels=names, hypothesis_template=prompt), names)


def assert_as_pipeline(run, *texts):
    np.testing.assert_allclose(
        softmax(run.logits, axis=1), pipelines_scores("my-clip", run, *texts), atol=1e-5
    )


@pytest.fixture
def ran(monkeypatch):
    """How many images and texts went through a tower."""
    counts = {"images": 0, "texts": 0}

    def counting(module, name, what):
        plain = getattr(module, name)

        def counted(*given):
            counts[what] += len(given[-1])
            return plain(*given)

        monkeypatch.setattr(module, name, counted)

    # Without the cache, which would run a test pattern to know the model.
    monkeypatch.setattr(running, "identity", lambda _: None)
    counting(pretrained, "run_module", "images")
    counting(zero_shot, "_tokens", "texts")
    return counts


def test_clip_spends_no_example_and_gives_the_pipelines_probabilities(photos):
    save_zero_shot()
    found = jaxcore.run_images(photos(COLOURS), "my-clip")
    assert (found.count, found.head_part, found.classes.names, found.notes) == (12, None, sorted(COLOURS), ())
    assert_as_pipeline(found)


@pytest.mark.parametrize("name", sweep("my-siglip", "google/siglip-base-patch16-224"))
def test_siglip_gives_the_pipelines_logits(name, photos):
    save_zero_shot(name, "Siglip") if name == "my-siglip" else published(name)
    found = jaxcore.run_images(photos(COLOURS, each=1), name, prompt="a {} sky")
    np.testing.assert_allclose(found.logits, logit(pipelines_scores(name, found, "a {} sky")), atol=1e-3)
    assert found.notes == ()
    assert name == "my-siglip" or accuracy(found) == 1


def test_other_texts_get_a_new_head_and_no_image_runs_again(photos, ran):
    save_zero_shot()
    folder = photos(COLOURS)

    def stored(**more):
        return jaxcore.run_images(folder, "my-clip", store="store", **more)

    first = stored()
    np.testing.assert_array_equal(stored().logits, first.logits)
    assert ran == {"images": 12, "texts": 3}
    other = stored(prompt="a {} sky")
    assert_as_pipeline(other, "a {} sky")
    assert abs(other.logits - first.logits).max() > 0.01
    np.testing.assert_array_equal(Store(Path("store")).load().logits, other.logits)
    # A head that is fitted, and the texts' again, never pass for each other.
    fitted = stored(classes="own")
    assert (fitted.head_examples, accuracy(fitted)) == (6, 1)
    np.testing.assert_array_equal(stored().logits, first.logits)
    # The same image tower, with another text tower.
    tensors = load_file("my-clip/model.safetensors")
    save_file(tensors | {"text_projection.weight": -tensors["text_projection.weight"]}, "my-clip/new")
    Path("my-clip/new").replace("my-clip/model.safetensors")
    np.testing.assert_allclose(stored().logits, -first.logits, atol=1e-5)
    assert ran["images"] == 12


@slow
def test_a_saved_predictor_keeps_its_prompt_and_needs_only_the_image_tower(run, photos):
    save_zero_shot()
    command = ["evaluate", photos(COLOURS, each=10), "--model", "my-clip", "--store", "store", *QUICK]
    run(*command, "--prompt", "a {} sky", "--save-predictor", "p")
    calibrated = Store(Path("store")).load()
    expected = np.asarray(jaxcore.Predictor.load("p").p_values(calibrated.logits))
    run(*command)
    of_images = {
        name: x for name, x in load_file("my-clip/model.safetensors").items() if name.startswith("vis")
    }
    for file in ("model.safetensors", "tokenizer.json", "tokenizer_config.json"):
        Path("my-clip", file).unlink()
    save_file(of_images, "my-clip/model.safetensors")
    for source in ("photos", "store"):
        np.testing.assert_allclose([one["p_values"] for one in jaxcore.predict("p", source)], expected)
    run(*command, fails="Model my-clip")


def test_the_classes_are_the_labels_or_the_class_names(photos):
    save_zero_shot()
    # "tench" is one of ImageNet's, as "red" is not.
    assert jaxcore.run_images(photos(["tench", "goldfish"], name="fish"), "my-clip").logits.shape == (8, 2)
    numbered = photos("01", name="numbered")
    with pytest.raises(InputError, match=r"by its name, and the labels are 0, 1.*class_names="):
        jaxcore.run_images(numbered, "my-clip")
    assert_as_pipeline(jaxcore.run_images(numbered, "my-clip", prompt="a {}"), "a {}")
    named = jaxcore.run_images(numbered, "my-clip", class_names=["red", "dark_green", "blue"])
    assert named.labels.tolist() == [0] * 4 + [1] * 4
    assert_as_pipeline(named, "a photo of a {}", ["red", "dark green", "blue"])


def test_imagenets_ids_stand_for_their_names(photos, monkeypatch):
    save_zero_shot()
    asked = []
    tokens = zero_shot._tokens
    monkeypatch.setattr(
        zero_shot, "_tokens", lambda opened, texts: asked.extend(texts) or tokens(opened, ["a"] * 1000)
    )
    assert jaxcore.run_images(photos(imagenet().ids[:2]), "my-clip").classes == imagenet()
    assert asked[:2] == ["a photo of a tench", "a photo of a goldfish"]


@pytest.mark.parametrize(
    ("classes", "prompt", "message"),
    [
        (COLOURS, "a photo", "must have {} where"),
        (COLOURS, "a " * 64 + "{}", "as the same text"),
        (["red", "mauve", "teal"], "a {}", "reads 'a mauve' and 'a teal' as the same text"),
    ],
)
def test_texts_that_cannot_tell_the_classes_apart_are_refused(classes, prompt, message, run, photos, ran):
    save_zero_shot()
    run("logits", photos(classes), "--model", "my-clip", "--prompt", prompt, "--out", "store", fails=message)
    assert not ran["images"]
    assert not Path("store").exists()


@slow
def test_a_setting_that_has_no_effect_is_named(photos):
    save_zero_shot()
    save_vit()
    for model, flag in (("my-vit", "--prompt"), ("my-clip", "--head-fraction")):
        study = jaxcore.evaluate(photos(COLOURS, each=10), model=model, prompt="a {}", head_fraction=0.5)
        assert [note.subject for note in study.run.notes if note.subject] == [(flag,)]
