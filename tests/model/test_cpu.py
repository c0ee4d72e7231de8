"""The CPU's rearrangement of ResNet50, against the definition."""

import jax
import numpy as np
import pytest

from benchmarks.seeded_resnet import seeded_weights
from jaxcore.model import cpu, resnet, winograd
from jaxcore.model.resnet import PRECISION, ResNet50
from tests.support import slow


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
