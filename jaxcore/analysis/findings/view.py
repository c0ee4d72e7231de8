"""What a kind of finding is given to look at, and the figures that several kinds share."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.fixes.population import Population
from jaxcore.analysis.subgroups import ALL_CLASSES
from jaxcore.analysis.tails import Thirds
from jaxcore.analysis.trial import Trial
from jaxcore.analysis.verdicts import Evidence
from jaxcore.data.run import Run
from jaxcore.errors import first_few
from jaxcore.findings import Finding

# So many names stand in a headline, and so many in the evidence.
NAMED, LISTED = 2, 6


class Covered(NamedTuple):
    """A class or a subgroup, and how well the sets cover it."""

    name: str
    coverage: float
    tested: int


def briefly(parts: Sequence[Covered]) -> str:
    """For a headline, as in "cat (74%), dog (80%) and 3 more"."""
    return first_few([f"{part.name} ({part.coverage:.0%})" for part in parts], NAMED)


def in_full(parts: Sequence[Covered]) -> str:
    """For the evidence, as in "cat (74.3% of 498)"."""
    return first_few([f"{part.name} ({part.coverage:.1%} of {part.tested:,})" for part in parts], LISTED)


@dataclass(frozen=True, eq=False)
class View:
    """One trial of a study at one step of ε."""

    population: Population
    trial: Trial
    step: int
    thirds: Thirds
    shifted: tuple[Population, ...] = ()

    @property
    def evidence(self) -> Evidence:
        return self.trial.evidence[self.step]

    def names(self, labels: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.trial.fitted.classes[label] for label in labels)

    def class_rows(self, labels: Iterable[int]) -> tuple[Int[np.ndarray, " _"], ...]:
        population = self.population
        return tuple(population.audited_rows(population.class_rows[label]) for label in labels)

    def subgroups(
        self, parts: Sequence[int]
    ) -> tuple[tuple[Covered, ...], tuple[Int[np.ndarray, " _"], ...]]:
        """The coverage and the rows of some subgroups. A value that is among them whole hides its classes."""
        found = self.trial.subgroups
        assert found is not None
        wholes = {(found.column[at], found.value[at]) for at in parts if found.label[at] == ALL_CLASSES}
        parts = [
            at
            for at in parts
            if found.label[at] == ALL_CLASSES or (found.column[at], found.value[at]) not in wholes
        ]
        coverage = found.covered[:, self.step] / found.tested
        classes = self.trial.fitted.classes
        covered = (
            Covered(found.name(at, classes), float(coverage[at]), int(found.tested[at])) for at in parts
        )
        population = self.population
        return tuple(covered), tuple(
            population.audited_rows(population.subgroup_rows(found, at)) for at in parts
        )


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
        shared = view.population.shared
        if cls not in shared:
            shared[cls] = list(cls.find_in(view.population.fitting.run))
        return iter(shared[cls])
