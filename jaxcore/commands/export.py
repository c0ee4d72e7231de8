"""The `export` command, and the network of `--try-it`. ONNX is an extra, imported where it is used."""

import logging
import re
from pathlib import Path
from typing import Any

from jaxcore.analysis.options import Options
from jaxcore.commands.predict import load_predictor
from jaxcore.commands.rivals import named
from jaxcore.data.run import Run
from jaxcore.errors import InputError
from jaxcore.export.rule import check_folder, check_score, rule_of, write_rule

log = logging.getLogger(__name__)


def check_try_it(single_file: bool, options: Options, model: Any, precision: str) -> None:
    from jaxcore.model.to_onnx import check_model

    if single_file:
        raise InputError("--try-it adds a whole network to the site, so --out must be a folder.")
    for method in options.methods(1.0):
        check_score(method.scoring.score)
    name = str(named(model)[1])
    check_model(name, bool(re.search(r"^timm:|\.py:", name)), precision)


def try_it_network(run: Run, model: Any) -> bytes:
    from jaxcore.model.to_onnx import network_onnx

    log.info("Writing the network for the browser.")
    return network_onnx(run.recipe, run.head, run.columns, named(model)[1], half=True)


def export(path: Path, out: Path, onnx: bool, model: Any) -> str:
    fitted, network = load_predictor(path), None
    rule = rule_of(fitted, onnx)
    check_folder(out, onnx)
    if onnx:
        from jaxcore.model.to_onnx import network_onnx

        network = network_onnx(fitted.recipe, fitted.head, fitted.columns, model)
    if shortfall := fitted.shortfall(fitted.method.target.epsilon):
        log.warning("%s", shortfall)
    written = (f"  {file} ({file.stat().st_size / 1000:,.0f} kB)" for file in write_rule(rule, out, network))
    return "\n".join([f"Exported {fitted.method.title}, for {len(fitted.classes):,} classes:", *written])
