"""A predictor as `rule.json`."""

import json
import logging
from typing import Any

import numpy as np

from jaxcore.conformal import SCORES, Automation, Predictor, Scoring, Target
from jaxcore.conformal.guards import LARGER_SETS
from jaxcore.conformal.keys import TOLERANCE
from jaxcore.errors import InputError
from jaxcore.export.conformal_rule import FORMAT, VERSION, checksum
from jaxcore.recipe import Recipe

log = logging.getLogger(__name__)

NETWORK_FILE = "model.onnx"


def check_score(score: str) -> None:
    if score not in SCORES:
        raise InputError(f"The score {score} is a Python function of your own, which a rule cannot hold.")


def preprocessing(recipe: Recipe) -> dict[str, Any]:
    """The steps from an upright RGB picture to the exported network's input, for JSON."""
    steps = {name: getattr(recipe, name) for name in ("resize", "interpolation", "centre")}
    return {"size": recipe.size, "resize_to": int(recipe.size / recipe.crop), **steps}


def _finite(thresholds: Any) -> list[Any]:
    """Thresholds with ±10³⁸ for infinity, which JSON lacks."""
    return np.clip(thresholds, -1e38, 1e38).tolist()


def _score(scoring: Scoring) -> dict[str, Any]:
    check_score(scoring.score)
    return {
        "name": scoring.score,
        "randomized": scoring.uses_u,
        **{name: getattr(scoring, name) for name in ("lam", "k_reg", "temperature")},
        **({"log_prior": scoring.log_prior} if scoring.prior else {}),
    }


def _automation(rule: Automation, target: Target) -> dict[str, Any]:
    """The rule as `predict` applies it beside the sets of `target`."""
    log_odds = rule.log_odds
    if not rule.suits(target):
        log.warning("%s, so the exported rule accepts nothing.", LARGER_SETS)
        log_odds = (np.inf,) * len(log_odds)
    guards = rule.set_guards
    return {
        "max_error": rule.max_error,
        "delta": rule.delta,
        "log_odds": _finite(log_odds),
        "guards": [{"label": one.label, "log_odds": _finite(one.log_odds)} for one in rule.guards],
        "set_guards": guards
        and {
            "score": _score(guards.scoring),
            "out_above": _finite(guards.out_above),
            "in_below": guards.in_below and _finite(guards.in_below),
        },
    }


def rule_of(fitted: Predictor, with_network: bool = False) -> dict[str, Any]:
    """The fields that docs/formats.md describes, with arrays where the file has lists."""
    score = _score(fitted.scoring)
    target = fitted.method.target
    keys, start, size, _ = fitted.groups
    rows = len(fitted.strata) or 1
    model = None
    if with_network and (recipe := fitted.recipe):
        model = {"name": recipe.model, "file": NETWORK_FILE, "input": "pixels", "output": "logits"}
        model |= preprocessing(recipe)
    return {
        "format": FORMAT,
        "version": VERSION,
        "classes": fitted.classes,
        "columns": fitted.columns,
        "model": model,
        "score": score,
        "predictor": fitted.predictor,
        "smoothed": fitted.smoothed,
        "tolerance": TOLERANCE,
        "target": {
            "epsilon": str(target.epsilon),
            "class_epsilon": [(label, str(epsilon)) for label, epsilon in target.class_epsilon],
            "delta": target.delta,
            "never_empty": target.never_empty,
        },
        "automation": fitted.automation and _automation(fitted.automation, target),
        "groups": fitted.strata or None,
        # With groups, the last row is for a value that calibration never saw.
        "start": np.atleast_2d(start)[:rows],
        "size": np.atleast_2d(size)[:rows],
        # The last key is a spare.
        "keys": np.asarray(keys.main)[:-1],
        "tiebreaks": None if keys.tiebreak is None else np.asarray(keys.tiebreak)[:-1],
        **({} if fitted.key_labels is None else {"key_labels": np.asarray(fitted.key_labels)}),
    }


def _listed(array: np.ndarray) -> list[Any]:
    if array.dtype.kind != "f":
        return array.tolist()
    # Nine digits tell any two float32 values apart. JSON has no infinity.
    return [None if key == np.inf else float(f"{key:.9g}") for key in array.tolist()]


def rule_text(rule: dict[str, Any]) -> str:
    """The rule as JSON with its checksum. Each field has a line, so the settings can be read at the top."""
    plain = json.loads(json.dumps(rule, default=_listed, allow_nan=False))
    lines = (f' "{name}": {json.dumps(one)}' for name, one in (plain | {"checksum": checksum(plain)}).items())
    return "{\n" + ",\n".join(lines) + "\n}\n"
