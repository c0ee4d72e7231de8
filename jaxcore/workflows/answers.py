"""A predictor's answers for a batch, worked out a block of rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.conformal import Batch, Predictor, credibility_and_confidence
from jaxcore.data.run import Run
from jaxcore.display import Table


class Block(NamedTuple):
    names: list[str]
    numerators: Float[np.ndarray, "n k"]
    sizes: Int[np.ndarray, "*rows k"]  # of the calibration groups, so a p-value is numerator / (size + 1)
    p_values: Float[np.ndarray, "n k"]
    sets: list[Int[np.ndarray, " _"]]  # each row's labels, the largest p-value first
    figures: dict[str, list[Any]]  # credibility and confidence; with automation, accepted and top


@dataclass(frozen=True, eq=False, repr=False)
class Answers:
    """The rows of `predict`, made as they are iterated over. `about` is as in its table."""

    fitted: Predictor
    run: Run
    strata: Int[np.ndarray, " n"] | None
    sets: Bool[np.ndarray, "n k"]
    automated: dict[str, np.ndarray]
    about: dict[str, Any]

    def __len__(self) -> int:
        return self.run.count

    def blocks(self) -> Iterator[Block]:
        """The answers as arrays, for some rows at a time."""
        fitted, run, names, done = self.fitted, self.run, self.run.row_names, 0
        # One batch, as a row's random draws depend on the equal rows before it.
        batch = Batch({"": fitted}, run.logits, run.draw_names, self.strata)
        for numerators in batch.blocks(fitted.numerators_of):
            part = slice(done, done := done + len(numerators))
            sizes = np.asarray(fitted.group_sizes)[... if self.strata is None else self.strata[part]]
            # In float64, so that 5/50 prints as 0.1.
            p_values = numerators / (sizes + 1.0)
            members = map(np.flatnonzero, self.sets[part])
            sets = [
                y[np.lexsort((-logits[y], -p[y]))]
                for y, logits, p in zip(members, run.logits[part], p_values, strict=True)
            ]
            credibility, confidence = credibility_and_confidence(p_values)
            figures = {"credibility": credibility.tolist(), "confidence": confidence.tolist()}
            figures |= {name: column[part].tolist() for name, column in self.automated.items()}
            yield Block(names[part], numerators, sizes, p_values, sets, figures)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        classes = self.fitted.classes
        for block in self.blocks():
            sets = [
                [{"class": y, "name": classes[y], "p_value": float(p[y])} for y in labels.tolist()]
                for labels, p in zip(block.sets, block.p_values, strict=True)
            ]
            yield from Table.of(name=block.names, set=sets, **block.figures, p_values=block.p_values)
