"""Examples of no known class in an audit: which of them test, and how they join the others for automation."""

import numpy as np
from jaxtyping import Bool, Int

from jaxcore.analysis.options import Options
from jaxcore.analysis.parts import Parts
from jaxcore.columns import find_heading
from jaxcore.data.run import Run
from jaxcore.screening.groups import with_unit
from jaxcore.split import choose_part

NO_CLASS = -1


def _unit_cells(run: Run, unit: str) -> list[str]:
    """Each row's unit. One that needs no table is found among these rows alone."""
    return with_unit(run, unit).column(unit)


def unknown_tested(run: Run, parts: Parts, options: Options) -> Bool[np.ndarray, " unknown"]:
    """Which of a run's unknown examples test: the same share as of the others. A unit stays on its side."""
    unknown = run.unknown_run
    assert unknown is not None
    if not len(parts.calibration):
        return np.ones(unknown.count, bool)
    if run.is_test is not None:
        return unknown.tested
    share = len(parts.test) / run.count
    if not options.unit:
        return choose_part(unknown.row_names, unknown.labels, share, options.seed)
    names, units = np.unique(_unit_cells(unknown, options.unit), return_inverse=True)
    drawn = choose_part(names.tolist(), unknown.labels, share, options.seed, units=units)
    ours = np.array(_unit_cells(run, options.unit))
    return np.where(np.isin(names, ours)[units], np.isin(names, ours[parts.test])[units], drawn)


def followed_by_unknown(
    run: Run, rows: Int[np.ndarray, " known"], chosen: Bool[np.ndarray, " unknown"], options: Options
) -> Run:
    """Some `rows` of a run, and then the `chosen` of its unknown examples, labelled `NO_CLASS`."""
    assert run.unknown_run is not None
    whole = run, run.unknown_run
    taken = rows.tolist(), np.flatnonzero(chosen).tolist()
    known, unknown = (part.take(some) for part, some in zip(whole, taken, strict=True))
    meta = {}
    for name in filter(None, (options.unit, options.within, *options.by)):
        if name == options.unit or find_heading(run.meta, name):
            columns = (
                _unit_cells(part, name) if name == options.unit else part.column(name) for part in whole
            )
            meta[name] = [column[row] for column, some in zip(columns, taken, strict=True) for row in some]
    return Run(
        logits=np.concatenate([known.logits, unknown.logits]),
        labels=np.append(known.labels, np.full(unknown.count, NO_CLASS, known.labels.dtype)),
        classes=run.classes,
        names=[part.row_names[row] for part, some in zip(whole, taken, strict=True) for row in some],
        meta=meta,
        edges=run.edges,
        condition=run.condition,
    )
