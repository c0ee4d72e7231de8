"""The groups that must lie on one side of a head's split, or the head would be tested on what it has learnt.

A wrong guess here costs little: the groups are drawn at random, and no example leaves.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float32, Int

from jaxcore.columns import Column
from jaxcore.data.examples import Examples
from jaxcore.screening.groups import Groups, distinct, linked, numbered, parted, sizes

Features = Float32[np.ndarray, "n features"]
SKETCH = 128  # dimensions, which keep the distances between features to a few per cent
LEAST_EFFECT = 1.2
# Copies under more units than this are blank frames or the like, which relate nobody.
MOST_UNITS = 5
# Versions of one picture are this near, as a share of the distance to the 50th neighbour in the class.
NEAR = 0.6
MOST_VERSIONS = 50
# With fewer versions than this share of a class, near neighbours are just the edge of what is usual.
MANY_VERSIONS = 0.5
BLOCK_CELLS = 4_000_000


def _sketch(features: Features, labels: Int[np.ndarray, " n"]) -> Float32[np.ndarray, "n sketch"]:
    """Features in few dimensions, less the mean of their class."""
    if features.shape[1] > SKETCH:
        features = features @ np.random.default_rng(0).standard_normal(
            (features.shape[1], SKETCH), np.float32
        )
    means = np.zeros((labels.max() + 1, features.shape[1]), np.float32)
    np.add.at(means, labels, features / sizes(labels)[:, None])
    return features - means[labels]


def _effect(sketch: Features, groups: Groups) -> float:
    """The groups' design effect on the features: 1 if a group's examples are no more alike than any."""
    sums = np.zeros_like(sketch)
    np.add.at(sums, groups, sketch)
    return float(np.sum(sums**2) / max(np.sum(sketch**2), 1e-12))


def _versions(sketch: Features, labels: Int[np.ndarray, " n"]) -> Groups:
    """Groups whose features are far nearer than their class's usually are, as augmented pictures' are."""
    pairs = [np.empty((2, 0), int)]
    for label in np.flatnonzero(np.bincount(labels) >= MOST_VERSIONS):
        rows = np.flatnonzero(labels == label)
        points = sketch[rows]
        squares = np.sum(points**2, axis=1)
        rank = min(MOST_VERSIONS, len(rows) // 2)
        for block in np.array_split(np.arange(len(rows)), len(rows) ** 2 // BLOCK_CELLS + 1):
            apart = np.maximum(squares[block, None] + squares - 2 * points[block] @ points.T, 0)
            first, second = np.nonzero(apart < NEAR**2 * np.partition(apart, rank)[:, rank, None])
            pairs.append(rows[np.stack([block[first], second])])
    groups = linked(len(labels), np.hstack(pairs))
    # A longer chain is a kind of picture, which the head must get to see.
    groups = parted(groups, sizes(groups) > np.minimum(2 * MOST_VERSIONS, sizes(labels) // 4))
    return parted(groups, np.bincount(labels, sizes(groups) > 1)[labels] < MANY_VERSIONS * sizes(labels))


@dataclass(frozen=True, eq=False)
class Kin:
    groups: Groups
    names: Sequence[str]  # by a group's number. They decide which groups are drawn
    barred: Bool[np.ndarray, " n"]  # rows that must stay in the audit
    strict: bool = False  # whether they stay barred even if that leaves a class few rows

    @staticmethod
    def of_units(units: Column) -> "Kin":
        return Kin(units.codes, units.values, np.zeros(len(units.codes), bool))

    def eligible(self, listing: Examples) -> Bool[np.ndarray, " n"]:
        """The rows that may fit the head: no relative of a test example, if every class can spare those."""
        if self.strict:
            return ~self.barred
        own = ~listing.tested
        untested = ~np.isin(self.groups, self.groups[listing.tested])
        for rows in (untested & ~self.barred, own & ~self.barred):
            if (4 * np.bincount(listing.labels, rows) >= np.bincount(listing.labels, own)).all():
                return rows
        return own

    def joined(self, others: Groups, labels: Int[np.ndarray, " n"]) -> "Kin":
        """With the `others` whole too; unless they chain a class into one group, which could not be split."""
        rows = np.arange(len(labels))
        links = [np.stack([rows, numbered(groups.tolist())]) for groups in (self.groups, others)]
        groups = linked(len(labels), np.hstack(links))
        chained = (
            (distinct(labels, groups) == 1)
            & (distinct(labels, self.groups) > 1)
            & (distinct(labels, others) > 1)
        )
        if chained.any() or sizes(groups).max() > max(
            len(rows) / 2, sizes(self.groups).max(), sizes(others).max()
        ):
            return self
        return replace(self, groups=groups, names=[self.names[group] for group in self.groups])

    def with_copies(self, listing: Examples) -> "Kin":
        """With each group of copies whole. Blank frames are barred, or the head might take them all."""
        if (copies := listing.copies) is None:
            return self
        blank = distinct(copies, listing.labels) > 1
        if sizes(self.groups).max() > 1:
            blank |= distinct(copies, self.groups) > MOST_UNITS
        return replace(self.joined(parted(copies, blank), listing.labels), barred=blank)

    def with_alike(self, listing: Examples, features: Features, candidates: Iterable[Groups]) -> "Kin":
        """With the `candidates` whole whose features are alike, and versions that only features show."""
        sketch = _sketch(features, listing.labels)
        effects = [(_effect(sketch, groups), groups) for groups in candidates]
        alike = [
            groups for effect, groups in sorted(effects, key=lambda pair: -pair[0]) if effect >= LEAST_EFFECT
        ]
        kin = self
        for groups in (*alike, _versions(sketch, listing.labels)):
            kin = kin.joined(parted(groups, self.barred), listing.labels)
        return kin
