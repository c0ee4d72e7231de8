"""A user's own function, named on the command line as `file.py:name`."""

import sys
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from jaxcore.errors import InputError


def load_function(place: str) -> Callable[..., Any]:
    """Run the file, as Python would run a module, and return the function of that name."""
    file, _, name = place.rpartition(":")
    spec = spec_from_file_location(f"users_{Path(file).stem}", file)
    if not spec or not spec.loader or not Path(file).is_file():
        raise InputError(f"{place} should be file.py:function, but {file} is not a Python file.")
    # The file may import its neighbours.
    sys.path.append(str(Path(file).resolve().parent))
    module = sys.modules[spec.name] = module_from_spec(spec)
    try:
        # Not from __pycache__, which misses an edit of the same length within a second.
        exec(compile(Path(file).read_bytes(), file, "exec"), vars(module))
    except Exception as error:
        raise InputError(f"{file} could not be run: {type(error).__name__}: {error}") from error
    if not callable(function := getattr(module, name, None)):
        raise InputError(f"{file} has no function called {name!r}.")
    return function
