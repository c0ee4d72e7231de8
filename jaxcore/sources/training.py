"""The data of --trained-on: as pictures to compare, or as the audited rows that it holds."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import takewhile

import numpy as np
from jaxtyping import Int

from jaxcore.analysis.findings.rows import TrainingNamesakes
from jaxcore.columns import find_heading
from jaxcore.data.classes import Classes, class_finder
from jaxcore.data.examples import Examples
from jaxcore.data.images.reading import looks_of
from jaxcore.data.images.sources import (
    Match,
    digest,
    find_images,
    is_image_name,
    name_matcher,
    without_suffix,
)
from jaxcore.data.run import Run, Why
from jaxcore.data.schema.lists import holds_outputs, name_lists, names_in, training_part
from jaxcore.data.schema.splits import split_named
from jaxcore.data.source import Source
from jaxcore.data.store import Store, is_store
from jaxcore.data.tables.table import TABLE_SUFFIXES, Frame, read_list
from jaxcore.data.tables.text import TEXT_SUFFIXES, read_lines, suffix
from jaxcore.errors import InputError, counted
from jaxcore.findings import note
from jaxcore.screening.leaving import MARKED, UNKNOWN, Known, Rows, fare_better
from jaxcore.screening.related import relatives
from jaxcore.screening.rows import Traces, repeating
from jaxcore.sources.classifier import Classifier
from jaxcore.sources.opening import holds_images, open_run
from jaxcore.threads import Progress

# A list of so few texts that name no example is more likely one of misspelt paths.
FEW_SOURCES = 5
Found = Examples | Known | TrainingNamesakes


def _named(names: list[str], lists: list[list[str]], match: Match) -> Rows:
    """The rows, with these `names`, that are in whichever of the `lists` names the most."""
    named = max(({name for text in set(texts) for name in match(text)} for texts in lists), key=len)
    return np.array([name in named for name in names])


def _below_root(names: list[str]) -> tuple[str, list[str]]:
    """The folder that these paths share, and the rest of each without its extension."""
    paths = [without_suffix(name.replace("\\", "/")) for name in names]
    # A heading has no folder.
    folders = zip(*(path.split("/")[:-1] for path in paths if "/" in path), strict=False)
    root = "".join(f"{level[0]}/" for level in takewhile(lambda level: len(set(level)) == 1, folders))
    return root, [path.removeprefix(root) for path in paths]


def _under_another_root(run: Run, lists: list[list[str]], place: str) -> Iterator[Found]:
    """Rows that are named but for their first folders or extension: leaks if they fare better, or a doubt."""
    our_root, ours = _below_root(run.row_names)
    readings = [_below_root(texts) for texts in lists]
    named = _named(ours, [paths for _, paths in readings], name_matcher(ours))
    our_splits = set(map(split_named, our_root.split("/")))
    their_splits = {split_named(folder) for root, _ in readings for folder in root.split("/")}
    if fare_better(run, named):
        yield Known(named, Why("training", "name"))
    # Folders such as train and val may each number their files from 1.
    elif named.any() and not ("held out" in our_splits and "training" in their_splits):
        yield TrainingNamesakes(subject=(place,), message=place, namesakes=int(named.sum()))
    else:
        note(f"No example has a name from {place}. If it spells them otherwise, a leak is missed.", place)


def _by_name(run: Run, lists: list[list[str]], place: str, match: Match | None = None) -> Iterator[Found]:
    """The rows that one of the `lists` names, where nothing but names can be compared."""
    if not run.names:
        raise InputError(f"The examples have neither pictures nor names, to find those of {place} by.")
    if (named := _named(run.names, lists, match or name_matcher(run.names))).any():
        yield Known(named, MARKED)
    else:
        yield from _under_another_root(run, lists, place)


def _with_same_outputs(source: Source, run: Run) -> Known:
    training = open_run(source, like=Classifier.of_run(run), labelled=False)
    return Known(repeating(run, Traces.of(training)), Why("training", "exact"))


def _sharing_unit(table: Frame, rows: Rows | None, run: Run, unit: str) -> Iterator[Known]:
    """The audited rows of the patients or the like that a table lists: in these `rows`, or in all."""
    heading = find_heading(table.titles, unit) if unit and find_heading(run.meta, unit) else None
    if heading:
        cells = np.array(table.texts(table.titles.index(heading)))[... if rows is None else rows].tolist()
        listed = Examples(
            labels=np.zeros(len(cells), int),
            classes=run.classes,
            meta={find_heading(run.meta, unit) or unit: cells},
        )
        if (related := relatives(run, listed, unit)).any():
            yield Known(related, MARKED)


def _in_table(source: Source, run: Run, unit: str) -> list[Found]:
    """The rows that a table names, those whose outputs it holds, and those of the units that it lists."""
    path = source.path
    table = read_list(path, source.encoding, ragged=True)
    lines = read_lines(path, source.encoding) if suffix(path) in TEXT_SUFFIXES else ()
    match = cache(name_matcher(run.names or []))
    lists = name_lists(table, lines, match)
    column = names_in(table, match) if run.names else None
    rows = None if column is None else training_part(table, bool(_named(run.row_names, lists, match).all()))
    related: list[Found] = list(_sharing_unit(table, rows, run, unit))
    if rows is not None and column is not None:
        note(
            f"{path.name} lists held-out examples too, so only its {rows.sum():,} training rows count.",
            path.name,
        )
        return related + list(_by_name(run, [np.array(table.texts(column))[rows].tolist()], path.name, match))
    return related + _named_or_repeated(source, run, lists, match, holds_outputs(table, run.classes))


def _named_or_repeated(
    source: Source, run: Run, lists: list[list[str]], match: Match, has_outputs: bool
) -> list[Found]:
    """The rows that a table's `lists` name; and if it `has_outputs`, those whose outputs it repeats."""
    if not lists or (has_outputs and not run.names):
        return [_with_same_outputs(source, run)]
    if has_outputs:
        with suppress(InputError):  # Then its numbers are something else, and it is just a list.
            return [Known(_named(run.row_names, lists, match), MARKED), _with_same_outputs(source, run)]
    return list(_by_name(run, lists, source.path.name, match))


def _folder_labels(names: list[str], classes: Classes) -> Int[np.ndarray, " n"]:
    """The class that each file's folders are named for. It is `UNKNOWN` unless that is just one."""
    find_class = cache(class_finder(classes))
    found = ({label for folder in name.split("/")[:-1] for label in find_class(folder)} for name in names)
    return np.array([labels.pop() if len(labels) == 1 else UNKNOWN for labels in found], int)


def _in_classes(stored: Examples, classes: Classes) -> Examples:
    """Another run's examples, with their labels among these classes or `UNKNOWN`."""
    places = {title: label for label, title in enumerate(classes.titles)}
    ours = np.array([places.get(title, UNKNOWN) for title in stored.classes.titles])
    labels = np.full(stored.count, UNKNOWN) if stored.labels is None else ours[stored.labels]
    held = {name: getattr(stored, name) for name in ("images", "digests", "looks", "meta", "schema")}
    return Examples(labels=labels, classes=classes, names=stored.row_names, **held)


def _pictures(source: Source, run: Run, progress: Progress) -> Iterator[Found]:
    """The training pictures; or if the run has none to compare them with, the rows that they name."""
    images = find_images(source.path)
    names = list(images)
    folder = source.path.name
    if run.picture_digests is None:
        note(f"Without --images, the pictures of {folder} are known again only by name.", folder)
        yield from _by_name(run, [names], folder)
        return
    labels = _folder_labels(names, run.classes)
    pictures = Examples(labels=labels, classes=run.classes, names=names, images=list(images.values()))
    if source.store and is_store(source.store):
        digests = [digest(image.read()) for image in images.values()]
        looks = Store(source.store).looks(replace(pictures, digests=digests))
    else:
        looks = looks_of(list(images.values()), progress)
    if unread := int(np.sum(looks["digest"] == b"")):
        note(f"{counted(unread, 'picture')} of {folder} cannot be read, so copies of those stay.", folder)
    yield replace(pictures, looks=looks)


def training_data(source: Source | list[str], run: Run, unit: str, progress: Progress) -> Iterator[Found]:
    """The training pictures in a source or a list of names, or else the rows of `run` that are among them."""
    if isinstance(source, list):
        match = name_matcher(run.names or [])
        if len(source) <= FEW_SOURCES and not any(is_image_name(name) or match(name) for name in source):
            raise InputError(f"{source[0]}: no such folder, file or example.")
        yield from _by_name(run, [source], "trained_on", match)
    elif holds_images(source):
        yield from _pictures(source, run, progress)
    elif not source.held and not source.path.is_dir() and suffix(source.path) in TABLE_SUFFIXES:
        yield from _in_table(source, run, unit)
    else:
        stored = source.held.outputs if source.held else is_store(source.path) and Store(source.path).load()
        if isinstance(stored, Run) and stored.picture_digests and run.picture_digests:
            yield from (_in_classes(part, run.classes) for part in (stored, stored.head_part) if part)
        else:
            yield _with_same_outputs(source, run)
