"""Labels that are worth a second look, and the classes that a model takes for each other."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxcore.calibration.softmax import Sample, probabilities
from jaxcore.data.run import Run
from jaxcore.display import Table

BLOCK_CELLS = 2_000_000
# A suspect is a strong one if the suggested class is so many times as probable as its label.
STRONG_ODDS = 20
# Two classes are one to the model if it takes this share of each for the other, and so many examples.
MIXED_SHARE, MIXED_EXAMPLES = 0.2, 5


class Suspects(NamedTuple):
    """Examples whose label is not the most probable class, the least probable label first."""

    rows: Int[np.ndarray, " n"]
    suggested: Int[np.ndarray, " n"]
    of_label: Float[np.ndarray, " n"]
    of_suggested: Float[np.ndarray, " n"]

    @staticmethod
    def of(models: Sequence[tuple[Run, float]]) -> "Suspects":
        """From matched runs, each with its temperature. Their probabilities are averaged."""
        labels, width = models[0][0].labels, models[0][0].logits.shape[1]
        doubted = np.flatnonzero(np.any([run.guesses != labels for run, _ in models], axis=0))
        blocks = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0))]
        for start in range(0, len(doubted), step := max(BLOCK_CELLS // width, 1)):
            rows = doubted[start : start + step]
            mean = np.mean(
                [probabilities(Sample(run.logits, labels, rows), one) for run, one in models], axis=0
            )
            blocks.append(
                (rows, mean.argmax(axis=1), mean[np.arange(len(rows)), labels[rows]], mean.max(axis=1))
            )
        found = Suspects(*map(np.concatenate, zip(*blocks, strict=True)))
        order = np.argsort(found.of_label, kind="stable")
        order = order[(found.of_suggested > found.of_label)[order]]
        return Suspects(*(one[order] for one in found))

    @property
    def strong(self) -> Int[np.ndarray, " some"]:
        """The rows whose suggested class is far more probable than their label."""
        return self.rows[self.of_suggested >= STRONG_ODDS * self.of_label]

    def table(self, run: Run) -> Table[Any]:
        """Copies whose labels disagree come first, each with another's label as the suggestion."""
        titles = run.classes.titles
        names = run.row_names
        found: Table[Any] = Table()
        conflicts = [one for one in run.set_aside if one.reason == "conflict"]
        given: dict[str, set[int]] = {one.original: set() for one in conflicts}
        for one in conflicts:
            given[one.original].add(one.label)
        for one in conflicts:
            other = min(given[one.original] - {one.label})
            row = {"name": one.name, "label": titles[one.label], "suggested": titles[other]}
            found.append(row | {"probability": None, "suggested_probability": None})
        found += Table.of(
            name=[names[row] for row in self.rows],
            label=[titles[y] for y in run.labels[self.rows]],
            suggested=[titles[y] for y in self.suggested],
            probability=self.of_label,
            suggested_probability=self.of_suggested,
        )
        return found


class Confusions(NamedTuple):
    """Each pair of a true class and a wrong top label, the commonest first."""

    label: Int[np.ndarray, " pairs"]
    guess: Int[np.ndarray, " pairs"]
    times: Int[np.ndarray, " pairs"]
    back: Int[np.ndarray, " pairs"]  # how often the second class is taken for the first
    examples: Int[np.ndarray, " pairs"]  # of the true class

    @staticmethod
    def of(run: Run) -> "Confusions":
        classes, wrong, sizes = len(run.classes.names), run.guesses != run.labels, np.bincount(run.labels)
        pairs, times = np.unique(
            run.labels[wrong].astype(np.int64) * classes + run.guesses[wrong], return_counts=True
        )
        label, guess = np.divmod(pairs, classes)
        at = pairs.searchsorted(guess * classes + label).clip(max=max(len(pairs) - 1, 0))
        back = np.where(pairs[at] == guess * classes + label, times[at], 0)
        order = np.lexsort([sizes[label], -times])
        return Confusions(*(one[order] for one in (label, guess, times, back, sizes[label])))

    def both_ways(self) -> list[int]:
        """The places of the pairs that are confused in both directions, each once, the commonest first."""
        places = np.flatnonzero((self.back > 0) & (self.label < self.guess))
        return places[np.argsort(-(self.times + self.back)[places], kind="stable")].tolist()

    def mixed_up(self) -> list[tuple[int, int, int]]:
        """The pairs of classes that are one to the model, each with its mistakes, the most first."""
        often = self.times >= np.maximum(MIXED_SHARE * self.examples, MIXED_EXAMPLES)
        pairs = zip(self.label[often].tolist(), self.guess[often].tolist(), strict=True)
        times = dict(zip(pairs, (self.times + self.back)[often].tolist(), strict=True))
        mixed = [
            (first, second, count)
            for (first, second), count in times.items()
            if first < second and (second, first) in times
        ]
        return sorted(mixed, key=lambda one: -one[2])

    def table(self, titles: Sequence[str]) -> Table[Any]:
        name, taken_for = ([titles[y] for y in one] for one in (self.label, self.guess))
        return Table.of(
            name=name, taken_for=taken_for, count=self.times, examples=self.examples, back=self.back
        )
