"""A guard for every class: a case is accepted only if no other label is in its class-conditional set."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.blocks import map_blocks
from jaxcore.conformal.cases import Cases
from jaxcore.conformal.keys import TOLERANCE, nudged
from jaxcore.conformal.scoring import Scoring
from jaxcore.conformal.standing import standing_of
from jaxcore.conformal.target import Target
from jaxcore.errors import first_few
from jaxcore.scores import SCORES

EXTREME_DRAWS = (2.0**-24, 1 - 2.0**-24)  # the lowest and the highest u that can be drawn
LARGER_SETS = "These sets are larger than those that the rule for automation was made for"


def too_few_to_guard(names: Sequence[str]) -> str:
    """The sentence for the classes that have no guard."""
    them = "they" if names[1:] else "it"
    return (
        f"There are too few calibration examples to guard {first_few(names, 6)}, "
        f"so {them} may be accepted as another class."
    )


def just_above(values: Any) -> Any:
    """Thresholds raised a little, so that another runtime's last bits cannot let in tied rows."""
    return values * (1 + TOLERANCE * np.sign(values)) + TOLERANCE


def _table(values: np.ndarray) -> Any:
    """Rows as tuples, which `jit` can hash."""
    return tuple(map(tuple, values.tolist()))


def _cutoffs(target: Target, sizes: Int[np.ndarray, "strata k"]) -> Int[np.ndarray, "strata k"]:
    """The rank of each class's threshold among its examples, from the strangest. At 0 there is none."""
    return np.asarray(target.cutoffs([target.epsilon], sizes, int(sizes.max()), False))[..., 0].astype(int)


class _Block:
    """Some rows of logits. The scores share the work of ranking their labels."""

    def __init__(self, logits: Float[np.ndarray, "n k"]) -> None:
        self.logits = logits.astype(np.float32, copy=False)
        self.tops = np.arange(len(logits)), self.logits.argmax(axis=1)
        self._standing = cache(partial(standing_of, self.logits, None))

    def keys(self, scoring: Scoring, u: int, by: float) -> Float[np.ndarray, "n k"]:
        """Every label's key at the draw that makes it lowest (`u` = 0) or highest (1), nudged by `by`."""

        def draws(value: float) -> Float[np.ndarray, " n"]:
            return np.full(len(self.logits), value if scoring.uses_u else 1, np.float32)

        if scoring.score in SCORES:
            standing = self._standing(scoring.kind.needs, scoring.temperature)
            return np.asarray(scoring.keys(standing, draws(u), by=by).main)
        # A user's score may rise or fall with u.
        ends = np.array([scoring.defined(self.logits, draws(value)) for value in EXTREME_DRAWS])
        return np.asarray(nudged(ends.max(axis=0) if u else ends.min(axis=0), by))


@dataclass(frozen=True, repr=False)
class SetGuards:
    """The thresholds of class-conditional sets, as guards. Each table has a row for each stratum.

    A label counts as ruled out only if no random draw would put it in the set, so acceptance is not random.
    """

    scoring: Scoring
    target: Target  # of the sets
    sizes: tuple[tuple[int, ...], ...] = field(hash=False)  # each class's calibration examples, or units
    # The key that rules a label out when it is exceeded: −∞ for a class with no guard.
    out_above: tuple[tuple[float, ...], ...] = field(hash=False)
    # A set that is never empty takes in some label, perhaps not the top one. So then the top label must be in
    # the set already, as it is with a key under this.
    in_below: tuple[tuple[float, ...], ...] | None = field(default=None, hash=False)

    @cached_property
    def cutoffs(self) -> Int[np.ndarray, "strata k"]:
        return _cutoffs(self.target, np.array(self.sizes))

    @cached_property
    def absent(self) -> Bool[np.ndarray, "strata k"]:
        """Where a class has too few examples for a guard. Its label is then in every set."""
        return np.isneginf(self.out_above) & (self.cutoffs == 0)

    @property
    def too_small(self) -> list[int]:
        """The classes that lack a guard in some stratum."""
        return np.flatnonzero(self.absent.any(axis=0)).tolist()

    def closed_in(self, strata: Bool[np.ndarray, " strata"]) -> "SetGuards":
        """The guards of a rule that accepts nothing in these strata, so that no class lacks a guard there."""
        if not (needless := self.absent & strata[:, None]).any():
            return self
        return replace(self, out_above=_table(np.where(needless, np.inf, self.out_above)))

    def _as_strict_as(self, target: Target) -> Bool[np.ndarray, " k"]:
        return np.asarray((_cutoffs(target, np.array(self.sizes)) >= self.cutoffs).all(axis=0))

    def keep(self, target: Target) -> Bool[np.ndarray, " k"]:
        """For each class, whether its guards keep the ε that `target` gives it."""
        return self._as_strict_as(target) & ~self.absent.any(axis=0)

    def suit(self, target: Target) -> bool:
        """Whether the sets of `target` hold no label beyond those that these guards were made for."""
        stays_empty = self.target.never_empty or not target.never_empty
        return bool(stays_empty and self._as_strict_as(target).all())

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.out_above, np.float32), np.array(self.in_below or ())

    def passes(self, block: _Block, strata: Int[np.ndarray, " n"]) -> Bool[np.ndarray, " n"]:
        """For each row, whether every label but the top one is ruled out."""
        out_above, in_below = self._tables
        passed = strata < len(out_above)  # or else calibration never saw the stratum
        strata = np.where(passed, strata, 0)
        # The exported readers' sets allow twice the tolerance.
        ruled_out = block.keys(self.scoring, 0, -2 * TOLERANCE) > out_above[strata]
        ruled_out[block.tops] = True
        passed &= ruled_out.all(axis=1)
        if self.in_below:
            passed &= block.keys(self.scoring, 1, TOLERANCE)[block.tops] < in_below[strata, block.tops[1]]
        return passed


def passing(
    several: Sequence[SetGuards], logits: Float[np.ndarray, "all k"], strata: Any, rows: Any
) -> list[Bool[np.ndarray, " n"]]:
    """For each of `several` guards, which of `rows` pass. `strata` are theirs. Either may be None."""
    of_row = np.zeros(len(logits), int)
    of_row[slice(None) if rows is None else rows] = 0 if strata is None else strata

    def routine(values: Float[np.ndarray, "n k"], strata: Int[np.ndarray, " n"]) -> Any:
        block = _Block(values)
        return [guards.passes(block, strata) for guards in several]

    return map_blocks(routine, logits, of_row, rows=rows, check=True)


class FittedGuards(NamedTuple):
    guards: SetGuards
    spent: Bool[np.ndarray, " n"]  # the examples that decided a threshold, with the rest of their units


def fit_guards(
    scoring: Scoring,
    keys: Float[np.ndarray, " n"],
    cases: Cases,
    classes: int,
    strata: int,
    target: Target,
    seed: int,
) -> FittedGuards:
    """Take each class's conformal threshold from the `keys` of the true labels. A label of −1 guards nothing.

    A class that is too small for a threshold gets no guard. With an ε of its own, it is never ruled out.
    """
    rows = np.flatnonzero(cases.labels >= 0)
    known = cases.take(rows)
    rows = rows[known.one_a_unit(known.cells(classes))]
    cells = cases.cells(classes)[rows]
    # Of tied examples, only as many are spent as the threshold's rank, so they are put in a random order.
    order = np.lexsort([np.random.default_rng([seed, 2]).random(len(rows)), -keys[rows], cells])
    rows = rows[order]
    cells = cells[order]
    sizes = np.bincount(cells, minlength=max(strata, 1) * classes).reshape(-1, classes)
    starts = sizes.cumsum().reshape(sizes.shape) - sizes
    cutoffs = _cutoffs(target, sizes)

    def key_at(rank: Int[np.ndarray, "strata k"]) -> Float[np.ndarray, "strata k"]:
        """The key of this rank in each class, from the strangest; −∞ where there is none."""
        ordered = np.append(keys[rows].astype(float), -np.inf)
        return ordered[np.where((rank > 0) & (rank <= sizes), starts + rank - 1, -1)]

    insists = target.by_class([target.epsilon], classes)[:, 0] == 0
    insists[[label for label, _ in target.class_epsilon]] = True
    out_above = np.where(insists & (cutoffs == 0), np.inf, just_above(key_at(cutoffs)))
    # One rank further in, a label is in the set whatever smoothing draws.
    depths = cutoffs + target.never_empty
    in_below = _table(-just_above(-key_at(depths))) if target.never_empty else None
    spent = np.zeros(len(keys), bool)
    spent[rows] = np.arange(len(rows)) < (starts + depths).ravel()[cells]
    if cases.units is not None:
        spent = np.isin(cases.units, cases.units[spent])
    return FittedGuards(SetGuards(scoring, target, _table(sizes), _table(out_above), in_below), spent)
