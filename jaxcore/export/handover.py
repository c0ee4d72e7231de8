"""An exported folder: the rule, its two readers that need no part of this package, and any network."""

import json
import logging
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path
from typing import Any

from jaxcore.conformal import Predictor
from jaxcore.errors import InputError
from jaxcore.export.conformal_rule import FORMAT
from jaxcore.export.folders import replace_folder
from jaxcore.export.page import TEMPLATES
from jaxcore.export.rule import NETWORK_FILE, rule_of, rule_text
from jaxcore.files import atomic_file

log = logging.getLogger(__name__)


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
    if Path.cwd().is_relative_to(out.resolve()):
        # The working directory must stay where it is, so its files are replaced once all are on disk.
        with ExitStack() as stack:
            for name, content in contents.items():
                (file := stack.enter_context(atomic_file(out / name))).write(content)
                file.flush()
    else:
        replace_folder(out, contents.items(), lambda old: {old / name for name in contents}.__contains__)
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
