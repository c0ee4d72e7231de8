"""Checks for a long tail: of the macro promise, and of whether to suggest it."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.advice import TOO_MANY_LABELS
from jaxcore.analysis.findings.finding import Finding, Level
from jaxcore.analysis.tails import Thirds
from jaxcore.analysis.trial import Trial
from jaxcore.analysis.verdicts import SERIOUS_SHORTFALL
from jaxcore.errors import first_few


def untested_classes(trial: Trial, step: int) -> Iterator[Finding]:
    """The macro promise counts every class, and its test only those that have a test example."""
    e = trial.evidence[step]
    if not (e.grouping.macro and e.cutoffs.any() and (untested := np.flatnonzero(e.tested == 0)).size):
        return
    share = f"{len(untested):,} of {len(e.tested):,} classes"
    text = (
        f"The promise is a mean over all classes, and the test leaves out {share}, which have no test "
        f"example: {first_few([e.classes[y] for y in untested], 6)}."
    )
    remedy = "Test on examples of every class."
    if len(untested) / len(e.tested) < min(e.epsilon, SERIOUS_SHORTFALL):
        yield Finding("class", Level.NOTE, text, remedy)
    else:
        yield Finding("class", Level.UNPROVEN, text, remedy, f"Not shown for {share}, with no test example.")


def long_tail(
    trial: Trial, step: int, counts: Int[np.ndarray, "strata k"], thirds: Thirds
) -> Iterator[Finding]:
    """Where classes are unequal and too small for a promise each, what would serve the rare ones."""
    method, epsilon = trial.fitted.method, trial.tested.epsilons[step]
    if not (thirds.unequal and 0 < epsilon < 1) or method.grouping.macro:
        return
    short = (counts < method.target.needed(epsilon)).any(axis=0)
    flags = [] if method.scoring.prior else ["--score pas"]
    if not (method.target.delta or method.smoothed or method.target.class_epsilon):
        flags.append("--predictor macro")
    elif method.grouping.each_class:  # where PAS changes nothing
        return
    if short.mean() > TOO_MANY_LABELS and flags:
        rare = thirds.figures(trial.audit)["rare_coverage"][step]
        text = (
            f"The classes have a long tail: the commonest third has {thirds.imbalance:,.0f} times the "
            f"examples of the rarest, and {short.sum():,} of {len(short):,} are too small for a promise of "
            f"their own. These sets cover the rarest third at {rare:.1%}, "
            f"with {trial.audit.mean_size[step]:,.2f} labels on average."
        )
        yield Finding(
            "class", Level.NOTE, text, f"Try {' '.join(flags)}, made for rare classes and small sets."
        )
