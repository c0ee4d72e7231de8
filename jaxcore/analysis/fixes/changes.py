"""The examples that one model fixes and breaks, against another, with an exact paired test."""

from collections import Counter
from collections.abc import Collection, Iterator
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from scipy import special

from jaxcore.analysis.fixes.population import Population
from jaxcore.analysis.fixes.slices import overlap
from jaxcore.analysis.parts import column
from jaxcore.analysis.subgroups import FAMILY_ALARM_RATE
from jaxcore.columns import folded
from jaxcore.display import Table
from jaxcore.reports.fields import ChangeRow

SAME = "within luck"
# Each of three families has this two-sided rate, so that an equal model is "worse" at most 5% of the time.
ALARM_RATE = 2 * FAMILY_ALARM_RATE / 3


class Subset(NamedTuple):
    """Some examples on which two models are compared."""

    scope: str  # "all", "subgroup", "slice" or "class"
    name: str
    rows: Int[np.ndarray, " some"]
    hidden: bool = False  # whether a site leaves out its figures

    @property
    def family(self) -> str:
        """The subsets of a family share one chance of a false verdict."""
        return "slice" if self.scope == "subgroup" else self.scope


def subsets(population: Population) -> Iterator[Subset]:
    run = population.run
    audited = population.exam.cohort.columns
    yield Subset("all", "all the examples", np.arange(run.count))
    for name in audited:
        values, codes = column(run, name) or ((), None)
        for code, value in enumerate(values):
            yield Subset("subgroup", f"{name} {value}", np.flatnonzero(codes == code))
    for tried in population.slices:
        is_subgroup = tried.values and folded(tried.columns[0]) in map(folded, audited)
        # Pairs of categories are so many that they would blunt the test of every other slice.
        if not tried.is_pair and not is_subgroup:
            yield Subset("slice", tried.name, tried.rows, tried.hidden)
    for title, rows in zip(run.classes.titles, population.class_rows, strict=True):
        if len(rows):
            yield Subset("class", title, rows)


def net_gain_test(gains: Int[np.ndarray, " n"]) -> float:
    """The two-sided chance of so large a total, if each gain were as likely to be a loss. It is exact.

    With gains of 1 and −1 alone, this is McNemar's (1947) test.

    >>> net_gain_test(np.array([1, 1, -10])), net_gain_test(np.array([3, 0, 2, 1]))
    (1.0, 0.25)
    """
    sizes, counts = np.unique(np.abs(gains[gains != 0]), return_counts=True)
    smaller = min(gains[gains > 0].sum(), -gains[gains < 0].sum())  # of the gains' total and the losses'
    if len(sizes) < 2:
        return min(1.0, 2 * float(special.bdtr(smaller // sizes[0], counts[0], 0.5))) if len(sizes) else 1.0
    pmf = np.zeros(smaller + 1)  # of the total of those that turn out as gains, up to `smaller`
    pmf[0] = 1
    for size in np.repeat(sizes, counts):
        pmf[size:] += pmf[: max(len(pmf) - size, 0)].copy()
        pmf /= 2
    return min(1.0, 2 * float(pmf.sum()))


def changes(before: Population, after: Population, comparisons: int = 1) -> Table[ChangeRow]:
    """A row for all the examples, and for each subgroup, slice and class. A unit's gains are netted.

    The slices and subgroups share one `ALARM_RATE`, the classes share another, and all the examples have a
    third. Each is divided among so many `comparisons`.
    """
    was_right = before.right
    is_right = after.right
    gains = is_right.astype(int) - was_right
    tried = list(subsets(before))
    family_sizes = Counter(subset.family for subset in tried)
    table: Table[ChangeRow] = Table()
    changed_slices: list[tuple[float, ChangeRow, Subset]] = []
    for subset in tried:
        rows = subset.rows
        net = gains[rows]
        if before.units is not None:
            net = np.bincount(before.units[rows], net).astype(int)
        p_value = net_gain_test(net)
        verdict = SAME
        if p_value * family_sizes[subset.family] * comparisons < ALARM_RATE:
            verdict = "better" if net.sum() > 0 else "worse"
        shown = not subset.hidden
        row: ChangeRow = {
            "scope": subset.scope,
            "name": subset.name,
            "examples": len(rows) if shown else None,
            "fixed": int(np.sum(gains[rows] > 0)) if shown else None,
            "broken": int(np.sum(gains[rows] < 0)) if shown else None,
            "before": float(was_right[rows].mean()) if shown else None,
            "after": float(is_right[rows].mean()) if shown else None,
            "p_value": p_value if shown else None,
            "verdict": verdict,
            "overlaps": None,
        }
        if shown or verdict != SAME:
            table.append(row)
        if subset.family == "slice" and verdict != SAME:
            changed_slices.append((p_value, row, subset))
    changed_slices.sort(key=itemgetter(0))
    for place, (_, row, subset) in enumerate(changed_slices):
        for _, stronger_row, stronger in changed_slices[:place]:
            if stronger_row["verdict"] == row["verdict"] and overlap(subset.rows, stronger.rows, len(gains)):
                row["overlaps"] = stronger.name
                break
    return table


def harm(row: ChangeRow) -> float:
    """How far accuracy surely fell: its fall, less two standard errors. 0 if a site hides the figures."""
    if row["examples"] is None or row["fixed"] is None or row["broken"] is None:
        return 0.0
    return float(row["broken"] - row["fixed"] - 2 * np.sqrt(row["broken"] + row["fixed"])) / row["examples"]


def telling(rows: Table[ChangeRow], wanted: Collection[str] = ()) -> Table[ChangeRow]:
    """Keep the overall row, those that are `wanted`, and real changes that repeat no other.

    After the overall row come the regressions, the worst first, and then the rest, the clearest first.
    """
    kept = [
        row for row in rows[1:] if (row["verdict"] != SAME and not row["overlaps"]) or row["name"] in wanted
    ]
    worse = sorted((row for row in kept if row["verdict"] == "worse"), key=harm, reverse=True)
    others = sorted((row for row in kept if row["verdict"] != "worse"), key=lambda row: row["p_value"] or 0)
    return Table([rows[0], *worse, *others])
