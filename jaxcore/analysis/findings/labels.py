"""Findings on the labels. A model at chance doubts them all, so it gets none of these."""

from collections.abc import Iterator
from typing import Self

from jaxcore.analysis.findings.chance import AtChance
from jaxcore.analysis.findings.view import Problem, View
from jaxcore.analysis.fixes.labels import STRONG_ODDS
from jaxcore.errors import first_few
from jaxcore.findings import Use, Words


class SuspectLabels(Problem):
    """Any model leaves some suspects, so they are reported only where its mistakes cannot explain them."""

    kind = "labels"
    suspects: int
    examples: int

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        if any(AtChance.find(view)):
            return
        examples = view.population.fitting.run.count
        rows = view.population.suspects.strong
        if len(rows) >= 3 and view.population.has_noisy_labels:
            yield cls(row_sets=(rows,), suspects=len(rows), examples=examples)

    def words(self) -> Words:
        return Words(
            f"{self.suspects:,} labels of {self.examples:,} are suspect, as the model finds another class "
            f"{STRONG_ODDS} times as probable. Its own mistakes cannot explain the worst of them, "
            "and wrong labels enlarge every set.",
            "Review them on a site's Fix page, and audit again with the file that it saves.",
            (Use("corrections", ...),),
        )


class MixedUpClasses(Problem):
    """The model takes two classes for each other so often that they may be one."""

    kind = "class"
    pairs: tuple[tuple[str, str, int], ...]  # with the mistakes in both directions

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        if len(view.evidence.classes) <= 2 or any(AtChance.find(view)):
            return
        if mixed := view.population.confusions.mixed_up():
            titles = view.evidence.classes
            labels = dict.fromkeys(label for first, second, _ in mixed for label in (first, second))
            pairs = tuple((titles[first], titles[second], times) for first, second, times in mixed)
            yield cls(subject=view.names(labels), row_sets=view.class_rows(labels), pairs=pairs)

    def words(self) -> Words:
        pairs = first_few(["{} and {} ({:,} times)".format(*pair) for pair in self.pairs], 3)
        return Words(
            f"The model takes these for each other in a fifth of their examples or more: {pairs}.",
            "Check that their labels mean different things, or merge them.",
        )
