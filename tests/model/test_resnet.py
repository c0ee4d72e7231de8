"""The Flax definition against PyTorch's logits, and the CPU's rearrangement against the definition."""

import jax
import numpy as np
import pytest
from PIL import Image

from benchmarks.seeded_resnet import seeded_weights
from jaxcore.data.images.decode import model_pixels
from jaxcore.model import cpu, resnet, winograd
from jaxcore.model.engine import resnet_model
from jaxcore.model.loading import load_model
from jaxcore.model.options import ModelOptions
from jaxcore.model.resnet import PRECISION, ResNet50, normalize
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


@slow
def test_rearranged_features_match_the_definition_at_an_odd_size(monkeypatch):
    # Every kind of block, early and late, in a third of the depth.
    monkeypatch.setattr(resnet, "STAGE_DEPTHS", (1, 2, 2))
    monkeypatch.setattr(cpu, "EARLY_BLOCKS", 2)
    seeded = seeded_weights(0).model
    images = np.random.default_rng(0).standard_normal((6, 75, 53, 3), np.float32)
    expected = jax.jit(ResNet50.features)(seeded, images)
    features = jax.jit(cpu.CpuResNet50.features)(cpu.rearrange(seeded, 75, "float32"), images)
    assert 0.1 < expected.std() < 10
    np.testing.assert_allclose(features, expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize(("tile", "height", "width"), [(4, 8, 8), (4, 1, 7), (5, 14, 11), (5, 5, 2)])
def test_winograd_matches_direct_convolution(tile, height, width):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((2, height, width, 6), np.float32)
    kernel = rng.standard_normal((3, 3, 6, 4), np.float32)
    layout = ("NHWC", "HWIO", "NHWC")
    expected = jax.lax.conv_general_dilated(
        x, kernel, (1, 1), "SAME", dimension_numbers=layout, precision=PRECISION
    )
    result = jax.jit(winograd.convolve)(x, winograd.transform_kernel(kernel, tile).astype(np.float32))
    np.testing.assert_allclose(result, expected, rtol=0, atol=2e-4)


def test_compiler_options_keep_the_barriers_that_the_speed_depends_on():
    with jax.default_device(jax.local_devices(backend="cpu")[0]):
        lowered = jax.jit(lambda x: cpu.materialize(x + 1) * 2).lower(np.ones(8, np.float32))
        assert "opt-barrier" in lowered.compile(cpu.COMPILER_OPTIONS).as_text()
