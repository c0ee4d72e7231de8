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


class _Subset(NamedTuple):
    """Some examples on which two models are compared."""

    scope: str  # "all", "subgroup", "slice" or "class"
    name: str
    rows: Int[np.ndarray, " some"]
    hidden: bool = False  # whether a site leaves out its figures

    @property
    def family(self) -> str:
        """The subsets of a family share one chance of a false verdict."""
        return "slice" if self.scope == "subgroup" else self.scope


def _subsets(population: Population) -> Iterator[_Subset]:
    run = population.run
    audited = population.exam.cohort.columns
    yield _Subset("all", "all the examples", np.arange(run.count))
    for name in audited:
        values, codes = column(run, name) or ((), None)
        for code, value in enumerate(values):
            yield _Subset("subgroup", f"{name} {value}", np.flatnonzero(codes == code))
    for tried in population.slices:
        is_subgroup = tried.values and folded(tried.columns[0]) in map(folded, audited)
        # Pairs of categories are so many that they would blunt the test of every other slice.
        if not tried.is_pair and not is_subgroup:
            yield _Subset("slice", tried.name, tried.rows, tried.hidden)
    for title, rows in zip(run.classes.titles, population.class_rows, strict=True):
        if len(rows):
            yield _Subset("class", title, rows)


def sign_test(gains: Int[np.ndarray, " n"]) -> float:
    """The two-sided chance of so uneven a count of gains and losses (McNemar 1947), exactly."""
    up = int(np.sum(gains > 0))
    down = int(np.sum(gains < 0))
    return min(1.0, 2 * float(special.bdtr(min(up, down), up + down, 0.5))) if up + down else 1.0


def changes(before: Population, after: Population, comparisons: int = 1) -> Table[ChangeRow]:
    """A row for all the examples, and for each subgroup, slice and class. With units, each has one vote.

    The slices and subgroups share one chance of 5% of a false verdict, the classes share another, and all the
    examples have a third. Each is divided among so many `comparisons`.
    """
    was_right = before.run.guesses == before.run.labels
    is_right = after.run.guesses == after.run.labels
    gains = is_right.astype(int) - was_right
    subsets = list(_subsets(before))
    family_sizes = Counter(subset.family for subset in subsets)
    table: Table[ChangeRow] = Table()
    changed_slices: list[tuple[float, ChangeRow, _Subset]] = []
    for subset in subsets:
        rows = subset.rows
        votes = gains[rows]
        if before.units is not None:
            votes = np.bincount(before.units[rows], votes).astype(int)
        p_value = sign_test(votes)
        verdict = SAME
        if p_value * family_sizes[subset.family] * comparisons < FAMILY_ALARM_RATE:
            verdict = "better" if np.sign(votes).sum() > 0 else "worse"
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


def telling(rows: Table[ChangeRow], wanted: Collection[str] = ()) -> Table[ChangeRow]:
    """Keep the overall row, those that are `wanted`, and real changes that repeat no other. Worse first."""
    kept = [
        row for row in rows[1:] if (row["verdict"] != SAME and not row["overlaps"]) or row["name"] in wanted
    ]
    return Table([rows[0], *sorted(kept, key=lambda row: (row["verdict"] != "worse", row["p_value"] or 0))])
