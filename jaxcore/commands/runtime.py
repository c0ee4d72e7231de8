"""What every command does first: check where it will write, and set JAX up."""

import gc
import math
import os
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import permutations
from pathlib import Path
from typing import Any

from jaxcore.errors import InputError
from jaxcore.files import cache_dir, can_write, check_folder, check_writable

_show_warning = warnings.showwarning


def _check_places(command: str, flags: Mapping[str, Any]) -> None:
    """Refuse places that cannot be written to, or that lie within each other."""
    given = [name for name in ("out", "store", "save_predictor") if flags.get(name)]
    paths: dict[str, Path] = {f"--{name.replace('_', '-')}": flags[name] for name in given}
    for flag, path in paths.items():
        check_writable(path)
        if flag == "--save-predictor" and path.is_dir():
            raise InputError(f"{path} is a folder, but --save-predictor names a file.")
        if (command, flag) == ("calibrate", "--out"):
            check_folder(path)
    for (flag, path), (other, within) in permutations(paths.items(), 2):
        # Other things may lie in the folder of --out.
        if path.resolve() == within.resolve() or (
            other != "--out" and within.resolve() in path.resolve().parents
        ):
            raise InputError(f"{flag} {path} clashes with {other} {within}. Give each a place of its own.")


@contextmanager
def quick_imports() -> Iterator[None]:
    """Hide what is imported from the garbage collector, which would take a fifth of a short run."""
    known = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > known:
            gc.freeze()
        gc.enable()


def _jax() -> Any:
    with quick_imports():
        return import_module("jax")


def _forget_damaged_programs(message: Warning | str, *details: Any, **named: Any) -> None:
    """Show a warning; or, if it is about a damaged entry of JAX's cache, delete that, as JAX never would."""
    if damaged := re.match(r"Error reading persistent compilation cache entry for '([\w.-]+)'", str(message)):
        with suppress(OSError):
            for entry in Path(_jax().config.values["jax_compilation_cache_dir"]).glob(f"{damaged[1]}-*"):
                entry.unlink(missing_ok=True)
    else:
        _show_warning(message, *details, **named)


def _keep_programs(config: Any) -> None:
    """Give JAX's `config` a folder for compiled programs. One that cannot be written is only read."""
    if not config.values["jax_compilation_cache_dir"]:
        config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        config.update("jax_persistent_cache_min_compile_time_secs", 0)
    folder = config.values["jax_compilation_cache_dir"]
    is_remote = "://" in folder
    tuned = Path(folder, "xla_gpu_per_fusion_autotune_cache_dir")
    if not is_remote and not (can_write(Path(folder)) and (not tuned.exists() or can_write(tuned))):
        if not os.path.isdir(folder):
            config.update("jax_enable_compilation_cache", False)
        # On a GPU, XLA stops if it cannot write what it has tuned. JAX would warn of every program.
        config.update("jax_persistent_cache_enable_xla_caches", "none")
        config.update("jax_persistent_cache_min_compile_time_secs", math.inf)


def prepare(command: str, flags: Mapping[str, Any]) -> None:
    """Check the places that a command's `flags` name, then give JAX its cache and its devices."""
    _check_places(command, flags)
    # JAX would take three quarters of a GPU's memory at once, even for a small file.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = _jax()
    _keep_programs(jax.config)
    warnings.showwarning = _forget_damaged_programs
    platforms = jax.config.values["jax_platforms"]
    if platforms and "cpu" not in platforms.split(","):
        # The float64 statistics run on the CPU. The first platform stays the default.
        jax.config.update("jax_platforms", f"{platforms},cpu")
        try:
            if not flags.get("coordinator"):  # Hosts must join before JAX starts.
                jax.devices()
        except RuntimeError as error:
            raise InputError(f"JAX_PLATFORMS is {platforms}, which JAX cannot start here: {error}") from error
