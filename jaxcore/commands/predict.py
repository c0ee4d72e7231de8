"""Save a predictor with all that new inputs need, and answer for them."""

import json
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float32

from jaxcore.analysis.options import Options
from jaxcore.analysis.study import Study
from jaxcore.conformal.predictor import Predictor
from jaxcore.data.classes import numbered
from jaxcore.data.dataset import Head, Recipe
from jaxcore.data.files import atomic_file, check_file
from jaxcore.data.outputs import as_logits, is_outputs_file, read_outputs
from jaxcore.data.sources import ImageFile, find_images, is_image_name
from jaxcore.data.threads import Progress, quietly
from jaxcore.errors import InputError


class Saved(NamedTuple):
    fitted: Predictor
    titles: list[str]
    columns: list[int] | None = None
    recipe: Recipe | None = None
    head: Head | None = None
    epsilon: float = Options.epsilon
    never_empty: bool = False


def check_target(path: Path) -> None:
    """Files of logits end in .npz too, so only a predictor is replaced."""
    if path.exists() and path.stat().st_size:
        try:
            Predictor.load(path)
        except InputError as error:
            raise InputError(f"{error} It was left alone: choose another --save-predictor.") from error


def save_predictor(study: Study, path: Path) -> None:
    """The leading method, in the format of `Predictor.save`, with the classes and the model beside it."""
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


def load_predictor(path: Path) -> Saved:
    check_file(path, 2**31)
    fitted = Predictor.load(path)
    with np.load(path) as arrays:
        if "context" not in arrays:
            return Saved(fitted, numbered(len(fitted.group_sizes)).names)
        context = json.loads(arrays["context"].item())
        head = Head(arrays["head_weights"], arrays["head_bias"]) if "head_weights" in arrays else None
    return Saved(fitted, head=head, **context | {"recipe": context["recipe"] and Recipe(**context["recipe"])})


def _from_images(
    saved: Saved, paths: list[Path], model: str | None, skip: bool, progress: Progress
) -> tuple[list[str], Float32[np.ndarray, "n k"]]:
    if saved.recipe is None:
        raise InputError(
            f"This predictor was calibrated on another model's outputs. Give those, not {paths[0]}."
        )
    images: dict[str, ImageFile] = {}
    for path in paths:
        if is_image_name(path.name) and not path.is_dir():
            images[str(path)] = ImageFile(str(path))
        else:
            images |= {str(path / name): image for name, image in find_images(path).items()}
    from jaxcore.model.extract import run_model, unreadable_policy  # Flax and Orbax take seconds to import
    from jaxcore.model.weights import load_weights

    weights, names = load_weights(model or saved.recipe.model), list(images)
    if weights.digest != saved.recipe.weights:
        raise InputError(
            f"The predictor was calibrated with other weights than {weights.name}. Give those with --model."
        )
    results = list(
        run_model(weights, saved.recipe, list(images.values()), unreadable_policy(skip), progress=progress)
    )
    if not results:
        raise InputError("None of the images can be read.")
    values = np.stack([row for _, _, row in results])
    return [names[place] for place, _, _ in results], saved.head.logits(values) if saved.head else values


def _from_outputs(saved: Saved, path: Path, kind: str) -> tuple[list[str] | None, Float32[np.ndarray, "n k"]]:
    outputs = read_outputs(path)
    logits, given = as_logits(outputs, path, kind), outputs.class_names
    if given and given != saved.titles and sorted(given) == sorted(saved.titles):
        logits = logits[:, [given.index(title) for title in saved.titles]]
    return outputs.names, logits


def predict(
    path: Path,
    inputs: list[Path],
    epsilon: Any = None,
    never_empty: bool | None = None,
    kind: str = "auto",
    model: str | None = None,
    skip_unreadable: bool = False,
    progress: Progress = quietly,
) -> dict[str, Any]:
    """For images, or for one file of outputs: each set, every p-value, credibility and confidence."""
    saved = load_predictor(path)
    epsilon = saved.epsilon if epsilon is None else epsilon
    never_empty = saved.never_empty if never_empty is None else never_empty
    fitted, shortfall = saved.fitted, saved.fitted.shortfall(epsilon)
    if any(map(is_outputs_file, inputs)):
        if len(inputs) > 1:
            raise InputError("Give one file of outputs, or any number of images and folders.")
        keys, logits = _from_outputs(saved, inputs[0], kind)
        names = keys or [f"row {row}" for row in range(len(logits))]
    else:
        # The same picture gets the same set, whatever it is called.
        keys, (names, logits) = None, _from_images(saved, inputs, model, skip_unreadable, progress)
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
    return {
        **method,
        "never_empty": never_empty,
        "warnings": [shortfall] if shortfall else [],
        "classes": saved.titles,
        "predictions": predictions,
    }
