"""Findings on a labelled run that depend on no method: whether the model and the data can be audited."""

from collections.abc import Iterator
from itertools import compress
from typing import Self

import numpy as np

from jaxcore.analysis.findings.view import DataProblem
from jaxcore.arrays import ZERO_LOGIT
from jaxcore.calibration.softmax import Sample
from jaxcore.calibration.temperature import ruled_out
from jaxcore.data.run import Run
from jaxcore.data.schema.splits import split_named
from jaxcore.errors import counted
from jaxcore.findings import Level, Words

# With fewer examples, a good model may well make no mistake.
FEWEST_FOR_A_MISTAKE = 50


class NeverWrong(DataProblem):
    kind = "model"
    level: Level = Level.UNPROVEN
    examples: int

    @classmethod
    def find_in(cls, run: Run) -> Iterator[Self]:
        if run.count >= FEWEST_FOR_A_MISTAKE and run.top1 == 1:
            yield cls(examples=run.count)

    def words(self) -> Words:
        return Words(
            f"The model is right on all {self.examples:,} examples, "
            "so nothing shows what the sets do when it errs.",
            "Check that it was not trained on them, and that the labels are not its own answers.",
            headline="Unproven: the model is never wrong here, which is suspect.",
        )


class NamedForTraining(DataProblem):
    """The folder or the file is called train, so the model has probably seen its examples."""

    kind = "model"
    level: Level = Level.UNPROVEN

    @classmethod
    def find_in(cls, run: Run) -> Iterator[Self]:
        if run.head:  # It was fitted here, on other examples.
            return
        folders = {name.rpartition("/")[0].partition("/")[0] for name in compress(run.row_names, ~run.tested)}
        names = [run.about.get("title", ""), *(folders if len(folders) == 1 else ())]
        if name := next((name for name in names if split_named(name) == "training"), None):
            yield cls(subject=(name,))

    def words(self) -> Words:
        return Words(
            f"The data is called {self.subject[0]}. If it trained the model, every figure here flatters it.",
            "Audit on held-out data. If this is held out, give it another name.",
            headline="Unproven: the model seems to have been trained on this data.",
        )


class ZeroProbabilities(DataProblem):
    kind = "input"
    examples: int

    @classmethod
    def find_in(cls, run: Run) -> Iterator[Self]:
        rows = np.flatnonzero(ruled_out(Sample(run.logits, run.labels, np.arange(run.count))))
        if len(rows):
            yield cls(row_sets=(rows,), examples=len(rows))

    def words(self) -> Words:
        return Words(
            f"{self.examples:,} examples give their true label a probability of exactly 0. No temperature "
            "changes that, so it is fitted without them. They stay in every other figure, and dominate NLL, "
            f"where each counts as a logit of {ZERO_LOGIT:g}.",
            "Give logits, or probabilities that are not rounded.",
        )


class Relabelled(DataProblem):
    kind = "labels"
    gain: float  # the share of all the examples that were changed to the model's own answer

    @classmethod
    def find_in(cls, run: Run) -> Iterator[Self]:
        if run.relabelled:
            names = tuple(name for name, _ in run.relabelled)
            rows = np.flatnonzero(np.isin(run.row_names, names))
            agreeing = np.count_nonzero(run.guesses[rows] == run.labels[rows])
            yield cls(subject=names, row_sets=(rows,), gain=agreeing / run.count)

    def words(self) -> Words:
        return Words(
            f"The corrections changed {counted(len(self.subject), 'label')}. Those that now agree with the "
            f"model add {100 * self.gain:.1f} points to its accuracy.",
            "Labels that were checked only where the model objects flatter it, so check some others too.",
        )
