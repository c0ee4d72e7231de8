"""The benchmarks without their peers, and the command for a GPU or TPU, on a stand-in."""

import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from benchmarks import accelerator, second_command
from tests.support import ROOT, slow

cpu_only = pytest.mark.skipif(jax.default_backend() != "cpu", reason="this machine has an accelerator")


def test_a_benchmark_whose_peer_is_missing_says_so_and_the_next_one_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [tmp_path, ROOT]))}
    command = [sys.executable, "-m", "benchmarks", "vit", "precision"]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    for row, name in zip(done.stdout.splitlines()[2:], ["vit", "precision"], strict=True):
        assert all(words in row for words in (name, "not measured", "torch"))


def test_a_missing_peer_costs_only_its_own_rows_and_a_fault_of_ours_is_raised():
    from benchmarks.timing import if_installed

    def rows(module):
        yield "first"
        __import__(module)

    first, missing = if_installed("Work", lambda: rows("no_such_peer"))
    assert (first, missing.met, "no_such_peer" in missing.note) == ("first", None, True)
    with pytest.raises(ModuleNotFoundError):
        list(if_installed("Work", lambda: rows("jaxcore.gone")))


def test_only_the_first_of_the_two_timed_commands_lacks_the_results(monkeypatch):
    had_results = []

    def evaluate(command, env, **_):
        results = Path(env["CONFORMAL_LENS_CACHE"], "results")
        had_results.append(results.exists() and env["CONFORMAL_LENS_CACHE_GB"] != "0")
        results.mkdir(exist_ok=True)
        command[command.index("--store") + 1].mkdir()  # An earlier store would hide the cache.
        return SimpleNamespace(stdout=b"")

    monkeypatch.setenv("CONFORMAL_LENS_CACHE_GB", "0")  # as `python -m benchmarks` does
    monkeypatch.setattr(second_command, "load_weights", lambda: None)
    monkeypatch.setattr(second_command, "subprocess", SimpleNamespace(run=evaluate))
    (row,) = second_command.rows(2)
    assert "2 photographs" in row.work
    # After one that is untimed, they take turns forwards and backwards.
    assert had_results == [False, False, True, True, False, False, True]


@slow
@cpu_only
def test_without_an_accelerator_the_command_fails_at_once(capsys):
    with pytest.raises(SystemExit, match="JAX finds no GPU or TPU"):
        accelerator.main()
    assert not capsys.readouterr().out


@slow
@cpu_only
def test_on_a_stand_in_it_tests_compares_and_prints_the_rows(monkeypatch, capfd):
    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    assert all((ROOT / file).is_file() for file in accelerator.TESTS)
    monkeypatch.setattr(accelerator, "PYTHON", [sys.executable, "-m", "tests.support.accelerator"])
    monkeypatch.setattr(accelerator, "TESTS", ["tests/conformal/test_kmeans.py"])
    monkeypatch.setattr(accelerator, "BENCHMARKS", ["--help"])
    status = accelerator.main()
    printed = capfd.readouterr().out
    assert (status, printed.count("| met |"), printed.count(" passed")) == (0, 7, 2), printed


def sound_answers():
    logits, p_values = np.random.default_rng(0).normal(size=(4, 9)), np.full((100, 20), 0.1)
    answers = {
        "weights": "seeded",
        "p lac": p_values,
        "sets lac": p_values > 1,
        "exported lac": p_values.copy(),
    }
    for precision in ("float32", "bfloat16"):
        answers |= {f"logits {precision}": logits.copy(), f"speed {precision}": [1.0]}
    return answers


@pytest.mark.parametrize(
    ("name", "place", "by", "short"),
    [
        ("logits float32", (0, 0), 1e-4, []),
        ("logits float32", (0, 0), 1e-2, [0]),
        ("logits bfloat16", (0, 0), 0.5, []),
        ("logits bfloat16", ..., 0.5, [1]),
        ("p lac", (0, 0), -0.02, []),
        ("p lac", (0, 0), -0.04, [2]),
        ("p lac", (0, 0), 1e-8, [4]),
        ("sets lac", 0, True, [3, 4]),
        ("exported lac", (0, 0), -0.02, [5]),
    ],
)
def test_each_kind_of_wrong_answer_fails_the_comparison(name, place, by, short):
    there = sound_answers()
    there[name][place] += by
    rows = accelerator.compared(there, sound_answers())
    assert [number for number, row in enumerate(rows) if not row.met] == short


def test_every_step_that_fails_is_named(monkeypatch, capsys):
    monkeypatch.setattr(accelerator, "_device", lambda: "1 × stand-in")
    monkeypatch.setattr(accelerator, "PYTHON", [sys.executable, "-c", "exit(1)"])
    assert accelerator.main() == 1
    assert "the tests, the comparison with the CPU, a benchmark." in capsys.readouterr().out


@pytest.mark.skipif(sys.platform != "linux", reason="needs a shell script")
@pytest.mark.parametrize(
    ("driver", "product", "extras"),
    [
        ("580.65.06, 9.0", "0x0042", "[test,cuda,peers]"),
        ("535.104.05, 8.0", "0x0042", "[test,cuda12]"),
        ("580.65.06, 7.0", "0x0042", "[test,cuda12]"),
        ("NVIDIA-SMI has failed", "0x0063", "[test,tpu]"),
        ("NVIDIA-SMI has failed", "0x0042", None),  # Google's network card
    ],
)
def test_the_set_up_installs_what_the_machine_needs(driver, product, extras, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {driver}")
    (tmp_path / "nvidia-smi").chmod(0o755)
    (card := Path(tmp_path, "pci", "0")).mkdir(parents=True)
    (card / "vendor").write_text("0x1ae0\n")
    (card / "device").write_text(f"{product}\n")
    main, done = runpy.run_path(str(ROOT / "build" / "run.py"))["main"], []
    main.__globals__.update(PCI_DEVICES=card.parent, install=done.append)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(subprocess, "call", lambda command, cwd: done.append(command[-1]))
    if extras:
        main(["accelerator"])
    else:
        with pytest.raises(SystemExit, match="No NVIDIA GPU or TPU"):
            main(["accelerator"])
    assert done == ([extras, "benchmarks.accelerator"] if extras else [])
