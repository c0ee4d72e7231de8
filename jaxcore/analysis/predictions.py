"""What a predictor answers for new photos or logits."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxcore.analysis.parts import told_apart
from jaxcore.conformal import Predictor, credibility_and_confidence, either, top_log_odds
from jaxcore.display import Table
from jaxcore.errors import InputError
from jaxcore.threads import Progress, quietly


def no_model_for(path: Path) -> InputError:
    return InputError(
        f"This predictor was calibrated on a file of outputs, so it has no model to run on {path}. "
        "Run your model on the images, and give a file of its outputs."
    )


def photo_logits(
    fitted: Predictor, paths: list[Path], model: Any = None, skip: bool = False, progress: Progress = quietly
) -> tuple[list[str], list[str], Float[np.ndarray, "n k"]]:
    """Each readable photo's name, what keys its draws, and its logits."""
    if fitted.recipe is None:
        raise no_model_for(paths[0])
    from jaxcore.model.new_images import run_new_images  # only photos need it

    names, digests, values = run_new_images(fitted.recipe, paths, model, skip, progress)
    return names, told_apart(digests), fitted.head.logits(values) if fitted.head else values


def predictions(fitted: Predictor, logits: Any, names: Any, keys: Any, groups: Any = None) -> Table:
    """A row for each example, with its set from the largest p-value down. `keys` decide the draws."""
    logits = np.asarray(fitted.own_columns(logits))
    sets, strata = (
        np.asarray(fitted.sets(logits, names=keys, groups=groups)),
        fitted.strata_of(groups, len(logits)),
    )
    # In float64, so that 5/50 prints as 0.1.
    numerators = np.asarray(fitted.numerators(logits, names=keys, groups=groups), np.float64)
    p_values = numerators / (np.asarray(fitted.groups.of_rows(strata).size) + 1)
    rule = fitted.automation
    extra = (
        {
            "accepted": rule.accepts_at(top_log_odds(logits), strata),
            "top": np.take(fitted.classes, logits.argmax(axis=1)),
        }
        if rule
        else {}
    )

    def chosen(row: int) -> list[dict[str, Any]]:
        members = sorted(
            np.flatnonzero(sets[row]).tolist(), key=lambda y: (-p_values[row, y], -logits[row, y])
        )
        return [{"class": y, "name": fitted.classes[y], "p_value": float(p_values[row, y])} for y in members]

    rows, (credibility, confidence) = range(len(logits)), credibility_and_confidence(p_values)
    names = [f"row {row}" for row in rows] if names is None else names
    return Table.of(
        name=names,
        set=map(chosen, rows),
        credibility=credibility,
        confidence=confidence,
        **extra,
        p_values=p_values,
    )


def predict(
    fitted: Predictor,
    photos: Any,
    epsilon: Any = ...,
    *,
    alpha: Any = ...,
    never_empty: bool | None = None,
    model: Any = None,
    groups: Any = None,
    **target: Any,
) -> Table:
    """From photos, or folders of them, to each one's set, credibility, confidence and p-values."""
    paths = list(map(Path, [photos] if isinstance(photos, str | PathLike) else photos))
    names, keys, logits = photo_logits(fitted, paths, model)
    fitted = fitted.aimed(never_empty, epsilon=either(epsilon, alpha, fitted.method.target.epsilon), **target)
    return predictions(fitted, logits, names, keys, groups)
