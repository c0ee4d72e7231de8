"""What a predictor holds, and how it answers for a block of rows. `predictor` adds the questions."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int, UInt32

from jaxcore.arrays import as_numbers, checked_labels, refuse_probabilities
from jaxcore.blocks import AnyArray, is_traced, map_blocks
from jaxcore.columns import as_units
from jaxcore.conformal.acceptance import Automation
from jaxcore.conformal.cases import Cases, find_strata
from jaxcore.conformal.chance import Law
from jaxcore.conformal.groups import EVERYONE, Asked, Groups, numerators
from jaxcore.conformal.macro import MacroLaw
from jaxcore.conformal.method import Method
from jaxcore.conformal.outcomes import Outcomes, divide, outcomes_of, steps_in_set
from jaxcore.conformal.promises import Basis
from jaxcore.conformal.randomness import row_words
from jaxcore.conformal.scoring import Scored, Scoring, score_block
from jaxcore.conformal.shortfall import Shortfall
from jaxcore.devices import as_logits, beside
from jaxcore.errors import InputError, first_few
from jaxcore.recipe import Head, Recipe

_STATIC = {"static": True}


@dataclass(frozen=True, eq=False)
class Calibrated:
    groups: Groups
    seed: UInt32[AnyArray, "2"]
    method: Method = field(metadata=_STATIC)
    classes: tuple[str, ...] = field(default=(), metadata=_STATIC)
    columns: tuple[int, ...] | None = field(default=None, metadata=_STATIC)  # of the model, if not all
    recipe: Recipe | None = field(default=None, metadata=_STATIC)
    head: Head | None = None
    tolerance: float = field(default=0.0, metadata=_STATIC)  # scores this close count as tied
    stream: str = field(default="new", metadata=_STATIC)  # of `row_words`
    strata: tuple[str, ...] = field(default=(), metadata=_STATIC)  # the values of `method.within`
    units: int = field(default=0, metadata=_STATIC)  # how many calibrated, if `method.unit` is set
    reference: Float[AnyArray, " calibration"] | None = None  # sorted `top_log_odds`, to detect shift
    reference_step: Float[AnyArray, ""] | None = None  # the grid that it was rounded to, or 0, if known
    automation: Automation | None = field(default=None, metadata=_STATIC)
    examples: int = field(default=0, metadata=_STATIC)  # given to calibrate, with any spent on clusters
    # Each class's calibration examples, or units, in each stratum or in one row. Formats 1 and 2 lack them.
    class_counts: Int[AnyArray, "strata k"] | None = None
    guess_counts: Int[AnyArray, " k"] | None = None  # how often each class is the `reference`'s top label
    # From a study: hashes by which its calibration examples are known again, and for each measure of their
    # pictures, its quantiles at 0, 1%, … 100%.
    traces: UInt32[AnyArray, "examples 7"] | None = None
    measures: dict[str, Float[AnyArray, "101"]] = field(default_factory=dict)
    key_labels: Int[AnyArray, " compared"] | None = None  # the class of each sorted key, for a macro promise

    @property
    def scoring(self) -> Scoring:
        return self.method.scoring

    @property
    def predictor(self) -> str:
        return self.method.predictor

    @property
    def smoothed(self) -> bool:
        return self.method.smoothed

    @property
    def group_sizes(self) -> Int[AnyArray, "*v k"]:
        """The number n of calibration scores that each label is compared with.

        With `strata` there is a row for each, and a last one of zeros for any other value.
        """
        return self.groups.size

    @property
    def compared(self) -> int:
        """How many calibration examples, or units, are in the groups."""
        numbers, firsts = np.unique(self.groups.of_class, return_index=True)
        sizes = np.atleast_2d(self.group_sizes)[:, firsts]
        return self.units or int((sizes[:, 0] if numbers[0] == EVERYONE else sizes).sum())

    @cached_property
    def _padded_groups(self) -> Groups:
        with beside(self.groups.size):
            return self.groups if is_traced(self.groups) else self.groups.padded()

    @property
    def _basis(self) -> Basis:
        return Basis(self.groups, self.key_labels, self.method.target, self.smoothed, self.units)

    def cutoffs(self, epsilons: Sequence[Any]) -> Float[AnyArray, "*v k e"]:
        """What each label's numerator must exceed at each ε."""
        return self.method.promise.cutoffs(self._basis, epsilons)

    def law(self, epsilons: Sequence[Any]) -> Law | MacroLaw:
        """How this predictor's errors are distributed at each ε, if its promise holds."""
        return self.method.promise.law(self._basis, epsilons)

    def shortfall(self, epsilon: Any) -> Shortfall | None:
        """The labels that are in every set at `epsilon` for want of examples, if there are any."""
        return self.method.shortfall(self.method.promise.lack(self._basis, epsilon), self.classes)

    def _asked(self, block: Scored) -> Asked:
        low = block.keys_within(self.scoring, -self.tolerance)
        if not self.smoothed:
            return Asked(low, None, None, block.strata)
        return Asked(low, block.keys_within(self.scoring, self.tolerance), block.tau, block.strata)

    def numerators_of(self, block: Scored) -> Float[Array, "n k"]:
        return numerators(self._padded_groups, self._asked(block))

    def p_values_of(self, block: Scored) -> Float[Array, "n k"]:
        return divide(self.numerators_of(block), self.groups.of_rows(block.strata).size)

    def _for_sets(self, cutoffs: AnyArray, block: Scored) -> tuple[Groups, AnyArray, Asked, AnyArray | None]:
        """The arguments that `steps_in_set` and `outcomes_of` share."""
        logits = block.logits if self.method.target.never_empty else None
        return self._padded_groups, cutoffs, self._asked(block), logits

    def sets_of(self, cutoffs: AnyArray, block: Scored) -> Bool[Array, "n k"]:
        return steps_in_set(*self._for_sets(cutoffs, block)) > 0

    def outcomes_of(self, cutoffs: AnyArray, block: Scored, labels: AnyArray) -> Outcomes:
        return outcomes_of(*self._for_sets(cutoffs, block), labels)

    def own_columns(self, logits: Any) -> Float[AnyArray, "n k"]:
        """The columns of the predictor's classes. Only the shape is checked here, not the values."""
        logits = as_logits(logits)
        if self.columns and logits.shape[1] > self.columns[-1]:
            logits = logits[:, list(self.columns)]
        if logits.shape[1] != len(self.classes):
            raise InputError(
                f"logits have {logits.shape[1]} columns, but there are {len(self.classes)} classes."
            )
        return logits

    def strata_of(self, groups: Any, rows: int, warn: bool = False) -> Int[np.ndarray, " n"] | None:
        """Each row's place among `strata`, from one value a row or one for all."""
        if (groups is None) == bool(self.method.within):
            raise InputError(
                f"This predictor was calibrated within {first_few(self.strata, 5)}: pass groups=."
                if self.method.within
                else "This predictor was calibrated without groups=, so it has no promise for each group."
            )
        if groups is None:
            return None
        if is_traced(groups):
            raise InputError("Inside jit, groups must be constants: call the function once for each value.")
        return find_strata(groups, rows, self.strata, "those rows get every label" if warn else "", 4)

    def cases(
        self, labels: Any, rows: int, groups: Any = None, units: Any = None, names: Any = None
    ) -> Cases:
        """Check the labels, groups and units of so many test examples, and number them."""
        if self.method.unit and units is None:
            text = (
                "This predictor's promise is for units. Without units=, an audit counts every example alike."
            )
            warnings.warn(text, stacklevel=3)
        codes = None if units is None else as_units("units", units, rows).codes
        labels = checked_labels(labels, rows, len(self.classes), self.classes)
        return Cases.of(labels, self.strata_of(groups, rows), codes, names, int(self.seed[1]))

    def _map(
        self, routine: Callable[..., Any], logits: Any, names: Any, groups: Any, *per_row: Any, u: Any = None
    ) -> Any:
        """Check and score the logits, and join `routine(block, *per_row)`. `groups` is `...` if unneeded."""
        logits = self.own_columns(logits)
        if not is_traced(logits):
            with jax.ensure_compile_time_eval():
                refuse_probabilities(logits)
        if u is not None and not is_traced(u):
            u = as_numbers("u", u).astype(np.float32)
            if u.shape != logits.shape[:1] or not ((u >= 0) & (u <= 1)).all():
                raise InputError("u must hold one number from 0 to 1 for each row.")
        words = None
        if self.method.random or names is not None:
            # Inside jit, logits that lie on a device are constants, which NumPy must be able to read.
            with nullcontext() if is_traced(logits) else jax.ensure_compile_time_eval():
                words = row_words(logits, names, self.stream)
        strata = None if groups is ... else self.strata_of(groups, len(logits), warn=True)

        def of_block(block: AnyArray, words: Any, strata: Any, u: Any, *rest: AnyArray) -> Any:
            return routine(score_block([self.scoring], self.seed, block, words, strata, u=u), *rest)

        # A user's score may round otherwise in another shape, which would break its ties.
        resize = self.scoring.function is None
        with beside(logits):
            return map_blocks(of_block, logits, words, strata, u, *per_row, check=True, resize=resize)
