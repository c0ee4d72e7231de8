"""Examples with their logits under one model. The logits were checked on the way in."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Float32, Int
from scipy.special import logsumexp

from jaxcore.arrays import true_ranks
from jaxcore.blocks import map_blocks
from jaxcore.data.classes import Classes
from jaxcore.data.examples import Examples
from jaxcore.data.images.corruptions import Corruption
from jaxcore.data.images.sources import ImageFile, find_images, name_matcher
from jaxcore.errors import InputError
from jaxcore.findings import InputNote
from jaxcore.recipe import Head, Recipe

# What the test examples are called beside the shifted sets.
CLEAN = "clean"


def told_apart(digests: list[str]) -> list[str]:
    """Digests with their repeats numbered, so that copies of one image draw independently."""
    seen: Counter[str] = Counter()
    names = []
    for digest in digests:
        names.append(f"{digest} {seen[digest]}" if seen[digest] else digest)
        seen[digest] += 1
    return names


class Why(NamedTuple):
    """Why an example is not audited."""

    # "training" or "calibration" for a leak, "copy", "dropped", "unshared" by the models that are compared,
    # or "head" if it fitted the head of another of them.
    reason: str
    # "marked" by the user, an "exact" copy, "alike", "related" to a head's, or by "name" under another root.
    match: str = ""
    original: str = ""  # the example that it copies, if that is known
    original_image: ImageFile | None = None


class Removal(NamedTuple):
    """Examples that left an audit for one reason, and were matched in one way."""

    examples: Examples  # a `Run`, unless a store kept them back with those of its head
    whys: list[Why]

    @property
    def why(self) -> Why:
        return self.whys[0]


class SetAside(NamedTuple):
    """One example of a `Removal`, and the one that it copies, which may be itself."""

    name: str
    label: int
    image: ImageFile | None
    reason: str
    match: str
    original: str
    original_image: ImageFile | None


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Run(Examples):
    """Examples' logits under one model and one condition, with their classes, columns and any labels."""

    logits: Float32[np.ndarray, "n k"]
    recipe: Recipe | None = None
    head: Head | None = None
    head_part: Examples | None = None  # these fitted the head, and are not among the rows
    removals: tuple[Removal, ...] = ()  # nor are these
    relabelled: tuple[tuple[str, int], ...] = ()  # the names and new labels of those that were corrected
    columns: list[int] | None = None  # which of the model's outputs these are, if not all in order
    outputs: Classes | None = None  # the classes of all those outputs, where `columns` picks some
    condition: str = ""  # a shifted set's name, or the kind of its corruption
    corruption: Corruption | None = None  # then the rows are the test examples, in their order
    shifted: tuple["Run", ...] = ()  # audited beside the test part
    notes: tuple[InputNote, ...] = ()  # what was assumed or skipped while it was read

    def __repr__(self) -> str:
        labelled = "without labels" if self.labels is None else f"top-1 accuracy {self.top1:.1%}"
        return f"Run({self.count:,} examples, {len(self.classes.names):,} classes, {labelled})"

    @property
    def count(self) -> int:
        return len(self.logits)

    @property
    def head_examples(self) -> int:
        return self.head_part.count if self.head_part else 0

    @property
    def unknown_run(self) -> "Run | None":
        """The examples of no known class, with their logits for this run's classes."""
        return self.unknown if isinstance(self.unknown, Run) else None

    def unknown_with(self, columns: Any) -> "Run | None":
        """`unknown_run`, with only these columns of its logits."""
        return self.unknown_run and replace(
            self.unknown_run, logits=self.unknown_run.logits.take(columns, axis=1)
        )

    @cached_property
    def set_aside(self) -> list[SetAside]:
        """Every example of the `removals`."""
        return [
            SetAside(name, int(label), image, why.reason, why.match, why.original or name, why.original_image)
            for examples, whys in self.removals
            for name, label, image, why in zip(
                examples.row_names, examples.labels, examples.row_images, whys, strict=True
            )
        ]

    @cached_property
    def guesses(self) -> Int[np.ndarray, " n"]:
        """Each example's top label."""
        return self.logits.argmax(axis=1)

    @cached_property
    def true_log_odds(self) -> Float[np.ndarray, " n"]:
        """log(p / (1 − p)) of each example's label, which orders the examples even where p rounds to 1."""

        def of_block(logits: Float[np.ndarray, "rows k"], labels: Int[np.ndarray, " rows"]) -> np.ndarray:
            is_label = np.arange(logits.shape[1]) == labels[:, None]
            return logits[is_label] - logsumexp(np.where(is_label, -np.inf, logits), axis=1)

        return map_blocks(of_block, self.logits, self.labels)

    @property
    def top1(self) -> float:
        return float(np.mean(self.guesses == self.labels))

    @cached_property
    def top5(self) -> float:
        return float(np.mean(map_blocks(true_ranks, self.logits, self.labels) <= 5))

    @property
    def draw_names(self) -> list[str] | None:
        """What decides each example's u and τ. For an image that is its content, wherever it lies."""
        return told_apart(self.digests) if self.digests else self.names

    @property
    def origin(self) -> dict[str, Any]:
        """The fields that a predictor needs to turn a photo into logits like these."""
        return {"recipe": self.recipe, "head": self.head, "columns": self.columns and tuple(self.columns)}

    def with_notes(self, notes: Iterable[InputNote]) -> "Run":
        added = tuple(dict.fromkeys((*self.notes, *notes)))
        return self if added == self.notes else replace(self, notes=added)

    def without(self, leaving: Mapping[int, Why]) -> "Run":
        """Without these rows, which join the `removals`. Every row is still called what it was."""
        if not leaving:
            return self
        named = replace(self, places=self.row_names)
        bare = replace(named, removals=(), head_part=None)
        by_cause = defaultdict(list)
        for row in sorted(leaving):
            by_cause[leaving[row].reason, leaving[row].match].append(row)
        added = (Removal(bare.take(rows), [leaving[row] for row in rows]) for rows in by_cause.values())
        staying = [row for row in range(self.count) if row not in leaving]
        return replace(named.take(staying), removals=(*self.removals, *added))

    def with_columns(self, columns: list[int]) -> "Run":
        """With only these classes, in this order. Every label must be among them."""
        places = np.zeros(len(self.classes.names), np.int32)
        places[columns] = np.arange(len(columns))
        return replace(
            self,
            logits=self.logits.take(columns, axis=1),
            labels=None if self.labels is None else places[self.labels],
            classes=self.classes.subset(columns),
            unknown=self.unknown_with(columns),
            columns=np.take(self.columns or range(len(places)), columns).tolist(),
            outputs=self.outputs or self.classes,
        )

    def only_present_classes(self) -> "Run":
        """Without the outputs of classes that have no example."""
        if len(present := np.unique(self.labels)) < 2:
            raise InputError("Only one class is present, so there is nothing to choose between.")
        return self.with_columns(present.tolist())

    def with_images(self, source: Path) -> "Run":
        """Find each example's image, by its name, in a folder or an archive."""
        if self.names is None:
            raise InputError(
                f"To find images in {source}, the logits or the labels need a column of file names."
            )
        by_name = find_images(source)
        match = name_matcher(list(by_name))
        images = []
        for name in self.names:
            matches = match(name)
            if len(matches) != 1:
                raise InputError(f"{source} has {'more than one' if matches else 'no'} image named {name}.")
            images.append(by_name[matches[0]])
        return replace(self, images=images)
