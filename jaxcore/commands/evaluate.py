"""The `evaluate` and `calibrate` commands."""

import json
import logging
from pathlib import Path

from jaxcore.analysis import advice, study
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import split_dataset
from jaxcore.commands.inputs import open_run
from jaxcore.commands.predict import check_target, keep_predictor
from jaxcore.commands.printing import audit_table, calibration_table
from jaxcore.conformal import exact
from jaxcore.data.source import Source
from jaxcore.export.writing import write_file
from jaxcore.model.options import ModelOptions

log = logging.getLogger(__name__)


def evaluate(
    source: Source, model: ModelOptions, options: Options, save_predictor: Path | None, as_json: bool
) -> str:
    check_target(save_predictor)
    run = open_run(source, model, options)
    found = study.run_study(run, split_dataset(run, options), options, [exact(options.epsilon)])
    keep_predictor(found, save_predictor)
    return json.dumps(found.summary([0]), indent=1) if as_json else audit_table(found)


def calibrate(source: Source, model: ModelOptions, options: Options, out: Path, as_json: bool) -> str:
    run = open_run(source, model, options)
    for warning in advice.suspicious(run.logits, run.labels):
        log.warning("%s", warning)
    parts = split_dataset(run, options)
    report = study.calibrate(run, parts, options)
    for name, content in report.figures().items():
        write_file(out / name, [content])
    log.info("The figures are in %s", out)
    if as_json:
        return json.dumps(report.summary(), indent=1)
    return calibration_table(report, len(parts.calibration), len(parts.test))
