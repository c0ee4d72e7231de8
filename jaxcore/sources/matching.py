"""Several models' runs as runs of the very same examples, row for row and class for class."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from jaxcore.columns import folded
from jaxcore.data.classes import Classes, numbered
from jaxcore.data.images.sources import name_matcher
from jaxcore.data.run import Run, told_apart
from jaxcore.errors import InputError, counted, first_few
from jaxcore.findings import note

log = logging.getLogger(__name__)
SAME = "Models are compared on the same examples."


def has_names(classes: Classes) -> bool:
    return classes != numbered(len(classes.names))


def in_class_order(run: Run, name: str, classes: Classes, owner: str) -> Run:
    """With its columns in the order of `classes`. Columns without names are taken to be in that order."""
    if len(run.classes.names) != len(classes.names):
        raise InputError(
            f"{name} has {len(run.classes.names):,} classes, and {owner} {len(classes.names):,}."
        )
    ours, theirs = ([folded(title) for title in one.titles] for one in (run.classes, classes))
    if ours == theirs or run.classes.names == classes.names:
        return replace(run, classes=classes)
    if not (has_names(run.classes) and has_names(classes)):
        return replace(run, classes=classes if has_names(classes) else run.classes)
    places = {title: place for place, title in enumerate(ours)}
    if lacking := [classes.titles[y] for y, title in enumerate(theirs) if title not in places]:
        raise InputError(f"{name} lacks classes of {owner}: {first_few(lacking, 3)}.")
    order = [places[title] for title in theirs]
    if len(set(order)) < len(order):
        raise InputError(f"{name} and {owner} name their classes in different orders, and some names repeat.")
    return replace(run.with_columns(order), classes=classes)


def _rows_of(run: Run, name: str, first: Run, owner: str) -> list[int | None]:
    """For each row of `first`, the row of `run` that is the same example."""
    if run.digests and first.digests:
        # By name too where that agrees, so that copies of one picture keep their own rows.
        by_both, by_content = (
            dict(zip(keys, range(run.count), strict=True))
            for keys in (zip(run.digests, run.row_names, strict=True), told_apart(run.digests))
        )
        same = [by_both.get(key) for key in zip(first.digests, first.row_names, strict=True)]
        taken, others = set(same), map(by_content.get, told_apart(first.digests))
        return [
            row if row is not None or other in taken else other
            for row, other in zip(same, others, strict=True)
        ]
    if not (run.names and first.names):
        if len(run.labels) != len(first.labels):
            raise InputError(
                f"{name} has {len(run.labels):,} rows, and {owner} {len(first.labels):,}. {SAME}"
            )
        log.info("%s has no names for its rows, so they are matched in order.", owner if run.names else name)
        return list(range(len(run.labels)))
    places = {text: row for row, text in enumerate(run.names)}
    if all(text in places for text in first.names):
        return [places[text] for text in first.names]
    match = name_matcher(run.names)
    rows = [places[found[0]] if len(found := match(text)) == 1 else None for text in first.names]
    matches = [row for row in rows if row is not None]
    if len(set(matches)) < len(matches):
        raise InputError(f"Some rows of {name} could be more than one row of {owner}. Name them alike.")
    return rows


def _shared(runs: dict[str, Run], what: str, columns: dict[str, Any]) -> Any:
    """A column on which all the runs that have it agree."""
    given = [(name, column) for name, column in columns.items() if column is not None]
    for name, column in given[1:]:
        if len(differ := np.flatnonzero(np.asarray(column) != np.asarray(given[0][1]))):
            names = next((run for run in runs.values() if run.names), runs[name]).row_names
            raise InputError(
                f"{name} and {given[0][0]} differ in {what} for {len(differ):,} of {len(column):,} examples: "
                f"{first_few([names[row] for row in differ], 3)}. {SAME}"
            )
    return given[0][1] if given else None


def matched(runs: dict[str, Run]) -> dict[str, Run]:
    """In the order of the first with names. What one run knows of the examples, all then know."""
    if len(runs) == 1:
        return runs
    namer = next((name for name, run in runs.items() if has_names(run.classes)), next(iter(runs)))
    runs = {name: in_class_order(run, name, runs[namer].classes, namer) for name, run in runs.items()}
    owner = next((name for name, run in runs.items() if run.names), next(iter(runs)))
    first, rows = runs[owner], {}
    for name, run in runs.items():
        rows[name] = list(range(len(run.labels))) if name == owner else _rows_of(run, name, first, owner)
    common = [row for row in zip(*rows.values(), strict=True) if None not in row]
    if not common:
        raise InputError(
            f"{first_few(list(runs), 4)} share no example that fitted none of their heads. {SAME}"
        )
    if len(common) < max(run.count for run in runs.values()):
        counts = ", ".join(f"{name} has {run.count:,}" for name, run in runs.items())
        heads = ", besides those that fitted a head" if any(run.head for run in runs.values()) else ""
        note(
            f"The models are compared on the {len(common):,} examples that they share: {counts}{heads}.",
            *runs,
        )
    for name, kept in zip(runs, map(list, zip(*common, strict=True)), strict=True):
        if kept != list(range(len(runs[name].labels))):
            runs[name] = runs[name].take(kept)
    if all(run.digests for run in runs.values()):
        # The same picture with another label was relabelled, and every model must answer to the same truth.
        last = next(reversed(runs))
        if moved := np.any([run.labels != runs[last].labels for run in runs.values()], axis=0).sum():
            note(
                f"The sources label {counted(int(moved), 'picture')} differently, so the labels of {last} count.",
                last,
            )
            runs = {name: replace(run, labels=runs[last].labels) for name, run in runs.items()}
    meanings = {"labels": "the label", "digests": "the image's content", "is_test": "being in the test set"}
    known = {
        field: _shared(runs, what, {name: getattr(run, field) for name, run in runs.items()})
        for field, what in meanings.items()
    }
    known["meta"] = {key: column for run in reversed(runs.values()) for key, column in run.meta.items()}
    known["images"] = next((run.images for run in runs.values() if run.images), None)
    known["looks"] = next((run.looks for run in runs.values() if run.looks is not None), None)
    return {name: replace(run, names=runs[owner].names, **known) for name, run in runs.items()}
