"""Other machines and damaged caches. Systems that are not at hand get stand-ins, as documented."""

import os
import runpy
import subprocess
import sys
import tomllib
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

from jaxcore.commands import runtime
from jaxcore.model.hosts import _alone_on_this_host
from tests.support import ROOT, command, seeded, slow

SCRIPT = """
import os, pathlib, warnings
import jax
from jaxcore.commands.runtime import prepare

# A second platform, which stands in for a GPU.
from jax._src import xla_bridge
xla_bridge.register_backend_factory("other", xla_bridge.make_cpu_client, priority=400)
prepare("evaluate", {})
assert jax.local_devices(backend="cpu") and jax.config.jax_platforms == "other,cpu"
assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"

def compile_again():
    jax.clear_caches()
    assert jax.jit(lambda x: x + 1)(1) == 2
    (entry,) = pathlib.Path(os.environ["CONFORMAL_LENS_CACHE"], "compiled").glob("jit__lambda*")
    return entry

entry = compile_again()
entry.write_bytes(entry.read_bytes()[:20])
assert compile_again().stat().st_size > 20
warnings.warn("another warning")
"""


def test_jax_keeps_the_cpu_and_forgets_a_cut_program(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("JAX_", "XLA_"))}
    environment |= {"JAX_PLATFORMS": "other", "CONFORMAL_LENS_CACHE": str(tmp_path / "cache [1]")}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True, cwd=ROOT
    )
    assert done.returncode == 0, done.stderr
    assert "another warning" in done.stderr
    assert "compilation cache" not in done.stderr


@pytest.mark.parametrize(
    ("variables", "alone"),
    [
        ({}, False),
        ({"SLURM_NTASKS": "4", "SLURM_STEP_NUM_NODES": "4"}, True),
        ({"SLURM_NTASKS": "32", "SLURM_STEP_NUM_NODES": "4"}, False),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "1"}, True),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "8", "SLURM_NTASKS": "4", "SLURM_STEP_NUM_NODES": "4"}, False),
    ],
)
def test_a_process_alone_on_its_host_is_told_from_one_of_many(variables, alone, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", variables)
        assert _alone_on_this_host() == alone


@pytest.mark.parametrize(
    ("system", "machine", "long_paths", "message"),
    [
        ("Windows", "AMD64", 0, "WinError 206"),
        ("Windows", "AMD64", 1, None),
        ("Darwin", "x86_64", 0, "Intel Macs"),
        ("Darwin", "arm64", 0, None),
        ("Linux", "x86_64", 0, None),
    ],
)
def test_the_set_up_says_why_it_cannot_work(system, machine, long_paths, message, monkeypatch):
    registry = SimpleNamespace(
        HKEY_LOCAL_MACHINE=0, OpenKey=lambda *_: nullcontext(), QueryValueEx=lambda *_: (long_paths, 4)
    )
    check = runpy.run_path(str(ROOT / "build" / "run.py"))["check_system"]
    monkeypatch.setitem(sys.modules, "winreg", registry)
    monkeypatch.setattr("platform.system", lambda: system)
    monkeypatch.setattr("platform.machine", lambda: machine)
    with pytest.raises(SystemExit, match=message) if message else nullcontext():
        check()


def test_a_checkout_with_windows_line_ends_leaves_the_templates_alone(tmp_path):
    (tmp_path / "templates").mkdir()
    (page := tmp_path / "templates" / "site.html").write_bytes(b"a\nb\n")
    (tmp_path / ".gitattributes").write_bytes((ROOT / ".gitattributes").read_bytes())
    for arguments in ("init", "add .", "checkout-index --all --prefix=copy/"):
        git = ["git", "-c", "core.autocrlf=true", *arguments.split()]
        subprocess.run(git, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "copy" / "templates" / "site.html").read_bytes() == page.read_bytes()


@pytest.mark.parametrize("blocked", ["", "compiled", "compiled/xla_gpu_per_fusion_autotune_cache_dir"])
def test_xla_is_not_asked_to_keep_its_tuning_where_it_cannot(blocked, tmp_path):
    """On a GPU that would be fatal. A file stands in for a folder that is read-only."""
    if blocked:
        (tmp_path / blocked).parent.mkdir(exist_ok=True)
        (tmp_path / blocked).touch()
    values = {"jax_compilation_cache_dir": str(tmp_path / "compiled")}
    runtime._keep_programs(SimpleNamespace(values=values, update=values.__setitem__))
    assert values.get("jax_persistent_cache_enable_xla_caches") == ("none" if blocked else None)


@slow
def test_a_build_runs_though_no_cache_can_be_written(tmp_path):
    logits, labels = seeded(200, 3)
    np.savez(tmp_path / "outputs.npz", logits=logits, labels=labels)
    unwritable = str(tmp_path / "outputs.npz" / "cache")
    environment = os.environ | dict.fromkeys(
        ["CONFORMAL_LENS_CACHE", "JAX_COMPILATION_CACHE_DIR"], unwritable
    )
    environment |= {"TMPDIR": str(tmp_path), "PYTHONPATH": str(ROOT)}
    flags = [
        "build",
        "outputs.npz",
        "--out",
        "site",
        "--score",
        "lac",
        "--predictor",
        "marginal",
        "--no-plots",
        "--resplits",
        "5",
    ]
    done = subprocess.run(command(*flags), env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, (tmp_path / "site" / "index.html").is_file()) == (0, True), done.stderr
    assert "compilation cache" not in done.stderr


def test_every_extra_with_pytorch_has_one_for_the_same_cuda_as_jax():
    """Before 2.11, PyTorch from PyPI brings the cuDNN for CUDA 12, which overwrites that for 13."""
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    assert extras["cuda"] == ["jax[cuda13]"]
    with_torch = [
        needs
        for needs in extras.values()
        if any(one.startswith(("timm", "transformers", "torch")) for one in needs)
    ]
    assert with_torch
    assert all("torch>=2.11" in needs for needs in with_torch)
