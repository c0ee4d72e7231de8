"""A predictor as `rule.json`."""

import json
from typing import Any

import numpy as np

from jaxcore.conformal import SCORES, Predictor
from jaxcore.conformal.keys import TOLERANCE
from jaxcore.errors import InputError
from jaxcore.export.conformal_rule import FORMAT, VERSION, checksum
from jaxcore.recipe import Recipe

NETWORK_FILE = "model.onnx"


def check_score(score: str) -> None:
    if score not in SCORES:
        raise InputError(f"The score {score} is a Python function of your own, which a rule cannot hold.")


def preprocessing(recipe: Recipe) -> dict[str, Any]:
    """The steps from an upright RGB picture to the exported network's input, for JSON."""
    steps = {name: getattr(recipe, name) for name in ("resize", "interpolation", "centre")}
    return {"size": recipe.size, "resize_to": int(recipe.size / recipe.crop), **steps}


def _finite(log_odds: tuple[float, ...]) -> list[float]:
    """Thresholds with ±10³⁸ for infinity, which JSON lacks."""
    return np.clip(log_odds, -1e38, 1e38).tolist()


def rule_of(fitted: Predictor, with_network: bool = False) -> dict[str, Any]:
    """The fields that docs/formats.md describes, with arrays where the file has lists."""
    scoring = fitted.scoring
    check_score(scoring.score)
    target = fitted.method.target
    keys, start, size, _ = fitted.groups
    rows = len(fitted.strata) or 1
    model = None
    if with_network and (recipe := fitted.recipe):
        model = {"name": recipe.model, "file": NETWORK_FILE, "input": "pixels", "output": "logits"}
        model |= preprocessing(recipe)
    automation = fitted.automation and {
        "max_error": fitted.automation.max_error,
        "delta": fitted.automation.delta,
        "log_odds": _finite(fitted.automation.log_odds),
        "guards": [
            {"label": one.label, "log_odds": _finite(one.log_odds)} for one in fitted.automation.guards
        ],
    }
    return {
        "format": FORMAT,
        "version": VERSION,
        "classes": fitted.classes,
        "columns": fitted.columns,
        "model": model,
        "score": {
            "name": scoring.score,
            "randomized": scoring.uses_u,
            **{name: getattr(scoring, name) for name in ("lam", "k_reg", "temperature")},
            **({"log_prior": scoring.log_prior} if scoring.prior else {}),
        },
        "predictor": fitted.predictor,
        "smoothed": fitted.smoothed,
        "tolerance": TOLERANCE,
        "target": {
            "epsilon": str(target.epsilon),
            "class_epsilon": [(label, str(epsilon)) for label, epsilon in target.class_epsilon],
            "delta": target.delta,
            "never_empty": target.never_empty,
        },
        "automation": automation,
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
