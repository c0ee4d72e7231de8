"""Groups of examples that are one picture, and which member of each may be audited."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from jaxtyping import Bool, Int

from jaxcore.columns import as_units, folded
from jaxcore.data.examples import Examples, SetAside
from jaxcore.data.run import Run
from jaxcore.data.schema.further import training_rows
from jaxcore.screening.copies import Pairs, pairs_of, picture_copies
from jaxcore.screening.rows import Traces, place_in, repeats, rows_hardly_tie
from jaxcore.split import lots


class Role(IntEnum):
    """The least role in a group decides what becomes of the rest. Only the last two are audited."""

    TRAINED = 0
    CALIBRATED = 1  # a saved predictor, or before a shifted set
    HEAD = 2
    OWN = 3
    TEST = 4


def _row_pairs(run: Run) -> list[Pairs]:
    traces = Traces.of(run)
    if traces.picture.all():
        return []
    hardly_tie = rows_hardly_tie(run, traces)
    found = [pairs_of(place_in(traces.row, traces.row))] if hardly_tie else []
    if run.names and len(set(run.names)) < run.count:
        namesake = place_in(*[lots(run.names, 0, "")] * 2)
        found.append(pairs_of(np.where(traces.lead == traces.lead[namesake], namesake, -1)))
    if run.is_test is not None:
        tests = np.flatnonzero(run.is_test)
        others = np.flatnonzero(~run.is_test)
        test, other = pairs_of(repeats(traces.take(tests), traces.take(others), hardly_tie))
        found.append(np.stack([tests[test], others[other]]))
    return found


def _components(count: int, pairs: Pairs) -> Int[np.ndarray, " n"]:
    """Each row's group: the rows that a chain of pairs links it with."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and most audits have no pairs

    return csgraph.connected_components(
        coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (count, count)), directed=False
    )[1]


def _in_trained_units(parts: Sequence[Examples], unit: str) -> Bool[np.ndarray, " n"]:
    """Of the first part, the rows of a patient or the like whose other examples trained the model."""
    if not unit:
        return np.zeros(parts[0].count, bool)
    marked = [(part, np.flatnonzero(training_rows(part))) for part in parts]
    trained = {
        folded(cell) for part, rows in marked if len(rows) for cell in np.take(part.column(unit), rows)
    }
    return np.array([folded(cell) in trained for cell in parts[0].column(unit)])


def screen(
    examples: Examples,
    seed: int = 0,
    unit: str = "",
    keep_copies: bool = False,
    others: Sequence[tuple[Role, Examples]] = (),
    known: Sequence[tuple[Role, Bool[np.ndarray, " n"]]] = (),
) -> tuple[Bool[np.ndarray, " n"], list[SetAside]]:
    """Which examples may be audited, and why the rest may not.

    Args:
        examples: Labelled examples. If they are a `Run`, their outputs are compared too.
        seed: Decides which member of a group of copies stays.
        unit: A column such as patient. Copies within one of its values stay.
        keep_copies: Whether to set aside only what trained the model.
        others: Examples that were used elsewhere, whose copies must go.
        known: Rows that are known to have been used elsewhere.
    """
    others = [(role, part) for role, part in others if role == Role.TRAINED or not keep_copies]
    count = examples.count
    parts = [examples, *(part for _, part in others)]
    own = np.full(count, Role.OWN) if examples.is_test is None else Role.OWN + examples.is_test
    for role, rows in [*known, (Role.TRAINED, _in_trained_units(parts, unit))]:
        own = np.where(rows, np.minimum(own, role), own)
    roles = np.concatenate([own, *(np.full(part.count, role) for role, part in others)])
    roles[np.concatenate([training_rows(part) for part in parts])] = Role.TRAINED
    pairs = [picture_copies(parts)] if others or not keep_copies else []
    pairs += _row_pairs(examples) if isinstance(examples, Run) and not keep_copies else []
    links = np.hstack([np.empty((2, 0), int), *pairs])
    links = links[:, links[0] != links[1]]
    group = _components(len(roles), links) if links.size else np.arange(len(roles))
    if keep_copies:
        group = np.where(np.isin(group, group[count:]), group, len(group) + np.arange(len(group)))
    if (roles[:count] >= Role.OWN).all() and not links.size:
        return np.ones(count, bool), []

    names = [name for part in parts for name in part.row_names]
    order = np.lexsort([lots(names, seed, "copies"), roles])
    first = order[place_in(group + 1, group[order] + 1)][:count]  # the member that the group is known by
    units = as_units(f"The column {unit}", examples.column(unit), count).codes if unit else np.arange(count)
    spread = np.isin(first, first[units != units[first.clip(max=count - 1)]])
    disagree = np.isin(first, first[examples.labels != examples.labels[first.clip(max=count - 1)]])
    reasons = np.select(
        [
            roles[first] == Role.TRAINED,
            roles[first] == Role.CALIBRATED,
            roles[first] == Role.HEAD,
            disagree & spread,
            roles[first] < own,
            units != units[first.clip(max=count - 1)],
        ],
        ["training", "calibration", "copy", "conflict", "calibration", "copy"],
        "",
    )
    images = [part.images[row] if part.images else None for part in parts for row in range(part.count)]
    aside = [
        SetAside(names[row], int(examples.labels[row]), images[row], str(reasons[row]), names[of], images[of])
        for row, of in zip(np.flatnonzero(reasons), first[reasons != ""], strict=True)
    ]
    return reasons == "", aside
