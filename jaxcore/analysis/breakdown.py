"""One predictor's coverage by class and by subgroup: the one figure that every report gives for each.

A class or a subgroup that has a promise of its own is part of the verdict, so the test part judges it.
After a random split, any other is judged on all the rows, each as if the others had calibrated.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.fixes.misses import Misses
from jaxcore.analysis.fixes.population import Population
from jaxcore.analysis.parts import column
from jaxcore.analysis.subgroups import (
    FAMILY_ALARM_RATE,
    LOW,
    READINGS,
    TOO_LOW,
    WITHIN_CHANCE,
    Coverages,
    Subgroups,
    families,
)
from jaxcore.analysis.trial import Trial
from jaxcore.conformal import Share
from jaxcore.errors import first_few
from jaxcore.reports.fields import ClassRow


@dataclass(frozen=True, eq=False)
class Breakdown:
    population: Population
    trial: Trial

    @property
    def _misses(self) -> Misses:
        return self.population.misses(self.trial)

    @property
    def classes_on_all_rows(self) -> bool:
        return self.population.panel is not None and not self.trial.promise.each_class

    @cached_property
    def classes(self) -> Coverages:
        if not self.classes_on_all_rows:
            return self.trial.classes
        labels = self._misses.labels
        return self._misses.coverages(
            labels, len(self.trial.rates), FAMILY_ALARM_RATE / len(np.unique(labels))
        )

    @cached_property
    def subgroups(self) -> Subgroups | None:
        """Coverage by the audited columns, if there are any."""
        tested = self.trial.subgroups
        if not tested or not self.population.panel:
            return tested
        misses = self._misses
        columns = {}
        for name in self.trial.cohort.columns:
            cells = column(self.population.run, name)
            assert cells is not None
            columns[name] = cells._replace(codes=cells.codes[misses.rows])
        parts = [
            (family, misses.coverages(family.subgroup, len(family.label), family.alarm_rate))
            for family in families(columns, misses.labels, len(self.trial.rates))
        ]
        return Subgroups.of(parts, self.trial.fitted.method).with_promised(tested)

    def class_share(self, label: int, step: int) -> Share:
        return Share(float(self.classes.covered[label, step]), int(self.classes.tested[label]))

    def worst_classes(self, step: int) -> list[int]:
        """The classes with a miss: first those that are too low, then by the distance under their target."""
        tested, covered, spare, readings = self.classes
        distance = (spare[:, step] / np.maximum(tested, 1)).round(9)
        order = np.lexsort([-tested, distance, readings[:, step] != TOO_LOW])
        return order[(covered[:, step] < tested - 1e-6)[order]].tolist()

    def low_classes(self, step: int) -> list[int]:
        """The classes that are too low, the furthest under their target first."""
        if not (self.classes.readings[:, step] == TOO_LOW).any():
            return []
        return [label for label in self.worst_classes(step) if self.classes.readings[label, step] == TOO_LOW]

    def class_row(self, label: int, step: int) -> ClassRow:
        covered = self.class_share(label, step)
        right = self.population.class_accuracy[label]
        has_sets = self.trial.audit.class_tested[label] > 0
        return {
            "name": self.trial.fitted.classes[label],
            "test": int(covered.trials),
            "covered": round(covered.hits),
            "coverage": covered.value,
            "examples": len(self.population.class_rows[label]),
            "accuracy": right.value,
            "mean_size": float(self.trial.class_sizes[label, step]) if has_sets else None,
            "verdict": READINGS[self.classes.readings[label, step]] if covered.trials else "untested",
        }

    def worst_class_words(self, step: int) -> tuple[int | None, tuple[str, str]]:
        """The class that is covered worst, if any has a miss, and the words before and after its name."""
        if not (ranked := self.worst_classes(step)):
            return None, ("No example of any class was missed.", "")
        label = ranked[0]
        covered = self.class_share(label, step)
        reading = self.classes.readings[label, step]
        judgement = {
            WITHIN_CHANCE: "Luck can explain that.",
            LOW: "About 1 class in 40 falls this low by chance.",
            TOO_LOW: "That is less than chance allows.",
        }[reading]
        promise = self.trial.promise
        if reading == TOO_LOW and not promise.each_class:
            judgement += f" The {promise.name} predictor promises nothing for a single class."
        figures = f"{round(covered.hits, 1):,.10g} of {covered.trials:,} covered ({covered.value:.1%})"
        return label, ("The worst class is ", f", with {figures}. {judgement}")

    def subgroups_sentence(self, step: int) -> str:
        """Name the subgroups that are too low; or else those that are low; or else the lowest."""
        if not (subgroups := self.subgroups):
            return ""

        def described(places: Int[np.ndarray, " some"]) -> str:
            names = [
                f"{subgroups.name(place, self.trial.fitted.classes)} "
                f"({subgroups.coverage(place, step):.1%} of {subgroups.tested[place]:,})"
                for place in places.tolist()
            ]
            return first_few(names, 4)

        order = subgroups.order(step)
        readings = subgroups.readings[order, step]
        if len(failed := order[readings == TOO_LOW]):
            return f"Covered less than chance allows, among {len(order):,} subgroups: {described(failed)}."
        if len(low := order[(readings == LOW) & subgroups.is_whole[order]]):
            return (
                f"Coverage is low in {described(low)}. Among {len(order):,} "
                "subgroups that could still be luck, so test more of its examples before you rely on it."
            )
        coverages = np.where(subgroups.is_whole, subgroups.covered[:, step] / subgroups.tested, np.inf)
        columns = " and ".join(dict.fromkeys(subgroups.column))
        return (
            f"By {columns}, luck can explain all {len(order):,} subgroups; the lowest is "
            f"{described(coverages.argsort(kind='stable')[:1])}. A small subgroup can hide a failure."
        )
