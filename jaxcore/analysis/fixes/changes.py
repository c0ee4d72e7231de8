"""The examples that one model fixes and breaks, against another, with an exact paired test."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from jaxtyping import Int
from scipy import special

from jaxcore.analysis.fixes.pool import overlap
from jaxcore.analysis.fixes.review import Review
from jaxcore.analysis.parts import column
from jaxcore.analysis.subgroups import FAMILY_LEVEL
from jaxcore.columns import folded
from jaxcore.display import Table

SAME = "within luck"


def _parts(review: Review) -> Iterator[tuple[str, str, Int[np.ndarray, " some"], bool]]:
    """Each part's scope, name and rows, and whether its figures may be told."""
    run, audited = review.run, review.tested.columns
    yield "all", "all the examples", np.arange(run.count), True
    for name in audited:
        values, codes = column(run, name) or ((), None)
        yield from (
            ("subgroup", f"{name} {value}", np.flatnonzero(codes == code), True)
            for code, value in enumerate(values)
        )
    for one in review.candidates:
        if not (one.value and folded(one.column) in map(folded, audited)):
            yield "slice", one.name, np.flatnonzero(one.inside), not review.is_hidden(one)
    order, titles = np.argsort(run.labels, kind="stable"), run.classes.titles
    for label, rows in enumerate(np.split(order, np.bincount(run.labels).cumsum()[:-1])):
        if len(rows):
            yield "class", titles[label], rows, True


def sign_test(gains: Int[np.ndarray, " n"]) -> float:
    """The two-sided chance of so uneven a count of gains and losses (McNemar 1947), exactly."""
    up, down = int(np.sum(gains > 0)), int(np.sum(gains < 0))
    return min(1.0, 2 * float(special.bdtr(min(up, down), up + down, 0.5))) if up + down else 1.0


def changes(before: Review, after: Review, comparisons: int = 1) -> Table:
    """A row for all the examples, and for each subgroup, slice and class. With units, each has one vote.

    The slices and subgroups share one chance of 5% of a false verdict, the classes share another, and all the
    examples have a third. Each is divided among so many `comparisons`.
    """
    was, now = (one.run.guesses == one.run.labels for one in (before, after))
    gain, parts, found = now.astype(int) - was, list(_parts(before)), Table()
    moved: list[tuple[float, dict[str, Any], np.ndarray]] = []
    family = [scope.replace("subgroup", "slice") for scope, *_ in parts]
    sizes = {name: family.count(name) for name in set(family)}
    for (scope, name, rows, told), kin in zip(parts, family, strict=True):
        votes = (
            gain[rows] if before.units is None else np.bincount(before.units[rows], gain[rows]).astype(int)
        )
        p_value, verdict = sign_test(votes), SAME
        if p_value * sizes[kin] * comparisons < FAMILY_LEVEL:
            verdict = "better" if np.sign(votes).sum() > 0 else "worse"
        figures: dict[str, Any] = {
            "examples": len(rows),
            "fixed": int(np.sum(gain[rows] > 0)),
            "broken": int(np.sum(gain[rows] < 0)),
            "before": float(was[rows].mean()),
            "after": float(now[rows].mean()),
            "p_value": p_value,
        }
        if told or verdict != SAME:
            row = {"scope": scope, "name": name, **(figures if told else dict.fromkeys(figures))}
            found.append(row | {"verdict": verdict, "overlaps": None})
            if kin == "slice" and verdict != SAME:
                moved.append((p_value, found[-1], np.isin(np.arange(len(gain)), rows)))
    moved.sort(key=lambda one: one[0])
    for place, (_, row, inside) in enumerate(moved):
        stronger = (
            one
            for _, one, other in moved[:place]
            if one["verdict"] == row["verdict"] and overlap(inside, other)
        )
        row["overlaps"] = next(stronger, {}).get("name")
    return found


def telling(rows: Table, wanted: Collection[str] = ()) -> Table:
    """The first row, and others that are `wanted`, or beyond luck and overlap no stronger. Worse first."""
    rest = [
        row for row in rows[1:] if (row["verdict"] != SAME and not row["overlaps"]) or row["name"] in wanted
    ]
    return Table([rows[0], *sorted(rest, key=lambda row: (row["verdict"] != "worse", row["p_value"] or 0))])
