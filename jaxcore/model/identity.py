"""What a network is known by in the cache, which must never give it the results of another.

A recipe is too little for a function or a module: a threshold in a helper may change its answers to dark
pictures, and to none of the test patterns. So such code is known by all that it can reach in memory.
"""

import dis
import hashlib
import inspect
import pickle
import re
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from jaxcore.model.kinds import onnx_file, resnet50
from jaxcore.model.kinds.torch_module import tensor_bytes
from jaxcore.model.loading import kind_of_recipe
from jaxcore.model.model import Model
from jaxcore.model.outputs import fingerprint, probe_pictures
from jaxcore.recipe import Recipe

PACKAGE = Path(__file__).parents[1]
# What decodes a picture, damages it, or runs a network.
LIBRARIES = ("pillow", "numpy", "jaxlib", "torch", "timm", "transformers", "onnxruntime", "onnxruntime-gpu")
# Python's own records in a module or a class.
BOOKKEEPING = re.compile(
    r"__(builtins|cached|dict|loader|slotnames|spec|warningregistry|weakref)__|_abc_impl"
)


@cache
def _software() -> str:
    """The libraries' versions, and a hash of this package's code for pictures and networks."""
    versions = []
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{library} {metadata.version(library)}")
    files = sorted([*PACKAGE.glob("model/**/*.py"), *PACKAGE.glob("data/images/*.py")])
    return f"{versions} {hashlib.sha256(b''.join(map(Path.read_bytes, files))).hexdigest()}"


def _installed(namespace: dict[str, Any]) -> list[Any] | None:
    """For the `namespace` of an installed module, its name and when it was installed. None for the user's."""
    name = namespace.get("__name__") or ""
    if name.partition(".")[0] == "jaxcore" or name in sys.builtin_module_names:
        return [name]
    file = Path(namespace.get("__file__") or "")
    in_packages = {"site-packages", "dist-packages"}.intersection(file.parts)
    is_installed = in_packages or file.is_relative_to(sysconfig.get_path("stdlib"))
    return [name, file.stat().st_mtime_ns] if is_installed and name != "__main__" else None


def _named_by(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """The globals that `code` reads, and the modules that it imports."""
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield namespace.get(step.argval)
        elif step.opname == "IMPORT_NAME":
            yield sys.modules[step.argval]
        elif isinstance(step.argval, CodeType):
            yield from _named_by(step.argval, namespace)


def _members(owner: Any) -> list[Any]:
    return [item for item in vars(owner).items() if not BOOKKEEPING.fullmatch(item[0])]


def _parts(value: Any) -> list[Any] | None:
    """What stands for a `value` that pickle would only name, or refuse. None for any other."""
    if isinstance(value, Recipe):  # The rest of it is in each result's key.
        return [repr(value.fingerprint)]
    if isinstance(value, ModuleType):
        return _installed(vars(value)) or _members(value)
    if isinstance(value, FunctionType):
        if str(value.__module__).startswith("jaxcore."):
            value = inspect.unwrap(value)  # from any checker of types
        installed = _installed(value.__globals__)
        if installed and not value.__closure__ and "<" not in value.__qualname__:
            return [*installed, value.__qualname__]
        outside = installed or list(_named_by(value.__code__, value.__globals__))
        enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, vars(value), enclosed, outside]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable]
    if isinstance(value, type):
        if value is list:  # what all these parts are written as
            return None
        installed = _installed(getattr(sys.modules.get(value.__module__), "__dict__", {}))
        return [value.__qualname__, *(installed or [value.__bases__, _members(value)])]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property | cached_property):
        return [value.fget if isinstance(value, property) else value.func]
    if isinstance(value, MappingProxyType):
        return list(value.items())
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        return [
            f"{value.dtype} {value.shape}",
            *(hashlib.sha256(one).digest() for one in tensor_bytes(value)),
        ]
    # Those of lru_cache and jax.jit change no answer.
    is_wrapper = type(value).__name__ in ("staticmethod", "classmethod", "_lru_cache_wrapper", "PjitFunction")
    return [type(value), value.__wrapped__] if is_wrapper else None


class _Walker(pickle.Pickler):
    """Writes all that an object can reach, with the user's code in full. Nothing ever reads it back."""

    def persistent_id(self, value: Any) -> Any:
        # The order of a set differs from process to process.
        return sorted(value, key=repr) if type(value) in (set, frozenset) else None

    def reducer_override(self, value: Any) -> Any:
        parts = _parts(value)
        return NotImplemented if parts is None else (list, (), None, iter(parts))


def _reach(code: Any) -> str | None:
    """A hash of all that `code` can reach. None if some of that is closed to Python, as a session is."""
    digest = hashlib.sha256()
    try:
        with warnings.catch_warnings(action="ignore"):
            _Walker(SimpleNamespace(write=digest.update), protocol=5).dump(code)
    except Exception:  # Any object may refuse, in its own way.
        return None
    return digest.hexdigest()


def is_code(model: Model) -> bool:
    """Whether the model is the user's function or module, which may do anything."""
    return kind_of_recipe(model.recipe).find_again is None


def identity(model: Model) -> str | None:
    """What decides the model's results, besides its recipe. None if that cannot be known."""
    recipe = model.recipe
    network = ""
    if is_code(model):
        if not recipe.fingerprint or not (reach := _reach(model.raw_call or model.call)):
            return None
        network = f"{reach} in batches of {model.batch_size}"
    elif recipe.runtime not in (resnet50.KIND.name, onnx_file.KIND.name):
        # A config may change what a library does with the same tensors, such as their pooling.
        network = str(fingerprint(np.stack(list(model.run(probe_pictures(recipe.size)[:1])))))
    device = re.sub(r" \(\d+ cores?\)", "", model.device)
    return f"{network} on {device} with {_software()}"
