"""What a predictor answers for new photos or logits."""

import logging
import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.columns import find_heading
from jaxcore.conformal import Predictor, Sureness, one_of
from jaxcore.data.run import Run
from jaxcore.data.tables.outputs import is_outputs_file
from jaxcore.display import Table
from jaxcore.errors import InputError, TooFewExamples, first_few
from jaxcore.shift.exchangeability import batch_result
from jaxcore.sources.classifier import Classifier
from jaxcore.sources.opening import open_run
from jaxcore.threads import quietly
from jaxcore.workflows.answers import Answers
from jaxcore.workflows.keywords import scorings_of, takes
from jaxcore.workflows.request import is_path, source_of

log = logging.getLogger(__name__)
NEW_INPUTS = (
    "outputs",
    "kind",
    "label_column",
    "name_column",
    "encoding",
    "skip_unreadable",
    "names",
    "progress",
)


class Predictions(Table):
    """A row for each example. `about` has the method, any warnings, and a summary with the test for shift."""

    about: dict[str, Any]


def loaded(given: Predictor | str | PathLike[str], score: Any = None) -> Predictor:
    if isinstance(given, Predictor):
        return given
    return Predictor.load(given, scorings_of(score)[0].function if score else None)


def _batch(given: Any, like: Classifier, keywords: dict[str, Any]) -> Run:
    first, *more = (
        given if isinstance(given, list | tuple) and given and all(map(is_path, given)) else [given]
    )
    if more and any(is_outputs_file(Path(path)) for path in (first, *more)):
        raise InputError("Give one file of outputs, or any number of images and folders.")
    source = replace(source_of(first, keywords), more=tuple(map(Path, more)))
    return open_run(source, like=like, labelled=False, progress=keywords.get("progress", quietly))


def _groups(fitted: Predictor, groups: Any, run: Run) -> Any:
    """Each row's value of the column that the predictor was calibrated within."""
    within = fitted.method.within
    if groups is not None and not within:
        raise InputError("This predictor was calibrated without --within, so --group does not apply.")
    if groups is not None or not within:
        return groups
    if (heading := find_heading(run.meta, within)) is None:
        raise InputError(
            f"This predictor was calibrated within each {within} ({first_few(fitted.strata, 5)}). "
            f"Give the inputs a column called {within}, or say which they are from with --group."
        )
    return run.meta[heading]


def _automated(fitted: Predictor, saved: Predictor, run: Run, strata: Any) -> dict[str, Any]:
    """Which top labels are accepted. A rule cannot keep a class's ε that it was not calibrated for."""
    if not (rule := fitted.automation):
        return {}
    accepted = rule.accepts_at(Sureness.of(run.logits, (guard.label for guard in rule.guards)), strata)
    if unguarded := rule.unguarded(fitted.method.target):
        new = fitted.method.target.class_epsilon != saved.method.target.class_epsilon
        effect = "every example goes for review" if new else "it may be accepted as another class more often"
        names = first_few([fitted.classes[y] for y in unguarded], 3)
        text = (
            f"The rule for automation does not keep the ε of {names}, so {effect}. "
            "Calibrate again with that ε."
        )
        warnings.warn(text, TooFewExamples, stacklevel=3)
        accepted &= not new
    return {"accepted": accepted, "top": np.take(fitted.classes, run.guesses)}


@takes(NEW_INPUTS)
def predict(
    fitted: Predictor | str | PathLike[str],
    photos: Any,
    epsilon: Any = ...,
    *,
    alpha: Any = ...,
    never_empty: bool | None = None,
    delta: Any = ...,
    class_epsilon: Any = ...,
    groups: Any = None,
    model: Any = None,
    score: Any = None,
    lazy: bool = False,
    **keywords: Any,
) -> Predictions | Answers:
    """Give the sets of new examples, as the `predict` command does.

    Args:
        fitted: A predictor, or its file.
        photos: An image or a folder, or a list of them; or a file of outputs, an array or a `Run`.
        epsilon: The error rate. This and the next four default to the predictor's own.
        alpha: Another name for `epsilon`.
        never_empty: Whether to always keep the label with the largest p-value.
        delta: With it, the promise holds with probability 1 − δ, not just on average.
        class_epsilon: Maps a class, by name or by index, to an ε of its own.
        groups: Each row's hospital or the like, or one for all, where the inputs have no such column.
        model: The predictor's model, if it has moved or is code.
        score: Your own score, if the predictor is a file and uses one.
        lazy: Whether to make the rows only as they are iterated over, which a large batch needs.

    Returns:
        A row for each example: its `name`, `set`, `credibility`, `confidence` and `p_values`; and with
        automation, its `top` label and whether that is `accepted`.
    """
    saved, epsilon = loaded(fitted, score), one_of(..., epsilon=epsilon, alpha=alpha)
    aimed = saved.aimed(epsilon=epsilon, never_empty=never_empty, delta=delta, class_epsilon=class_epsilon)
    run, aimed = _batch(photos, Classifier.of_predictor(saved, model), keywords), replace(aimed, columns=None)
    unit = aimed.method.unit and find_heading(run.meta, aimed.method.unit)
    with warnings.catch_warnings(record=True, action="always") as caught:
        groups = _groups(aimed, groups, run)
        sets = np.asarray(aimed.sets(run.logits, names=run.draw_names, groups=groups))
        automated = _automated(aimed, saved, run, strata := aimed.strata_of(groups, run.count))
        test = batch_result(aimed, run.logits, run.meta[unit] if unit else None)
    # The kind of values is settled, so other warnings are moot.
    cautions = list(dict.fromkeys(str(one.message) for one in caught if one.category is TooFewExamples))
    for caution in cautions:
        log.warning("%s", caution)
    target, sizes = aimed.method.target, np.count_nonzero(sets, axis=1)
    shares = {"mean_size": sizes.mean(), "empty": np.mean(sizes == 0), "singletons": np.mean(sizes == 1)}
    about = {
        "score": aimed.scoring.score,
        "predictor": aimed.predictor,
        "epsilon": float(target.epsilon),
        "never_empty": target.never_empty,
        "delta": target.delta,
        "class_epsilon": {aimed.classes[y]: float(one) for y, one in target.class_epsilon},
        "warnings": [*run.notes, *cautions],
        "classes": aimed.classes,
        "summary": {
            "examples": run.count,
            **{name: float(one) for name, one in shares.items()},
            "exchangeability": test,
        },
    }
    answers = Answers(aimed, run, strata, sets, automated, about)
    if lazy:
        return answers
    found = Predictions(answers)
    found.about = about
    return found
