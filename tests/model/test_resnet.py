"""The Flax definition and the default model, against PyTorch's logits."""

import jax
import numpy as np
import pytest
from PIL import Image

from jaxcore.data.images.decode import model_pixels
from jaxcore.model.engine import resnet_model
from jaxcore.model.loading import load_model
from jaxcore.model.options import ModelOptions
from jaxcore.model.resnet import normalize
from tests.support import SHARED, needs_shared, slow
from tests.support.picture import REFERENCE, picture


@pytest.fixture(scope="module")
def published():
    """The synthetic picture as the model takes it, any 15 real photographs, and PyTorch's logits."""
    pixels, logits = [model_pixels(Image.fromarray(picture()))], [np.load(REFERENCE)]
    if SHARED.is_dir():
        with np.load(SHARED / "reference" / "resnet50-imagenet-val-1300.npz") as reference:
            names, logits = reference["names"][:15], [*logits, *reference["logits"][:15]]
        for name in names:
            with Image.open(SHARED / "imagenet-val-1300" / "data" / name) as image:
                resized = image.convert("RGB").resize((235, 235), Image.Resampling.BICUBIC)
            pixels.append(np.asarray(resized)[6:230, 6:230])
    return np.stack(pixels), np.stack(logits)


@slow
def test_definition_matches_pytorch(real_weights, published):
    pixels, expected = published
    logits = jax.jit(lambda model, pixels: model(normalize(pixels)))(real_weights.model, pixels[:4])
    np.testing.assert_allclose(logits, expected[:4], rtol=0, atol=1e-3)


@slow
def test_the_default_model_matches_pytorch_and_keeps_its_key(real_weights, published):
    (pixels, expected), model = published, load_model(ModelOptions())
    np.testing.assert_allclose(list(model.run(pixels)), expected, rtol=0, atol=1e-3)
    assert model.recipe.key == "c500ebcd9e6f"


@slow
@needs_shared
def test_bfloat16_is_coarser_but_picks_the_same_classes(real_weights, published):
    pixels, expected = (rows[1:] for rows in published)
    logits = np.stack(list(resnet_model(real_weights, ModelOptions(precision="bfloat16")).run(pixels)))
    assert logits.dtype == np.float32
    assert 1e-3 < np.abs(logits - expected).mean() < 0.05
    np.testing.assert_array_equal(logits.argmax(axis=1), expected.argmax(axis=1))
