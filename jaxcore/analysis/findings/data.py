"""Findings on a labelled run that depend on no method: whether the model and the data can be audited."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from jaxcore.analysis.findings.view import DataProblem
from jaxcore.arrays import ZERO_LOGIT
from jaxcore.calibration.softmax import Sample
from jaxcore.calibration.temperature import ruled_out
from jaxcore.data.run import Run
from jaxcore.errors import counted, first_few
from jaxcore.findings import Level, Use, Words

# With fewer examples, a good model may well make no mistake.
FEWEST_FOR_A_MISTAKE = 50


class Reason(NamedTuple):
    """Why examples were set aside."""

    kind: str
    why: str
    remedy: str
    settings: tuple[Use, ...] = ()


REASONS = {
    "training": Reason(
        "leakage", "that trained the model, or are like one that did", "Audit on held-out data alone."
    ),
    "calibration": Reason("leakage", "that the calibration has seen already", "Test on new examples alone."),
    "conflict": Reason(
        "labels", "whose copies have another label", "Correct or remove one label of each pair."
    ),
    "copy": Reason(
        "copies",
        "as copies of others",
        "Remove them from the data, or keep them all for a benchmark.",
        (Use("keep_copies"),),
    ),
    "dropped": Reason("labels", "that the corrections drop", ""),
}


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
            headline="Not shown: the model is never wrong here, which is suspect.",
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


class SetAside(DataProblem):
    """What screening took out of the run, or out of one of its shifted sets."""

    reason: str  # one of `REASONS`
    originals: tuple[str, ...]  # what each subject copies, which may be itself
    shifted_set: str

    @property
    def kind(self) -> str:  # type: ignore[override]
        return REASONS[self.reason].kind

    @classmethod
    def find_in(cls, run: Run) -> Iterator[Self]:
        for screened, reason in product((run, *run.shifted), REASONS):
            examples = [example for example in screened.set_aside if example.reason == reason]
            if examples and not screened.corruption:
                yield cls(
                    subject=tuple(example.name for example in examples),
                    reason=reason,
                    originals=tuple(example.original for example in examples),
                    shifted_set=screened.condition,
                )

    def words(self) -> Words:
        reason = REASONS[self.reason]
        pairs = zip(self.subject, self.originals, strict=True)
        names = [name if name == original else f"{name} (like {original})" for name, original in pairs]
        where = f" of {self.shifted_set}" if self.shifted_set else ""
        text = f"Set aside {counted(len(names), 'example')}{where} {reason.why}: {first_few(names, 3)}."
        return Words(text, reason.remedy, reason.settings)


class Relabelled(DataProblem):
    kind = "labels"

    @classmethod
    def find_in(cls, run: Run) -> Iterator[Self]:
        if run.relabelled:
            names = tuple(name for name, _ in run.relabelled)
            yield cls(subject=names, row_sets=(np.flatnonzero(np.isin(run.row_names, names)),))

    def words(self) -> Words:
        return Words(
            f"The corrections changed {counted(len(self.subject), 'label')}.",
            "Labels that were checked only where the model objects flatter that model a little.",
        )
