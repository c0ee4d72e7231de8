"""ResNet50's batches, devices and precisions, against the Flax definition."""

import itertools
import threading
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from benchmarks.seeded_resnet import seeded_weights
from jaxcore.errors import InputError
from jaxcore.model import engine as engine_module
from jaxcore.model.engine import describe, resnet_model
from jaxcore.model.options import ModelOptions
from jaxcore.model.recipes import options_of_recipe
from jaxcore.model.resnet import normalize
from jaxcore.threads import cores
from tests.support.small_resnet import shorten

SIZE = 32
PIXELS = np.random.default_rng(0).integers(0, 256, (23, SIZE, SIZE, 3), np.uint8)


@pytest.fixture(scope="module")
def weights():
    with pytest.MonkeyPatch.context() as patch:
        shorten(patch)
        return seeded_weights(0)


@pytest.fixture(scope="module")
def engine(weights):
    return resnet_model(weights, ModelOptions(size=SIZE, batch_size=4))


@pytest.fixture(scope="module")
def expected(weights):
    """The definition's logits, on the CPU."""
    arguments = jax.device_put((weights.model, PIXELS), jax.local_devices(backend="cpu")[0])
    return np.asarray(jax.jit(lambda model, pixels: model(normalize(pixels)))(*arguments))


@pytest.mark.parametrize("count", [0, 1, 4, 5, 23])
def test_one_row_per_image_in_order(engine, expected, count):
    rows = np.reshape(list(engine.run(PIXELS[:count])), (-1, 1000))
    np.testing.assert_allclose(rows, expected[:count], rtol=0, atol=1e-4)


def test_a_row_does_not_depend_on_its_neighbours(engine):
    np.testing.assert_array_equal(list(engine.run(PIXELS))[3:], list(engine.run(PIXELS[3:])))


def test_features_are_what_the_head_reads(weights, engine, expected):
    features = np.stack(list(engine.backbone.run(PIXELS)))
    np.testing.assert_allclose(weights.model.head(features), expected, rtol=0, atol=1e-4)


def test_an_endless_input_is_read_only_a_little_ahead(engine):
    counter = itertools.count()
    threads = threading.active_count()
    rows = engine.run(PIXELS[0] for _ in counter)
    assert len(list(itertools.islice(rows, 40))) == 40
    rows.close()
    assert 40 < next(counter) <= 40 + (2 * cores() + 3) * engine.batch_size
    assert threading.active_count() <= threads


def test_the_recipe_follows_the_options(weights):
    model = resnet_model(weights, ModelOptions(size=64, crop=0.9, precision="bfloat16"))
    assert model.recipe[:6] == ("seeded-0", weights.digest, 64, 0.9, "bfloat16", "logits")
    assert model.backbone.recipe == model.recipe._replace(output="features")


@pytest.mark.parametrize("image", [PIXELS[0, :1], PIXELS[0, :, :, :1], PIXELS[0] / 255])
def test_pixels_are_never_broadcast_or_cast(engine, image):
    with pytest.raises(InputError, match="Pixels must be uint8"):
        list(engine.run(iter([image])))


@pytest.mark.parametrize("setting", [{"precision": "int8"}, {"batch_size": 0}, {"size": 0}])
def test_bad_settings_are_named(weights, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        resnet_model(weights, ModelOptions(**setting))


def test_devices_in_words(monkeypatch):
    gpu, cpu = SimpleNamespace(platform="gpu", device_kind="NVIDIA H100"), SimpleNamespace(platform="cpu")
    monkeypatch.setattr(engine_module, "cores", lambda: 2)
    assert describe([cpu]) == "CPU (2 cores)"
    assert describe([gpu]) == "NVIDIA H100"
    assert describe([gpu] * 4) == "4 × NVIDIA H100"


@pytest.mark.parametrize(("precision", "least", "most"), [("float32", 0, 1e-4), ("bfloat16", 1e-3, 0.2)])
def test_the_accelerator_path_run_on_any_device(weights, expected, monkeypatch, precision, least, most):
    monkeypatch.setattr(engine_module, "TUNED_PLATFORM", None)
    rows = np.stack(
        list(resnet_model(weights, ModelOptions(size=SIZE, precision=precision, batch_size=8)).run(PIXELS))
    )
    assert rows.dtype == np.float32
    assert least <= np.abs(rows - expected).max() < most


@pytest.mark.parametrize(("precision", "asked"), [("tf32", "HIGH"), ("float32", "HIGHEST")])
def test_an_accelerator_is_asked_for_tf32_only_on_request(weights, monkeypatch, precision, asked):
    monkeypatch.setattr(engine_module, "TUNED_PLATFORM", None)
    convolve, seen = jax.lax.conv_general_dilated, set()

    def watched(*arguments, **options):
        seen.add(options["precision"].name)
        return convolve(*arguments, **options)

    network = jax.tree.map(lambda x: x, weights.model)
    network.set_attributes(conv_general_dilated=watched, raise_if_not_found=False)
    model = resnet_model(
        weights._replace(model=network), ModelOptions(size=SIZE, precision=precision, batch_size=8)
    )
    list(model.run(PIXELS[:1]))
    assert (seen, weights.model.stem.precision.name) == ({asked}, "HIGHEST")


def test_gpu_logits_match_the_cpu(engine, expected):
    if jax.default_backend() != "gpu":
        pytest.skip("JAX has no GPU here")
    assert "CPU" not in engine.device
    np.testing.assert_allclose(list(engine.run(PIXELS)), expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("device", "has_it"),
    [
        ({"platform": "tpu"}, True),
        ({"platform": "gpu", "compute_capability": "10.0"}, True),
        ({"platform": "gpu", "compute_capability": "7.5"}, False),
        ({"platform": "gpu", "compute_capability": "gfx90a"}, False),
    ],
)
def test_which_accelerators_have_bfloat16(device, has_it):
    assert engine_module.has_bfloat16(SimpleNamespace(**device)) == has_it


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="It imitates a CPU's features.")
def test_bfloat16_is_advised_only_where_it_is_fast_and_the_precision_is_open(weights, tmp_path, monkeypatch):
    features = tmp_path / "cpuinfo"
    monkeypatch.setattr(engine_module, "CPU_FEATURES", features)
    assert not resnet_model(weights, ModelOptions()).faster
    features.write_text("flags : avx2 avx512f")
    assert not resnet_model(weights, ModelOptions()).faster
    features.write_text("flags : avx2 avx512f avx512_bf16")
    model = resnet_model(weights, ModelOptions())
    assert "--precision bfloat16" in model.faster
    assert not resnet_model(weights, ModelOptions.of(precision="float32")).faster
    assert not resnet_model(weights, options_of_recipe(model.recipe)).faster
