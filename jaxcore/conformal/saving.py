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
from jaxcore.conformal.groups import Groups
from jaxcore.conformal.keys import TOLERANCE, Key, nudged
from jaxcore.conformal.method import Method
from jaxcore.conformal.own_scores import fingerprint
from jaxcore.conformal.scoring import Scoring
from jaxcore.conformal.target import Target
from jaxcore.errors import InputError, check_version
from jaxcore.files import check_file
from jaxcore.recipe import Head, Recipe
from jaxcore.scores import SCORES

FORMAT_VERSION = 3
OPTIONAL_ARRAYS = ("reference", "class_counts", "guess_counts", "key_labels", "traces")
# An own score's tolerance may pass this share of the other calibration scores, on average.
CROWDING = 1e-4


def to_arrays(fitted: Any) -> dict[str, Any]:
    arrays = fitted.groups._asdict() | dict(zip(("keys", "tiebreaks"), fitted.groups.keys, strict=True))
    arrays |= {name: getattr(fitted, name) for name in ("seed", *OPTIONAL_ARRAYS)}
    arrays |= {f"measure_{name}": quantiles for name, quantiles in fitted.measures.items()}
    arrays |= dict(zip(("head_weights", "head_bias"), fitted.head or (), strict=False))
    arrays = {name: values for name, values in arrays.items() if values is not None}
    settings = {
        "version": FORMAT_VERSION,
        "scoring": {name: value for name, value in vars(fitted.scoring).items() if name != "function"},
        **{
            name: getattr(fitted, name)
            for name in ("predictor", "smoothed", "stream", "strata", "units", "examples")
        },
        "within": fitted.method.within,
        "unit": fitted.method.unit,
        "automation": fitted.automation and asdict(fitted.automation),
        "arrays": list(arrays),
    }
    recipe = fitted.recipe and fitted.recipe._asdict()
    context = {"titles": fitted.classes, "columns": fitted.columns, "recipe": recipe}
    context |= asdict(fitted.method.target)
    return {"settings": json.dumps(settings), "context": json.dumps(context, default=str), **arrays}


def _frozen(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Tuples for lists, as `jit` hashes these values."""
    return {name: tuple(value) if isinstance(value, list) else value for name, value in pairs}


def _own_tolerance(keys: Float[np.ndarray, " keys"]) -> float:
    """A user's score may crowd, as 1 − p does near 1. The tolerance shrinks until it passes few others."""
    keys = np.sort(keys[np.isfinite(keys)])
    for tolerance in TOLERANCE / 2.0 ** np.arange(8):
        passed = keys.searchsorted(keys) - keys.searchsorted(nudged(keys, -float(tolerance)))
        if passed.sum() <= CROWDING * len(keys) ** 2:
            return float(tolerance)
    return 0.0


def _fields(saved: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    # Format 1 has a context only if a command saved it.
    context = json.loads(saved["context"].item(), object_pairs_hook=_frozen) if "context" in saved else {}
    keys = Key(*(jnp.asarray(saved[name]) for name in ("keys", "tiebreaks") if name in saved))
    groups = Groups(keys, *(jnp.asarray(saved[name]) for name in Groups._fields[1:]))
    titles, columns, recipe = (context.pop(name, None) for name in ("titles", "columns", "recipe"))
    scoring = Scoring(**settings["scoring"])
    if scoring.fingerprint and scoring.score in SCORES:  # a user's own, saved before its name was built in
        scoring = replace(scoring, score=f"own_{scoring.score}")
    if not set(settings.get("arrays", ())) <= set(saved) or not (
        scoring.score in SCORES or scoring.fingerprint
    ):
        raise KeyError("a part is missing")
    named, automation = (settings.get(name, "") for name in ("within", "unit")), settings.get("automation")
    if automation:
        guards = tuple(Guard(**guard) for guard in automation.pop("guards", ()))
        automation = Automation(**automation, guards=guards)
    optional = {name: jnp.asarray(saved[name]) for name in OPTIONAL_ARRAYS if name in saved}
    return optional | {
        "measures": {name[8:]: jnp.asarray(saved[name]) for name in saved if name.startswith("measure_")},
        "groups": groups,
        "seed": jnp.asarray(saved["seed"]),
        "method": Method(scoring, settings["predictor"], settings["smoothed"], Target(**context), *named),
        "classes": titles or tuple(f"class {index}" for index in range(len(groups.of_class))),
        "columns": columns,
        "recipe": recipe and Recipe(**recipe),
        "head": Head(saved["head_weights"], saved["head_bias"]) if "head_weights" in saved else None,
        "tolerance": TOLERANCE if scoring.score in SCORES else _own_tolerance(np.asarray(keys.main)),
        "stream": settings.get("stream", "bits"),
        "strata": settings.get("strata", ()),
        "units": settings.get("units", 0),
        "automation": automation,
        # Format 2 has one reference for each example, or unit.
        "examples": settings.get("examples", len(optional.get("reference", keys.main[1:]))),
    }


def read(path: str | PathLike[str], score: Callable[..., Any] | None) -> dict[str, Any]:
    """The fields of a `Predictor`."""
    check_file(Path(path), 2**31)
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                settings = json.loads(archive["settings"].item(), object_pairs_hook=_frozen)
                check_version(path, settings["version"], FORMAT_VERSION)
                if archive.zip and archive.zip.testzip():
                    raise ValueError("a checksum is wrong")
                fields = _fields(dict(archive), settings)
        except InputError:
            raise
        except Exception as error:  # a flipped bit can raise nearly anything
            raise InputError(f"{path} is not a saved predictor, or is damaged.") from error
    if score is None:
        return fields
    scoring = fields["method"].scoring
    found = fingerprint(scoring.score, score, len(fields["classes"]))
    if not scoring.fingerprint or not np.allclose(found, scoring.fingerprint, 1e-4, 1e-6):
        raise InputError(f"{path} was calibrated with the score {scoring.score}, which is not the one given.")
    return fields | {"method": replace(fields["method"], scoring=replace(scoring, function=score))}
