"""The keywords that the public functions share. Each is a flag's name, with underscores for its hyphens."""

import difflib
import inspect
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields, replace
from functools import wraps
from typing import Any, TypeVar

from jaxcore.analysis.options import Options
from jaxcore.conformal import Scoring
from jaxcore.data.class_counts import class_counts_from
from jaxcore.data.source import Source
from jaxcore.errors import InputError
from jaxcore.model.options import CHOICES, ModelOptions
from jaxcore.user_code import load_function

Function = TypeVar("Function", bound=Callable[..., Any])
# The names that other libraries, and `conformalize`, use.
SYNONYMS = {"alpha": "epsilon", "score": "scores", "predictor": "predictors", "test_logits": "test"}
# Keywords that are no field of `Source`, `ModelOptions` or `Options`.
FURTHER = {
    "names": (
        "With arrays: a distinct name for each row, test rows last. It decides the row's part and draws."
    ),
    "corrupt": 'Kinds of damage under which the test images are run again, or "all".',
    "shifted": (
        "Further sets to audit, by name: each a source, logits, or a tuple of logits, labels and meta."
    ),
    "shifted_labels": "By name, a file of labels for a shifted set.",
    "trained_on": "The model's training data, as a source or a list of names. Its copies are set aside.",
    "corrections": "A table of names and new labels, as the Fix page saves it.",
    "load_predictor": "A saved predictor, or its file, to audit as it is on all the examples.",
    "progress": "Wraps slow loops, given the items, their number and the task; as `tqdm` might.",
}
_CONCERNS: tuple[Any, ...] = (Source, ModelOptions, Options)
_DEFAULTS = {one.name: one.default for concern in _CONCERNS for one in fields(concern)}
READING = [one.name for one in fields(Source) if one.name not in ("path", "held", "more")]
MODEL = [one.name for one in fields(ModelOptions)]
SITE = ["grid_steps", "resplits", "max_images", "show_columns", "plots"]
METHODS = [one.name for one in fields(Options) if one.name not in SITE]


def _meanings() -> dict[str, str]:
    found = dict(FURTHER) | {name: f"Another name for `{meant}`." for name, meant in SYNONYMS.items()}
    for concern in _CONCERNS:
        found |= dict(re.findall(r"^ +(\w+): (.+)$", concern.__doc__ or "", re.MULTILINE))
    return found


def for_python(message: str, keywords: Collection[str]) -> str:
    """A message about flags, with the keywords that stand for them.

    >>> for_python("Pass --kind logits --deviation 1/255, not --help.", ["kind", "deviation"])
    'Pass kind="logits", deviation=1/255, not --help.'
    """

    def spelt(flag: re.Match[str]) -> str:
        name, number, word = flag[1].replace("-", "_"), flag[2], flag[3]
        if name not in keywords:
            return flag[0]
        value = f'"{word}"' if word else f"({number})" if "," in (number or "") else number or ""
        return f"{name}={value}" + ("," if value and message.startswith(" --", flag.end()) else "")

    words = "|".join(
        ["own", "imagenet", "none", "pas", "macro", *(word for some in CHOICES.values() for word in some)]
    )
    column = r"(?:(?<=--unit )|(?<=--within ))\w+(?=[.,])"
    value = rf"(?: (\d(?:[\d./,]*\d)?)\b| ({words}|{column})\b)?"
    return re.sub(rf"(?<![\w/-])--([a-z]+(?:-[a-z]+)*){value}", spelt, message)


def takes(*groups: Collection[str]) -> Callable[[Function], Function]:
    """Turn a function's `**keywords` into an explicit signature, with their meanings in its docstring.

    It then refuses any other keyword, gets each synonym under its main name, and names keywords in errors.
    """

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        own = {name: one for name, one in signature.parameters.items() if one.kind != one.VAR_KEYWORD}
        shared = [name for group in groups for name in group]
        shared += [name for name, meant in SYNONYMS.items() if meant in shared]
        shared, meanings = [name for name in dict.fromkeys(shared) if name not in own], _meanings()

        @wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            if unknown := [name for name in keywords if name not in own and name not in shared]:
                close = difflib.get_close_matches(unknown[0], [*own, *shared], 1)
                hint = f" Did you mean {close[0]}?" if close else ""
                raise InputError(f"{function.__name__} has no argument called {unknown[0]}.{hint}")
            for name, meant in SYNONYMS.items():
                if name in shared and keywords.get(name) is not None:
                    if keywords.get(meant) is not None:
                        raise InputError(f"{name} is another name for {meant}: give one of them.")
                    keywords[meant] = keywords.pop(name)
            try:
                return function(
                    *arguments, **{k: one for k, one in keywords.items() if k in own or one is not None}
                )
            except InputError as error:
                error.with_flags = error.with_flags or str(error)
                error.args = (for_python(error.with_flags, [*own, *shared]),)
                raise

        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=_DEFAULTS.get(name))
            for name in shared
        ]
        checked.__signature__ = signature.replace(parameters=[*own.values(), *added])  # type: ignore[attr-defined]
        text, _, ending = (inspect.getdoc(function) or "").partition("\n\nReturns:")
        lines = "".join(f"\n    {name}: {meanings.get(name, '')}" for name in shared)
        checked.__doc__ = text + lines + (ending and f"\n\nReturns:{ending}")
        return checked  # type: ignore[return-value]

    return decorate


def picked(concern: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that are fields of a dataclass."""
    return {one.name: keywords[one.name] for one in fields(concern) if one.name in keywords}


def several(given: Any) -> tuple[Any, ...]:
    """One value or a list of them, as a tuple without repeats."""
    return tuple(dict.fromkeys([given] if isinstance(given, str) or callable(given) else given))


def scorings_of(given: Any) -> tuple[Scoring, ...]:
    """From names, functions, `file.py:function`, or a dictionary of those by name."""
    pairs = given.items() if isinstance(given, Mapping) else ((None, one) for one in several(given))
    loaded = [
        (name, load_function(one) if isinstance(one, str) and ".py:" in one else one) for name, one in pairs
    ]
    if renamed := [one for name, one in loaded if name is not None and not callable(one) and name != one]:
        raise InputError(f"Only a function can be given a name of its own, and {renamed[0]!r} is none.")
    found = [Scoring.of(one, None if name is None else str(name)) for name, one in loaded]
    # Such names as "a=1" and "a=-1" come to one id.
    ids = [one.score.lower() for one in found]
    return tuple(
        replace(one, score=f"{one.score}_{place + 1}") if one.title and ids.count(ids[place]) > 1 else one
        for place, one in enumerate(found)
    )


def options_of(keywords: Mapping[str, Any]) -> Options:
    """Where several values are allowed, a keyword may hold just one."""
    given = picked(Options, keywords)
    given |= {name: several(given[name]) for name in ("predictors", "by", "show_columns") if name in given}
    if pairs := given.get("class_epsilon"):
        given["class_epsilon"] = dict(pairs)
        if twice := [
            name for name, one in ([] if isinstance(pairs, Mapping) else pairs) if dict(pairs)[name] != one
        ]:
            raise InputError(f"Class {twice[0]} is given two values of ε.")
    if (counts := given.get("class_counts")) is not None:
        given["class_counts"] = class_counts_from(
            counts, keywords.get("encoding"), keywords.get("label_base")
        )
    given["scores"] = scorings_of(given.get("scores", ()))
    return Options(**given)


def changed(keywords: Mapping[str, Any], names: Collection[str]) -> list[str]:
    """Those of `names` that were given another value than their default."""
    plain = (str, int, float, tuple, type(None))
    return [
        name
        for name in names
        if name in keywords
        and not (isinstance(keywords[name], plain) and keywords[name] == _DEFAULTS.get(name))
    ]


def flag_of(name: str) -> str:
    names = {"scores": "score", "predictors": "predictor", "randomized": "no-randomize", "num_bins": "bins"}
    return "--" + names.get(name, name).replace("_", "-")
