"""Other machines and damaged caches. Systems that are not at hand get stand-ins, as documented."""

import os
import runpy
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from jaxcore.model.hosts import _alone_on_this_host
from tests.support import ROOT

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
