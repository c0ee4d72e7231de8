"""Public functions whose keywords, signature and docstring are made from a class of settings."""

import difflib
import inspect
import re
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from jaxcore.errors import InputError
from jaxcore.settings.declaring import Declared, declared

Keywords = ParamSpec("Keywords")
Group = TypeVar("Group")
Owner = TypeVar("Owner")
Result = TypeVar("Result")


def for_python(message: str, settings: Mapping[str, Declared]) -> str:
    """A message about flags, with the keywords of these `settings` in their place.

    >>> from jaxcore.settings.calls import AuditSettings
    >>> for_python("Pass --kind logits --deviation 1/255, not --help.", declared(AuditSettings))
    'Pass kind="logits", deviation=1/255, not --help.'
    """
    by_flag = {f"--{name.replace('_', '-')}": one for name, one in settings.items()}
    by_flag = {flag: one for one in settings.values() for flag in one.flags} | by_flag

    def as_keyword(match: re.Match[str]) -> str:
        flag, number, word = match["flag"], match["number"], match["word"]
        if flag not in by_flag:
            return match[0]
        name, _, setting = by_flag[flag]
        setting = settings[setting.synonym_of].setting if setting.synonym_of else setting
        choices = getattr(setting.values and setting.values.parse, "choices", ())
        is_column = setting.metavar == "COLUMN" and message.startswith((".", ","), match.end())
        if word and word not in (*choices, "none", "pas") and not is_column:
            return f"{name}= {word}"
        value = f'"{word}"' if word else f"({number})" if "," in (number or "") else number or ""
        return f"{name}={value}" + ("," if value and message.startswith(" --", match.end()) else "")

    value = r"(?: (?P<number>\d(?:[\d./,]*\d)?)\b| (?P<word>\w[\w-]*))?"
    return re.sub(rf"(?<![\w/-])(?P<flag>--[a-z]+(?:-[a-z]+)*){value}", as_keyword, message)


def _documented(text: str, settings: Mapping[str, Declared], names: list[str]) -> str:
    """A docstring, with each setting's help before what it returns."""
    opening, returns, ending = text.partition("\n\nReturns:")
    lines = []
    for name in names:
        setting = settings[name].setting
        usually = setting.usually and f"Default: {setting.usually}."
        sentences = " ".join(filter(None, [setting.help, setting.in_python, usually]))
        lines.append(f"\n    {name}: {for_python(sentences, settings)}")
    return f"{opening}\n\nArgs:{''.join(lines)}{returns}{ending}"


def _values(function: str, given: dict[str, Any], settings: Mapping[str, Declared]) -> dict[str, Any]:
    """The `given` values, each under its main name. None stands for the default, unless that is `...`."""
    values = {}
    for name, value in given.items():
        if name not in settings:
            close = difflib.get_close_matches(name, list(settings), 1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise InputError(f"{function} has no argument called {name}.{hint}")
        _, default, setting = settings[name]
        if value is not ... and (value is not None or default is ... or settings[name].flags == ("",)):
            meant = setting.synonym_of or name
            if meant in values:
                other = next(key for key in given if settings[key].setting.synonym_of == meant)
                raise InputError(f"{other} is another name for {meant}: give one of them.")
            values[meant] = value
    return values


def _public(function: Callable[..., Any], group: Any, leading: list[inspect.Parameter]) -> Any:
    settings = declared(group)
    parameters = [one.replace(annotation=one.empty) for one in inspect.signature(group).parameters.values()]
    by_place = inspect.Signature([one for one in parameters if one.kind != one.KEYWORD_ONLY])

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        placed = by_place.bind_partial(*arguments[len(leading) :]).arguments
        try:
            values = _values(function.__name__, dict(**placed, **keywords), settings)
            return function(*arguments[: len(leading)], group.of(**values))
        except InputError as error:
            error.with_flags = error.with_flags or str(error)
            error.args = (for_python(error.with_flags, settings),)
            raise

    call.__signature__ = inspect.signature(function).replace(parameters=[*leading, *parameters])  # type: ignore[attr-defined]
    call.__doc__ = _documented(inspect.getdoc(function) or "", settings, [one.name for one in parameters])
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
