"""Importing the libraries that an extra installs, with an error that says what is amiss."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from jaxcore.errors import InputError


def check_torchvision(name: str) -> None:
    """Refuse to load the model `name` beside a torchvision that was built for another PyTorch."""
    try:
        if find_spec("torchvision"):
            import_module("torchvision")
    except Exception as error:  # Its compiled operators fail under many types.
        raise InputError(
            f"Model {name}: torchvision cannot be imported ({error}), as happens where it was built for "
            f"another PyTorch than {import_module('torch').__version__}. Install torch and torchvision "
            "together, in one command and from one index."
        ) from error


def import_extra(library: str, name: str) -> Any:
    """The `library`, for the model `name`. The extra that installs it has the same name."""
    try:
        if library == "onnx":
            import_module("onnxruntime")
        else:
            import_module("torch")
            check_torchvision(name)  # Both timm and transformers import it, if it is there.
        return import_module(library)
    except ImportError as error:
        raise InputError(
            f'{name} needs the {library} extra: pip install "conformal-lens[{library}]". Python says: {error}'
        ) from error
