"""Data that comes in splits: which of them trained the model, which calibrates, and which tests."""

import logging
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool

from jaxcore.columns import Column
from jaxcore.data.examples import Examples, Some
from jaxcore.data.schema.further import columns_with
from jaxcore.data.schema.roles import Role
from jaxcore.data.schema.splits import marked_for_training, stage_of
from jaxcore.data.source import Source
from jaxcore.errors import InputError, counted, first_few

log = logging.getLogger(__name__)
Rows = Bool[np.ndarray, " n"]
# What becomes of a training part.
SEARCHED = "is not run, but searched for leaks"
FOR_HEAD = "is for the head"
SET_ASIDE = "is set aside"


class Splits(NamedTuple):
    """Its rows are those of the examples, followed by any of no known class."""

    heading: str
    column: Column
    training: Rows
    last: Rows | None  # the held-out part that is used last, if there are earlier ones

    def called(self, rows: Rows) -> str:
        """The parts that these rows are in, and their number, as in "val + test (600)"."""
        values = [self.column.values[code] for code in np.unique(self.column.codes[rows])]
        return f"{first_few(values, 4).replace(', ', ' + ')} ({rows.sum():,})"


def _known_and_unknown(examples: Examples) -> list[Examples]:
    return [examples, examples.unknown] if examples.unknown else [examples]


def splits_of(examples: Examples) -> Splits | None:
    """What the columns of splits say, if there are any. No model's outputs are consulted."""
    groups = _known_and_unknown(examples)
    bare = Examples(
        labels=np.zeros(sum(group.count for group in groups), int),
        classes=examples.classes,
        meta={
            heading: [cell for group in groups for cell in group.meta.get(heading, [""] * group.count)]
            for heading in examples.meta
        },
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


def _arranged(examples: Some, is_test: Rows | None, leaving: Rows, unknown_leaving: Rows) -> Some:
    """With a test part, and without some rows. Each mask has the rows of `Splits`.

    Examples of no known class go by `unknown_leaving`, and the others by `leaving`.
    """

    def of_group(group: Any, rows: slice, leaving: Rows) -> Any:
        if is_test is not None:
            group = replace(_named(group), is_test=is_test[rows])
        return _named(group).take(np.flatnonzero(~leaving[rows]).tolist()) if leaving[rows].any() else group

    unknown = examples.unknown and of_group(examples.unknown, slice(examples.count, None), unknown_leaving)
    known = of_group(examples, slice(examples.count), leaving)
    return replace(known, unknown=unknown if unknown and unknown.count else None)


def _with_trained(examples: Some, before: Examples, training: Rows) -> Some:
    """With the `training` rows of the examples as they were `before` kept apart, where no model runs."""
    if not (rows := np.flatnonzero(training[: before.count]).tolist()):
        return examples
    return replace(examples, trained=replace(before.take(rows), is_test=None, unknown=None))


def _say_strangers_leave(splits: Splits, examples: Examples) -> None:
    if count := int(splits.training[examples.count :].sum()):
        log.info("Left out %s of no known class.", counted(count, "training example"))


def with_parts(examples: Some, source: Source, training_use: str) -> Some:
    """Put any splits to use, and say how. The last held-out part tests, unless it is the only one."""
    if not (splits := splits_of(examples)):
        return examples
    if training_use != SET_ASIDE:
        _check_held_out(splits, source)
    held_out = ~splits.training
    is_test = None
    if examples.is_test is not None:
        given = np.concatenate([group.tested for group in _known_and_unknown(examples)])
        is_test = given & (held_out | (training_use == SET_ASIDE))
        uses = {"calibrates": held_out & ~is_test}
    elif splits.last is None or source.pooled:
        uses = {"is split at random": held_out}
    else:
        is_test = splits.last
        uses = {"calibrates": held_out & ~is_test, "tests": is_test}
    uses[training_use] = splits.training
    if told := [f"{splits.called(rows)} {use}" for use, rows in uses.items() if rows.any()]:
        log.info("Splits: %s.", "; ".join(told))
    _say_strangers_leave(splits, examples)
    apart = splits.training & (training_use == SEARCHED)
    return _with_trained(_arranged(examples, is_test, apart, splits.training), examples, apart)


def to_test(examples: Some, source: Source, only_last: bool, are_run: bool) -> Some:
    """Further examples for a predictor that is calibrated already, less the splits that are not for that.

    With `only_last`, a part such as val stays out if a later one is there. Training pictures stay out too,
    unless they `are_run` already.
    """
    if not (splits := splits_of(examples)):
        return examples
    earlier = np.zeros_like(splits.training)
    if only_last and splits.last is not None:
        earlier = ~splits.training & ~splits.last
        log.info("Splits: %s tests; %s is left out.", splits.called(splits.last), splits.called(earlier))
    apart = splits.training & (not are_run)
    if apart.any():
        _check_held_out(splits, source)
        log.info("Of %s, %s %s.", source.path, splits.called(apart), SEARCHED)
    _say_strangers_leave(splits, examples)
    kept = _arranged(examples, None, earlier | apart, earlier | splits.training)
    return _with_trained(kept, examples, apart)
