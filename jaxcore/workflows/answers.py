"""A predictor's answers for a batch, worked out a block of rows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.conformal import Batch, Predictor, credibility_and_confidence
from jaxcore.data.run import Run
from jaxcore.shift.exchangeability import BatchResult


class BatchSummary(TypedDict):
    examples: int
    mean_size: float
    empty: float  # the share of sets with no label
    singletons: float  # and with one
    exchangeability: BatchResult


class About(TypedDict):
    """The method that answered, any warnings, and a summary of the batch."""

    score: str
    predictor: str
    epsilon: float
    never_empty: bool
    delta: float | None
    class_epsilon: dict[str, float]
    warnings: list[str]
    classes: Sequence[str]
    summary: BatchSummary


class Figures(TypedDict):
    """What is said of an example besides its set and p-values. The last two need a rule for automation."""

    credibility: float
    confidence: float
    accepted: NotRequired[bool]
    top: NotRequired[str]


class Block(NamedTuple):
    """The answers for some rows."""

    names: list[str]
    numerators: Float[np.ndarray, "n k"]
    sizes: Int[np.ndarray, "*rows k"]  # of the calibration groups, so a p-value is numerator / (size + 1)
    p_values: Float[np.ndarray, "n k"]
    sets: list[Int[np.ndarray, " _"]]  # each row's labels, the largest p-value first
    figures: list[Figures]


@dataclass(frozen=True, eq=False, repr=False)
class Answers:
    """The rows of `predict`, made as they are iterated over."""

    fitted: Predictor
    run: Run
    strata: Int[np.ndarray, " n"] | None
    sets: Bool[np.ndarray, "n k"]
    accepted: Bool[np.ndarray, " n"] | None  # whether each top label goes without review, if there is a rule
    about: About

    def __len__(self) -> int:
        return self.run.count

    def _figures(self, rows: slice, p_values: Float[np.ndarray, "n k"]) -> list[Figures]:
        credibility, confidence = credibility_and_confidence(p_values)
        pairs = zip(credibility.tolist(), confidence.tolist(), strict=True)
        figures = [Figures(credibility=first, confidence=second) for first, second in pairs]
        if self.accepted is not None:
            tops = self.run.logits[rows].argmax(axis=1).tolist()
            for row, accepted, top in zip(figures, self.accepted[rows].tolist(), tops, strict=True):
                row.update({"accepted": accepted, "top": self.fitted.classes[top]})
        return figures

    def blocks(self) -> Iterator[Block]:
        """The answers as arrays, for some rows at a time."""
        names = self.run.row_names
        # One batch, as a row's random draws depend on the equal rows before it.
        batch = Batch({"": self.fitted}, self.run.logits, self.run.draw_names, self.strata)
        rows = slice(0, 0)
        for numerators in batch.blocks(self.fitted.numerators_of):
            rows = slice(rows.stop, rows.stop + len(numerators))
            sizes = np.asarray(self.fitted.group_sizes)[... if self.strata is None else self.strata[rows]]
            # In float64, so that 5/50 prints as 0.1.
            p_values = numerators / (sizes + 1.0)
            members = map(np.flatnonzero, self.sets[rows])
            sets = [
                y[np.lexsort((-logits[y], -p[y]))]
                for y, logits, p in zip(members, self.run.logits[rows], p_values, strict=True)
            ]
            yield Block(names[rows], numerators, sizes, p_values, sets, self._figures(rows, p_values))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        classes = self.fitted.classes
        for block in self.blocks():
            rows = zip(block.names, block.sets, block.p_values.tolist(), block.figures, strict=True)
            for name, labels, p_values, figures in rows:
                members = [{"class": y, "name": classes[y], "p_value": p_values[y]} for y in labels.tolist()]
                yield {"name": name, "set": members, **figures, "p_values": p_values}
