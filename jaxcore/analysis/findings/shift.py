"""Findings on examples that are unlike those of calibration."""

from collections.abc import Iterator
from dataclasses import field
from typing import Self

from jaxcore.analysis.findings.view import Problem, View
from jaxcore.analysis.verdicts import Answer
from jaxcore.errors import first_few
from jaxcore.findings import Words
from jaxcore.shift.exchangeability import BatchResult, difference


class OutputsDiffer(Problem):
    """The test without labels tells a set from the calibration examples, where no verdict of No says more."""

    kind = "shift"
    test: BatchResult = field(hash=False)
    labelled: bool

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        exams = {one.exam.name: one.exam for one in view.shifted if one.exam.run.labels is None}
        if not view.evidence.random_split and view.trial.verdicts[view.step].answer != Answer.NO:
            exams = {"the test examples": view.population.exam} | exams
        for name, exam in exams.items():
            if exam.exchangeability["differs"]:
                yield cls(subject=(name,), test=exam.exchangeability, labelled=exam.run.labels is not None)

    def words(self) -> Words:
        return Words(
            f"On {self.subject[0]}, the outputs differ from those in calibration: {difference(self.test)}.",
            "Audit again as the data changes."
            if self.labelled
            else "Label some of them, to see if the promise holds.",
        )


class FailsWhenCorrupted(Problem):
    """Corruptions are made up, so a failure under one is only noted."""

    kind = "shift"
    tried: int

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        damaged = [one.exam for one in view.shifted if one.exam.run.corruption]
        failed = [
            exam for exam in damaged if exam.trials[view.trial.name].verdicts[view.step].answer == Answer.NO
        ]
        if failed:
            yield cls(subject=tuple(exam.title for exam in failed), tried=len(damaged))

    def words(self) -> Words:
        return Words(
            f"The promise fails under {len(self.subject)} of the {self.tried} corruptions: "
            f"{first_few(self.subject, 4)}.",
            "If real images can be like those, calibrate on such images too.",
        )
