"""What a kind of finding is given to look at, and the figures that several kinds share."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.breakdown import Breakdown
from jaxcore.analysis.fixes.population import Population
from jaxcore.analysis.subgroups import Subgroups
from jaxcore.analysis.tails import Thirds
from jaxcore.analysis.trial import Trial
from jaxcore.analysis.verdicts import Evidence
from jaxcore.conformal import Share
from jaxcore.data.run import Run
from jaxcore.errors import first_few, percent
from jaxcore.findings import Finding

NAMED = 2  # the most names in a headline
LISTED = 6  # the most names in a finding's text


class Covered(NamedTuple):
    """A class or a subgroup, and how well the sets cover it."""

    name: str
    coverage: float
    tested: int


def briefly(groups: Sequence[Covered]) -> str:
    """List classes or subgroups for a headline, as in "cat (74%), dog (80%) and 3 more"."""
    return first_few([f"{group.name} ({group.coverage:.0%})" for group in groups], NAMED)


def in_full(groups: Sequence[Covered]) -> str:
    """List classes or subgroups for a finding's text, as in "cat (74.3% of 498)"."""
    return first_few([f"{group.name} ({group.coverage:.1%} of {group.tested:,})" for group in groups], LISTED)


def too_seldom(preposition: str, groups: Sequence[Covered]) -> str:
    """A headline on classes or subgroups that the sets miss too often, the worst first."""
    worst, *others = groups
    text = f"Its sets hold the truth only {percent(worst.coverage)} of the time {preposition} {worst.name}"
    return f"{text}, and too seldom {preposition} {briefly(others)}." if others else f"{text}."


def gravity(share: Share, expected: float) -> float:
    """How far a share surely falls short of what is `expected`, as a part of that."""
    return max(1 - share.interval()[1] / expected, 0) if expected else 0.0


@dataclass(frozen=True, eq=False)
class View:
    """One trial of a study at one step of ε."""

    breakdown: Breakdown
    step: int
    thirds: Thirds
    shifted: tuple[Breakdown, ...] = ()  # of the same method, on each shifted set

    @property
    def population(self) -> Population:
        return self.breakdown.population

    @property
    def trial(self) -> Trial:
        return self.breakdown.trial

    @property
    def evidence(self) -> Evidence:
        return self.trial.evidence[self.step]

    def names(self, labels: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.trial.fitted.classes[label] for label in labels)

    def class_rows(self, labels: Iterable[int]) -> tuple[Int[np.ndarray, " _"], ...]:
        return tuple(self.population.audited_rows(self.population.class_rows[label]) for label in labels)

    def subgroups(
        self, subgroups: Subgroups, places: list[int]
    ) -> tuple[tuple[Covered, ...], tuple[Int[np.ndarray, " _"], ...]]:
        """The coverage and the rows of some subgroups, leaving out the classes of a value that is listed."""
        covered = []
        rows = []
        for place in subgroups.without_repeats(places):
            name = subgroups.name(place, self.trial.fitted.classes)
            covered.append(Covered(name, subgroups.coverage(place, self.step), int(subgroups.tested[place])))
            rows.append(self.population.audited_rows(self.population.subgroup_rows(*subgroups.key(place))))
        return tuple(covered), tuple(rows)


class Problem(Finding):
    """A kind of finding that knows how to find itself."""

    on_shifted_sets: ClassVar[bool] = False  # whether a labelled shifted set is checked for it too

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        raise NotImplementedError


class DataProblem(Problem):
    """A problem of a labelled run, which depends on no method and no ε, and so is looked for once."""

    about_input = True

    @classmethod
    def find_in(cls, run: Run) -> Iterator[Self]:
        raise NotImplementedError

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        return iter(view.population.found_once(cls.find_in))
