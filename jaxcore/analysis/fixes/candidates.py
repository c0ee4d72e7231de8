"""The slices that are tried. They are fixed without labels or outputs, so that trying them is a fair test."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxcore.calibration.softmax import Sample, leading
from jaxcore.columns import Column, as_column, folded
from jaxcore.data.images.measures import MEASURES
from jaxcore.data.run import Run

SHARES = {0.1: "tenth", 0.05: "5%", 0.25: "quarter"}
FEW_VALUES, FEW_NUMBERS, FEWEST_EXAMPLES = 50, 20, 5
FROM_OUTPUTS = re.compile(
    r"loss|confiden|prob(a|s?$|_)|entropy|margin|pred|correct|error|wrong|uncertain|logit|nll|top.?\d|p.?value"
)


class Slice(NamedTuple):
    name: str  # as it stands in a sentence, such as "the darkest tenth"
    column: str  # empty for a measure of the pictures
    inside: Bool[np.ndarray, " n"]
    value: str = ""  # where it is one value of the column


def _ends(values: Float[np.ndarray, " n"]) -> Iterator[tuple[int, str, float, Bool[np.ndarray, " n"]]]:
    """The lowest and the highest shares: which end, the share in words, its last value, and its rows."""
    known = np.isfinite(values)
    for end, signed in enumerate((values, -values) if known.any() else ()):
        for share, words in SHARES.items():
            edge = np.quantile(signed[known], share, method="inverted_cdf")
            # Ties stay together: inside, unless they would make it the larger part.
            inside = known & (signed <= edge if np.mean(signed[known] <= edge) <= 0.5 else signed < edge)
            if inside.any():
                exact = abs((held := inside.sum() / known.sum()) - share) < 0.15 * share
                last = float(values[inside][signed[inside].argmax()])
                yield end, words if exact else f"{100 * held:.2g}%", last, inside


def _follows(codes: Int[np.ndarray, " n"], cause: Int[np.ndarray, " n"]) -> bool:
    """Whether a column is a function of something, beyond what a few examples of each value would show."""
    causes = len(np.unique(cause))
    return (
        3 * causes <= len(cause)
        and len(np.unique(cause.astype(np.int64) * (codes.max() + 1) + codes)) == causes
    )


def _derives(run: Run, column: Column, numbers: Float[np.ndarray, " n"] | None) -> bool:
    """Whether a column only restates the labels or the outputs, whatever it is called."""
    if any(_follows(column.codes, one) for one in (run.labels, run.guesses, 1 * (run.labels == run.guesses))):
        return True
    if numbers is None:
        return False
    rows = np.flatnonzero(np.isfinite(numbers))
    rows = rows[:: len(rows) // 2000 + 1]
    found, top = leading(Sample(run.logits, run.labels, rows), 1.0, 1), run.logits[rows].max(axis=1)
    of_label = run.logits[rows, run.labels[rows]]
    signs = (
        numbers[rows],
        found.nll,
        found.probabilities[:, 0],
        top,
        of_label,
        top - of_label,
        run.logits[rows, -1],
    )
    ranks = [np.unique(one, return_inverse=True)[1] for one in signs]
    ranks = [one - one.mean() for one in ranks]
    return any(
        abs(ranks[0] @ one) > 0.8 * np.linalg.norm(ranks[0]) * np.linalg.norm(one) for one in ranks[1:]
    )


def _of_column(run: Run, name: str) -> Iterator[Slice]:
    column = as_column(name, run.meta[name], run.count)
    numbers, count = column.numbers(), len(column.values)
    if count < 2 or (numbers is None and count > FEW_VALUES) or _derives(run, column, numbers):
        return
    if numbers is None or count <= FEW_NUMBERS:
        for code, value in enumerate(column.values):
            yield Slice(f"{name} {value}", name, column.codes == code, value)
    elif not np.isfinite(numbers).all():
        yield Slice(f"the rows without {name}", name, ~np.isfinite(numbers))
    for end, words, last, inside in () if numbers is None or count < 3 else _ends(numbers):
        which, bound = ("highest", "more") if end else ("lowest", "less")
        yield Slice(f"the {which} {words} by {name} ({last:.6g} or {bound})", name, inside)


def candidates(run: Run, unit: str) -> list[Slice]:
    """Each value of a column with few, and the ends of each numeric column and measure of the pictures."""
    found = [
        Slice(f"the {MEASURES[name][end].format(words)}", "", inside)
        for name, values in run.measures.items()
        for end, words, _, inside in _ends(values)
    ]
    for name in run.meta:
        if folded(name) != folded(unit) and not FROM_OUTPUTS.search(folded(name)):
            found += _of_column(run, name)
    distinct: dict[bytes, Slice] = {}
    for one in found:
        if FEWEST_EXAMPLES <= one.inside.sum() <= run.count - FEWEST_EXAMPLES:
            distinct.setdefault(np.packbits(one.inside).tobytes(), one)
    return list(distinct.values())


def hidden(one: Slice) -> Slice:
    """For a site, which holds no column's values unless a flag names that column."""
    return one._replace(name=f"part of the column {one.column}", value="")
