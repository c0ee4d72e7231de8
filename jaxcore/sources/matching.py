"""Several models' runs as runs of the very same examples, row for row and class for class."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from jaxcore.analysis.findings.rows import MOST_GAINED, LacksMistakes
from jaxcore.columns import folded
from jaxcore.data.classes import Classes, numbered
from jaxcore.data.images.sources import name_matcher
from jaxcore.data.run import Run, Why, told_apart
from jaxcore.data.schema.further import training_rows
from jaxcore.errors import InputError, counted, first_few
from jaxcore.findings import note
from jaxcore.screening.leaving import MARKED

log = logging.getLogger(__name__)
SAME = "Models are compared on the same examples."


def has_names(classes: Classes) -> bool:
    """Whether the classes are named, and not just numbered."""
    return classes != numbered(len(classes.names))


def in_class_order(run: Run, name: str, classes: Classes, owner: str) -> Run:
    """With its columns in the order of `classes`. Columns without names are taken to be in that order."""
    if len(run.classes.names) != len(classes.names):
        raise InputError(
            f"{name} has {len(run.classes.names):,} classes, and {owner} {len(classes.names):,}."
        )
    ours = list(map(folded, run.classes.titles))
    theirs = list(map(folded, classes.titles))
    if ours == theirs or run.classes.names == classes.names:
        return replace(run, classes=classes)
    if not (has_names(run.classes) and has_names(classes)):
        return replace(run, classes=classes if has_names(classes) else run.classes)
    places = {title: place for place, title in enumerate(ours)}
    if lacking := [classes.titles[label] for label, title in enumerate(theirs) if title not in places]:
        raise InputError(f"{name} lacks classes of {owner}: {first_few(lacking, 3)}.")
    order = [places[title] for title in theirs]
    if len(set(order)) < len(order):
        raise InputError(f"{name} and {owner} name their classes in different orders, and some names repeat.")
    return replace(run.with_columns(order), classes=classes)


def _rows_by_picture(run: Run, first: Run, ours: list[str], theirs: list[str]) -> list[int | None]:
    """Match rows by their pictures' digests, and where it agrees by name, so that copies keep their rows."""
    by_both = {key: row for row, key in enumerate(zip(ours, run.row_names, strict=True))}
    by_digest = {key: row for row, key in enumerate(told_apart(ours))}
    namesakes = [by_both.get(key) for key in zip(theirs, first.row_names, strict=True)]
    taken = set(namesakes)
    copies = map(by_digest.get, told_apart(theirs))
    return [
        row if row is not None or copy in taken else copy for row, copy in zip(namesakes, copies, strict=True)
    ]


def _rows_of(run: Run, name: str, first: Run, owner: str) -> list[int | None]:
    """For each row of `first`, which is called `owner`, the row of `run` that is the same example."""
    if run.digests and first.digests:
        return _rows_by_picture(run, first, run.digests, first.digests)
    if not (run.names and first.names):
        if run.count != first.count:
            raise InputError(f"{name} has {run.count:,} rows, and {owner} {first.count:,}. {SAME}")
        log.info("Rows that have no names are matched in order.")
        return list(range(run.count))
    row_of = {text: row for row, text in enumerate(run.names)}
    if all(text in row_of for text in first.names):
        return [row_of[text] for text in first.names]
    match = name_matcher(run.names)
    rows = [row_of[matches[0]] if len(matches := match(text)) == 1 else None for text in first.names]
    matched_rows = [row for row in rows if row is not None]
    if len(set(matched_rows)) < len(matched_rows):
        raise InputError(f"Some rows of {name} could be more than one row of {owner}. Name them alike.")
    return rows


def _with_only(run: Run, shared: list[int], fitted: set[str]) -> Run:
    """These rows, in this order. `fitted` has the digests and names of the examples that fitted a head."""
    if others := set(range(run.count)).difference(shared):
        keys = run.digests or run.row_names
        marked = training_rows(run)
        run = run.without(
            {
                row: Why("head") if keys[row] in fitted else MARKED if marked[row] else Why("unshared")
                for row in others
            }
        )
    places = np.argsort(np.argsort(shared)).tolist()
    return run if places == list(range(run.count)) else run.take(places)


def _on_shared_examples(runs: dict[str, Run], owner: str) -> dict[str, Run]:
    """Each run with only the examples that all have, in the order of the run called `owner`."""
    rows = [
        range(run.count) if name == owner else _rows_of(run, name, runs[owner], owner)
        for name, run in runs.items()
    ]
    shared = [example for example in zip(*rows, strict=True) if None not in example]
    if not shared:
        raise InputError(
            f"{first_few(list(runs), 4)} share no example that fitted none of their heads. {SAME}"
        )
    heads = [run.head_part for run in runs.values() if run.head_part]
    fitted = {key for part in heads for key in (*(part.digests or ()), *part.row_names)}
    return {
        name: _with_only(run, list(kept), fitted)
        for (name, run), kept in zip(runs.items(), zip(*shared, strict=True), strict=True)
    }


def _with_doubts(runs: dict[str, Run]) -> dict[str, Run]:
    """Mark each model that lacks examples whose removal raised another model's accuracy by over a point."""
    unshared = {
        name: [removal.examples for removal in run.removals if removal.why.reason == "unshared"]
        for name, run in runs.items()
    }
    counts = {name: sum(part.count for part in parts) for name, parts in unshared.items()}
    doubted = dict(runs)
    for name, run in runs.items():
        parts = [part for part in (run, *unshared[name]) if isinstance(part, Run)]
        if (
            run.top1 - np.average([part.top1 for part in parts], weights=[part.count for part in parts])
            > MOST_GAINED
        ):
            for other in (other for other in runs if counts[other] < counts[name]):
                doubt = LacksMistakes(message=name, lacking=counts[name] - counts[other])
                doubted[other] = doubted[other].with_notes([doubt])
    return doubted


def _with_last_labels(runs: dict[str, Run]) -> dict[str, Run]:
    """Runs of the same pictures, all with the last one's labels, as a picture may have been relabelled."""
    last = next(reversed(runs))
    labels = runs[last].labels
    if not (relabelled := int(np.any([run.labels != labels for run in runs.values()], axis=0).sum())):
        return runs
    note(
        f"The sources label {counted(relabelled, 'picture')} differently, so the labels of {last} count.",
        last,
    )
    return {name: replace(run, labels=labels) for name, run in runs.items()}


def _agreed(runs: dict[str, Run], field: str, meaning: str) -> Any:
    """A `field` of the runs, or None if none has it. Runs that disagree on it are refused."""
    given = [(name, getattr(run, field)) for name, run in runs.items() if getattr(run, field) is not None]
    for name, column in given[1:]:
        if len(differ := np.flatnonzero(np.asarray(column) != np.asarray(given[0][1]))):
            names = next((run for run in runs.values() if run.names), runs[name]).row_names
            raise InputError(
                f"{name} and {given[0][0]} differ in {meaning} for {len(differ):,} of {len(column):,} "
                f"examples: {first_few([names[row] for row in differ], 3)}. {SAME}"
            )
    return given[0][1] if given else None


def matched(runs: dict[str, Run]) -> dict[str, Run]:
    """The runs with the same classes and rows, in the order of the first with names for them.

    What one run knows of the examples, such as their pictures or a further column, all then know.
    """
    if len(runs) == 1:
        return runs
    namer = next((name for name, run in runs.items() if has_names(run.classes)), next(iter(runs)))
    runs = {name: in_class_order(run, name, runs[namer].classes, namer) for name, run in runs.items()}
    owner = next((name for name, run in runs.items() if run.names), next(iter(runs)))
    runs = _with_doubts(_on_shared_examples(runs, owner))
    if all(run.digests for run in runs.values()):
        runs = _with_last_labels(runs)
    meanings = {"labels": "the label", "digests": "the image's content", "is_test": "being in the test set"}
    known = {field: _agreed(runs, field, meaning) for field, meaning in meanings.items()}
    known["meta"] = {key: column for run in reversed(runs.values()) for key, column in run.meta.items()}
    known["images"] = next((run.images for run in runs.values() if run.images), None)
    known["looks"] = next((run.looks for run in runs.values() if run.looks is not None), None)
    return {name: replace(run, names=runs[owner].names, **known) for name, run in runs.items()}
