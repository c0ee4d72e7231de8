"""Two processes of three CPU devices each, started once. Run as a module, this file is one of them."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import jax
import numpy as np
import pytest
from PIL import Image

from jaxcore.cli import main
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.store import Store
from jaxcore.model.engine import resnet_model
from jaxcore.model.options import ModelOptions
from jaxcore.model.weights import load_weights
from tests.support import ROOT, slow
from tests.support.small_resnet import shorten, timm_tensors, write

pytestmark = slow

PIXELS = np.random.default_rng(0).integers(0, 256, (13, 32, 32, 3), np.uint8)
OPTIONS = ModelOptions(size=32, crop=1.0, batch_size=4)


def host(folder, address, process):
    shorten(patches := pytest.MonkeyPatch())
    # Every host tries a guessed preprocessing on the same few images first.
    patches.setattr("jaxcore.model.matching.checked", lambda model, _: model)
    flags = [
        "--model",
        folder / "first",
        "--size",
        32,
        "--crop",
        1,
        "--batch-size",
        4,
        "--out",
        folder / "store",
    ]
    hosts = ["--coordinator", address, "--processes", 2, "--process", process]
    with patch.object(ImageFile, "read", autospec=True, side_effect=ImageFile.read) as read:
        main(list(map(str, ["logits", folder / "photos", *flags, *hosts])), standalone_mode=False)
    assert read.call_count == (7, 6)[process], "each host reads only its share"
    assert jax.device_count() == 6
    assert jax.config.values["jax_cuda_visible_devices"] == "all"

    os.environ["CONFORMAL_LENS_CACHE"] = str(folder / "second-cache")
    loaded = []
    # The second host finds no checkpoint, the first writes one, and the second reads it.
    for turn in (0, 2) if process else (1,):
        while turn and not (folder / str(turn)).exists():
            time.sleep(0.05)
        loaded.append(load_weights(str(folder / "first")))
        (folder / str(turn + 1)).touch()
    assert loaded[0].digest == loaded[-1].digest
    # The first host computes nothing, so a collective would hang.
    if process:
        model = resnet_model(loaded[0], OPTIONS)
        assert model.batch_size == 6
        np.save(folder / "alone.npy", list(model.run(PIXELS)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosts")
    write(folder / "first", timm_tensors())
    for number, image in enumerate(PIXELS):
        path = folder / "photos" / ("goldfish" if number < 6 else "tench") / f"{number:02}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3", "JAX_COORDINATOR_BIND_ADDRESS": address}
    # As Slurm starts one task on each of two nodes.
    settings |= {"SLURM_NTASKS": "2", "SLURM_STEP_NUM_NODES": "2", "SLURM_LOCALID": "0", "SLURM_JOB_ID": "1"}
    settings |= {"SLURM_STEP_NODELIST": "127.0.0.1", "SLURM_PROCID": "0"}
    command = [sys.executable, "-m", "tests.model.test_hosts", folder, address]
    hosts = [subprocess.Popen([*command, process], cwd=ROOT, env=os.environ | settings) for process in "01"]
    try:
        assert [one.wait(timeout=300) for one in hosts] == [0, 0]
    finally:
        for one in hosts:
            one.kill()
    return folder


@pytest.fixture(scope="module")
def one_device(folder):
    with pytest.MonkeyPatch.context() as patches:
        shorten(patches)
        return np.stack(list(resnet_model(load_weights(str(folder / "first")), OPTIONS).run(PIXELS)))


def test_two_hosts_share_a_store_and_match_one_device(folder, one_device):
    assert len(list((folder / "store" / "chunks").iterdir())) == 2
    np.testing.assert_allclose(Store(folder / "store").load().logits, one_device, rtol=0, atol=1e-4)


def test_a_host_computes_on_its_own_devices_alone(folder, one_device):
    assert one_device.std(axis=0).mean() > 1e-3
    np.testing.assert_allclose(np.load(folder / "alone.npy"), one_device, rtol=0, atol=1e-4)


def test_hosts_load_weights_without_waiting_for_each_other(folder):
    assert len(list(folder.glob("second-cache/weights/*.sha256"))) == 1


if __name__ == "__main__":
    host(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
