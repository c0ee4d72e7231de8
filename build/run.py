"""Set up `.venv` from the lock file, then run something in it. Needs nothing but Python.

python3 build/run.py demo     or any other `conformal-lens` command, with its flags
python3 build/run.py test     the quick tests, with any flags of pytest: `-m slow` runs the others
python3 build/run.py accelerator     on a GPU or TPU: its tests, its answers beside the CPU's, and its speed
"""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LOCK = ROOT / "build" / "requirements.lock"
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# Windows allows 259 characters unless long paths are on, and orbax-checkpoint ships paths of 238.
WINDOWS_PATH = 259
LONGEST_PACKAGE_PATH = 238
PCI_DEVICES = Path("/sys/bus/pci/devices")
GOOGLE = "0x1ae0"
TPUS = ("0x0027", "0x0056", "0x005e", "0x0062", "0x0063", "0x006f", "0x0076")  # as JAX knows them


def long_paths_are_on() -> bool:
    import winreg

    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, r"SYSTEM\CurrentControlSet\Control\FileSystem") as key:
            return winreg.QueryValueEx(key, "LongPathsEnabled")[0] == 1
    except OSError:
        return False


def check_system() -> None:
    """Say why pip would fail, before it does."""
    if platform.system() == "Darwin" and platform.machine() == "x86_64":
        sys.exit(
            "JAX has no build for Intel Macs since 0.5.0, so Conformal Lens cannot run here; its sites open "
            "anywhere. On Apple silicon, use a Python built for arm64, not one under Rosetta."
        )
    longest = len(str(ENVIRONMENT / "Lib" / "site-packages")) + 1 + LONGEST_PACKAGE_PATH
    if platform.system() == "Windows" and longest > WINDOWS_PATH and not long_paths_are_on():
        sys.exit(
            "One package has paths too long for Windows (WinError 206). As administrator, run\n"
            r"  reg add HKLM\SYSTEM\CurrentControlSet\Control\FileSystem "
            "/v LongPathsEnabled /t REG_DWORD /d 1 /f"
        )


def packaging_digest() -> str:
    return hashlib.sha256(
        LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    ).hexdigest()


def mark_installed(extra: str) -> None:
    (ENVIRONMENT / f"installed{extra}").write_text(packaging_digest())


def install(extra: str) -> None:
    """Once for each state of the lock file, so that later runs need no network."""
    stamp = ENVIRONMENT / f"installed{extra}"
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == packaging_digest():
        return
    check_system()
    print(f"Installing into {ENVIRONMENT}. This is done once, and takes a minute or two.", flush=True)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--constraint", LOCK, "--editable", f".{extra}"]
    if subprocess.call(pip, cwd=ROOT):
        sys.exit("The installation failed; pip says why above.")
    mark_installed(extra)


def installed_chromium() -> str | None:
    """The headless shell comes first. It draws no window, so it opens a page in a third of the time."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)


def test(flags: list[str]) -> int:
    install("[test]")
    if not installed_chromium():
        # Where this fails, the browser tests skip and say why.
        subprocess.call([PYTHON, "-m", "playwright", "install", "--only-shell", "chromium"])
    workers = ["-n", str(min(os.cpu_count() or 1, 4)), "--dist", "loadgroup"]
    return subprocess.call([PYTHON, "-m", "pytest", *workers, *flags], cwd=ROOT)


def accelerator_extra() -> str:
    """The extra that installs JAX for this machine's accelerator. Without one, say so and exit."""
    if platform.system() != "Linux":
        sys.exit("JAX runs on a GPU or TPU under Linux alone. On Windows, use WSL 2.")
    if shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
        answer = subprocess.run(query, capture_output=True, text=True).stdout
        if found := re.match(r"(\d+)[\d.]*, (\d+\.\d+)", answer):
            # CUDA 13 needs driver 580 and a GPU from Turing on.
            return "cuda" if int(found[1]) >= 580 and float(found[2]) >= 7.5 else "cuda12"
    for device in PCI_DEVICES.glob("*"):
        vendor, product = ((device / name).read_text().strip() for name in ("vendor", "device"))
        if vendor == GOOGLE and product in TPUS:
            return "tpu"
    sys.exit(
        "No NVIDIA GPU or TPU was found, so nothing was installed or run. If JAX has an accelerator in an "
        "environment of your own, install the test extra there, and run: python -m benchmarks.accelerator"
    )


def accelerator() -> int:
    extra = accelerator_extra()
    # PyTorch, the benchmarks' peer, brings the cuDNN for CUDA 13.
    install(f"[test,{extra},peers]" if extra == "cuda" else f"[test,{extra}]")
    return subprocess.call([PYTHON, "-m", "benchmarks.accelerator"], cwd=ROOT)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 - this script runs before pip can check
        sys.exit(f"Conformal Lens needs Python 3.11 or later, not {sys.version.split()[0]}.")
    if not arguments:
        sys.exit(__doc__)
    if arguments[0] == "test":
        return test(arguments[1:])
    if arguments[0] == "accelerator":
        if arguments[1:]:
            sys.exit("accelerator takes no arguments.")
        return accelerator()
    install("")
    return subprocess.call([PYTHON.with_name("conformal-lens"), *arguments])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
