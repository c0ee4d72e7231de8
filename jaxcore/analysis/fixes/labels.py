"""Labels that are worth a second look, and the classes that a model takes for each other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxcore.calibration.softmax import Sample, probabilities
from jaxcore.data.run import Run
from jaxcore.display import Table
from jaxcore.reports.fields import ConfusionRow, SuspectRow
from jaxcore.screening.groups import conflicts

BLOCK_CELLS = 2_000_000
# A suspect is a strong one if the suggested class is so many times as probable as its label.
STRONG_ODDS = 20
NOISE_ROWS = 5000  # are sampled, to estimate the share of wrong labels
LEAST_NOISE = 0.015  # A real model's few very sure mistakes pass for less than this.
LEAST_GAIN = 5.4  # in log-likelihood, which luck gives 1 time in 1,000
# Two classes are mixed up if at least this share of each, and so many examples, are taken for the other.
MIXED_SHARE = 0.2
MIXED_EXAMPLES = 5


def seem_noisy(run: Run, rows: Int[np.ndarray, " n"], temperature: float) -> bool:
    """Whether these labels are much likelier if some were given at random, than by the model's doubt alone.

    Wrong labels raise the best `temperature`, so lower ones are tried with each share of noise.
    """
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, NOISE_ROWS).astype(int))]
    sample = Sample(run.logits, run.labels, rows)
    heats = temperature * np.geomspace(1, 0.25, 9)
    right = np.array(
        [probabilities(sample, heat)[np.arange(len(rows)), run.labels[rows]] for heat in heats], float
    )
    wrong = (1 - right) / (run.logits.shape[1] - 1)
    noises = np.append(0, np.geomspace(0.002, 0.3, 20))
    fits = [np.log((1 - noise) * right + noise * wrong + 1e-12).sum(axis=1).max() for noise in noises]
    return bool(noises[np.argmax(fits)] >= LEAST_NOISE and max(fits) - fits[0] > LEAST_GAIN)


class Suspects(NamedTuple):
    """Examples whose label is not the most probable class, the least probable label first."""

    rows: Int[np.ndarray, " n"]
    suggested: Int[np.ndarray, " n"]
    of_label: Float[np.ndarray, " n"]  # the probability
    of_suggested: Float[np.ndarray, " n"]

    @staticmethod
    def of(models: Sequence[tuple[Run, float]]) -> "Suspects":
        """Find them by the mean probabilities of matched runs, each of which comes with its temperature."""
        first_run = models[0][0]
        labels = first_run.labels
        doubted = np.flatnonzero(np.any([run.guesses != labels for run, _ in models], axis=0))
        blocks = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0))]
        height = max(BLOCK_CELLS // first_run.logits.shape[1], 1)
        for start in range(0, len(doubted), height):
            rows = doubted[start : start + height]
            by_model = [probabilities(Sample(run.logits, labels, rows), heat) for run, heat in models]
            mean = np.mean(by_model, axis=0)
            of_label = mean[np.arange(len(rows)), labels[rows]]
            blocks.append((rows, mean.argmax(axis=1), of_label, mean.max(axis=1)))
        suspects = Suspects(*map(np.concatenate, zip(*blocks, strict=True)))
        order = np.argsort(suspects.of_label, kind="stable")
        order = order[(suspects.of_suggested > suspects.of_label)[order]]
        return Suspects(*(values[order] for values in suspects))

    @property
    def strong(self) -> Int[np.ndarray, " some"]:
        """The rows whose suggested class is far more probable than their label."""
        return self.rows[self.of_suggested >= STRONG_ODDS * self.of_label]

    def listed(self, run: Run) -> list[tuple[int, int, float | None, float | None]]:
        """Each row to check, its suggested class, and the probabilities of its label and of that.

        Copies whose labels disagree come first, with a copy's label as the suggestion and no probabilities.
        """
        others = conflicts(run)
        doubted = (
            one for one in zip(*(values.tolist() for values in self), strict=True) if one[0] not in others
        )
        return [*((row, int(run.labels[other]), None, None) for row, other in others.items()), *doubted]

    def table(self, run: Run) -> Table[SuspectRow]:
        """A row for each that is `listed`."""
        titles = run.classes.titles
        return Table(
            {
                "name": run.row_names[row],
                "label": titles[run.labels[row]],
                "suggested": titles[suggested],
                "probability": of_label,
                "suggested_probability": of_suggested,
            }
            for row, suggested, of_label, of_suggested in self.listed(run)
        )


class Confusions(NamedTuple):
    """Each pair of a true class and a wrong top label, the commonest first."""

    label: Int[np.ndarray, " pairs"]
    guess: Int[np.ndarray, " pairs"]
    times: Int[np.ndarray, " pairs"]
    back: Int[np.ndarray, " pairs"]  # how often the second class is taken for the first
    examples: Int[np.ndarray, " pairs"]  # of the true class

    @staticmethod
    def of(run: Run) -> "Confusions":
        classes = len(run.classes.names)
        sizes = np.bincount(run.labels)
        cells = run.labels.astype(np.int64) * classes + run.guesses
        pairs, times = np.unique(cells[run.guesses != run.labels], return_counts=True)
        label, guess = np.divmod(pairs, classes)
        reverse = guess * classes + label
        places = pairs.searchsorted(reverse).clip(max=max(len(pairs) - 1, 0))
        back = np.where(pairs[places] == reverse, times[places], 0)
        order = np.lexsort([sizes[label], -times])
        return Confusions(*(values[order] for values in (label, guess, times, back, sizes[label])))

    def both_ways(self) -> list[int]:
        """The places of the pairs that are confused in both directions, each once, the commonest first."""
        places = np.flatnonzero((self.back > 0) & (self.label < self.guess))
        return places[np.argsort(-(self.times + self.back)[places], kind="stable")].tolist()

    def mixed_up(self) -> list[tuple[int, int, int]]:
        """The pairs of classes that are often taken for each other, each with its mistakes, most first."""
        often = self.times >= np.maximum(MIXED_SHARE * self.examples, MIXED_EXAMPLES)
        pairs = zip(self.label[often].tolist(), self.guess[often].tolist(), strict=True)
        mistakes = dict(zip(pairs, (self.times + self.back)[often].tolist(), strict=True))
        mixed = [(a, b, count) for (a, b), count in mistakes.items() if a < b and (b, a) in mistakes]
        return sorted(mixed, key=lambda pair: -pair[2])

    def table(self, titles: Sequence[str]) -> Table[ConfusionRow]:
        name = [titles[label] for label in self.label]
        other = [titles[label] for label in self.guess]
        return Table.of(name=name, taken_for=other, count=self.times, examples=self.examples, back=self.back)
