"""The saved predictor's format: arrays and two JSON strings in an `.npz`."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from jaxcore.conformal.acceptance import Automation, Guard
from jaxcore.conformal.calibrated import Calibrated
from jaxcore.conformal.groups import Groups
from jaxcore.conformal.guards import SetGuards
from jaxcore.conformal.keys import TOLERANCE, Key, nudged
from jaxcore.conformal.method import Method
from jaxcore.conformal.own_scores import fingerprint
from jaxcore.conformal.scoring import Scoring
from jaxcore.conformal.target import Target
from jaxcore.errors import InputError, check_version
from jaxcore.files import check_file, opened_npz
from jaxcore.recipe import Head, Recipe
from jaxcore.scores import SCORES

FORMAT_VERSION = 4
PLAIN_FIELDS = ("predictor", "smoothed", "stream", "strata", "units", "examples")
OPTIONAL_ARRAYS = ("reference", "class_counts", "guess_counts", "key_labels", "traces")
GUARD_TABLES = ("sizes", "out_above", "in_below")
# An own score's tolerance may pass this share of the other calibration scores, on average.
CROWDING = 1e-4


def _scoring_fields(scoring: Scoring) -> dict[str, Any]:
    return {name: value for name, value in vars(scoring).items() if name != "function"}


def _automation_fields(rule: Automation) -> dict[str, Any]:
    fields = asdict(replace(rule, set_guards=None))
    if guards := rule.set_guards:
        fields["set_guards"] = {"scoring": _scoring_fields(guards.scoring), "target": asdict(guards.target)}
        fields["set_guards"] |= {name: getattr(guards, name) for name in GUARD_TABLES}
    return fields


def _automation_from(fields: dict[str, Any]) -> Automation:
    """The inverse of `_automation_fields`. Format 2 has no guards, and format 3 none for every class."""
    guards = tuple(Guard(**guard) for guard in fields.pop("guards", ()))
    if saved := fields.pop("set_guards", None):
        tables = (saved[name] and tuple(map(tuple, saved[name])) for name in GUARD_TABLES)
        saved = SetGuards(Scoring(**saved["scoring"]), Target(**saved["target"]), *tables)
    return Automation(**fields, guards=guards, set_guards=saved)


def to_arrays(fitted: Calibrated) -> dict[str, Any]:
    """The arguments of `np.savez`, as docs/formats.md describes them."""
    arrays = fitted.groups._asdict() | dict(zip(("keys", "tiebreaks"), fitted.groups.keys, strict=True))
    arrays |= {name: getattr(fitted, name) for name in ("seed", *OPTIONAL_ARRAYS)}
    arrays |= {f"measure_{name}": quantiles for name, quantiles in fitted.measures.items()}
    arrays |= dict(zip(("head_weights", "head_bias"), fitted.head or (), strict=False))
    arrays = {name: values for name, values in arrays.items() if values is not None}
    settings = {
        "version": FORMAT_VERSION,
        "scoring": _scoring_fields(fitted.scoring),
        **{name: getattr(fitted, name) for name in PLAIN_FIELDS},
        "within": fitted.method.within,
        "unit": fitted.method.unit,
        "automation": fitted.automation and _automation_fields(fitted.automation),
        "arrays": list(arrays),
    }
    recipe = fitted.recipe and fitted.recipe._asdict()
    context = {"titles": fitted.classes, "columns": fitted.columns, "recipe": recipe}
    context |= asdict(fitted.method.target)
    texts = {"settings": settings, "context": context}
    return {name: json.dumps(fields, default=str) for name, fields in texts.items()} | arrays


def _parsed(text: np.ndarray) -> Any:
    """Stored JSON, with tuples for its objects' lists, as `jit` hashes these values."""

    def frozen(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}

    return json.loads(text.item(), object_hook=frozen)


def _own_tolerance(keys: Float[np.ndarray, " keys"]) -> float:
    """The tolerance for a user's score: the usual one, halved until it makes few distinct scores tie.

    Such a score may crowd, as 1 − p does near 1.
    """
    keys = np.sort(keys[np.isfinite(keys)])
    for tolerance in TOLERANCE / 2.0 ** np.arange(8):
        passed = keys.searchsorted(keys) - keys.searchsorted(nudged(keys, -float(tolerance)))
        if passed.sum() <= CROWDING * len(keys) ** 2:
            return float(tolerance)
    return 0.0


def _from_arrays(saved: dict[str, np.ndarray], settings: Any) -> Calibrated:
    """The inverse of `to_arrays`, with defaults for what earlier formats lack."""
    scoring = Scoring(**settings["scoring"])
    if scoring.fingerprint and scoring.score in SCORES:  # a user's own, saved before its name was built in
        scoring = replace(scoring, score=f"own_{scoring.score}")
    if set(settings.get("arrays", ())) - set(saved) or not (scoring.score in SCORES or scoring.fingerprint):
        raise KeyError("a part is missing")
    # Format 1 has a context only if a command saved it.
    context = _parsed(saved["context"]) if "context" in saved else {}
    titles, columns, recipe = (context.pop(name, None) for name in ("titles", "columns", "recipe"))
    within, unit = (settings.get(name, "") for name in ("within", "unit"))
    automation = settings.get("automation")
    keys = Key(*(jnp.asarray(saved[name]) for name in ("keys", "tiebreaks") if name in saved))
    optional: Any = {name: jnp.asarray(saved[name]) for name in OPTIONAL_ARRAYS if name in saved}
    return Calibrated(
        groups=Groups(keys, *(jnp.asarray(saved[name]) for name in Groups._fields[1:])),
        seed=jnp.asarray(saved["seed"]),
        method=Method(scoring, settings["predictor"], settings["smoothed"], Target(**context), within, unit),
        classes=titles or tuple(f"class {index}" for index in range(len(saved["of_class"]))),
        columns=columns,
        recipe=recipe and Recipe(**recipe),
        head=Head(saved["head_weights"], saved["head_bias"]) if "head_weights" in saved else None,
        tolerance=TOLERANCE if scoring.score in SCORES else _own_tolerance(np.asarray(keys.main)),
        stream=settings.get("stream", "bits"),
        strata=settings.get("strata", ()),
        units=settings.get("units", 0),
        automation=automation and _automation_from(automation),
        # Format 2 has one reference for each example, or unit.
        examples=settings.get("examples", len(optional.get("reference", keys.main[1:]))),
        measures={name[8:]: jnp.asarray(saved[name]) for name in saved if name.startswith("measure_")},
        **optional,
    )


def read(path: str | PathLike[str], score: Callable[..., Any] | None) -> Calibrated:
    """A saved predictor of any format. A user's `score` must give the fingerprint that was saved."""
    check_file(Path(path), 2**31)
    with opened_npz(path, f"{path} is not a saved predictor, or is damaged.") as archive:
        settings = _parsed(archive["settings"])
        check_version(path, settings["version"], FORMAT_VERSION)
        fitted = _from_arrays(dict(archive), settings)
    if score is None:
        return fitted
    scoring = fitted.scoring
    given = fingerprint(scoring.score, score, len(fitted.classes))
    if not scoring.fingerprint or not np.allclose(given, scoring.fingerprint, 1e-4, 1e-6):
        raise InputError(f"{path} was calibrated with the score {scoring.score}, which is not the one given.")
    own = replace(scoring, function=score)
    rule = fitted.automation
    if rule and rule.set_guards and rule.set_guards.scoring == scoring:
        rule = replace(rule, set_guards=replace(rule.set_guards, scoring=own))
    return replace(fitted, method=replace(fitted.method, scoring=own), automation=rule)
