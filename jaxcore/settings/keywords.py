"""Public functions whose keywords, signature and docstring are made from a group of settings."""

import difflib
import inspect
import textwrap
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from jaxcore.errors import InputError
from jaxcore.settings.declaring import Setting, declared
from jaxcore.settings.spelling import for_python
from jaxcore.settings.table import SECTIONS

Keywords = ParamSpec("Keywords")
Group = TypeVar("Group")
Owner = TypeVar("Owner")
Result = TypeVar("Result")


def _keyword_help(setting: Setting, settings: Mapping[str, Setting]) -> str:
    """A setting's entry in a docstring."""
    sentences = [setting.sentences]
    if setting.values and len(choices := setting.values.choices) > 1:
        sentences.append("Choose from " + ", ".join(f'"{choice}"' for choice in choices) + ".")
    sentences.append(setting.in_python or ("Give a list for several." if setting.several else ""))
    sentences.append(setting.usually and f"Default: {setting.usually}.")
    entry = f"{setting.name}: {for_python(' '.join(filter(None, sentences)), settings)}"
    return textwrap.fill(
        entry, 100, initial_indent=" " * 4, subsequent_indent=" " * 8, break_on_hyphens=False
    )


def _documented(docstring: str, settings: Mapping[str, Setting], by_place: list[str]) -> str:
    """The `docstring`, then the arguments that go `by_place`, then the other settings by section."""
    sections: dict[str, list[str]] = {"Args": by_place} | {title: [] for title in SECTIONS}
    for name, setting in settings.items():
        if name not in by_place:
            sections[settings[setting.synonym_of or name].section].append(name)
    parts = [
        "\n".join([f"{title}:", *(_keyword_help(settings[name], settings) for name in names)])
        for title, names in sections.items()
        if names
    ]
    return "\n\n".join([docstring, *parts])


def _by_main_name(function: str, given: Mapping[str, Any], settings: Mapping[str, Setting]) -> dict[str, Any]:
    """The values `given` to a `function`, with synonyms resolved, and without those that ask for the default.

    None asks for the default. Where the default is `...`, that does, and None is a value like any other.
    """
    values = {}
    for name, value in given.items():
        if name not in settings:
            close = difflib.get_close_matches(name, list(settings), 1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise InputError(f"{function} has no argument called {name}.{hint}")
        setting = settings[name]
        if value is ... or (value is None and setting.default is not ... and not setting.is_argument):
            continue
        meant = setting.synonym_of or name
        if meant in values:
            synonym = next(other for other in given if settings[other].synonym_of == meant)
            raise InputError(f"{synonym} is another name for {meant}: give one of them.")
        values[meant] = value
    return values


def _public(function: Callable[..., Any], group: Any, leading: list[inspect.Parameter]) -> Any:
    """Wrap `function`, so that after its `leading` parameters it takes each setting of `group`."""
    settings = declared(group)
    parameters = [one.replace(annotation=one.empty) for one in inspect.signature(group).parameters.values()]
    by_place = inspect.Signature([one for one in parameters if one.kind != one.KEYWORD_ONLY])

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        placed = by_place.bind_partial(*arguments[len(leading) :]).arguments
        try:
            values = _by_main_name(function.__name__, dict(**placed, **keywords), settings)
            return function(*arguments[: len(leading)], group.of(**values))
        except InputError as error:
            error.with_flags = error.with_flags or str(error)
            error.args = (for_python(error.with_flags, settings),)
            raise

    signature = inspect.signature(function).replace(parameters=[*leading, *parameters])
    call.__signature__ = signature  # type: ignore[attr-defined]
    call.__doc__ = _documented(inspect.getdoc(function) or "", settings, list(by_place.parameters))
    return call


def takes(
    group: Callable[Keywords, Group],
) -> Callable[[Callable[[Group], Result]], Callable[Keywords, Result]]:
    """Turn a function of one `group` of settings into one that takes each setting as an argument.

    An editor or a type checker sees those arguments too. Errors then name keywords, in place of flags.
    """
    return lambda function: _public(function, group, [])


def method_takes(
    group: Callable[Keywords, Group],
) -> Callable[[Callable[[Owner, Group], Result]], Callable[Concatenate[Owner, Keywords], Result]]:
    """`takes`, for a method."""
    self = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return lambda method: _public(method, group, [self])
