"""Audit a model: its conformal sets, or the calibration of its probabilities."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from jaxcore.analysis.comparison import Comparison, check_resplits, compare
from jaxcore.analysis.findings.kinds import findings_of_data
from jaxcore.analysis.fitting import calibration_report
from jaxcore.analysis.parts import split_dataset
from jaxcore.analysis.study import Study
from jaxcore.analysis.summary import audit_date
from jaxcore.calibration.report import Report
from jaxcore.conformal import MARGINAL
from jaxcore.data.run import Run
from jaxcore.errors import InputError
from jaxcore.files import atomic_file
from jaxcore.settings.calls import AuditSettings, CalibrateSettings, EvaluateSettings, ImagesSettings
from jaxcore.settings.keywords import takes
from jaxcore.sources.opening import open_run
from jaxcore.sources.rivals import Entry
from jaxcore.threads import quietly
from jaxcore.workflows.entries import entries_of
from jaxcore.workflows.request import Request

log = logging.getLogger(__name__)


@takes(EvaluateSettings)
def evaluate(settings: EvaluateSettings) -> Study | Comparison:
    """Audit conformal sets on labelled examples, as the `evaluate` command does.

    Returns:
        A `Study`; or a `Comparison`, for several models, a list of ε, or re-splits.
    """
    epsilons = list(settings.epsilon) if np.ndim(settings.epsilon) else None
    if epsilons == []:
        raise InputError("epsilon holds no error rate.")
    resplits = settings.resplits
    request = Request.of(settings.into(AuditSettings, **({"epsilon": epsilons[0]} if epsilons else {})))
    if resplits and request.options.saved:
        raise InputError("--load-predictor audits the predictor as it is, so --resplits does not apply.")
    check_resplits(resplits, settings.test is not None)
    audit_date(settings.date)
    found = compare(request.runs(), request.options, epsilons or (), resplits, request.progress)
    if isinstance(settings.logits, Mapping) or len(found.studies) > 1 or epsilons or resplits:
        return found
    return next(iter(found.studies.values()))[0]


@takes(CalibrateSettings)
def calibrate(settings: CalibrateSettings) -> dict[str, Report]:
    """Measure ECE, MCE and NLL before and after temperature scaling, as the `calibrate` command does.

    Returns:
        A report for each model by name, with the `fit`, the figures `before` and `after`, and a `summary()`.
    """
    # The marginal predictor, so that small classes get no warning.
    request = Request.of(settings.into(AuditSettings, predictors=[MARGINAL.name]))
    runs = request.runs()
    reports = {}
    for number, (name, run) in enumerate(runs.items(), 1):
        for finding in findings_of_data(run):
            log.warning("%s%s", f"{name}: " if len(runs) > 1 else "", finding.told())
        reports[name] = calibration_report(run, split_dataset(run, request.options), request.options)
        folder = re.sub(r"[^\w-]+", "-", f"{number}-{name}")[:60] if len(runs) > 1 else ""
        for file, content in reports[name].figures().items() if settings.out else ():
            with atomic_file(Path(settings.out, folder, file)) as written:
                written.write(content)
    return reports


def entry_of(settings: ImagesSettings) -> Entry:
    """The one source and the one model of `run_images`."""
    entry, *others = entries_of(settings.into(AuditSettings, logits=settings.images, images=None))
    if others:
        raise InputError("run_images takes one source and one model.")
    return entry


@takes(ImagesSettings)
def run_images(settings: ImagesSettings) -> Run:
    """Run labelled images through a model, as the `logits` command does.

    Returns:
        A `Run` with `logits`, `labels`, `names` and `classes`, which `evaluate` and `build_site` take.
    """
    entry = entry_of(settings)
    return open_run(entry.source, entry.model, progress=settings.progress or quietly)
