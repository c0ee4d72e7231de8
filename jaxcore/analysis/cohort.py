"""A run's examples as they are tested, and what all the trials on them can share."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxcore.analysis.automation import Automated
from jaxcore.analysis.caching import cached_method
from jaxcore.columns import Column
from jaxcore.conformal import Automation, Cases, Chance, Sureness, Target, tally
from jaxcore.data.run import Run


@dataclass(frozen=True, eq=False)
class Cohort:
    run: Run
    cases: Cases
    columns: dict[str, Column]  # those whose subgroups are audited
    epsilons: list[Fraction]
    random_split: bool  # whether these were split off at random from the calibration examples
    with_unknown: "Cohort | None" = (
        None  # these and then those of no known class, on which automation is tested
    )
    chances: dict[Any, tuple[Chance, list[Any]]] = field(default_factory=dict, init=False)  # by a law's key

    def by_class(self, values: Any) -> Float[np.ndarray, "k e"]:
        """The mean of `values` in each class, where units weigh equally; 0 for an untested class."""
        tested, totals = tally(values, self.cases, self.cases.labels, len(self.run.classes.names))
        return totals / np.maximum(tested, 1)[:, None]

    @cached_method
    def sureness(self, guarded: tuple[int, ...] = ()) -> Sureness:
        """What a rule for automation reads of each example, if it guards these classes."""
        return Sureness.of(self.run.logits, guarded)

    @property
    def everyone(self) -> "Cohort":
        """All that a rule for automation meets, whether of a known class or not."""
        return self.with_unknown or self

    @cached_method
    def automated(self, rule: Automation, within: str, target: Target, classes: tuple[str, ...]) -> Automated:
        """What a rule for automation does to these examples."""
        sureness = self.sureness(tuple(guard.label for guard in rule.guards))
        return Automated(rule, sureness, self.cases, self.columns, within, target, classes)
