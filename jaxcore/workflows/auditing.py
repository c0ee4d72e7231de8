"""Audit a model: its conformal sets, or the calibration of its probabilities."""

import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.analysis.comparison import Comparison, check_resplits, compare
from jaxcore.analysis.findings.kinds import findings_of_data
from jaxcore.analysis.fitting import calibration_report
from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import split_dataset
from jaxcore.analysis.study import Study
from jaxcore.analysis.summary import audit_date
from jaxcore.calibration.report import Report
from jaxcore.conformal import MARGINAL
from jaxcore.data.run import Run
from jaxcore.data.schema.further import check_roles
from jaxcore.data.sets.held import is_data_set
from jaxcore.errors import InputError
from jaxcore.files import atomic_file
from jaxcore.recipe import Recipe
from jaxcore.settings.calls import AuditSettings, CalibrateSettings, EvaluateSettings, ImagesSettings
from jaxcore.settings.keywords import takes
from jaxcore.sources.opening import open_run
from jaxcore.sources.photos import fill_store
from jaxcore.sources.rivals import Entry
from jaxcore.threads import quietly
from jaxcore.workflows.entries import entries_of
from jaxcore.workflows.request import Request
from jaxcore.workflows.unused import changed_flags, note_unused

log = logging.getLogger(__name__)


def audited(settings: EvaluateSettings, lead_only: bool = False) -> Study | Comparison:
    """`evaluate`. With `lead_only`, it leaves out the scores that a report as text would not show."""
    given: Any = settings.epsilon
    epsilons = list(given) if np.ndim(given) else None
    if epsilons == []:
        raise InputError("epsilon holds no error rate.")
    resplits = settings.resplits
    request = Request.of(settings.into(AuditSettings, **({"epsilon": epsilons[0]} if epsilons else {})))
    if resplits and request.options.saved:
        raise InputError("--load-predictor audits the predictor as it is, so --resplits does not apply.")
    check_resplits(resplits, settings.test is not None)
    audit_date(settings.date)
    options = replace(request.options, lead_only=lead_only)
    comparison = compare(request.runs(), options, epsilons or (), resplits, request.progress)
    are_named = isinstance(settings.logits, Mapping) and not is_data_set(settings.logits)
    if are_named or len(comparison.studies) > 1 or epsilons or resplits:
        return comparison
    return next(iter(comparison.studies.values()))[0]


@takes(EvaluateSettings)
def evaluate(settings: EvaluateSettings) -> Study | Comparison:
    """Audit conformal sets on labelled examples, as the `evaluate` command does.

    Returns:
        A `Study`; or a `Comparison`, for several models, a list of ε, or re-splits.
    """
    return audited(settings)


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
        if settings.out:
            folder = re.sub(r"[^\w-]+", "-", f"{number}-{name}")[:60] if len(runs) > 1 else ""
            for file, content in reports[name].figures().items():
                with atomic_file(Path(settings.out, folder, file)) as written:
                    written.write(content)
    return reports


def _only_entry(settings: ImagesSettings) -> Entry:
    """The one source and the one model of `run_images`."""
    entry, *others = entries_of(settings.into(AuditSettings, logits=settings.images, images=None))
    if others:
        raise InputError("run_images takes one source and one model.")
    return entry


def _note_unused_without_head(settings: ImagesSettings, recipe: Recipe | None) -> None:
    """Nothing is split here but the part that fits a head, so these settings serve only that."""
    if recipe and recipe.output != "features":
        flags = changed_flags(
            settings, "head_fraction", "head_inverse_penalty", "seed", "unit", "keep_copies"
        )
        note_unused(flags, "no head is fitted")


def store_logits(settings: ImagesSettings) -> None:
    """Fill `settings.store`, as the `logits` command does."""
    entry = _only_entry(settings)
    store = fill_store(entry.source, entry.model, entry.model.into(Options), settings.progress or quietly)
    if entry.source.roles:
        check_roles(store.load(), entry.source.roles)
    _note_unused_without_head(settings, store.recipes()[0])


@takes(ImagesSettings)
def run_images(settings: ImagesSettings) -> Run:
    """Run labelled images through a model, as the `logits` command does.

    Returns:
        A `Run` with `logits`, `labels`, `names` and `classes`, which `evaluate` and `build_site` take.
    """
    entry = _only_entry(settings)
    run = open_run(entry.source, entry.model, progress=settings.progress or quietly)
    check_roles(run, entry.source.roles)
    _note_unused_without_head(settings, run.recipe)
    return run
