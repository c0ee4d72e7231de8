"""What a predictor answers for new photos or logits."""

import logging
import warnings
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from jaxcore.columns import find_heading
from jaxcore.conformal import Predictor, Sureness
from jaxcore.data.run import Run
from jaxcore.data.schema.further import check_roles
from jaxcore.data.tables.outputs import is_outputs_file
from jaxcore.display import Table
from jaxcore.errors import InputError, TooFewExamples, first_few
from jaxcore.settings.calls import PredictSettings
from jaxcore.settings.keywords import takes
from jaxcore.shift.exchangeability import batch_result
from jaxcore.sources.classifier import Classifier
from jaxcore.sources.opening import open_run
from jaxcore.threads import quietly
from jaxcore.workflows.answers import Answers
from jaxcore.workflows.entries import is_path, source_of
from jaxcore.workflows.options import scorings_of

log = logging.getLogger(__name__)


class Predictions(Table[Any]):
    """A row for each example. `about` has the method, any warnings, and a summary with the test for shift."""

    about: dict[str, Any]


def loaded(given: Predictor | str | PathLike[str], score: Any = None) -> Predictor:
    if isinstance(given, Predictor):
        return given
    return Predictor.load(given, scorings_of(score)[0].function if score else None)


def _batch(settings: PredictSettings, like: Classifier) -> Run:
    given = settings.photos
    first, *more = (
        given if isinstance(given, list | tuple) and given and all(map(is_path, given)) else [given]
    )
    if more and any(is_outputs_file(Path(path)) for path in (first, *more)):
        raise InputError("Give one file of outputs, or any number of images and folders.")
    source = replace(source_of(first, settings), more=tuple(map(Path, more)))
    run = open_run(source, like=like, labelled=False, progress=settings.progress or quietly)
    check_roles(run, source.roles)
    return run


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


@takes(PredictSettings)
def predict(settings: PredictSettings) -> Predictions | Answers:
    """Give the sets of new examples, as the `predict` command does.

    Returns:
        A row for each example: its `name`, `set`, `credibility`, `confidence` and `p_values`; and with
        automation, its `top` label and whether that is `accepted`.
    """
    saved = loaded(settings.fitted, settings.score)
    aims = {name: getattr(settings, name) for name in ("epsilon", "never_empty", "delta", "class_epsilon")}
    aimed = replace(saved.aimed(**aims), columns=None)
    run = _batch(settings, Classifier.of_predictor(saved, settings.model))
    unit = aimed.method.unit and find_heading(run.meta, aimed.method.unit)
    with warnings.catch_warnings(record=True, action="always") as caught:
        groups = _groups(aimed, settings.groups, run)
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
        "warnings": [*(one.text for one in run.notes), *cautions],
        "classes": aimed.classes,
        "summary": {
            "examples": run.count,
            **{name: float(one) for name, one in shares.items()},
            "exchangeability": test,
        },
    }
    answers = Answers(aimed, run, strata, sets, automated, about)
    if settings.lazy:
        return answers
    found = Predictions(answers)
    found.about = about
    return found
