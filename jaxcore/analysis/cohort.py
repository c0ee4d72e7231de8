"""A run's examples as they are tested, and what all the trials on them can share."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxcore.columns import Column
from jaxcore.conformal import Cases, Share, Sureness, tally
from jaxcore.data.run import Run
from jaxcore.reports.fields import Estimate


@dataclass(frozen=True, eq=False)
class Cohort:
    run: Run
    cases: Cases
    columns: dict[str, Column]  # those whose subgroups are audited
    epsilons: list[Fraction]
    random_split: bool  # whether these were split off at random from the calibration examples
    shared: dict[Any, Any] = field(default_factory=dict, init=False)  # results that several trials need

    def share(self, hits: Bool[np.ndarray, " n"], among: Any = ...) -> Estimate:
        """The share of some examples that are hits, with a 95% interval that allows for units."""
        units = self.cases.units
        found = Share.of(hits[among], None if units is None else units[among])
        return {"value": found.value, "interval": found.interval()}

    @cached_property
    def class_accuracy(self) -> Float[np.ndarray, " k"]:
        return self.by_class((self.run.guesses == self.run.labels)[:, None])[:, 0]

    def by_class(self, values: Any) -> Float[np.ndarray, "k e"]:
        """The mean of `values` in each class, where units weigh equally; 0 for an untested class."""
        tested, totals = tally(values, self.cases, self.cases.labels, len(self.run.classes.names))
        return totals / np.maximum(tested, 1)[:, None]

    def sureness(self, guarded: tuple[int, ...] = ()) -> Sureness:
        """What a rule for automation reads of each example, if it guards these classes."""
        if guarded not in self.shared:
            self.shared[guarded] = Sureness.of(self.run.logits, guarded)
        return self.shared[guarded]
