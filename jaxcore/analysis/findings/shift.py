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
    """A set's outputs differ from those of calibration, and no verdict of No says so already."""

    kind = "shift"
    test: BatchResult = field(hash=False)
    labelled: bool

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        shifted = [one.population.exam for one in view.shifted]
        exams = {exam.name: exam for exam in shifted if exam.run.labels is None}
        if not view.evidence.random_split and view.trial.verdicts[view.step].answer != Answer.NO:
            exams = {"the test examples": view.population.exam} | exams
        for name, exam in exams.items():
            if exam.exchangeability["differs"]:
                yield cls(subject=(name,), test=exam.exchangeability, labelled=exam.run.labels is not None)

    def words(self) -> Words:
        text = f"On {self.subject[0]}, the outputs differ from those in calibration: {difference(self.test)}."
        if self.labelled:
            return Words(text, "Audit again as the data changes.")
        return Words(text, "Label some of them, to see if the promise holds.")


class FailsWhenCorrupted(Problem):
    """The promise fails on corrupted images. Those are made up, so this is only a note."""

    kind = "shift"
    tried: int

    @classmethod
    def find(cls, view: View) -> Iterator[Self]:
        exams = [one.population.exam for one in view.shifted if one.population.run.corruption]
        answers = [exam.trials[view.trial.name].verdicts[view.step].answer for exam in exams]
        failed = tuple(exam.title for exam, answer in zip(exams, answers, strict=True) if answer == Answer.NO)
        if failed:
            yield cls(subject=failed, tried=len(exams))

    def words(self) -> Words:
        return Words(
            f"The promise fails under {len(self.subject)} of the {self.tried} corruptions: "
            f"{first_few(self.subject, 4)}.",
            "If real images can be like those, calibrate on such images too.",
        )
