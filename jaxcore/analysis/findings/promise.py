"""Findings on the verdict: whether one predictor keeps its promise at one ε."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from jaxcore.analysis.findings.view import Covered, Problem, View, briefly
from jaxcore.analysis.verdicts import Answer, remarks
from jaxcore.conformal import Promise, Shortfall
from jaxcore.findings import Level, Use, Words


class OfThePromise(Problem):
    """A finding on the promise itself. In a shifted set, its kind is "shift"."""

    on_shifted_sets = True

    @property
    def kind(self) -> str:  # type: ignore[override]
        return "shift" if self.condition else "promise"


def remedy_for(shortfall: Shortfall) -> tuple[str, tuple[Use, ...]]:
    """What to do about labels that are in every set."""
    if shortfall.from_absent_classes:
        remedy = "Calibrate on more examples of the rarest classes, or leave out those that never occur."
        return remedy, (Use("only_present_classes"),)
    return "Calibrate on more examples, or allow a larger error rate.", ()


class PromiseFails(OfThePromise):
    """The verdict is No: overall, or else for the classes or subgroups in `failed`."""

    states_verdict = True
    level: Level = Level.BROKEN
    coverage: float
    promised: float
    promise: Promise
    failed: tuple[Covered, ...]
    in_values: bool  # whether `failed` begins with a whole value, such as a hospital
    random_split: bool
    reason: str  # the verdict's

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        trial = view.trial
        step = view.step
        evidence = view.evidence
        if trial.verdicts[step].answer != Answer.NO:
            return
        failed: tuple[Covered, ...] = ()
        row_sets: tuple[np.ndarray, ...] = ()
        in_values = True
        if evidence.failed_overall:
            pass  # No single class or subgroup is to blame.
        elif trial.promise.each_class and (labels := trial.low_classes(step)):
            failed = tuple(
                Covered(evidence.classes[label], float(evidence.coverage[label]), int(evidence.tested[label]))
                for label in labels
            )
            row_sets = view.class_rows(labels)
            in_values = False
        elif trial.subgroups and (places := trial.failed_subgroups(step)):
            failed, row_sets = view.subgroups(trial.subgroups, places)
            in_values = bool(trial.subgroups.is_whole[places[0]])
        else:
            names = [f"{evidence.method.within} {value}" for value in trial.fitted.strata]
            failed = tuple(
                Covered(names[at], float(1 - trial.strata.error[at, step]), int(trial.strata.tested[at]))
                for at in np.flatnonzero(trial.failed_means[:, step])
            )
        yield cls(
            subject=tuple(group.name for group in failed),
            row_sets=row_sets,
            coverage=1 - evidence.error,
            promised=1 - evidence.promised,
            promise=trial.promise,
            failed=failed,
            in_values=in_values,
            random_split=evidence.random_split,
            reason=trial.verdicts[step].reason,
        )

    def words(self) -> Words:
        if self.failed:
            where = f"{'in' if self.in_values else 'for'} {briefly(self.failed)}"
            headline = f"No: the sets hold the truth too seldom {where}."
        else:
            headline = (
                f"No: the sets hold the truth {self.coverage:.1%} of the time{self.promise.averaged}, "
                f"where {round(100 * self.promised, 1):g}% is promised."
            )
        text = f"The promise fails. {self.reason}"
        if self.random_split:
            remedy = "Audit it on new examples. If several share a patient or a video, count them as one."
            return Words(text, remedy, (Use("unit", ...),), headline)
        return Words(text, "Calibrate again, on labelled examples like these.", (), headline)


class PromiseUntold(OfThePromise):
    """The verdict is "Too few to tell", or a Yes at an ε of 0 or 1, which says nothing."""

    states_verdict = True
    level: Level = Level.UNPROVEN
    answer: Answer
    reason: str  # the verdict's
    shortfall: Shortfall | None  # where every set has every label

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        verdict = view.trial.verdicts[view.step]
        evidence = view.evidence
        if verdict.answer == Answer.TOO_FEW or evidence.is_trivial:
            shortfall = evidence.shortfall if evidence.all_full else None
            yield cls(answer=verdict.answer, reason=verdict.reason, shortfall=shortfall)

    def words(self) -> Words:
        text = f"{self.answer}. {self.reason}"
        if self.answer == Answer.YES:
            remedy = "Choose an error rate between 0 and 1."
            return Words(text, remedy, (), "Nothing is shown, as such a promise is empty.")
        if self.shortfall:
            headline = "Too few to tell: every set has every label."
            return Words(f"{text} {self.shortfall}", *remedy_for(self.shortfall), headline)
        headline = "Too few to tell: a failure could hide in so small a test."
        return Words(text, "Label more examples, or allow a larger error rate.", (), headline)


class Caution(OfThePromise):
    """The promise is narrower than its settings suggest."""

    remark: str

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        return (cls(remark=remark) for remark in remarks(view.evidence) if not view.evidence.all_full)

    def words(self) -> Words:
        return Words(self.remark)


class MixedClusters(OfThePromise):
    """A clustered predictor saved in format 1 or 2, which compares its rare classes with all examples."""

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        groups = np.asarray(view.trial.fitted.groups.of_class)
        if groups.min() < 0 <= groups.max():
            yield cls(subject=view.names(np.flatnonzero(groups < 0)))

    def words(self) -> Words:
        return Words(
            "This predictor compares its rare classes with all examples, so overall coverage can fall short.",
            "Calibrate it again, which gives them a group of their own.",
        )
