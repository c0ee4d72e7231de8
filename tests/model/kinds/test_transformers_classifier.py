"""An image classifier of transformers as the model, against that library's own pipeline."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

import jaxcore
from jaxcore.data.classes import imagenet
from jaxcore.errors import InputError
from jaxcore.model.loading import kind_of_model, load_model, model_of
from jaxcore.model.options import ModelOptions
from tests.support import slow, sweep
from tests.support.checkpoints import (
    CROPPED,
    SQUARE,
    VISION,
    edit,
    pictures,
    pipeline,
    published,
    save,
    save_vit,
    scores,
    torch,
    transformers,
)
from tests.support.networks import COLOURS, accuracy

pytestmark = pytest.mark.usefixtures("run")
STAGES = {"hidden_sizes": [8, 8], "depths": [1, 1]}
SWIN = {
    "image_size": 16,
    "patch_size": 2,
    "embed_dim": 8,
    "depths": [1, 1],
    "num_heads": [1, 1],
    "window_size": 2,
}
BLOCKS = ("kernel_sizes", "in_channels", "out_channels", "strides", "num_block_repeats", "expand_ratios")
EFFICIENT = dict(zip(BLOCKS, ([3], [32], [8], [1], [1], [1]), strict=True))
EFFICIENT |= {"width_coefficient": 0.1, "hidden_dim": 128, "image_size": 16}
MOBILE = {"image_size": 32, "hidden_sizes": [4] * 3, "neck_hidden_sizes": [8] * 7, "num_attention_heads": 1}
OFFSET = SQUARE | {"rescale_offset": True, "rescale_factor": 1 / 127.5}
BIG_CROP = {"size": {"shortest_edge": 36}, "crop_size": {"height": 32, "width": 32}}
TWO_SQUARES = {"size": {"height": 19, "width": 19}, "crop_size": {"height": 16, "width": 16}}


def pipelines_logits(model, run, names):
    answers = pipeline("image-classification", model)(
        pictures(run), function_to_apply="none", top_k=len(names)
    )
    return scores(answers, names)


@pytest.mark.parametrize(
    ("class_name", "settings", "processor", "steps"),
    sweep(
        ("ViTForImageClassification", VISION, "ViT", SQUARE),
        ("DeiTForImageClassificationWithTeacher", VISION, "DeiT", TWO_SQUARES),
        ("BeitForImageClassification", VISION, "Beit", SQUARE | {"do_center_crop": False}),
        ("Dinov2ForImageClassification", VISION, "Bit", CROPPED),
        ("SwinForImageClassification", SWIN, "ViT", SQUARE | {"resample": 3, "do_normalize": False}),
        ("ResNetForImageClassification", STAGES, "ConvNext", {"size": {"shortest_edge": 32}}),
        (
            "ConvNextForImageClassification",
            STAGES | {"num_stages": 2},
            "ConvNext",
            {"size": {"shortest_edge": 384}},
        ),
        ("SiglipForImageClassification", {"vision_config": VISION}, "Siglip", SQUARE),
        ("EfficientNetForImageClassification", EFFICIENT, "EfficientNet", OFFSET),
        ("MobileViTForImageClassification", MOBILE, "MobileViT", BIG_CROP),
    ),
)
def test_the_logits_are_the_pipelines_and_the_features_give_them(
    class_name, settings, processor, steps, photos
):
    network = save("mine", class_name, processor, steps, id2label=dict(enumerate(COLOURS)), **settings)
    found = jaxcore.run_images(folder := photos(COLOURS, each=3), "mine")
    assert (found.classes.names, found.head, found.notes, found.recipe.title) == (COLOURS, None, (), "mine")
    expected = pipelines_logits("mine", found, COLOURS)
    assert np.ptp(expected, axis=0).max() > 1e-3
    np.testing.assert_allclose(found.logits, expected, atol=2e-5, rtol=1e-4)

    with_head = jaxcore.run_images(folder, "mine", classes="own")
    assert (with_head.recipe.output, with_head.head_examples) == ("features", 3)
    last_layer = [part for part in network.modules() if isinstance(part, torch.nn.Linear)][-1]
    assert with_head.head.weights.shape == (last_layer.in_features, 3)


@slow
def test_the_published_vit(photos):
    name = published("google/vit-base-patch16-224")
    found = jaxcore.run_images(photos(imagenet().ids[:3], each=1), name)
    assert (found.classes, found.notes) == (imagenet(), ())
    classifier = pipeline("image-classification", name)
    with torch.no_grad():
        expected = classifier.model(**classifier.image_processor(pictures(found), return_tensors="pt")).logits
    np.testing.assert_allclose(found.logits, expected, atol=1e-4)
    tops = [answer[0]["score"] for answer in classifier(pictures(found))]
    np.testing.assert_allclose(softmax(found.logits, axis=1).max(axis=1), tops, atol=1e-5)


def test_only_a_resnet50_runs_in_jax():
    transformers.ResNetConfig(architectures=["ResNetForImageClassification"]).save_pretrained("resnet")
    assert kind_of_model("resnet").name == "resnet"
    for change in ({"depths": [3, 4, 23, 3]}, {"depths": [3, 4, 6, 3], "downsample_in_bottleneck": True}):
        edit("resnet/config.json", **change)
        assert kind_of_model("resnet").name == "transformers"


def test_other_classes_get_a_head_unless_they_may_be_its_own(photos):
    save_vit("imagenet", imagenet().names)
    found = jaxcore.run_images(folder := photos(COLOURS), "imagenet")
    assert (found.classes.names, found.head_examples, accuracy(found)) == (sorted(COLOURS), 6, 1)
    save_vit("pets", ["cat", "dog"])
    found = jaxcore.run_images(folder, "pets")
    assert (found.head_examples, accuracy(found), [note.subject for note in found.notes]) == (
        6,
        1,
        [("pets",)],
    )
    # A misspelt class, and all three under other names.
    for classes in (["red", "gren"], ["rot", "grün", "blau"]):
        save_vit("near", classes)
        with pytest.raises(InputError, match=r"is not one of the . classes.*classes=.own"):
            jaxcore.run_images(folder, "near")


def test_one_logit_is_the_second_of_two_classes(photos):
    save_vit(classes=["green"])
    found = jaxcore.run_images(photos(COLOURS[:2]), "my-vit", class_names=COLOURS[:2])
    expected = scores(pipeline("image-classification", "my-vit")(pictures(found)), ["green"])
    np.testing.assert_allclose(softmax(found.logits, axis=1)[:, 1:], expected, atol=1e-6)


@pytest.mark.parametrize("problem", ["regression", "multi_label_classification"])
def test_a_classifier_for_another_problem_must_be_asked_for(problem, photos):
    save_vit(problem_type=problem)
    with pytest.raises(InputError, match=r"my-vit was trained to give.*kind=.logits"):
        jaxcore.run_images(photos(COLOURS), "my-vit")
    assert model_of(load_model(ModelOptions("my-vit", kind="logits")).recipe).width == 3


def test_a_model_is_known_by_its_weights_and_settings_wherever_it_lies():
    network = save_vit()
    recipe = load_model(ModelOptions("my-vit")).recipe
    Path("my-vit").rename("moved")
    with pytest.raises(InputError, match="no longer at"):
        model_of(recipe)
    assert model_of(recipe, "moved").recipe.key == recipe.key
    network.save_pretrained("shards", max_shard_size="8KB")
    assert len(list(Path("shards").glob("*.safetensors"))) > 1
    assert model_of(recipe, "shards").recipe.key == recipe.key
    edit("moved/config.json", num_attention_heads=4)
    save_vit("retrained", seed=1)
    for other in ("moved", "retrained"):
        with pytest.raises(InputError, match="other weights"):
            model_of(recipe, other)


def test_weights_in_bfloat16_run_in_float32_unless_asked(photos):
    save_vit().bfloat16().save_pretrained("my-vit")
    exact, rounded = (
        jaxcore.run_images(photos(COLOURS), "my-vit", precision=way) for way in ("float32", "bfloat16")
    )
    classifier = pipeline("image-classification", "my-vit")
    with torch.no_grad():
        expected = classifier.model.float()(
            **classifier.image_processor(pictures(exact), return_tensors="pt")
        )
    np.testing.assert_allclose(exact.logits, expected.logits, atol=1e-5)
    assert 1e-4 < abs(rounded.logits - exact.logits).max() < 0.1
