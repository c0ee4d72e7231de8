"""Findings on classes: those that the model hardly gets right, and those that its sets miss too often."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from jaxcore.analysis.advice import TOO_MANY_LABELS
from jaxcore.analysis.findings.chance import AtChance
from jaxcore.analysis.findings.view import LISTED, NAMED, Covered, Problem, View, gravity, in_full, too_seldom
from jaxcore.conformal import CLASS_CONDITIONAL, MACRO, Share
from jaxcore.errors import counted, first_few, percent
from jaxcore.findings import Level, Use, Words


class Hard(NamedTuple):
    """A class that the model hardly gets right."""

    name: str
    accuracy: float
    examples: int
    taken_for: str  # most often
    mostly: bool  # whether that is over half of its mistakes


def _hard_labels(view: View) -> list[int]:
    """The hard classes. A model at chance has no other, so it gets no such finding."""
    return [] if any(AtChance.find(view)) else view.population.hard_classes


def _missed_labels(view: View) -> list[int]:
    """The classes that have no promise, and are covered less than chance allows."""
    return [] if view.trial.promise.each_class else view.breakdown.low_classes(view.step)


def _covered(view: View, labels: list[int]) -> tuple[Covered, ...]:
    shares = (view.breakdown.class_share(label, view.step) for label in labels)
    return tuple(
        Covered(name, share.value or 0.0, int(share.trials))
        for name, share in zip(view.names(labels), shares, strict=True)
    )


class HardClasses(Problem):
    """The model's accuracy on some classes is under half of its overall accuracy, beyond luck."""

    kind = "class"
    on_shifted_sets = True
    level: Level = Level.WEAK
    hard: tuple[Hard, ...]  # of each subject, the clearest first
    missed: tuple[Covered, ...]  # those of them that the sets miss too often as well

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        if not (labels := _hard_labels(view)):
            return
        population = view.population
        confusions = population.confusions
        hard = []
        for label in labels:
            right = population.class_accuracy[label]
            mistakes = np.flatnonzero(confusions.label == label)  # the commonest first
            name, taken_for = view.names([label, int(confusions.guess[mistakes[0]])])
            mostly = bool(2 * confusions.times[mistakes[0]] > confusions.times[mistakes].sum())
            hard.append(Hard(name, right.value or 0.0, len(population.class_rows[label]), taken_for, mostly))
        yield cls(
            subject=view.names(labels),
            row_sets=view.class_rows(labels),
            gravity=gravity(population.class_accuracy[labels[0]], population.run.top1),
            hard=tuple(hard),
            missed=_covered(view, [label for label in _missed_labels(view) if label in labels]),
        )

    def words(self) -> Words:
        worst, *others = self.hard
        share = f"only {percent(worst.accuracy)}" if worst.accuracy else "none"
        which = "most of the rest" if worst.accuracy else "most of them"
        takes = f"takes {which} for" if worst.mostly else "most often takes them for"
        text = f"It gets {share} of the {worst.examples:,} examples of {worst.name} right, "
        text += f"and {takes} {worst.taken_for}."

        def with_others(most: int) -> str:
            listed = [f"{other.name} ({percent(other.accuracy)})" for other in others]
            return f"{text} It also does poorly on {first_few(listed, most)}." if others else text

        names = first_few(self.subject, NAMED)
        remedy = f"Check the labels of {names}, and train on more such examples"
        if not self.missed:
            remedy += ". Until then, rely on the sets and not on the first guess."
            return Words(with_others(LISTED), remedy, (), with_others(NAMED))
        return Words(
            f"{with_others(LISTED)} The sets miss too often as well: they cover {in_full(self.missed)}.",
            f"{remedy}. Until then, calibrate each class by itself.",
            (Use("predictor", CLASS_CONDITIONAL.name),),
            with_others(NAMED),
        )


class WeakClasses(Problem):
    """Classes without a promise of their own are covered less than chance allows, and are not hard ones."""

    kind = "class"
    on_shifted_sets = True
    level: Level = Level.WEAK
    covered: tuple[Covered, ...]  # of each subject

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        hard = _hard_labels(view)
        if labels := [label for label in _missed_labels(view) if label not in hard]:
            yield cls(
                subject=view.names(labels),
                row_sets=view.class_rows(labels),
                gravity=gravity(view.breakdown.class_share(labels[0], view.step), 1 - view.evidence.promised),
                covered=_covered(view, labels),
            )

    def words(self) -> Words:
        return Words(
            f"The sets hold the truth too seldom for {in_full(self.covered)}.",
            "Calibrate each class by itself, as the present promise is only an average.",
            (Use("predictor", CLASS_CONDITIONAL.name),),
            too_seldom("for", self.covered),
        )


class UnknownClasses(Problem):
    """What becomes of the examples of no known class. No set can hold their truth."""

    kind = "unknown"
    on_shifted_sets = True
    examples: int
    empty: float
    singletons: float
    accepted: float | None

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        if fields := view.population.unknown_fields(view.trial, view.step):
            yield cls(gravity=fields["singletons"], **fields)

    def words(self) -> Words:
        text = (
            f"Of {counted(self.examples, 'example')} of no known class, {percent(self.empty)} get an empty "
            f"set, and {percent(self.singletons)} a single label, which is wrong."
        )
        if self.accepted is not None:
            text += f" The rule for automation accepts {percent(self.accepted)}, and those count as errors."
        return Words(text, "If such examples are common, train the model with a class for them.")


class LongTail(Problem):
    """Classes are unequal and too small for a promise each, and the rare ones suffer."""

    kind = "class"
    imbalance: float
    small: int
    classes: int
    rare_coverage: float
    mean_size: float
    better: tuple[Use, ...]

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        method = view.evidence.method
        epsilon = view.trial.cohort.epsilons[view.step]
        counts = view.population.fitting.class_counts
        if counts is None or not (view.thirds.unequal and 0 < epsilon < 1) or method.promise is MACRO:
            return
        better = [] if method.scoring.prior else [Use("score", "pas")]
        if not MACRO.objection(method.target, method.smoothed):
            better.append(Use("predictor", MACRO.name))
        elif method.promise.each_class:  # where PAS changes nothing
            return
        small = (counts < method.target.needed(epsilon)).any(axis=0)
        coverages = view.breakdown.classes
        rare = view.thirds.rare
        covered = Share(float(coverages.covered[rare, view.step].sum()), int(coverages.tested[rare].sum()))
        # With a promise for each class, the rare ones cost size and not coverage.
        suffer = method.promise.each_class or gravity(covered, 1 - view.evidence.promised) > 0
        if small.mean() > TOO_MANY_LABELS and better and suffer:
            yield cls(
                imbalance=view.thirds.imbalance,
                small=int(small.sum()),
                classes=small.size,
                rare_coverage=view.thirds.at(view.trial.audit, view.step)["rare_coverage"],
                mean_size=float(view.trial.audit.mean_size[view.step]),
                better=tuple(better),
            )

    def words(self) -> Words:
        return Words(
            f"The classes have a long tail: the commonest third has {self.imbalance:,.0f} times the examples "
            f"of the rarest, and {self.small:,} of {self.classes:,} are too small for a promise of their "
            f"own. These sets cover the rarest third at {self.rare_coverage:.1%}, "
            f"with {self.mean_size:,.2f} labels on average.",
            "Try the methods that are made for rare classes and small sets.",
            self.better,
        )
