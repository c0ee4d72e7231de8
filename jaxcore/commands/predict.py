"""Save a predictor with all that new inputs need, and answer for them."""

import json
import logging
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxcore.analysis.options import Options
from jaxcore.analysis.study import Study
from jaxcore.commands.messages import progress
from jaxcore.commands.printing import predictions_csv, predictions_text
from jaxcore.conformal.predictor import Predictor
from jaxcore.data.classes import numbered
from jaxcore.data.files import atomic_file, check_file
from jaxcore.data.source import Source
from jaxcore.data.tables.outputs import is_outputs_file, read_new_outputs
from jaxcore.errors import InputError
from jaxcore.recipe import Head, Recipe


class Saved(NamedTuple):
    fitted: Predictor
    titles: list[str]
    columns: list[int] | None = None
    recipe: Recipe | None = None
    head: Head | None = None
    epsilon: float = Options.epsilon
    never_empty: bool = False


def check_target(path: Path | None) -> None:
    """Files of logits end in .npz too, so only a predictor is replaced."""
    if path and path.exists() and path.stat().st_size:
        try:
            Predictor.load(path)
        except InputError as error:
            raise InputError(f"{error} It was left alone: choose another --save-predictor.") from error


def keep_predictor(study: Study, path: Path | None) -> None:
    """The leading method, in the format of `Predictor.save`, with the classes and the model beside it."""
    if not path:
        return
    dataset = study.dataset
    context = {
        "titles": dataset.classes.titles,
        "columns": dataset.columns,
        "recipe": dataset.recipe and dataset.recipe._asdict(),
        "epsilon": study.options.epsilon,
        "never_empty": study.options.never_empty,
    }
    head = {f"head_{name}": values for name, values in dataset.head._asdict().items()} if dataset.head else {}
    with atomic_file(path) as file:
        np.savez(file, context=json.dumps(context), **head, **study.methods[study.lead].fitted.to_arrays())
    logging.getLogger(__name__).info("Saved the predictor (%s) as %s", study.title(study.lead), path)


def load_predictor(path: Path) -> Saved:
    check_file(path, 2**31)
    fitted = Predictor.load(path)
    with np.load(path) as arrays:
        if "context" not in arrays:
            return Saved(fitted, numbered(len(fitted.group_sizes)).names)
        context = json.loads(arrays["context"].item())
        head = Head(arrays["head_weights"], arrays["head_bias"]) if "head_weights" in arrays else None
    return Saved(fitted, head=head, **context | {"recipe": context["recipe"] and Recipe(**context["recipe"])})


def predict(
    path: Path,
    inputs: tuple[Path, ...],
    source: Source,
    epsilon: Any,
    never_empty: bool | None,
    model: Any,
    form: str,
    as_json: bool,
) -> str:
    """For images, or for one file of outputs: each set, every p-value, credibility and confidence."""
    saved = load_predictor(path)
    epsilon = saved.epsilon if epsilon is None else epsilon
    never_empty = saved.never_empty if never_empty is None else never_empty
    fitted, shortfall = saved.fitted, saved.fitted.shortfall(epsilon)
    if any(map(is_outputs_file, inputs)):
        if len(inputs) > 1:
            raise InputError("Give one file of outputs, or any number of images and folders.")
        keys, logits = read_new_outputs(replace(source, path=inputs[0]), saved.titles)
        names = keys or [f"row {row}" for row in range(len(logits))]
    else:
        if saved.recipe is None:
            raise InputError(
                f"This predictor was calibrated on another model's outputs. Give those, not {inputs[0]}."
            )
        from jaxcore.model.new_images import run_new_images

        names, _, values = run_new_images(saved.recipe, list(inputs), model, source.skip_unreadable, progress)
        keys, logits = None, saved.head.logits(values) if saved.head else values
    if saved.columns and logits.shape[1] > saved.columns[-1]:
        logits = logits[:, saved.columns]
    if logits.shape[1] != len(saved.titles):
        raise InputError(
            f"{inputs[0]} has {logits.shape[1]:,} columns, but {path} has {len(saved.titles):,} classes."
        )
    # The shortfall is in the answer, and the kind of values is settled.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        sets = np.asarray(fitted.sets(logits, epsilon, never_empty=never_empty, names=keys))
        numerators = fitted.numerators(logits, names=keys)
    # In float64, so that 5/50 prints as 0.1.
    p_values = np.asarray(numerators, np.float64) / (np.asarray(fitted.group_sizes) + 1)
    predictions = []
    for name, row, p, members in zip(names, logits, p_values, sets, strict=True):
        order = np.lexsort([-row, -p])
        chosen = [
            {"class": int(y), "name": saved.titles[y], "p_value": float(p[y])} for y in order[members[order]]
        ]
        figures = {
            "credibility": float(p[order[0]]),
            "confidence": float(1 - p[order[1]]),
            "p_values": p.tolist(),
        }
        predictions.append({"name": name, "set": chosen, **figures})
    method = {"score": fitted.scoring.score, "predictor": fitted.predictor, "epsilon": float(epsilon)}
    answer: dict[str, Any] = {
        **method,
        "never_empty": never_empty,
        "warnings": [shortfall] if shortfall else [],
        "classes": saved.titles,
        "predictions": predictions,
    }
    for warning in answer["warnings"]:
        logging.getLogger(__name__).warning("%s", warning)
    if as_json or form == "json":
        return json.dumps(answer)
    return predictions_csv(answer) if form == "csv" else predictions_text(answer)
