import itertools
import os
import socket
import subprocess
import sys
import threading
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from jaxcore.errors import InputError
from jaxcore.model import engine as engine_module
from jaxcore.model.engine import Engine, cores, describe
from jaxcore.model.resnet import normalize
from jaxcore.model.weights import seeded_weights

SIZE = 32
PIXELS = np.random.default_rng(0).integers(0, 256, (23, SIZE, SIZE, 3), np.uint8)


@pytest.fixture(scope="module")
def model():
    return seeded_weights(0).model


@pytest.fixture(scope="module")
def engine(model):
    return Engine(model, size=SIZE, batch_size=4)


@pytest.fixture(scope="module")
def expected(model):
    """The definition's logits, on the CPU."""
    arguments = jax.device_put((model, PIXELS), jax.local_devices(backend="cpu")[0])
    return np.asarray(jax.jit(lambda model, pixels: model(normalize(pixels)))(*arguments))


@pytest.mark.parametrize("count", [0, 1, 4, 5, 23])
def test_one_row_per_image_in_order(engine, expected, count):
    rows = np.reshape(list(engine.run(PIXELS[:count])), (-1, 1000))
    np.testing.assert_allclose(rows, expected[:count], rtol=0, atol=1e-4)


def test_a_row_does_not_depend_on_its_neighbours(engine):
    np.testing.assert_array_equal(list(engine.run(PIXELS))[3:], list(engine.run(PIXELS[3:])))


def test_features_are_what_the_head_reads(model, expected):
    features = np.stack(list(Engine(model, size=SIZE, output="features").run(PIXELS)))
    np.testing.assert_allclose(model.head(features), expected, rtol=0, atol=1e-4)


def test_an_endless_input_is_read_only_a_little_ahead(engine):
    counter = itertools.count()
    threads = threading.active_count()
    rows = engine.run(PIXELS[0] for _ in counter)
    assert len(list(itertools.islice(rows, 40))) == 40
    rows.close()
    assert 40 < next(counter) <= 40 + (2 * cores() + 3) * engine.batch_size
    assert threading.active_count() <= threads


@pytest.mark.parametrize("count", [0, 4, 22])
def test_rows_before_a_failure_are_not_lost(engine, expected, count):
    def failing():
        yield from PIXELS[:count]
        raise OSError("unreadable")

    rows = engine.run(failing())
    before = np.reshape([next(rows) for _ in range(count)], (-1, 1000))
    np.testing.assert_allclose(before, expected[:count], rtol=0, atol=1e-4)
    with pytest.raises(OSError, match="unreadable"):
        next(rows)


@pytest.mark.parametrize("image", [PIXELS[0, :1], PIXELS[0, :, :, :1], PIXELS[0] / 255])
def test_pixels_are_never_broadcast_or_cast(engine, image):
    with pytest.raises(InputError, match="Pixels must be uint8"):
        list(engine.run(iter([image])))


@pytest.mark.parametrize(
    "setting", [{"precision": "int8"}, {"output": "sets"}, {"batch_size": 0}, {"size": 0}]
)
def test_bad_settings_are_named(model, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Engine(model, **setting)


def test_devices_in_words(monkeypatch):
    gpu, cpu = SimpleNamespace(platform="gpu", device_kind="NVIDIA H100"), SimpleNamespace(platform="cpu")
    monkeypatch.setattr(engine_module, "cores", lambda: 2)
    assert describe([cpu]) == "CPU (2 cores)"
    assert describe([gpu]) == "NVIDIA H100"
    assert describe([gpu] * 4) == "4 × NVIDIA H100"


@pytest.mark.parametrize(("precision", "least", "most"), [("float32", 0, 1e-4), ("bfloat16", 1e-3, 0.2)])
def test_the_accelerator_path_run_on_any_device(model, expected, monkeypatch, precision, least, most):
    monkeypatch.setattr(engine_module, "TUNED_PLATFORM", None)
    rows = np.stack(list(Engine(model, size=SIZE, precision=precision, batch_size=8).run(PIXELS)))
    assert rows.dtype == np.float32
    assert least <= np.abs(rows - expected).max() < most


def test_gpu_logits_match_the_cpu(engine, expected):
    if jax.default_backend() != "gpu":
        pytest.skip("JAX has no GPU here")
    assert "CPU" not in engine.device
    np.testing.assert_allclose(list(engine.run(PIXELS)), expected, rtol=0, atol=1e-3)


HOST = """
import sys
import numpy as np
from jaxcore.model.engine import Engine
from jaxcore.model.weights import seeded_weights

assert jax.device_count() == 6
# The first host computes nothing, so a collective would hang.
if jax.process_index() == 1:
    pixels = np.load(f"{sys.argv[1]}/pixels.npy")
    engine = Engine(seeded_weights(0).model, size=pixels.shape[1], batch_size=4)
    assert engine.batch_size == 6
    np.save(f"{sys.argv[1]}/logits.npy", list(engine.run(pixels)))
"""


def run_on_two_hosts(script, folder):
    """Run `script` in two processes of three CPU devices each, joined by `jax.distributed`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    hosts = []
    for process in range(2):
        arguments = f"{address!r}, 2, {process}, coordinator_bind_address={address!r}"
        join = f"import jax; jax.distributed.initialize({arguments})"
        hosts.append(subprocess.Popen([sys.executable, "-c", join + script, folder], env=environment))
    try:
        assert [host.wait(timeout=180) for host in hosts] == [0, 0]
    finally:
        for host in hosts:
            host.kill()


def test_three_local_devices_of_two_hosts_match_one_device(engine, tmp_path):
    np.save(tmp_path / "pixels.npy", PIXELS)
    run_on_two_hosts(HOST, tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "logits.npy"), list(engine.run(PIXELS)), rtol=0, atol=1e-4)
