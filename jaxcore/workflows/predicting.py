"""What a predictor answers for new photos or logits."""

import logging
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from jaxcore.columns import find_heading
from jaxcore.conformal import Predictor, Sureness
from jaxcore.conformal.guards import LARGER_SETS, SetGuards, too_few_to_guard
from jaxcore.data.run import Run
from jaxcore.data.schema.further import check_roles
from jaxcore.data.tables.outputs import is_outputs_file
from jaxcore.display import Table
from jaxcore.errors import InputError, TooFewExamples, first_few
from jaxcore.settings.calls import PredictSettings
from jaxcore.settings.keywords import takes
from jaxcore.settings.table import Place
from jaxcore.shift.exchangeability import batch_result
from jaxcore.sources.classifier import Classifier
from jaxcore.sources.opening import open_run
from jaxcore.threads import quietly
from jaxcore.workflows.answers import About, Answers
from jaxcore.workflows.entries import each_input, source_of
from jaxcore.workflows.options import AIMS, scorings_of
from jaxcore.workflows.unused import note_unused_in_batch

log = logging.getLogger(__name__)


class Predictions(Table[Any]):
    """A row for each example. `about` has the method, any warnings, and a summary with the test for shift."""

    about: About


def as_predictor(given: Predictor | Place, score: Any = None) -> Predictor:
    """A predictor, or the one in a file. `score` is the user's own function, if the file needs one."""
    if isinstance(given, Predictor):
        return given
    function = scorings_of(score)[0].function if score else None
    if score and not function:
        raise InputError("A saved predictor keeps its score. --score is only for your own, as FILE.py:NAME.")
    return Predictor.load(given, function)


def _batch(settings: PredictSettings, like: Classifier) -> Run:
    """All the inputs of `predict` as one run."""
    first, *more = each_input(settings.photos) or [settings.photos]
    if more and any(is_outputs_file(Path(path)) for path in (first, *more)):
        raise InputError("Give one file of outputs, or any number of images and folders.")
    source = replace(source_of(first, settings), more=tuple(map(Path, more)))
    note_unused_in_batch(settings, [source])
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


def _stands_alone(
    guards: SetGuards, top: Int[np.ndarray, " n"], sets: Bool[np.ndarray, "n k"], strata: Any
) -> Bool[np.ndarray, " n"]:
    """Whether each set holds no guarded label but the top one.

    The guards see to that, unless a user's score neither rises nor falls steadily with its random draw.
    """
    others = sets & ~guards.absent.take(0 if strata is None else strata, axis=0, mode="clip")
    others[np.arange(len(top)), top] = False
    return ~others.any(axis=1)


def _accepted(
    aimed: Predictor, saved: Predictor, run: Run, sets: Bool[np.ndarray, "n k"], strata: Any
) -> Bool[np.ndarray, " n"] | None:
    """Which top labels go without review, if there is a rule for that.

    `aimed` is `saved` with this call's aims. The rule cannot keep an ε that it was not calibrated for.
    """
    if not (rule := aimed.automation):
        return None
    sure = Sureness.of(run.logits, (guard.label for guard in rule.guards))
    accepted = rule.accepts_at(sure, strata)
    if unguarded := rule.unguarded(aimed.method.target):
        is_new = aimed.method.target.class_epsilon != saved.method.target.class_epsilon
        is_new |= bool(rule.set_guards)
        effect = "it may be accepted as another class more often"
        effect = "every example goes for review" if is_new else effect
        names = first_few([aimed.classes[y] for y in unguarded], 3)
        text = (
            f"The rule for automation does not keep the ε of {names}, so {effect}. "
            "Calibrate again with that ε."
        )
        warnings.warn(text, TooFewExamples, stacklevel=3)
        accepted &= not is_new
    elif not rule.suits(aimed.method.target):
        text = f"{LARGER_SETS}, so every example goes for review. Calibrate again with these settings."
        warnings.warn(text, TooFewExamples, stacklevel=3)
        accepted &= False
    elif guards := rule.set_guards:
        accepted &= _stands_alone(guards, sure.top, sets, strata)
        if guards.too_small and accepted.any():
            text = too_few_to_guard([aimed.classes[y] for y in guards.too_small])
            warnings.warn(text, TooFewExamples, stacklevel=3)
    return accepted


@takes(PredictSettings)
def predict(settings: PredictSettings) -> Predictions | Answers:
    """Give the sets of new examples, as the `predict` command does.

    Returns:
        A row for each example: its `name`, `set`, `credibility`, `confidence` and `p_values`; and with
        automation, its `top` label and whether that is `accepted`.
    """
    saved = as_predictor(settings.fitted, settings.score)
    aims = {name: getattr(settings, name) for name in AIMS}
    aimed = replace(saved.aimed(**aims), columns=None)
    run = _batch(settings, Classifier.of_predictor(saved, settings.model))
    unit = aimed.method.unit and find_heading(run.meta, aimed.method.unit)
    with warnings.catch_warnings(record=True, action="always") as caught:
        groups = _groups(aimed, settings.groups, run)
        sets = np.asarray(aimed.sets(run.logits, names=run.draw_names, groups=groups))
        strata = aimed.strata_of(groups, run.count)
        accepted = _accepted(aimed, saved, run, sets, strata)
        test = batch_result(aimed, run.logits, run.meta[unit] if unit else None)
    # Any other warning doubts that the values are logits, which opening the run has settled.
    cautions = list(dict.fromkeys(str(one.message) for one in caught if one.category is TooFewExamples))
    for caution in cautions:
        log.warning("%s", caution)
    target = aimed.method.target
    sizes = np.count_nonzero(sets, axis=1)
    about: About = {
        "score": aimed.scoring.score,
        "predictor": aimed.predictor,
        "epsilon": float(target.epsilon),
        "never_empty": target.never_empty,
        "delta": target.delta,
        "class_epsilon": {aimed.classes[y]: float(rate) for y, rate in target.class_epsilon},
        "warnings": [*(note.text for note in run.notes), *cautions],
        "classes": aimed.classes,
        "summary": {
            "examples": run.count,
            "mean_size": float(sizes.mean()),
            "empty": float(np.mean(sizes == 0)),
            "singletons": float(np.mean(sizes == 1)),
            "exchangeability": test,
        },
    }
    answers = Answers(aimed, run, strata, sets, accepted, about)
    if settings.lazy:
        return answers
    predictions = Predictions(answers)
    predictions.about = about
    return predictions
