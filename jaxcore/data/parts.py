"""Data that comes in splits: which of them trained the model, which calibrates, and which tests."""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from jaxcore.columns import Column
from jaxcore.data.examples import Examples, Some
from jaxcore.data.schema.further import columns_with
from jaxcore.data.schema.roles import Role
from jaxcore.data.schema.splits import marked_for_training, stage_of
from jaxcore.data.source import Source
from jaxcore.errors import InputError, first_few

log = logging.getLogger(__name__)
Rows = Bool[np.ndarray, " n"]
# What becomes of a training part.
SEARCHED = "is not run, but searched for leaks"
FOR_HEAD = "is for the head"
SET_ASIDE = "is set aside"


class Splits(NamedTuple):
    heading: str
    column: Column
    training: Rows
    last: Rows | None  # the held-out part that is used last, if there are earlier ones

    def called(self, rows: Rows) -> str:
        """The parts that these rows are in, and their number, as in "val + test (600)"."""
        values = [self.column.values[code] for code in np.unique(self.column.codes[rows])]
        return f"{first_few(values, 4).replace(', ', ' + ')} ({rows.sum():,})"


def splits_of(examples: Examples) -> Splits | None:
    """What the columns of splits say, if there are any. No model's outputs are consulted."""
    bare = Examples(
        labels=np.zeros(examples.count, int),
        classes=examples.classes,
        meta=examples.meta,
        schema=examples.schema,
    )
    if not (columns := columns_with(bare, Role.SPLIT)):
        return None
    training = np.any([marked_for_training(*pair) for pair in columns.items()], axis=0)
    for heading, column in columns.items():
        stages = np.array(list(map(stage_of, column.values)))[column.codes] * ~training
        if len(np.unique(stages[stages > 0])) > 1:
            return Splits(heading, column, training, stages == stages.max())
    heading = max(columns, key=lambda heading: marked_for_training(heading, columns[heading]).sum())
    return Splits(heading, columns[heading], training, None)


def _check_held_out(splits: Splits, source: Source) -> None:
    if splits.training.all():
        raise InputError(
            f"{source.path} has only training examples, by its {splits.heading}. If the model was not "
            f"trained on them, pass --column {splits.heading}=ignored."
        )


def _named(examples: Some) -> Some:
    """With every row still called what it was, whichever of them leave or test."""
    return examples if examples.names else replace(examples, places=examples.row_names)


def _without_training(examples: Some, training: Rows) -> Some:
    """With the `training` rows kept apart, where no model runs on them."""
    if not training.any():
        return examples
    trained = replace(examples.take(np.flatnonzero(training).tolist()), is_test=None)
    return replace(examples.take(np.flatnonzero(~training).tolist()), trained=trained)


def with_parts(examples: Some, source: Source, training_use: str) -> Some:
    """Put any splits to use, and say how. The last held-out part tests, unless it is the only one."""
    if not (splits := splits_of(examples)):
        return examples
    if training_use != SET_ASIDE:
        _check_held_out(splits, source)
    held_out = ~splits.training
    if examples.is_test is not None:
        is_test = examples.is_test & (held_out | (training_use == SET_ASIDE))
        examples = replace(examples, is_test=is_test)
        uses = {"calibrates": held_out & ~is_test}
    elif splits.last is None or source.pooled:
        uses = {"is split at random": held_out}
    else:
        examples = replace(_named(examples), is_test=splits.last)
        uses = {"calibrates": held_out & ~splits.last, "tests": splits.last}
    uses[training_use] = splits.training
    if told := [f"{splits.called(rows)} {use}" for use, rows in uses.items() if rows.any()]:
        log.info("Splits: %s.", "; ".join(told))
    return _without_training(examples, splits.training) if training_use == SEARCHED else examples


def to_test(examples: Some, source: Source, only_last: bool, are_run: bool) -> Some:
    """Further examples for a predictor that is calibrated already, less the splits that are not for that.

    With `only_last`, a part such as val stays out if a later one is there. Training pictures stay out too,
    unless they `are_run` already.
    """
    if not (splits := splits_of(examples)):
        return examples
    earlier = ~splits.training & ~splits.last if only_last and splits.last is not None else None
    training = splits.training
    if earlier is not None and splits.last is not None:
        log.info("Splits: %s tests; %s is left out.", splits.called(splits.last), splits.called(earlier))
        examples = _named(examples).take(np.flatnonzero(~earlier).tolist())
        training = training[~earlier]
    if are_run or not training.any():
        return examples
    _check_held_out(splits, source)
    log.info("Of %s, %s %s.", source.path, splits.called(splits.training), SEARCHED)
    return _without_training(examples, training)
