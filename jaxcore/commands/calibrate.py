"""The `calibrate` command."""

import json
import logging
import re
from pathlib import Path

from jaxcore.analysis import advice, study
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import split_dataset
from jaxcore.commands.printing import calibration_table
from jaxcore.commands.rivals import Rivals, open_runs
from jaxcore.data.source import Source
from jaxcore.export.writing import write_file
from jaxcore.model.options import ModelOptions

log = logging.getLogger(__name__)


def calibrate(
    source: Source, model: ModelOptions, rivals: Rivals, options: Options, out: Path, as_json: bool
) -> str:
    runs = open_runs(rivals.entries(source, model), options)
    parts, several = split_dataset(next(iter(runs.values())), options), len(runs) > 1
    summaries, tables = [], []
    for number, (name, run) in enumerate(runs.items(), 1):
        heading = f"{name}: " * several
        for warning in advice.suspicious(run.logits, run.labels):
            log.warning("%s%s", heading, warning)
        report = study.calibrate(run, parts, options)
        folder = out / re.sub(r"[^\w-]+", "-", f"{number}-{name}")[:60] if several else out
        for file, content in report.figures().items():
            write_file(folder / file, [content])
        summaries.append({"model": name} | report.summary())
        tables.append(heading + calibration_table(report, len(parts.calibration), len(parts.test)))
    log.info("The figures are in %s", out)
    if as_json:
        return json.dumps(summaries[0] | ({"models": summaries} if several else {}), indent=1)
    return "\n\n".join(tables)
