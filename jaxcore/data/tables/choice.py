"""Which of a table's columns of numbers are a model's outputs.

A set of columns is taken only on evidence: its rows add up as probabilities do, its headings call it
outputs, or it has one sort of number and a column for each class. Without evidence, the user is asked.
"""

import math
import re
from collections.abc import Collection

import numpy as np
from jaxtyping import Float

from jaxcore.data.tables.headings import families, heading, kind_named
from jaxcore.errors import InputError, first_few

# With fewer rows, a column may lie between 0 and 1, or above 0, by accident.
TELLING_ROWS = 20
# prob_true and logit_max repeat another column.
SUMMARIES = re.compile(r"true|target|label|gt|correct|pred(icted)?|max|top1?|(true|pred).*class")


def numbering(titles: list[str]) -> list[int] | None:
    """The numbers of headings that only count from 0 or 1, in any order: z2, z0, z1."""
    parts = [part for title in titles if (part := re.fullmatch(r"(\D*)(\d+)\D*", title))]
    numbers = [int(part[2]) for part in parts]
    alike = len(parts) == len(titles) and len({heading(part[1]) for part in parts}) == 1
    counted = alike and sorted(numbers) in (list(range(len(titles))), list(range(1, len(titles) + 1)))
    return numbers if counted else None


def _headed(origin: object, titles: list[str], some: Float[np.ndarray, "n k"]) -> list[int]:
    """The columns that their headings call outputs. Of logits and their probabilities, the logits."""
    found = families(dict(enumerate(titles)))
    widest = max(map(len, found.values()), default=0)
    patterns = [pattern for pattern, members in found.items() if len(members) == widest]
    if sorted(map(kind_named, patterns)) == ["logits", "probabilities"]:
        patterns = [min(patterns, key=kind_named)]
    if len(patterns) > 1 and widest > 1:
        raise InputError(
            f"{origin}: either of {' and '.join(patterns[:2])} may be the outputs. "
            f"Say which, as in --outputs '{patterns[0]}'."
        )
    members = found[patterns[0]] if len(patterns) == 1 else {}
    repeats = [
        column
        for column, name in members.items()
        if SUMMARIES.fullmatch(heading(name))
        and ((some[:, [*members]] == some[:, [column]]).sum(axis=1) > 1).all()
    ]
    return [column for column in members if column not in repeats or len(members) < 3]


class _Evidence:
    """What the headings, the values and the labels say of a set of columns."""

    def __init__(self, titles: list[str], values: Float[np.ndarray, "n k"], classes: int) -> None:
        self.titles, self.classes, self.rows = titles, classes, len(values)
        self.low, self.high = low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        parts = np.array_split(values, 64)
        fractional = np.any([(np.floor(part) < part).any(axis=0) for part in parts], axis=0)
        sorts = np.where(
            fractional, np.where((low >= 0) & ((high <= 1) | np.isinf(high)), "share", "real"), "whole"
        )
        # A class that is never predicted, or that the others are measured from; or the number of a fold.
        self.sorts = np.where((low == high) & (fractional | (low <= 0)), "constant", sorts).tolist()
        some = values[:: max(self.rows // 1000, 1)]
        self.some = some[(some[:, fractional] < np.inf).all(axis=1)]

    def of_sort(self, *sorts: str) -> list[int]:
        return [column for column, sort in enumerate(self.sorts) if sort in sorts]

    def counts(self, columns: list[int]) -> bool:
        own = [self.titles[column] for column in columns]
        return numbering(own) is not None or all(title.startswith("column ") for title in own)

    def adds_up(self, columns: list[int]) -> bool:
        """Whether the rows are probabilities, percentages or votes."""
        if len(columns) < 2 or len(self.some) < 2:
            return False
        values = self.some[:, columns]
        sums, lowest = values.sum(axis=1), values.min(axis=0)
        # A column that never comes near 0, such as a seed, adds the same to every row.
        shares = lowest.min() > -1e-6 and lowest.max() < 0.5 * sums.min()
        return bool(shares and np.ptp(sums) < 0.06 * np.ptp(values, axis=0).max())

    def alike(self, columns: list[int]) -> bool:
        """Whether they hold one sort of number, and none lies wholly above the rest, as an age would."""
        sorts = {self.sorts[column] for column in columns} - {"constant"}
        if self.rows < TELLING_ROWS:
            return self.rows < 8 or "whole" not in sorts or len(sorts) == 1
        floor = self.low[columns].max()
        apart = len(columns) > 1 and floor > 10 and np.sort(self.high[columns])[-2] < floor
        return len(sorts) <= 1 and not apart

    def complete(self, columns: list[int]) -> bool:
        """Whether each can be a class: it has examples, or it is like the rest and the rows are few."""
        count, signed = len(columns), self.low[columns] < 0
        odd = self.rows >= TELLING_ROWS and signed.any() and (self.high[columns][~signed] > 0).any()
        missed = not self.classes or count * math.exp(-self.rows / count) > 0.05
        return count == self.classes or (missed and not odd)


def choose_outputs(
    origin: object, titles: list[str], values: Float[np.ndarray, "n k"], classes: int, named: Collection[int]
) -> list[int]:
    """There are at least `classes` classes (0 if unknown), and the columns `named` bear classes' names."""
    if len(titles) < 2 < classes:
        raise InputError(f"{origin} needs a column of numbers for each of its {classes:,} classes.")
    # With more labels than columns, the label that is no class is named later.
    classes = classes if classes <= max(len(titles), 2) else 0
    seen, every = _Evidence(titles, values, classes), list(range(len(titles)))
    headed, fractions = _headed(origin, titles, seen.some), seen.of_sort("share", "real")
    unwhole, constant = seen.of_sort("share", "real", "constant"), {*seen.of_sort("constant")} - {*named}

    def possible(columns: list[int]) -> bool:
        # prob_0 to prob_9 stand or fall together.
        broken = {*columns} < {*headed} and seen.counts(headed)
        return bool(columns) and max(len(columns), 2) >= classes and {*named} <= {*columns} and not broken

    for columns in filter(
        possible, (headed, every, unwhole, fractions, seen.of_sort("share"), sorted(named))
    ):
        vouched = constant.isdisjoint(columns) or columns is headed or seen.counts(columns)
        if seen.adds_up(columns) and (vouched or seen.complete(columns)):
            return columns
    # A lone "score" beside two other columns of fractions may be about them.
    alone = len(headed) == 1 and len({*fractions} - {*headed}) < 2
    if possible(headed) and (alone or (len(headed) > 1 and (seen.alike(headed) or seen.counts(headed)))):
        return headed
    # Headings that count belong together, and what stands outside them is in doubt.
    run = [column for column in every if re.search(r"\d", titles[column])]
    run = run if len(run) > 1 and seen.counts(run) else []
    for columns in filter(possible, (every, unwhole, fractions, run)):
        if len(columns) == 1:
            settled = seen.sorts[columns[0]] == "share" or (columns is every and seen.low[0] < 0)
        elif len(columns) == classes or (columns in (run, sorted(named)) and {*fractions} <= {*columns}):
            settled = True
        else:
            settled = columns is every and 2 * len(run) <= len(every) and seen.complete(every)
        if settled and seen.alike(columns):
            return columns
    raise InputError(
        f"{origin}: cannot tell which of {first_few(titles, 12)} are the model's outputs"
        + (f", for the {classes:,} classes that the labels name" if classes else "")
        + ". Name them with --outputs: a list such as a,b,c, a pattern such as 'prob_*', or FIRST:LAST."
    )
