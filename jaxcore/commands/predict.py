"""Saving a predictor, and the `predict` command."""

import json
import logging
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.analysis.predictions import photo_logits, predictions
from jaxcore.analysis.study import Study
from jaxcore.commands.messages import progress
from jaxcore.commands.printing import predictions_csv, predictions_text
from jaxcore.conformal import Predictor
from jaxcore.data.files import atomic_file, check_file
from jaxcore.data.source import Source
from jaxcore.data.tables.outputs import is_outputs_file, read_new_outputs
from jaxcore.errors import InputError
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


def predict(
    path: Path,
    inputs: tuple[Path, ...],
    source: Source,
    score: str | None,
    epsilon: float | None,
    never_empty: bool | None,
    model: Any,
    form: str,
    as_json: bool,
) -> str:
    """For images, or for one file of outputs: each set, every p-value, credibility and confidence."""
    fitted = load_predictor(path, score)
    target = fitted.method.target
    epsilon = target.epsilon if epsilon is None else epsilon
    never_empty = target.never_empty if never_empty is None else never_empty
    if not any(map(is_outputs_file, inputs)):
        names, keys, logits = photo_logits(fitted, list(inputs), model, source.skip_unreadable, progress)
        log.info("Read %s images, for %s classes.", f"{len(names):,}", f"{len(fitted.classes):,}")
    elif len(inputs) > 1:
        raise InputError("Give one file of outputs, or any number of images and folders.")
    else:
        names, logits = read_new_outputs(replace(source, path=inputs[0]), list(fitted.classes))  # type: ignore[assignment]
        keys = names
    if logits.shape[1] != len(fitted.classes) and not (
        fitted.columns and logits.shape[1] > fitted.columns[-1]
    ):
        raise InputError(
            f"{inputs[0]} has {logits.shape[1]:,} columns, but {path} has {len(fitted.classes):,} classes."
        )
    if shortfall := fitted.shortfall(epsilon):
        log.warning("%s", shortfall)
    # The shortfall is in the answer, and the kind of values is settled.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        rows = predictions(fitted, logits, names, keys, epsilon, never_empty)
    answer = {
        "score": fitted.scoring.score,
        "predictor": fitted.predictor,
        "epsilon": float(epsilon),
        "never_empty": never_empty,
        "warnings": [shortfall] if shortfall else [],
        "classes": fitted.classes,
        "predictions": rows,
    }
    if as_json or form == "json":
        return json.dumps(answer)
    return predictions_csv(answer) if form == "csv" else predictions_text(answer)
