"""Saving a predictor, and the `predict` command."""

import json
import logging
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.analysis.predictions import photo_logits, predictions
from jaxcore.analysis.shift.batch import batch_summary
from jaxcore.analysis.study import Study
from jaxcore.columns import find_heading
from jaxcore.commands.messages import progress
from jaxcore.commands.printing import predictions_csv, predictions_text
from jaxcore.commands.shift_text import summary_text
from jaxcore.conformal import Predictor
from jaxcore.data.files import atomic_file, check_file
from jaxcore.data.source import Source
from jaxcore.data.tables.outputs import is_outputs_file, read_new_rows
from jaxcore.errors import InputError, TooFewExamples, first_few
from jaxcore.user_code import load_function

log = logging.getLogger(__name__)


def check_target(path: Path | None) -> None:
    """Files of logits end in .npz too, so only a predictor is replaced."""
    if path and path.exists() and path.stat().st_size:
        try:
            Predictor.load(path)
        except InputError as error:
            raise InputError(f"{error} It was left alone: choose another --save-predictor.") from error


def keep_predictor(study: Study, path: Path | None) -> None:
    if path:
        with atomic_file(path) as file:
            np.savez(file, **study.predictor().to_arrays())
        log.info("Saved the predictor (%s) as %s", study.title(study.lead), path)


def load_predictor(path: Path, score: str | None = None) -> Predictor:
    check_file(path, 2**31)
    return Predictor.load(path, load_function(score) if score else None)


def _groups(fitted: Predictor, path: Path, group: str | None, meta: dict[str, list[str]]) -> Any:
    """Each row's value of the column that the predictor was calibrated within."""
    within = fitted.method.within
    if group and not within:
        raise InputError(f"{path} was calibrated without --within, so --group does not apply.")
    if group or not within:
        return group or None
    if (heading := find_heading(meta, within)) is None:
        raise InputError(
            f"{path} was calibrated within each {within} ({first_few(fitted.strata, 5)}). "
            f"Give the inputs a column called {within}, or say which they are from with --group."
        )
    return meta[heading]


def predict(
    path: Path,
    inputs: tuple[Path, ...],
    source: Source,
    score: str | None,
    epsilon: float | None,
    never_empty: bool | None,
    delta: float | None,
    class_epsilon: list[Any],
    group: str | None,
    model: Any,
    form: str,
    as_json: bool,
) -> str:
    """For images, or for one file of outputs: each set, every p-value, credibility and confidence."""
    changes = {"epsilon": epsilon, "delta": delta, "class_epsilon": class_epsilon}
    fitted = load_predictor(path, score).aimed(
        never_empty, **{name: one for name, one in changes.items() if one}
    )
    target, meta = fitted.method.target, {}
    if not any(map(is_outputs_file, inputs)):
        names, keys, logits = photo_logits(fitted, list(inputs), model, source.skip_unreadable, progress)
        log.info("Read %s images, for %s classes.", f"{len(names):,}", f"{len(fitted.classes):,}")
    elif len(inputs) > 1:
        raise InputError("Give one file of outputs, or any number of images and folders.")
    else:
        rows, logits = read_new_rows(replace(source, path=inputs[0]), list(fitted.classes))
        names, keys, meta = rows.names, rows.names, dict(rows.meta)  # type: ignore[assignment]
    if logits.shape[1] != len(fitted.classes) and not (
        fitted.columns and logits.shape[1] > fitted.columns[-1]
    ):
        raise InputError(
            f"{inputs[0]} has {logits.shape[1]:,} columns, but {path} has {len(fitted.classes):,} classes."
        )
    groups = _groups(fitted, path, group, meta)
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = predictions(fitted, logits, names, keys, groups)
        summary = batch_summary(fitted, logits, [len(one["set"]) for one in found])
    # The kind of values is settled, so other warnings are moot.
    cautions = list(dict.fromkeys(str(one.message) for one in caught if one.category is TooFewExamples))
    for caution in cautions:
        log.warning("%s", caution)
    answer = {
        "score": fitted.scoring.score,
        "predictor": fitted.predictor,
        "epsilon": float(target.epsilon),
        "never_empty": target.never_empty,
        "delta": target.delta,
        "class_epsilon": {fitted.classes[y]: float(one) for y, one in target.class_epsilon},
        "warnings": cautions,
        "classes": fitted.classes,
        "predictions": found,
        "summary": summary,
    }
    if as_json or form != "text":
        # Standard output may go to a file that nobody reads.
        log.log(
            logging.WARNING if summary["exchangeability"]["differs"] else logging.INFO, summary_text(summary)
        )
    if as_json or form == "json":
        return json.dumps(answer)
    return (
        predictions_csv(answer) if form == "csv" else f"{predictions_text(answer)}\n\n{summary_text(summary)}"
    )
