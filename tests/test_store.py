"""The logit store: reuse, the head, and faults."""

import errno
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import split_dataset
from jaxcore.data.store import Store
from tests.support import ROOT, command

FISH = ["tench", "goldfish", "stingray"]


def load(path="store"):
    return Store(Path(path)).load()


def test_only_what_changed_is_computed_again(run, photos, engine):
    folder = photos(FISH)

    def computed(*flags):
        before = engine.images_seen
        run("logits", folder, "--out", "store", *flags)
        return engine.images_seen - before

    assert (computed(), computed()) == (12, 0)
    first, changed = load(), folder / "goldfish" / "0.png"
    times = changed.stat()
    shutil.copyfile(photos(FISH, name="others", seed=1) / "tench" / "0.png", changed)
    os.utime(changed, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert computed() == 1
    assert (load().logits != first.logits).any(axis=1).tolist() == [True] + [False] * 11
    (folder / "tench" / "3.png").rename(folder / "goldfish" / "moved.png")
    assert computed() == 0
    assert np.bincount(load().labels)[:2].tolist() == [3, 5]
    for flags in (["--size", 64], ["--crop", 0.9], ["--precision", "bfloat16"], ["--model", "other/weights"]):
        assert computed(*flags) == 12
    assert len(list(Path("store/chunks").iterdir())) == 3


def test_an_unreadable_image_stops_the_run_or_is_skipped(run, photos, engine):
    folder = photos(FISH)
    (folder / "stingray" / "2.png").write_text("not a picture")
    run("logits", folder, "--out", "store", fails="stingray/2.png is not an image")
    run("evaluate", "store", fails="unfinished")
    assert (
        "Skipped 1 unreadable images: stingray/2.png"
        in run("logits", folder, "--out", "store", "--skip-unreadable").stderr
    )
    assert engine.images_seen == len(load().labels) == 11


def test_the_head_keeps_its_examples_out_of_every_split(run, photos, engine):
    folder = photos(["red", "green", "blue"], each=10)
    run("logits", folder, "--out", "store")
    first = load()
    assert (first.head_examples, len(first.names)) == (9, 21)
    assert first.logits.argmax(axis=1).tolist() == first.labels.tolist()
    run("logits", folder, "--out", "store", "--seed", 5)
    assert load().names == first.names
    assert sorted(np.concatenate(split_dataset(load(), Options(seed=9)))) == list(range(21))
    used = sorted({f"red/{number}.png" for number in range(10)} - set(first.names))
    shutil.copyfile(folder / used[0], folder / "red" / "copy.png")
    (folder / next(name for name in first.names if name.startswith("red"))).unlink()
    run("logits", folder, "--out", "store")
    assert "red/copy.png" not in load().names
    (folder / used[1]).rename(folder / "blue" / "relabelled.png")
    assert "Fitting a linear head" in run("logits", folder, "--out", "store").stderr


def test_two_own_classes_and_an_own_test_set(run, photos, engine):
    run("logits", photos(["a", "b"]), "--test", photos(["a", "b"], 3, "held", seed=1), "--out", "store")
    dataset = load()
    assert (dataset.head_examples, dataset.is_test.sum()) == (4, 6)
    assert dataset.logits.argmax(axis=1).tolist() == dataset.labels.tolist()


def test_kill_9_loses_no_finished_chunk_and_serves_nothing(run, photos, engine):
    folder = photos(FISH)
    run("logits", folder, "--out", "store", "--size", 64)
    arguments = [sys.executable, "-m", "tests.stand_in", "logits", folder, "--out", Path("store").resolve()]
    killed = subprocess.run(
        arguments, cwd=ROOT, env={**os.environ, "KILL_AT_IMAGE": "10"}, capture_output=True
    )
    assert killed.returncode == -signal.SIGKILL
    run("build", "store", "--out", "site", fails="store is unfinished")
    assert "8 of 12 images are already" in run("logits", folder, "--out", "store").stderr
    run("logits", folder, "--out", "fresh")
    np.testing.assert_array_equal(load().logits, load("fresh").logits)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:3000], lambda data: data[:3000] + b"\0\1\2" + data[3003:]]
)
def test_a_damaged_chunk_is_refused_and_then_repaired(damage, run, photos, engine):
    run("logits", photos(FISH), "--out", "store")
    whole, chunk = load(), min(Path("store/chunks").iterdir())
    chunk.write_bytes(damage(chunk.read_bytes()))
    run("evaluate", "store", fails=f"{chunk} is missing or damaged")
    run("logits", "photos", "--out", "store")
    assert engine.images_seen == 16
    np.testing.assert_array_equal(load().logits, whole.logits)


def test_a_full_disk_keeps_finished_work(run, photos, engine, monkeypatch):
    def fsync(descriptor):
        if len(list(Path("store/chunks").glob("*.npz"))) == 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        run("logits", photos(FISH), "--out", "store", fails=".npz: No space left on device")
    assert not list(Path("store").rglob("*.partial"))
    assert "8 of 12 images are already" in run("logits", "photos", "--out", "store").stderr


def test_a_second_run_leaves_the_first_alone(run, photos, engine):
    with Store(Path("store")).writing():
        run("logits", photos(FISH), "--out", "store", fails="Another run is writing store")
    assert engine.images_seen == 0


def test_other_folders_and_later_formats_are_left_alone(run, photos, engine):
    run("logits", photos(FISH), "--out", "photos/tench", fails="not a logit store")
    run("logits", "photos", "--out", "store")
    manifest = Path("store/store.json")
    manifest.write_text(later := json.dumps({**json.loads(manifest.read_text()), "version": 2}))
    run("logits", "photos", "--out", "store", fails="format version 2")
    assert manifest.read_text() == later


def test_two_processes_with_two_devices_each_match_one_device(photos, tmp_path, real_weights):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    shared = ["logits", photos(FISH), "--size", 64, "--out"]
    on_cpu = {**os.environ, "JAX_PLATFORMS": "cpu"}
    hosts = [
        subprocess.Popen(
            command(
                *shared, tmp_path / "two", "--coordinator", address, "--processes", 2, "--process", number
            ),
            env={**on_cpu, "JAX_NUM_CPU_DEVICES": "2", "JAX_COORDINATOR_BIND_ADDRESS": address},
        )
        for number in range(2)
    ]
    try:
        assert [host.wait(300) for host in hosts] == [0, 0]
    finally:
        for host in hosts:
            host.kill()
    subprocess.run(command(*shared, tmp_path / "one"), env=on_cpu, check=True)
    assert len(list((tmp_path / "two" / "chunks").iterdir())) == 2
    np.testing.assert_allclose(load(tmp_path / "two").logits, load(tmp_path / "one").logits, atol=1e-4)
