"""From the settings that a user gave to the options of an audit."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from jaxcore.analysis.options import Options
from jaxcore.conformal import Predictor, Scoring
from jaxcore.data.class_counts import class_counts_from
from jaxcore.data.examples import EVERY_COLUMN
from jaxcore.data.schema.roles import Role, roles_from
from jaxcore.errors import InputError
from jaxcore.settings.calls import AuditSettings, flag_of
from jaxcore.settings.declaring import declared
from jaxcore.settings.table import Methods
from jaxcore.user_code import load_function

# What the sets aim at, which can change after calibration.
AIMS = ("epsilon", "never_empty", "delta", "class_epsilon")
# What a saved predictor leaves open. Any other setting of the methods would split or calibrate.
LEFT_OPEN = {*AIMS, "scores", "unit", "within", "by", "date", "num_bins", "keep_copies"}


def _distinct(given: Any) -> tuple[Any, ...]:
    """One value or a list of them, as a tuple without repeats."""
    return tuple(dict.fromkeys([given] if isinstance(given, str) or callable(given) else given))


def scorings_of(given: Any) -> tuple[Scoring, ...]:
    """Read scores that are given as names, functions, `file.py:function`, or a dictionary of those."""
    pairs = given.items() if isinstance(given, Mapping) else ((None, score) for score in _distinct(given))
    scorings = []
    for name, score in pairs:
        score = load_function(score) if isinstance(score, str) and ".py:" in score else score
        if name is not None and not callable(score) and name != score:
            raise InputError(f"Only a function can be given a name of its own, and {score!r} is none.")
        scorings.append(Scoring.of(score, None if name is None else str(name)))
    # Such names as "a=1" and "a=-1" come to one id.
    ids = [scoring.score.lower() for scoring in scorings]
    return tuple(
        replace(scoring, score=f"{scoring.score}_{place + 1}")
        if scoring.title and ids.count(ids[place]) > 1
        else scoring
        for place, scoring in enumerate(scorings)
    )


def _class_epsilon(given: Any) -> dict[Any, Any]:
    """Each class's own ε, from a dictionary or from the flag's pairs."""
    rates: dict[Any, Any] = {}
    for name, rate in given.items() if isinstance(given, Mapping) else given:
        if rates.setdefault(name, rate) != rate:
            raise InputError(f"Class {name} is given two values of ε.")
    return rates


def unit_of(unit: str, column: Any) -> str:
    """The column of units, from --unit or from --column; or "" if there is none."""
    units = {name for name, role in roles_from(column).items() if role == Role.UNIT} | ({unit} - {""})
    if len(units) > 1:
        raise InputError(
            f"Examples can have one unit, and both {' and '.join(sorted(units))} are given as it."
        )
    return "" if unit.casefold() == "none" else next(iter(units), "")


def no_units_of(settings: AuditSettings) -> tuple[str, ...]:
    """The columns that the user has ruled out as units, by auditing their values or with --unit none."""
    return (
        (EVERY_COLUMN,) if settings.unit.casefold() == "none" else (settings.within, *_distinct(settings.by))
    )


def options_of(settings: AuditSettings) -> Options:
    """The options of an audit, with the files and functions that the `settings` name read in."""
    changes: dict[str, Any] = {
        "scores": scorings_of(settings.scores),
        "unit": unit_of(settings.unit, settings.column),
        "no_units": no_units_of(settings),
    }
    for name in settings.given & {"predictors", "by", "show_columns"}:
        changes[name] = _distinct(getattr(settings, name))
    if settings.class_epsilon:
        changes["class_epsilon"] = _class_epsilon(settings.class_epsilon)
    if settings.class_counts is not None:
        changes["class_counts"] = class_counts_from(
            settings.class_counts, settings.encoding, settings.label_base
        )
    return settings.into(Options, **changes)


def frozen_options(settings: AuditSettings, seeded: bool) -> Options:
    """The options that a saved predictor stands for. What would change the predictor is refused.

    `seeded` says that the seed still matters, as it does for a site's sample or for corruptions.
    """
    options = options_of(settings)
    functions = [scoring.function for scoring in options.scores if scoring.function]
    saved = settings.load_predictor
    if not isinstance(saved, Predictor):
        saved = Predictor.load(saved, functions[0] if functions else None)
    fixed = [name for name in declared(Methods) if name not in LEFT_OPEN and not (name == "seed" and seeded)]
    refused = settings.changed([*fixed, "test", "only_present_classes"])
    refused += ["scores"] if len(functions) < len(options.scores) else []
    refused += ["within"] if settings.within and not saved.strata else []
    if refused:
        raise InputError(
            f"--load-predictor audits the predictor as it is, so {flag_of(refused[0])} does not apply."
        )
    aims = settings.given & set(AIMS)
    saved = saved.aimed(**{name: getattr(options, name) for name in aims})
    method = saved.method
    return options.into(
        Options,
        **vars(method.target) | {"class_epsilon": dict(method.target.class_epsilon)},
        saved=saved,
        scores=[saved.scoring],
        predictors=[method.predictor],
        smoothed=method.smoothed,
        randomized=saved.scoring.randomized,
        temperature=saved.scoring.temperature,
        within=options.within or method.within,
        no_units=(*options.no_units, method.within),
        unit="" if EVERY_COLUMN in options.no_units else options.unit or method.unit,
        max_error=saved.automation and saved.automation.max_error,
    )
