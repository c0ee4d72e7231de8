"""The data of --trained-on: as pictures to compare, or as the audited rows that it holds."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from jaxtyping import Bool

from jaxcore.data.examples import Examples
from jaxcore.data.images.reading import looks_of
from jaxcore.data.images.sources import Match, digest, find_images, name_matcher
from jaxcore.data.run import Run
from jaxcore.data.schema.lists import holds_outputs, name_lists
from jaxcore.data.source import Source
from jaxcore.data.store import Store, is_store
from jaxcore.data.tables.table import TABLE_SUFFIXES, read_list
from jaxcore.data.tables.text import TEXT_SUFFIXES, read_lines, suffix
from jaxcore.errors import InputError, counted
from jaxcore.findings import note
from jaxcore.screening.rows import Traces, repeating
from jaxcore.sources.classifier import Classifier
from jaxcore.sources.opening import holds_images, open_run
from jaxcore.threads import Progress

Rows = Bool[np.ndarray, " n"]


def _named(run: Run, lists: list[list[str]], match: Match) -> Rows:
    """The rows that are named in whichever of the `lists` names the most."""
    named = max(({name for text in texts for name in match(text)} for texts in lists), key=len)
    return np.array([name in named for name in run.row_names])


def _say_if_unmatched(named: Rows, run: Run, path: Path) -> Rows:
    """The `named` rows, where only names could be compared. It is said if there are none."""
    if not run.names:
        raise InputError(f"The examples have neither pictures nor names, to find those of {path} by.")
    if not named.any():
        note(
            f"No example has a name from {path.name}. If it spells them otherwise, a leak is missed.",
            path.name,
        )
    return named


def _with_same_outputs(source: Source, run: Run) -> Rows:
    training = open_run(source, like=Classifier.of_run(run), labelled=False)
    return repeating(run, Traces.of(training))


def _in_table(source: Source, run: Run) -> Rows:
    """The rows that a table names, whatever its other columns are, and those whose outputs it holds."""
    path = source.path
    table = read_list(path, source.encoding, ragged=True)
    lines = read_lines(path, source.encoding) if suffix(path) in TEXT_SUFFIXES else ()
    match = cache(name_matcher(run.names or []))
    lists = name_lists(table, lines, match)
    has_outputs = holds_outputs(table, run.classes)
    if not lists or (has_outputs and not run.names):
        return _with_same_outputs(source, run)
    named = _named(run, lists, match)
    if has_outputs:
        with suppress(InputError):  # Then its numbers are something else, and it is just a list.
            return named | _with_same_outputs(source, run)
    return _say_if_unmatched(named, run, path)


def _pictures(source: Source, run: Run, progress: Progress) -> Examples | Rows:
    """The training pictures; or if the run has none to compare them with, the rows that they name."""
    images = find_images(source.path)
    folder = source.path.name
    if run.picture_digests is None:
        note(f"Without --images, the pictures of {folder} are known again only by name.", folder)
        return _say_if_unmatched(_named(run, [list(images)], name_matcher(run.names or [])), run, source.path)
    pictures = Examples(labels=None, classes=run.classes, names=list(images), images=list(images.values()))
    if source.store and is_store(source.store):
        digests = [digest(image.read()) for image in images.values()]
        looks = Store(source.store).looks(replace(pictures, digests=digests))
    else:
        looks = looks_of(list(images.values()), progress)
    if unread := int(np.sum(looks["digest"] == b"")):
        note(f"{counted(unread, 'picture')} of {folder} cannot be read, so copies of those stay.", folder)
    return replace(pictures, looks=looks)


def training_data(source: Source, run: Run, progress: Progress) -> Iterator[Examples | Rows]:
    """The training pictures in `source`, or else the rows of `run` that are among its training examples."""
    if holds_images(source):
        yield _pictures(source, run, progress)
    elif not source.held and not source.path.is_dir() and suffix(source.path) in TABLE_SUFFIXES:
        yield _in_table(source, run)
    else:
        stored = source.held.outputs if source.held else is_store(source.path) and Store(source.path).load()
        if isinstance(stored, Run) and stored.picture_digests and run.picture_digests:
            yield from filter(None, (stored, stored.head_part))
        else:
            yield _with_same_outputs(source, run)
