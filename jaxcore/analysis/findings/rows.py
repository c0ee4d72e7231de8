"""Findings on which examples count: leaks, copies, and whatever else left the audit."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from jaxcore.analysis.findings.view import DataProblem
from jaxcore.analysis.removals import Score, is_certain
from jaxcore.data.run import Removal, Run
from jaxcore.errors import counted, first_few
from jaxcore.findings import InputNote, Level, Use, Words
from jaxcore.screening.groups import COPIES, conflicts, numbered

# An audit is unproven if guesses and comparisons remove more than this share of the examples on a side,
MOST_REMOVED = 0.2
# or if the drops of the corrections raise its accuracy by more than this.
MOST_GAINED = 0.01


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
    "copy": Reason(
        "copies",
        "as copies that flatter the model",
        "Remove them from the data, or keep them all for a benchmark.",
        (Use("keep_copies"),),
    ),
    "dropped": Reason(
        "labels", "that the corrections drop", "Such examples will still come, so relabel all that you can."
    ),
    "unshared": Reason("input", "that another model lacks", "Give every model the same examples."),
    "head": Reason("input", "that fitted another model's head", ""),
}


def _like(names: Sequence[str], originals: Sequence[str]) -> str:
    pairs = zip(names, originals, strict=True)
    return first_few(
        [name if name == original else f"{name} (like {original})" for name, original in pairs], 3
    )


def related_by(unit: str) -> str:
    """The examples that share a unit, to open a sentence."""
    return "Copies" if unit == COPIES else f"Examples with the same {unit}"


def _is_unproven(run: Run, removals: Sequence[Removal]) -> bool:
    """Whether, on a side from which these `removals` took examples, too much has left to trust the rest."""
    doubtful = [removal for removal in run.removals if not is_certain(removal)]
    parts = [removal.examples for removal in removals if not is_certain(removal)]
    guessed = [removal.examples for removal in doubtful if removal.why.reason != "dropped"]
    for side in {bool(tested) for part in parts for tested in np.unique(part.tested)}:
        audited = Score.of([run], side)
        if removals[0].why.reason == "dropped":
            if (audited.accuracy or 0) - (Score.of([run, *parts], side).accuracy or 0) > MOST_GAINED:
                return True
        elif (gone := sum(np.sum(part.tested == side) for part in guessed)) > MOST_REMOVED * (
            gone + audited.examples
        ):
            return True
    return False


class SetAside(DataProblem):
    """What left the run, or one of its shifted sets, for one reason.

    The accuracies are those of the user's test set if any left that, and otherwise of the other rows.
    """

    reason: str  # one of `REASONS`
    originals: tuple[str, ...]  # what each subject copies, which may be itself
    shifted_set: str
    exact: int  # how many are equal to their originals
    alike: int  # and how many only look like them
    related: int  # or share a patient or the like with those that fitted a head
    accuracy: float | None  # on these examples, if their logits are known
    accuracy_without: float | None
    accuracy_with: float | None

    @property
    def kind(self) -> str:  # type: ignore[override]
        return REASONS[self.reason].kind

    @classmethod
    def _of(cls, run: Run, reason: str) -> "SetAside":
        removals = [removal for removal in run.removals if removal.why.reason == reason]
        parts = [removal.examples for removal in removals]
        examples = [example for example in run.set_aside if example.reason == reason]
        side = any(part.tested.any() for part in parts)
        return cls(
            level=Level.UNPROVEN if _is_unproven(run, removals) else Level.NOTE,
            subject=tuple(example.name for example in examples),
            reason=reason,
            originals=tuple(example.original for example in examples),
            shifted_set=run.condition,
            exact=sum(example.match == "exact" for example in examples),
            alike=sum(example.match == "alike" for example in examples),
            related=sum(example.match == "related" for example in examples),
            accuracy=Score.of(parts, side).accuracy,
            accuracy_without=Score.of([run], side).accuracy,
            accuracy_with=Score.of([run, *parts], side).accuracy,
        )

    @classmethod
    def find_in(cls, run: Run) -> Iterator["SetAside"]:
        for screened in (run, *run.shifted):
            reasons = {removal.why.reason for removal in screened.removals} - {"head"}
            if not screened.corruption:
                yield from (cls._of(screened, reason) for reason in REASONS if reason in reasons)

    def words(self) -> Words:
        reason = REASONS[self.reason]
        where = f" of {self.shifted_set}" if self.shifted_set else ""
        what = f"{counted(len(self.subject), 'example')}{where} {reason.why}"
        counts = {
            f"{self.exact:,} exact": self.exact,
            counted(self.alike, "look-alike"): self.alike,
            f"{self.related:,} related to the head's": self.related,
        }
        matches = [words for words, count in counts.items() if count]
        how = f" ({', '.join(matches)})" if matches else ""
        text = f"Set aside {what}{how}: {_like(self.subject, self.originals)}."
        if self.accuracy is not None and self.accuracy_without is not None:
            text += (
                f" Accuracy is {self.accuracy:.1%} on them, {self.accuracy_without:.1%} on the rest and "
                f"{self.accuracy_with:.1%} on both."
            )
        headline = "" if self.level == Level.NOTE else f"Unproven: the audit leaves out {what}."
        if self.related:
            refit = "Give the images and their unit, so that the head is fitted again on whole groups."
            return Words(text, refit, (Use("unit", ...),), headline)
        return Words(text, reason.remedy, reason.settings, headline)


class Copies(DataProblem):
    """Copies that stay in the audit, and share their originals' labels."""

    kind = "copies"
    originals: tuple[str, ...]

    @classmethod
    def find_in(cls, run: Run) -> Iterator[Self]:
        if run.copies is None:
            return
        first = numbered(run.copies.tolist())
        if len(rows := np.setdiff1d(np.flatnonzero(first != np.arange(run.count)), list(conflicts(run)))):
            names, originals = (tuple(run.row_names[row] for row in some) for some in (rows, first[rows]))
            yield cls(subject=names, row_sets=(rows,), originals=originals)

    def words(self) -> Words:
        copies = f"{len(self.subject):,} {'copies' if self.subject[1:] else 'copy'}"
        return Words(f"The audit counts {copies} of other examples: {_like(self.subject, self.originals)}.")


class Conflicts(DataProblem):
    """Copies whose labels disagree. They stay, as the model fails some of them."""

    kind = "labels"
    originals: tuple[str, ...]  # for each subject, a copy with another label

    @classmethod
    def find_in(cls, run: Run) -> Iterator[Self]:
        if others := conflicts(run):
            names, originals = (
                tuple(run.row_names[row] for row in some) for some in (others, others.values())
            )
            yield cls(subject=names, row_sets=(np.array(list(others)),), originals=originals)

    def words(self) -> Words:
        return Words(
            f"The audit counts {len(self.subject):,} examples that have a copy with another label: "
            f"{_like(self.subject, self.originals)}.",
            "Review their labels.",
            (Use("corrections", ...),),
        )


class TrainingNamesakes(InputNote):
    """The training data, which `message` names, shares the ends of some paths with the audited examples."""

    kind = "leakage"
    level: Level = Level.UNPROVEN
    namesakes: int

    def words(self) -> Words:
        examples = counted(self.namesakes, "example")
        return Words(
            f"{self.message} names no example, but has the names of {self.namesakes:,} under other "
            "folders or extensions.",
            "If they are the same files, write their paths alike. If not, give the training pictures.",
            headline=f"Unproven: {examples} may have trained the model.",
        )


class LacksMistakes(InputNote):
    """A model's source lacks examples that the model named in `message` has, and fails far more often."""

    level: Level = Level.UNPROVEN
    logged = False
    lacking: int

    def words(self) -> Words:
        examples = counted(self.lacking, "example")
        return Words(
            f"This model lacks {examples} that {self.message} has, and on which that one does much worse.",
            REASONS["unshared"].remedy,
            headline=f"Unproven: its outputs leave out {examples} that may be the hard ones.",
        )
