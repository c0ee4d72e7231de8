"""A backbone of transformers gets a head, on the features that the library gives."""

from pathlib import Path

import numpy as np
import pytest

import jaxcore
from jaxcore.data.store import Store
from tests.support import slow, sweep
from tests.support.checkpoints import VISION, pictures, published, save, save_dino, torch, transformers
from tests.support.networks import COLOURS, accuracy

pytestmark = pytest.mark.usefixtures("run")
DECODER = {
    f"decoder_{name}": VISION[name] for name in ("hidden_size", "num_hidden_layers", "num_attention_heads")
}


def features_and_inputs(model, folder):
    found = jaxcore.run_images(folder, model, store="store")
    assert (found.classes.names, found.head_examples, found.notes) == (sorted(COLOURS), 6, ())
    assert accuracy(found) == 1
    inputs = transformers.AutoImageProcessor.from_pretrained(model, backend="pil")(
        pictures(found), return_tensors="pt"
    )
    return Store(Path("store")).values(found.recipe, found.digests), inputs


def class_token(output):
    return output.last_hidden_state[:, 0]


@pytest.mark.parametrize(
    ("class_name", "settings", "summary"),
    sweep(
        ("Dinov2Model", VISION, lambda net, x: net(x).pooler_output),
        ("ViTModel", VISION, lambda net, x: class_token(net(x))),
        ("ViTForMaskedImageModeling", VISION | {"encoder_stride": 8}, lambda net, x: class_token(net.vit(x))),
        (
            "ViTMAEForPreTraining",
            VISION | DECODER,
            lambda net, x: setattr(net.config, "mask_ratio", 0.0) or class_token(net.vit(x)),
        ),
        ("BeitModel", VISION, lambda net, x: net(x).pooler_output),
        ("ResNetModel", {"hidden_sizes": [8], "depths": [1]}, lambda net, x: net(x).pooler_output[..., 0, 0]),
        ("CLIPVisionModelWithProjection", VISION, lambda net, x: net(x).image_embeds),
        ("SiglipVisionModel", VISION, lambda net, x: net(x).pooler_output),
    ),
)
def test_the_features_are_the_networks_own(class_name, settings, summary, photos):
    network = save("mine", class_name, **settings)
    features, inputs = features_and_inputs("mine", photos(COLOURS))
    with torch.no_grad():
        np.testing.assert_allclose(features, summary(network, inputs["pixel_values"]), atol=1e-4, rtol=1e-4)


@slow
def test_the_published_dinov2(photos, monkeypatch):
    features, inputs = features_and_inputs(name := published("facebook/dinov2-small"), photos(COLOURS))
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(name, use_kernels=False)(**inputs).pooler_output
    assert features.shape == (6, 384)
    np.testing.assert_allclose(features, expected, atol=1e-3)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert jaxcore.run_images("photos", name, store="store").notes == ()


def test_a_backbone_that_is_given_as_a_module_gets_the_same_head(photos):
    network = save_dino()
    by_folder = jaxcore.run_images(folder := photos(COLOURS), "my-dino")
    steps = {
        name: getattr(by_folder.recipe, name) for name in ("size", "crop", "mean", "deviation", "centre")
    }
    as_module = jaxcore.run_images(folder, network, classes="own", **steps)
    np.testing.assert_allclose(as_module.logits, by_folder.logits, atol=1e-3)
