"""What taking examples out of an audit did to its figures. The gate judges them as they were, if worse."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from jaxcore.analysis.options import Options
from jaxcore.columns import BLANK, find_heading
from jaxcore.conformal import Method
from jaxcore.data.examples import Examples
from jaxcore.data.run import Removal, Run
from jaxcore.reports.fields import Counts


class Score(NamedTuple):
    """How many examples there are, and how many of them the model gets right."""

    examples: int
    right: int

    @staticmethod
    def of(parts: Sequence[Examples], tested: bool) -> "Score":
        """On one side of the user's split, without which none is `tested`. Only rows with logits count."""
        hits = [(run.guesses == run.labels)[run.tested == tested] for run in parts if isinstance(run, Run)]
        return Score(sum(map(len, hits)), int(sum(map(np.sum, hits))))

    @property
    def accuracy(self) -> float | None:
        return self.right / self.examples if self.examples else None


def is_certain(removal: Removal) -> bool:
    """Whether no guess took these examples out, and no choice that could follow the model's mistakes."""
    return removal.why.match == "marked" or removal.why.reason == "head"


def counts_of(run: Run) -> Counts:
    """Where every example went."""
    reasons = Counter(example.reason for example in run.set_aside)
    unknown = run.unknown.count if run.unknown else 0
    return {
        "found": run.count + unknown + run.head_examples + len(run.set_aside),
        "audited": run.count,
        "head": run.head_examples + reasons["head"],
        "training": reasons["training"],
        "calibration": reasons["calibration"],
        "copy": reasons["copy"],
        "dropped": reasons["dropped"],
        "unshared": reasons["unshared"],
        "unknown": unknown,
    }


def _restored_rows(run: Run) -> list[tuple[Run, Bool[np.ndarray, " _"]]]:
    """The rows of each removal that the model gets right less often than the audited ones on their side."""
    restored = []
    for part in (removal.examples for removal in run.removals if not is_certain(removal)):
        if isinstance(part, Run) and len(part.classes.names) == len(run.classes.names):
            worse = [
                side
                for side in (False, True)
                if (Score.of([part], side).accuracy or 0) < (Score.of([run], side).accuracy or 0)
            ]
            restored.append((part, np.isin(part.tested, worse)))
    return [(part, rows) for part, rows in restored if rows.any()]


def restored(run: Run, within: str) -> Run | None:
    """The run with the examples whose removal raised its accuracy; or None if there are none.

    Of the columns it has only `within`, and is blank where a model's own file lacked that.
    """
    if not (removed := [part.take(np.flatnonzero(rows).tolist()) for part, rows in _restored_rows(run)]):
        return None
    parts = [run, *removed]
    columns = (
        part.column(within) if find_heading(part.meta, within) else [BLANK] * part.count for part in parts
    )
    return Run(
        logits=np.concatenate([part.logits for part in parts]),
        labels=np.concatenate([part.labels for part in parts]),
        classes=run.classes,
        places=[name for part in parts for name in part.row_names],
        is_test=None if run.is_test is None else np.concatenate([part.tested for part in parts]),
        meta={within: [cell for column in columns for cell in column]} if within else {},
        columns=run.columns,
        outputs=run.outputs,
    )


def only_method(options: Options, method: Method) -> Options:
    """The options for a `restored` run: this method alone, as it was tuned, and with no unit."""
    return replace(
        options,
        scores=[method.scoring],
        predictors=[method.predictor],
        temperature=method.scoring.temperature,
        raps_lambda=None,
        saps_lambda=None,
        k_reg=None,
        unit="",
        by=(),
        show_columns=(),
        max_error=None,
    )
