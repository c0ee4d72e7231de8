"""Audit a model: its conformal sets, or the calibration of its probabilities."""

import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.analysis.comparison import Comparison, check_resplits, compare
from jaxcore.analysis.findings.checks import of_run
from jaxcore.analysis.fitting import calibration_report
from jaxcore.analysis.parts import split_dataset
from jaxcore.analysis.study import Study
from jaxcore.analysis.summary import audit_date
from jaxcore.calibration.report import Report
from jaxcore.conformal import MARGINAL
from jaxcore.data.run import Run
from jaxcore.errors import InputError
from jaxcore.files import atomic_file
from jaxcore.model.options import DEFAULT_MODEL
from jaxcore.sources.opening import open_run
from jaxcore.threads import quietly
from jaxcore.workflows.keywords import FURTHER, METHODS, MODEL, READING, SITE, changed, takes
from jaxcore.workflows.request import Request, entries_of

log = logging.getLogger(__name__)


@takes(METHODS, READING, MODEL, FURTHER, SITE)
def evaluate(
    logits: Any, labels: Any = None, *, resplits: int | None = None, **keywords: Any
) -> Study | Comparison:
    """Audit conformal sets on labelled examples, as the `evaluate` command does.

    Args:
        logits: A folder of images, a store, a file of outputs, a `Run`, or an (n, k) array of logits or
            probabilities. For several models, a dictionary of those by name, or a list of paths.
        labels: The true classes, where the source does not hold them: an array, or a file.
        resplits: Give the mean and deviation of every figure over this many splits.

    Returns:
        A `Study`; or a `Comparison`, for several models, a list of ε, or re-splits.
    """
    epsilons = list(keywords["epsilon"]) if np.ndim(keywords.get("epsilon", 0)) else None
    if epsilons == []:
        raise InputError("epsilon holds no error rate.")
    for name in changed(keywords, SITE):
        log.warning("%s has no effect here, as it is for a site.", name)
    keywords |= {"labels": labels} | ({"epsilon": epsilons[0]} if epsilons else {})
    request = Request.of(logits, keywords)
    if resplits and request.saved:
        raise InputError("--load-predictor audits the predictor as it is, so --resplits does not apply.")
    check_resplits(resplits, "test" in keywords)
    audit_date(request.options.date)
    found = compare(
        request.runs(), request.options, epsilons or (), resplits, request.progress, request.saved
    )
    alone = (
        not isinstance(logits, Mapping) and len(found.studies) == 1 and epsilons is None and resplits is None
    )
    return next(iter(found.studies.values()))[0] if alone else found


@takes(READING, MODEL, ["test_fraction", "num_bins", "names", "trained_on", "corrections", "progress"])
def calibrate(
    logits: Any, labels: Any = None, out: str | PathLike[str] | None = None, **keywords: Any
) -> dict[str, Report]:
    """Measure ECE, MCE and NLL before and after temperature scaling, as the `calibrate` command does.

    Args:
        logits: Any source that `evaluate` takes, or several.
        labels: The true classes, where the source does not hold them.
        out: A folder to save the diagrams in. Several models each get a folder within it.

    Returns:
        A report for each model by name, with the `fit`, the figures `before` and `after`, and a `summary()`.
    """
    request, reports = Request.of(logits, {"unit": "none"} | keywords | {"labels": labels}), {}
    options = replace(request.options, predictors=[MARGINAL.name])  # so that small classes get no warning
    runs = replace(request, options=options).runs()
    for number, (name, run) in enumerate(runs.items(), 1):
        for finding in of_run(replace(run, notes=()), options):
            log.warning("%s%s %s", f"{name}: " if len(runs) > 1 else "", finding.text, finding.remedy)
        reports[name] = calibration_report(run, split_dataset(run, options), options)
        folder = re.sub(r"[^\w-]+", "-", f"{number}-{name}")[:60] if len(runs) > 1 else ""
        for file, content in reports[name].figures().items() if out else ():
            with atomic_file(Path(out or "", folder, file)) as written:
                written.write(content)
    return reports


@takes([name for name in READING if name not in ("images", "outputs")], MODEL, ["progress"])
def run_images(images: str | PathLike[str], model: Any = DEFAULT_MODEL, **keywords: Any) -> Run:
    """Run labelled images through a model, as the `logits` command does.

    Args:
        images: A folder or an archive, with a subfolder for each class unless `labels` is given.
        model: An ONNX file, "timm:NAME", a ResNet50's folder or name, a PyTorch module, or a function from
            uint8 pixels of shape (n, size, size, 3) to logits.

    Returns:
        A `Run` with `logits`, `labels`, `names` and `classes`, which `evaluate` and `build_site` take.
    """
    entry, *others = entries_of(images, keywords | {"model": model})
    if others:
        raise InputError("run_images takes one source and one model.")
    return open_run(entry.source, entry.model, progress=keywords.get("progress", quietly))
