"""Which of a table's columns of numbers are a model's outputs.

A set of columns is taken only on evidence: its rows add up as probabilities do, its headings call it
outputs, or it has one sort of number and a column for each class. Without evidence, the user is asked.
"""

import math
import re

import numpy as np
from jaxtyping import Float

from jaxcore.data.classes import Classes, class_finder, loose
from jaxcore.data.schema.headings import families, heading, kind_named
from jaxcore.data.tables.text import whole_number
from jaxcore.errors import InputError, first_few

# With fewer rows, a column may lie between 0 and 1, or above 0, by accident.
TELLING_ROWS = 20
# prob_true and logit_max repeat another column.
SUMMARIES = re.compile(r"true|target|label|gt|correct|pred(icted)?|max|top1?|(true|pred).*class")
SEVERAL = "holds the outputs of several models, or of several kinds. Name those of one, as in --outputs"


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
        raise InputError(f"{origin} {SEVERAL} '{patterns[0]}' or --outputs '{patterns[1]}'.")
    members = found[patterns[0]] if len(patterns) == 1 else {}
    again = [c for c, name in members.items() if len(members) > 2 and SUMMARIES.fullmatch(heading(name))]
    again = [c for c in again if ((some[:, [*members]] == some[:, [c]]).sum(axis=1) > 1).all()]
    return [column for column in members if column not in again]


def _check_one_model(origin: object, titles: list[str], some: Float[np.ndarray, "n k"], classes: int) -> None:
    """Several models' columns side by side each count the classes, or each add up to 1."""
    groups: dict[str, list[str]] = {}
    for title in titles:
        groups.setdefault(re.sub(r"\d+(?=\D*$)", "*", title), []).append(title)
    counted, sums = [key for key, own in groups.items() if own[1:] and numbering(own)], some.sum(axis=1)
    shares = len(some) > 1 and 0 <= some.min() <= some.max() <= 1 and np.ptp(sums) < 0.06 and sums[0] > 1.9
    if shares or (counted[1:] and len(titles) == len(counted) * classes):
        raise InputError(f"{origin} {SEVERAL} " + (f"'{counted[0]}'." if counted[1:] else "FIRST:LAST."))


def _adds_up(values: Float[np.ndarray, "n k"]) -> bool:
    """Whether the rows are probabilities, percentages or votes."""
    if min(values.shape) < 2:
        return False
    sums, lowest = values.sum(axis=1), values.min(axis=0)
    # A column that never comes near 0, such as a seed, adds the same to every row.
    shares = lowest.min() > -1e-6 and lowest.max() < 0.5 * sums.min()
    return bool(shares and np.ptp(sums) < 0.06 * np.ptp(values, axis=0).max())


def _classes_known(titles: list[str], labels: Classes | list[str]) -> tuple[int, list[int]]:
    """The least number of classes, or 0; and the columns that bear a class's name."""
    if isinstance(labels, Classes):
        find = class_finder(labels)
        return len(labels.names), [column for column, title in enumerate(titles) if find(title)]
    spellings = {text: whole_number(text) for text in set(labels) if text}
    # Single letters keep their case: "a" and "A" are two classes of an alphabet.
    words = {loose(text) if text[1:] else text for text, whole in spellings.items() if whole is None}
    count = len(words) + len(set(spellings.values()) - {None})
    named = [column for column, title in enumerate(titles) if title in words or loose(title) in words]
    # Where the labels are headings, one that is not is a fault of its row, which is named later.
    return 0 if len(named) < count < 2 * len(named) else count, named


def choose_outputs(
    origin: object, titles: list[str], values: Float[np.ndarray, "n k"], labels: Classes | list[str]
) -> list[int]:
    """The places of the outputs among these columns, given the classes, the rows' labels, or neither."""
    (classes, named), rows, every = _classes_known(titles, labels), len(values), list(range(len(titles)))
    if isinstance(labels, Classes) and len(named) == classes and not numbering(titles):
        return named
    named = [] if isinstance(labels, Classes) else named
    if len(titles) < 2 < classes:
        raise InputError(f"{origin} needs a column of numbers for each of its {classes:,} classes.")
    # With more labels than columns, the label that is no class is named later.
    classes = classes if classes <= max(len(titles), 2) else 0
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    fractional = np.any([(np.floor(part) < part).any(axis=0) for part in np.array_split(values, 64)], axis=0)
    unit = (low >= 0) & ((high <= 1) | np.isinf(high))
    # A class that is never predicted, or that the others are measured from; or the number of a fold.
    constant = (low == high) & (fractional | (low <= 0))
    sorts = np.select([constant, ~fractional, unit], ["constant", "whole", "share"], "real")
    some = values[:: max(rows // 1000, 1)]
    some = some[(some[:, fractional] < np.inf).all(axis=1)]
    shares, unwhole = [c for c in every if sorts[c] == "share"], [c for c in every if sorts[c] != "whole"]
    fractions, headed = [c for c in unwhole if sorts[c] != "constant"], _headed(origin, titles, some)

    def counts(columns: list[int]) -> bool:
        return bool(numbering([titles[c] for c in columns])) or titles[columns[0]].startswith("column ")

    def possible(columns: list[int]) -> bool:
        broken = {*columns} < {*headed} and counts(headed)  # prob_0 to prob_9 stand or fall together
        return bool(columns) and max(len(columns), 2) >= classes and {*named} <= {*columns} and not broken

    def alike(columns: list[int]) -> bool:
        """Whether they hold one sort of number, and none lies wholly above the rest, as an age would."""
        own, floor = {*sorts[columns]} - {"constant"}, low[columns].max()
        if rows < TELLING_ROWS:
            return rows < 8 or "whole" not in own or len(own) == 1
        return len(own) <= 1 and not (columns[1:] and floor > 10 and np.sort(high[columns])[-2] < floor)

    def complete(columns: list[int]) -> bool:
        """Whether each can be a class: it has examples, or it is like the rest and the rows are few."""
        count, signed = len(columns), low[columns] < 0
        odd = rows >= TELLING_ROWS and signed.any() and (high[columns][~signed] > 0).any()
        return count == classes or (not odd and (not classes or count * math.exp(-rows / count) > 0.05))

    likely = headed if headed[1:] else fractions or every
    _check_one_model(origin, [titles[c] for c in likely], some[:, likely], classes)
    for columns in filter(possible, (headed, every, unwhole, fractions, shares, named)):
        vouched = not constant[sorted({*columns} - {*named})].any() or columns is headed or counts(columns)
        if _adds_up(some[:, columns]) and (vouched or complete(columns)):
            return columns
    # A lone "score" beside two other columns of fractions may be about them.
    alone = len({*fractions} - {*headed}) < 2
    if possible(headed) and ((alike(headed) or counts(headed)) if headed[1:] else alone):
        return headed
    # Headings that count belong together, and what stands outside them is in doubt.
    run = [column for column in every if re.search(r"\d", titles[column])]
    run = run if len(run) > 1 and counts(run) else []
    for columns in filter(possible, (every, unwhole, fractions, run)):
        if len(columns) == 1:
            settled = columns[0] in shares or (columns is every and low[0] < 0)
        else:
            settled = len(columns) == classes or (columns in (run, named) and {*fractions} <= {*columns})
            settled |= columns is every and 2 * len(run) <= len(every) and complete(every)
        if settled and alike(columns):
            return columns
    raise InputError(
        f"{origin}: cannot tell which of {first_few(titles, 12)} are the model's outputs"
        + (f", for the {classes:,} classes that the labels name" if classes else "")
        + ". Name them with --outputs: a list such as a,b,c, a pattern such as 'prob_*', or FIRST:LAST."
    )
