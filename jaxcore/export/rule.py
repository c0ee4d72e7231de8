"""A predictor as `rule.json`, with the two readers that need no part of this package."""

import json
import logging
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.conformal import SCORES, Predictor
from jaxcore.conformal.keys import TOLERANCE
from jaxcore.errors import InputError
from jaxcore.export.conformal_rule import FORMAT, VERSION
from jaxcore.export.page import TEMPLATES
from jaxcore.files import atomic_file
from jaxcore.recipe import Recipe

log = logging.getLogger(__name__)
NETWORK_FILE = "model.onnx"


def check_score(score: str) -> None:
    if score not in SCORES:
        raise InputError(f"The score {score} is a Python function of your own, which a rule cannot hold.")


def preprocessing(recipe: Recipe) -> dict[str, Any]:
    """From an upright RGB picture to the exported network's input."""
    steps = {name: getattr(recipe, name) for name in ("resize", "interpolation", "centre")}
    return {"size": recipe.size, "resize_to": int(recipe.size / recipe.crop), **steps}


def _finite(log_odds: tuple[float, ...]) -> list[float]:
    """JSON has no infinity."""
    return np.clip(log_odds, -1e38, 1e38).tolist()


def rule_of(fitted: Predictor, with_network: bool = False) -> dict[str, Any]:
    """The fields that docs/formats.md describes, with arrays where the file has lists."""
    scoring, target, (keys, start, size, _) = fitted.scoring, fitted.method.target, fitted.groups
    check_score(scoring.score)
    model, rows = None, len(fitted.strata) or 1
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
    }


def _listed(array: np.ndarray) -> list[Any]:
    if array.dtype.kind != "f":
        return array.tolist()
    # Nine digits tell any two float32 values apart. JSON has no infinity.
    return [None if key == np.inf else float(f"{key:.9g}") for key in array.tolist()]


def rule_text(rule: dict[str, Any]) -> str:
    """A field to a line, so that the settings can be read at the top."""
    lines = (
        f' "{name}": {json.dumps(value, default=_listed, allow_nan=False)}' for name, value in rule.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def check_folder(out: Path, with_network: bool) -> None:
    """Only an earlier export's files are replaced."""
    if out.is_file():
        raise InputError(f"{out} is a file. --out names a folder.")
    try:
        earlier = json.loads((out / "rule.json").read_bytes())
        ours = ["rule.json", earlier["model"] and NETWORK_FILE] if earlier["format"] == FORMAT else []
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        ours = []
    for name in ["rule.json", NETWORK_FILE][: 1 + with_network]:
        if name not in ours and (out / name).exists():
            raise InputError(
                f"{out / name} exists, and is no part of an exported rule. Choose another --out."
            )


def write_rule(rule: dict[str, Any], out: Path, network: bytes | None) -> list[Path]:
    contents = {
        **({NETWORK_FILE: network} if network else {}),
        "conformal_rule.py": (files("jaxcore.export") / "conformal_rule.py").read_bytes(),
        "conformal-rule.js": (TEMPLATES / "scripts" / "conformal-rule.js").read_bytes(),
        "rule.json": rule_text(rule).encode(),
    }
    for name, content in contents.items():
        with atomic_file(out / name) as file:
            file.write(content)
    return [out / name for name in reversed(contents)]


def export_rule(fitted: Predictor, out: Path, onnx: bool, model: Any) -> list[Path]:
    """What `Predictor.export` does."""
    rule, network = rule_of(fitted, onnx), None
    check_folder(out, onnx)
    if onnx:
        from jaxcore.model.to_onnx import network_onnx  # ONNX is an extra

        network = network_onnx(fitted.recipe, fitted.head, fitted.columns, model)
    if shortfall := fitted.shortfall(fitted.method.target.epsilon):
        log.warning("%s", shortfall)
    return write_rule(rule, out, network)
