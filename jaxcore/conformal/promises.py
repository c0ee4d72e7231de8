"""What each predictor promises: its groups, its cutoffs, what chance allows it, and its words."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.blocks import AnyArray, is_traced
from jaxcore.conformal.cases import Cases
from jaxcore.conformal.chance import Law
from jaxcore.conformal.clusters import cluster_classes, clustering_part
from jaxcore.conformal.epsilon import exact
from jaxcore.conformal.groups import EVERYONE, Groups, sort_into_groups
from jaxcore.conformal.keys import Key
from jaxcore.conformal.macro import MacroLaw, macro_cutoffs, runs_of, smallest_epsilon
from jaxcore.conformal.resplits import Resplits, count_errors
from jaxcore.conformal.scoring import Scoring
from jaxcore.conformal.shortfall import Lack
from jaxcore.conformal.target import Target, on_host
from jaxcore.errors import counted


class Basis(NamedTuple):
    """All that a promise reads of a calibrated predictor."""

    groups: Groups
    key_labels: Int[AnyArray, " keys"] | None  # the class of each sorted key, where the cutoffs need it
    target: Target
    smoothed: bool
    units: int  # how many calibrated, if the examples come in units

    @property
    def seen(self) -> slice:
        """The strata that calibration saw. Where there are any, a last row stands for all other values."""
        return slice(-1 if self.groups.size.ndim == 2 else None)

    def runs(self) -> list[Int[np.ndarray, " _"]]:
        """For each stratum, the classes of its calibration examples, from the lowest score up."""
        return runs_of(self.key_labels, self.groups.start, self.groups.size)


class Promise:
    """The marginal promise: over all examples, the sets hold the truth 1 − ε of the time (Vovk et al. 2005).

    Every other promise is a subclass, which says what it does differently.
    """

    name = "marginal"
    group = ""  # what a group of calibration examples is called; empty where they all form one
    each_class = False  # whether every single class has the promise
    by_default = True  # or else it runs only when it is named
    figure = "coverage"  # the field of a method's row that is promised
    figure_title = "Coverage"
    scope = "on average over all cases"  # ends the sentence that states the promise
    disclaimer = ""  # follows that sentence
    averaged = ""  # follows a coverage that is not simply a share of the examples

    @property
    def title(self) -> str:
        return self.name.capitalize()

    def objection(self, target: Target, smoothed: bool) -> str:
        """Why this promise cannot be kept with these settings, or "" if it can."""
        if target.class_epsilon and not self.each_class:
            return (
                f"An ε for one class needs the class-conditional predictor: the {self.name} one "
                "compares a label with other classes' examples, and promises nothing for a single class."
            )
        if target.delta and smoothed:
            return (
                "δ cannot be combined with smoothing: its bound is for plain p-values, while smoothed ones "
                "err by exactly ε on average, and so by more than ε about half the time."
            )
        return ""

    def partition(
        self, scoring: Scoring, keys: Key, cases: Cases, classes: int, seed: Any
    ) -> tuple[Int[np.ndarray, " k"], Bool[np.ndarray, " n"]]:
        """Each class's group, and which of the examples are left to calibrate."""
        return np.full(classes, EVERYONE), np.ones(len(cases.labels), bool)

    def sort(
        self, keys: Key, cases: Cases, of_class: Int[np.ndarray, " k"], strata: int
    ) -> tuple[Groups, Int[np.ndarray, " keys"] | None]:
        """The keys of the examples that calibrate, sorted within their groups; and any `key_labels`."""
        return sort_into_groups(keys, cases, of_class, strata)[0], None

    def cutoffs(self, basis: Basis, epsilons: Sequence[Any]) -> Float[AnyArray, "*v k e"]:
        """What the numerator of each label's p-value must exceed, at each ε."""
        return basis.target.cutoffs(epsilons, basis.groups.size, len(basis.groups.keys.main), basis.smoothed)

    def cuts_at_epsilon(self, target: Target) -> bool:
        """Whether a label is in the set exactly when its p-value is above its ε."""
        return not target.delta

    def law(self, basis: Basis, epsilons: Sequence[Any]) -> Law | MacroLaw:
        """How the predictor's errors are distributed at each ε, if it keeps this promise."""
        return _plain_law(basis, epsilons)

    def lack(self, basis: Basis, epsilon: Any) -> Lack | None:
        """The labels that too few examples calibrate to rule out at `epsilon`, if there are any."""
        return self.lack_in(np.atleast_2d(np.asarray(basis.groups.size))[basis.seen], basis.target, epsilon)

    def lack_in(self, sizes: Int[np.ndarray, "strata k"], target: Target, epsilon: Any) -> Lack | None:
        """`lack`, from the size of each label's group alone, which may be known before the model has run."""
        own_rates = dict(target.class_epsilon)
        needed = np.full(sizes.shape[1], target.needed(epsilon) if exact(epsilon) else 0)
        for label, rate in own_rates.items():
            needed[label] = target.needed(rate) if rate else 0
        fewest = sizes.min(axis=0)
        labels = np.flatnonzero(fewest < needed).tolist()
        if not labels:
            return None
        strictest = labels[needed[labels].argmax()]
        aim = f"ε = {float(exact(own_rates.get(strictest, epsilon))):g}"
        if target.delta:
            aim += f" and δ = {target.delta:g}"
        takes = f"a {self.group} needs" if self.group else "it takes"
        has = f"{'the smallest has' if self.group else 'there are'} {fewest[labels].min():,}"
        return Lack(tuple(labels), f"At {aim}, {takes} {needed[strictest]:,} to rule a label out, and {has}.")

    def holds_within(self, of_one_class: Bool[np.ndarray, " parts"]) -> Bool[np.ndarray, " parts"]:
        """Which parts of a stratum are promised 1 − ε. A part is all of it, or is `of_one_class`."""
        return ~of_one_class | self.each_class

    def resplit_groups(self, groups: Groups) -> Int[np.ndarray, " cells"]:
        """For each stratum and class, the group whose sizes a re-split keeps."""
        return np.asarray(groups.cells().of_class)

    def resplit_errors(
        self, resplits: Resplits, cutoffs: Float[np.ndarray, "cells e"], epsilons: Sequence[Any]
    ) -> Int[np.ndarray, "splits e"]:
        """The promised error on each re-split, times the number of test examples."""
        return resplits.errors_at(cutoffs)

    def measured_over(self, tested: str, classes: int, within: str) -> str:
        """What the promised figure was measured on, as in "of 200 test examples"."""
        return f"of {tested}"

    def caveat(self, noun: str, coverage: float) -> str:
        """A sentence on the `coverage` of all the examples, where that is not what is promised."""
        return ""

    def excuses_untested(self, share: float, epsilon: float) -> bool | None:
        """Whether the promise can be confirmed with this `share` of the classes untested.

        None if it is not a promise about classes.
        """
        return None


def _plain_law(basis: Basis, epsilons: Sequence[Any]) -> Law:
    cutoffs = np.reshape(MARGINAL.cutoffs(basis, epsilons), (-1, len(epsilons)))
    return Law(basis.groups.cells(), cutoffs, basis.units)


class ClassConditional(Promise):
    """Each class is calibrated by itself, and so has the promise (Vovk 2012)."""

    name = "class-conditional"
    group = "class"
    each_class = True
    scope = "for each class"

    def partition(
        self, scoring: Scoring, keys: Key, cases: Cases, classes: int, seed: Any
    ) -> tuple[Int[np.ndarray, " k"], Bool[np.ndarray, " n"]]:
        return np.arange(classes), np.ones(len(cases.labels), bool)

    def excuses_untested(self, share: float, epsilon: float) -> bool | None:
        return False


class Clustered(Promise):
    """Classes that score alike share a group, which has the promise (Ding et al. 2023)."""

    name = "clustered"
    group = "group"
    scope = "for each group of like classes"

    def partition(
        self, scoring: Scoring, keys: Key, cases: Cases, classes: int, seed: Any
    ) -> tuple[Int[np.ndarray, " k"], Bool[np.ndarray, " n"]]:
        rng = np.random.default_rng(np.asarray(seed))
        # One example stands for each unit, and the whole unit follows it.
        rows = cases.one_a_unit()
        spent = clustering_part(cases.labels[rows], classes, rng)
        kept = ~spent if cases.units is None else ~np.isin(cases.units, cases.units[rows[spent]])
        # A ratio has no upper bound, and its largest quantile alone would decide the clusters.
        scores = keys.main if scoring.kind.scale == "log" else scoring.values(keys.main)
        return cluster_classes(np.asarray(scores)[rows], cases.labels[rows], spent, classes, rng), kept


def _macro_table(epsilons: Sequence[Any], sizes: Any, start: Any, labels: Any) -> Float[np.ndarray, "*v k e"]:
    """`macro_cutoffs`, repeated for each label."""
    classes = sizes.shape[-1]
    cutoffs = macro_cutoffs(runs_of(labels, start, sizes), classes, epsilons)
    return np.repeat(cutoffs, classes, axis=0).reshape(*sizes.shape, -1)


class Macro(Promise):
    """The mean of the classes' coverages is at least 1 − ε (Bhattacharyya, Ding and Barber 2026)."""

    name = "macro"
    by_default = False
    figure = "macro_coverage"
    figure_title = "Class mean"
    scope = "on average over the classes, each of which counts alike"
    disclaimer = "Nothing is promised for one class, or over all cases."
    averaged = " on average over the classes"

    def objection(self, target: Target, smoothed: bool) -> str:
        if target.delta:
            return (
                "δ cannot be combined with the macro predictor: its bound is for examples that weigh alike, "
                "and the macro promise is only an average over calibration sets."
            )
        if smoothed:
            return (
                "Smoothing cannot be combined with the macro predictor: its guarantee is for a threshold "
                "that keeps tied labels, and no draw would make its error exactly ε."
            )
        return super().objection(target, smoothed)

    def sort(
        self, keys: Key, cases: Cases, of_class: Int[np.ndarray, " k"], strata: int
    ) -> tuple[Groups, Int[np.ndarray, " keys"] | None]:
        # Tied scores then lie in the order of their classes, so the rows' order moves no cutoff.
        by_class = np.argsort(cases.labels, kind="stable")
        cases = cases.take(by_class)
        groups, members = sort_into_groups(keys.take(by_class), cases, of_class, strata)
        return groups, cases.labels[members].astype(np.int32)

    def cutoffs(self, basis: Basis, epsilons: Sequence[Any]) -> Float[AnyArray, "*v k e"]:
        arrays = basis.groups.size, basis.groups.start, basis.key_labels
        if is_traced((epsilons, arrays)):
            return on_host(_macro_table, epsilons, *arrays)
        return _macro_table(epsilons, *arrays)

    def cuts_at_epsilon(self, target: Target) -> bool:
        return False

    def law(self, basis: Basis, epsilons: Sequence[Any]) -> MacroLaw:
        cutoffs = np.reshape(self.cutoffs(basis, epsilons), (-1, len(epsilons)))
        return MacroLaw(_plain_law(basis, epsilons), cutoffs, basis.runs(), np.array(epsilons, float))

    def lack(self, basis: Basis, epsilon: Any) -> Lack | None:
        classes = len(basis.groups.of_class)
        least, absent, fewest = max(smallest_epsilon(labels, classes) for labels in basis.runs()[basis.seen])
        if not 0 < exact(epsilon) < least:
            return None
        cause = f"the smallest class has {fewest:,} to calibrate it"
        if absent:
            cause = (
                f"it counts a class with no calibration {'unit' if basis.units else 'example'} as missed, "
                f"which is {absent:,} of {classes:,}"
            )
        need = f"The macro predictor needs ε ≥ {math.ceil(least * 10_000) / 10_000:g}, as {cause}."
        return Lack(tuple(range(classes)), need, absent > 0)

    def holds_within(self, of_one_class: Bool[np.ndarray, " parts"]) -> Bool[np.ndarray, " parts"]:
        return np.zeros_like(of_one_class)

    def resplit_groups(self, groups: Groups) -> Int[np.ndarray, " cells"]:
        return np.arange(groups.size.size)

    def resplit_errors(
        self, resplits: Resplits, cutoffs: Float[np.ndarray, "cells e"], epsilons: Sequence[Any]
    ) -> Int[np.ndarray, "splits e"]:
        """The cutoffs are found anew on each re-split, and every class's errors weigh alike."""
        groups = resplits.groups
        classes = len(groups.of_class)
        errors = []
        for test in map(np.flatnonzero, resplits.tests):
            labels = np.where(np.isin(resplits.members, test), -1, resplits.cells[resplits.members] % classes)
            runs = [run[run >= 0] for run in runs_of(labels, groups.start, groups.size)]
            cutoffs = np.repeat(macro_cutoffs(runs, classes, epsilons), classes, axis=0)
            numerators, cells = resplits.missable(test)
            tested = np.bincount(resplits.cells[test])
            weights = len(test) / np.count_nonzero(tested) / tested[cells]
            errors.append(count_errors(numerators, cells, cutoffs, weights))
        return np.stack(errors)

    def measured_over(self, tested: str, classes: int, within: str) -> str:
        each = f" in each {within}" if within else ""
        return f"on average over {counted(classes, 'class')}{each}, with {tested}"

    def caveat(self, noun: str, coverage: float) -> str:
        return f"Nothing is promised over all {noun}s, where the coverage is {coverage:.1%}."

    def excuses_untested(self, share: float, epsilon: float) -> bool | None:
        # Even if all the untested classes were missed, the errors would not double, or rise by 10 points.
        return share < min(epsilon, 0.1)


CLASS_CONDITIONAL = ClassConditional()
MARGINAL = Promise()
CLUSTERED = Clustered()
MACRO = Macro()
PREDICTORS = {promise.name: promise for promise in (CLASS_CONDITIONAL, MARGINAL, CLUSTERED, MACRO)}
