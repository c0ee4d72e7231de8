"""Conversion and caching, on a ResNet of one stage and against a hub served from this process."""

import hashlib
import json
import re
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import huggingface_hub.constants
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save

from benchmarks.seeded_resnet import seeded_weights
from jaxcore.errors import InputError
from jaxcore.model import weights
from jaxcore.model.loading import load_model
from jaxcore.model.options import ModelOptions
from jaxcore.model.weights import load_weights
from tests.support.small_resnet import shorten, timm_tensors, write

NAME = "someone/resnet"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    shorten(monkeypatch)
    monkeypatch.setenv("CONFORMAL_LENS_CACHE", str(tmp_path / "cache [1]"))
    return tmp_path / "cache [1]" / "weights"


def microsoft_name(name):
    for pattern, replacement in (
        (r"^fc", "classifier.1"),
        (r"^conv1", "resnet.embedder.embedder.convolution"),
        (r"^bn1", "resnet.embedder.embedder.normalization"),
        (r"^layer1", "resnet.encoder.stages.0.layers"),
        (r"downsample\.0", "shortcut.convolution"),
        (r"downsample\.1", "shortcut.normalization"),
        (r"conv(\d)", lambda match: f"layer.{int(match[1]) - 1}.convolution"),
        (r"bn(\d)", lambda match: f"layer.{int(match[1]) - 1}.normalization"),
    ):
        name = re.sub(pattern, replacement, name)
    return name


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests += 1
        known = self.path.startswith(f"/{NAME}/")
        self.server.paths.append(self.path)
        error = self.server.error if self.path.endswith(".safetensors") else "EntryNotFound"
        self.send_response(self.server.status or (200 if known and not error else 404))
        self.send_header("X-Error-Code", error if known else "RepoNotFound")
        self.send_header("X-Error-Message", self.server.message)
        self.send_header("X-Repo-Commit", hashlib.sha1(self.server.body).hexdigest())
        self.send_header("ETag", f'"{hashlib.sha1(self.server.body).hexdigest()}"')
        self.send_header("Content-Length", str(len(self.server.body)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.body[: self.server.cut])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.body, server.cut, server.error, server.requests = save(timm_tensors()), None, "", 0
        server.status, server.message, server.paths = None, "", []
        endpoint = f"http://127.0.0.1:{server.server_port}"
        for setting, value in {
            "ENDPOINT": endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(huggingface_hub.constants, setting, value)
        assert huggingface_hub.hf_hub_url(NAME, "model.safetensors").startswith(endpoint)
        # The hub's client pauses between its retries.
        monkeypatch.setattr(time, "sleep", lambda seconds, sleep=time.sleep: sleep(min(seconds, 0.01)))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def digest():
    """That of the hub's weights."""
    with pytest.MonkeyPatch.context() as patch:
        shorten(patch)
        return weights.as_weights(weights._convert(timm_tensors(), NAME), NAME).digest


def test_batch_norm_is_folded_and_axes_are_reordered(tmp_path):
    tensors = timm_tensors()
    model = load_weights(write(tmp_path / "timm", tensors)).model
    x = np.random.default_rng(1).standard_normal((1, 3, 3, 64), np.float32)
    centre = np.einsum("hwi,oihw->o", x[0], tensors["layer1.1.conv2.weight"])
    gain, shift, mean, variance = (
        tensors[f"layer1.1.bn2.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
    )
    expected = (centre - mean) / np.sqrt(variance + 1e-5) * gain + shift
    np.testing.assert_allclose(model.blocks[1].spatial(x)[0, 1, 1], expected, rtol=1e-5, atol=1e-4)
    np.testing.assert_array_equal(model.head.kernel[...], tensors["fc.weight"].T)


def test_both_namings_give_one_digest_and_the_name_is_not_a_path(tmp_path, digest):
    renamed = {microsoft_name(name): tensor for name, tensor in timm_tensors().items()}
    loaded = load_weights(write(tmp_path / "mine", renamed, "other.safetensors") + "/")
    assert (loaded.digest, loaded.name) == (digest, "mine")
    assert re.fullmatch("[0-9a-f]{64}", digest)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_files_load(tmp_path, dtype):
    tensors = {name: tensor.astype(dtype) for name, tensor in timm_tensors().items()}
    bias = load_weights(write(tmp_path / "half", tensors)).model.head.bias[...]
    np.testing.assert_array_equal(bias, tensors["fc.bias"].astype(np.float32), strict=True)


def test_a_checkpoint_is_read_back_from_a_path_with_brackets(cache):
    cache.mkdir(parents=True)
    weights._save(cache / "one", {"a.b": np.arange(3.0)})
    assert weights._restore(cache / "one")["a.b"].tolist() == [0, 1, 2]


def test_a_changed_folder_is_converted_again(tmp_path, caplog):
    before = load_weights(write(tmp_path / "mine", timm_tensors(0)))
    after = load_weights(write(tmp_path / "mine", timm_tensors(1)))
    assert after.digest != before.digest
    assert not caplog.text
    np.testing.assert_array_equal(after.model.head.bias[...], timm_tensors(1)["fc.bias"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"layer1.1.bn2.bias": None}, "no tensor layer1.1.bn2.bias"),
        ({"fc.2.weight": np.ones((3, 1000))}, "several layers"),
        ({"fc.bias": np.ones(10)}, r"fc.bias has shape \(10,\)"),
        ({"layer1.2.conv1.weight": np.ones(1)}, "extra tensor layer1.2.conv1.weight"),
        ({"bn1.bias": np.full(64, np.nan)}, "bn1.bias holds NaN"),
        ({"bn1.running_var": -np.ones(64)}, "negative variance"),
    ],
)
def test_wrong_tensors_are_named(tmp_path, change, cause):
    tensors = {name: tensor for name, tensor in (timm_tensors() | change).items() if tensor is not None}
    with pytest.raises(InputError, match=f"mine: .*{cause}"):
        load_weights(write(tmp_path / "mine", tensors))


def test_missing_empty_and_truncated_folders_are_named(tmp_path):
    folder = tmp_path / "mine"
    with pytest.raises(InputError, match="mine: not a folder"):
        load_weights(str(folder))
    folder.mkdir()
    with pytest.raises(InputError, match=r"mine: .*one \.safetensors file, not 0"):
        load_weights(str(folder))
    (folder / "model.safetensors").write_bytes(save(timm_tensors())[:-100])
    with pytest.raises(InputError, match=r"mine: model\.safetensors is cut short"):
        load_weights(str(folder))


def test_later_runs_of_a_pinned_revision_touch_no_network(hub, digest, tmp_path):
    revision = hashlib.sha1(hub.body).hexdigest()
    assert load_weights(pinned := f"{NAME}@{revision}")[1:] == (digest, pinned)
    assert hub.paths[0] == f"/{NAME}/resolve/{revision}/model.safetensors"
    shutil.rmtree(tmp_path / "hub")
    hub.requests = 0
    assert load_weights(pinned)[1:] == (digest, pinned)
    assert hub.requests == 0


def test_a_branch_is_followed_and_its_last_state_serves_offline(hub, digest):
    assert load_weights(NAME).digest == digest
    hub.body = save(timm_tensors(1))
    changed = load_model(ModelOptions(NAME)).recipe
    assert changed.weights != digest
    hub.shutdown()
    hub.server_close()
    assert load_model(ModelOptions(NAME)).recipe == changed


def test_the_default_is_pinned(hub):
    with pytest.raises(InputError):
        load_weights()
    assert "/microsoft/resnet-50/resolve/34c2154c194f829b11125337b98c8f5f9965ff19/" in hub.paths[0]


@pytest.mark.parametrize(
    ("status", "error", "text", "message"),
    [
        (401, "GatedRepo", "", "gated.*hf auth login"),
        (401, "", "Invalid credentials in Authorization header", "refused your token"),
        (403, "", "", r"access was refused \(403\)"),
        (404, "", "", "has no model.safetensors"),
        (404, "RevisionNotFound", "", "no revision v2"),
    ],
)
def test_the_hubs_refusals_are_told_apart(hub, status, error, text, message):
    hub.status, hub.error, hub.message = status, error, text
    with pytest.raises(InputError, match=f"{NAME}: .*{message}"):
        load_weights(f"{NAME}@v2")


@pytest.mark.parametrize("prefix", ["module.", "_orig_mod.module.", "model."])
def test_the_prefixes_of_wrappers_are_dropped(prefix, digest):
    for rename in (str, microsoft_name):
        arrays = weights._convert({prefix + rename(name): x for name, x in timm_tensors().items()}, NAME)
        assert weights.as_weights(arrays, NAME).digest == digest


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("downsample_in_bottleneck", True),
        ("downsample_in_first_stage", True),
        ("hidden_act", "gelu"),
        ("architecture", "resnetblur50"),
    ],
)
def test_a_config_of_another_network_is_refused(setting, value, tmp_path):
    folder = write(tmp_path / "mine", timm_tensors())
    (tmp_path / "mine" / "config.json").write_text(json.dumps({setting: value}))
    for load in (load_weights, lambda source: load_model(ModelOptions(source))):
        with pytest.raises(InputError, match=f"mine: not a plain ResNet50.*{setting}"):
            load(folder)


def test_unknown_names_and_a_missing_network_are_named(hub):
    with pytest.raises(InputError, match=r"someone/else: .*no such model"):
        load_weights("someone/else")
    hub.error = "EntryNotFound"
    with pytest.raises(InputError, match=f"{NAME}: Hugging Face has no model.safetensors"):
        load_weights(NAME)
    hub.shutdown()
    hub.server_close()
    with pytest.raises(InputError, match="someone/third: the download failed"):
        load_weights("someone/third")


def test_the_run_after_an_interrupted_download_recovers(hub, digest):
    hub.cut = 1000
    with pytest.raises(InputError, match=f"{NAME}: the download failed"):
        load_weights(NAME)
    hub.cut = None
    assert load_weights(NAME).digest == digest


def test_a_truncated_file_in_the_hubs_cache_is_fetched_again(hub, digest):
    with open(huggingface_hub.hf_hub_download(NAME, "model.safetensors"), "r+b") as file:
        file.truncate(1000)
    assert load_weights(NAME).digest == digest


@pytest.mark.parametrize("damage", ["truncated", "flipped", "no metadata"])
def test_a_damaged_checkpoint_is_replaced(hub, digest, cache, damage, monkeypatch):
    load_weights(NAME)
    conversions, convert = [], weights._convert
    monkeypatch.setattr(weights, "_convert", lambda *given: conversions.append(1) or convert(*given))
    files = [file for file in cache.rglob("*") if file.is_file()]
    largest = max(files, key=lambda file: file.stat().st_size)
    content = bytearray(largest.read_bytes())
    if damage == "no metadata":
        next(cache.rglob("_METADATA")).unlink()
    elif damage == "truncated":
        largest.write_bytes(content[: len(content) // 2])
    else:
        content[len(content) // 2] ^= 1
        largest.write_bytes(content)
    for _ in range(2):
        assert load_weights(NAME).digest == digest
        assert len(conversions) == 1


def test_the_run_after_one_killed_while_saving_recovers(hub, digest, cache):
    load_weights(NAME)
    (checkpoint,) = (path for path in cache.iterdir() if path.is_dir())
    checkpoint.rename(f"{checkpoint}.orbax-checkpoint-tmp")
    assert load_weights(NAME).digest == digest
    assert [path for path in cache.iterdir() if path.is_dir()] == [checkpoint]


def test_concurrent_runs_convert_once(hub, digest, monkeypatch):
    conversions, convert = [], weights._convert
    monkeypatch.setattr(weights, "_convert", lambda *given: conversions.append(1) or convert(*given))
    with ThreadPoolExecutor(2) as pool:
        assert [loaded.digest for loaded in pool.map(load_weights, [NAME, NAME])] == [digest, digest]
    assert len(conversions) == 1


def test_a_full_disk_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match="The disk is full: the weights need 2 MB"):
        load_weights(write(tmp_path / "mine", timm_tensors()))


def test_seeded_weights_depend_on_the_seed_alone():
    assert seeded_weights(1).digest == seeded_weights(1).digest != seeded_weights(2).digest
