"""The examples that one model fixes and breaks, against another, with an exact paired test."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from scipy import special

from jaxcore.analysis.fixes.population import Population
from jaxcore.analysis.fixes.slices import overlap
from jaxcore.analysis.parts import column
from jaxcore.analysis.subgroups import FAMILY_LEVEL
from jaxcore.columns import folded
from jaxcore.display import Table
from jaxcore.reports.fields import ChangeRow

SAME = "within luck"


class _Part(NamedTuple):
    scope: str
    name: str
    rows: Int[np.ndarray, " some"]
    hidden: bool = False  # whether a site keeps its figures to itself

    @property
    def family(self) -> str:
        """The parts that share one chance of a false verdict."""
        return "slice" if self.scope == "subgroup" else self.scope


def _parts(population: Population) -> Iterator[_Part]:
    run = population.run
    audited = population.exam.cohort.columns
    yield _Part("all", "all the examples", np.arange(run.count))
    for name in audited:
        values, codes = column(run, name) or ((), None)
        for code, value in enumerate(values):
            yield _Part("subgroup", f"{name} {value}", np.flatnonzero(codes == code))
    for one in population.slices:
        is_subgroup = one.values and folded(one.columns[0]) in map(folded, audited)
        # Pairs of categories are so many that they would blunt the test of every other slice.
        if len(one.columns) < 2 and not is_subgroup:
            yield _Part("slice", one.name, one.rows, one.hidden)
    for title, rows in zip(run.classes.titles, population.class_rows, strict=True):
        if len(rows):
            yield _Part("class", title, rows)


def sign_test(gains: Int[np.ndarray, " n"]) -> float:
    """The two-sided chance of so uneven a count of gains and losses (McNemar 1947), exactly."""
    up, down = int(np.sum(gains > 0)), int(np.sum(gains < 0))
    return min(1.0, 2 * float(special.bdtr(min(up, down), up + down, 0.5))) if up + down else 1.0


def changes(before: Population, after: Population, comparisons: int = 1) -> Table[ChangeRow]:
    """A row for all the examples, and for each subgroup, slice and class. With units, each has one vote.

    The slices and subgroups share one chance of 5% of a false verdict, the classes share another, and all the
    examples have a third. Each is divided among so many `comparisons`.
    """
    was_right, is_right = (one.run.guesses == one.run.labels for one in (before, after))
    gain = is_right.astype(int) - was_right
    parts = list(_parts(before))
    family_sizes = Counter(part.family for part in parts)
    table: Table[ChangeRow] = Table()
    moved: list[tuple[float, ChangeRow, _Part]] = []
    for part in parts:
        rows = part.rows
        votes = (
            gain[rows] if before.units is None else np.bincount(before.units[rows], gain[rows]).astype(int)
        )
        p_value = sign_test(votes)
        verdict = SAME
        if p_value * family_sizes[part.family] * comparisons < FAMILY_LEVEL:
            verdict = "better" if np.sign(votes).sum() > 0 else "worse"
        told = not part.hidden
        if not told and verdict == SAME:
            continue
        table.append(
            {
                "scope": part.scope,
                "name": part.name,
                "examples": len(rows) if told else None,
                "fixed": int(np.sum(gain[rows] > 0)) if told else None,
                "broken": int(np.sum(gain[rows] < 0)) if told else None,
                "before": float(was_right[rows].mean()) if told else None,
                "after": float(is_right[rows].mean()) if told else None,
                "p_value": p_value if told else None,
                "verdict": verdict,
                "overlaps": None,
            }
        )
        if part.family == "slice" and verdict != SAME:
            moved.append((p_value, table[-1], part))
    moved.sort(key=lambda one: one[0])
    for place, (_, row, part) in enumerate(moved):
        stronger = (
            other.name
            for _, other_row, other in moved[:place]
            if other_row["verdict"] == row["verdict"] and overlap(part.rows, other.rows, len(gain))
        )
        row["overlaps"] = next(stronger, None)
    return table


def telling(rows: Table[ChangeRow], wanted: Collection[str] = ()) -> Table[ChangeRow]:
    """The first row, and others that are `wanted`, or beyond luck and overlap no stronger. Worse first."""
    rest = [
        row for row in rows[1:] if (row["verdict"] != SAME and not row["overlaps"]) or row["name"] in wanted
    ]
    return Table([rows[0], *sorted(rest, key=lambda row: (row["verdict"] != "worse", row["p_value"] or 0))])
