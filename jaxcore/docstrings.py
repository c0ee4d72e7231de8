"""Documenting the parameters that many public functions share, in one place."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def explaining(meanings: Mapping[str, str]) -> Callable[[Function], Function]:
    """A decorator that adds each parameter's meaning to a docstring, before any example."""

    def decorate(function: Function) -> Function:
        text, mark, example = (inspect.getdoc(function) or "").partition("\n\n>>>")
        names = [name for name in inspect.signature(function).parameters if name != "self"]
        lines = "".join(f"\n    {name}: {meanings[name]}" for name in names)
        function.__doc__ = f"{text}\n\nArgs:{lines}{mark}{example}"
        return function

    return decorate
