"""Which of the examples given to the monitor are new.

The monitor's state keeps `seen`, a set of keys for what it was given before. Their forms are:

    DIGEST              a row by its name and values, or an image by its bytes
    ROWS:DIGEST         the first so many rows of a file that has no names
    BYTES+ROW+DIGEST    a text file of so many bytes, whose last row had no line end and was counted
    DIGEST@DIGEST       an image's bytes, under one name
"""

import hashlib
import logging
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxcore.columns import as_units, find_heading
from jaxcore.data.examples import Some
from jaxcore.data.images.sources import ImageFile, UnreadableImage, digest
from jaxcore.data.run import Run
from jaxcore.data.schema.further import check_roles
from jaxcore.data.source import Source
from jaxcore.data.tables.text import MAX_TABLE_BYTES, TEXT_SUFFIXES
from jaxcore.errors import InputError
from jaxcore.files import check_file
from jaxcore.screening.groups import with_unit
from jaxcore.shift.levels import why_units_are_needed
from jaxcore.shift.streaks import FEWEST
from jaxcore.sources.classifier import Classifier
from jaxcore.sources.opening import open_run
from jaxcore.sources.photos import list_photos, run_photos
from jaxcore.threads import Progress, map_ahead

log = logging.getLogger(__name__)
KEY_LENGTH = 16


class Repeated(NamedTuple):
    """One picture that keeps coming under new names, as from a frozen camera."""

    examples: int
    name: str


class Arrivals(NamedTuple):
    given: int  # how many examples there were, new or not
    run: Run | None  # those to count, with names, and with a column for any unit
    repeated: Repeated | None = None
    order: list[int] | None = None  # in which to count the rows of `run`, if that is not their own


def _key(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:KEY_LENGTH]


def _prefix_keys(values: Any, lengths: Iterable[int]) -> dict[int, str]:
    """For each of the `lengths` that fits in `values`, the key of its first so many bytes or rows."""
    so_far = hashlib.sha256()
    start = 0
    keys = {}
    for length in sorted({length for length in lengths if 0 < length <= len(values)}):
        so_far.update(memoryview(values[start:length]))
        keys[length] = so_far.hexdigest()[:KEY_LENGTH]
        start = length
    return keys


def _unseen_rows(names: list[str] | None, logits: Float[np.ndarray, "n k"], seen: set[str]) -> list[int]:
    """The rows that are not in `seen`, which gains them.

    A named row is known by its name and values. Without names, a file's new rows are those after the
    longest beginning that was seen.
    """
    logits = np.ascontiguousarray(logits, "<f4")
    count = len(logits)
    if names:
        rows = []
        for row, name in enumerate(names):
            if (key := _key(name.encode(errors="surrogatepass") + logits[row].tobytes())) not in seen:
                seen.add(key)
                rows.append(row)
        return rows
    lengths = [int(key.partition(":")[0]) for key in seen if ":" in key]
    keys = {length: f"{length}:{key}" for length, key in _prefix_keys(logits, [*lengths, count]).items()}
    known = max((length for length, key in keys.items() if key in seen), default=0)
    seen.update([keys[count]] if count else [])
    return list(range(known, count))


def _read_growing(source: Source, like: Classifier) -> tuple[Run, bytes]:
    """Read a source that may still be being written. Returns its rows, and any text that they came from.

    If the file grows meanwhile, or its last line cannot be read, that line is left for the next time.
    """
    if source.held or source.path.suffix.lower() not in TEXT_SUFFIXES:
        return open_run(source, like=like, labelled=False), b""
    check_file(source.path, MAX_TABLE_BYTES)
    text = source.path.read_bytes()
    try:
        run = open_run(source, like=like, labelled=False)
        if source.path.stat().st_size == len(text):
            return run, text
    except InputError:
        if text.endswith(b"\n") and source.path.stat().st_size == len(text):
            raise
    whole_lines = text[: text.rfind(b"\n") + 1] or text
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, source.path.name)
        copy.write_bytes(whole_lines)
        try:
            run = open_run(replace(source, path=copy), like=like, labelled=False)
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(source.path))) from error
    if whole_lines != text:
        log.warning("%s: the last line is unfinished, and will count once it is whole.", source.path)
    return run, whole_lines


def _with_units(examples: Some, unit: str, source: Source) -> Some:
    """The examples, with a checked column for the `unit`, if there is one. It is made from all the names."""
    if not unit:
        return examples
    try:
        examples = with_unit(examples, unit)
        if find_heading(examples.meta, unit) is None:
            raise InputError(
                f"{why_units_are_needed(unit)}: in a column called {unit}, or with --unit and another "
                "column, folder or prefix. --unit none says that no two share one."
            )
        as_units(f"The column {unit}", examples.column(unit), examples.count)
    except InputError as error:
        raise InputError(f"{source.path}: {error}") from error
    return examples


def new_rows(
    source: Source, like: Classifier, seen: set[str], shuffle: bool, repeats: bool, unit: str
) -> Arrivals:
    """The rows of a file, a store or an array that are not in `seen`; with `repeats`, all of them."""
    run, text = _read_growing(source, like)
    check_roles(run, source.roles)
    run = _with_units(run, unit, source)
    # A last line without its end may yet grow, so it is known by its place after the text before it.
    unended = [key.split("+") for key in seen if "+" in key]
    prefixes = _prefix_keys(text, [int(size) for size, _, _ in unended])
    counted = {int(row) for size, row, key in unended if prefixes.get(int(size)) == key}
    rows = []
    if text and not text.endswith(b"\n"):
        rows = _unseen_rows(run.names and run.names[:-1], run.logits[:-1], seen)
        seen.add(f"{len(text)}+{run.count - 1}+{_key(text)}")
    rows = sorted({*rows, *_unseen_rows(run.names, run.logits, seen)} - counted)
    rows = list(range(run.count)) if repeats else rows
    order = np.random.default_rng(0).permutation(len(rows)).tolist() if shuffle else None
    names = run.names or [name if source.held else f"{source.path}, {name}" for name in run.row_names]
    return Arrivals(run.count, replace(run, names=names).take(rows) if rows else None, order=order)


def _digest(image: ImageFile) -> str:
    try:
        return digest(image.read())
    except UnreadableImage:  # Running it reports that, or skips it.
        return ""


def _repeated(folder: Path, names: list[str], digests: list[str], seen: set[str]) -> Repeated | None:
    """Of the pictures that come under a new name, the one that has had most names, if that is many."""
    new_names = {}
    for name, content in zip(names, digests, strict=True):
        # Within its folder, so that a folder that has moved brings no new names.
        within = name if Path(name) == folder else Path(name).relative_to(folder).as_posix()
        if content and (key := f"{content}@{_key(within.encode(errors='surrogatepass'))}") not in seen:
            seen.add(key)
            new_names[content] = name
    uses = Counter(key.partition("@")[0] for key in seen if "@" in key)
    commonest = max(new_names, key=uses.__getitem__, default="")
    return Repeated(uses[commonest], new_names[commonest]) if uses[commonest] >= FEWEST else None


def new_photos(
    source: Source, like: Classifier, seen: set[str], repeats: bool, unit: str, progress: Progress
) -> Arrivals:
    """The images of a folder, an archive or a file that are not in `seen`; with `repeats`, all of them."""
    listing = list_photos(source, like.known, labelled=False)
    check_roles(listing, source.roles)
    listing = _with_units(listing, unit, source)
    digests = list(map_ahead(_digest, listing.images or []))
    repeated = _repeated(source.path, listing.row_names, digests, seen)
    if not (rows := [row for row, content in enumerate(digests) if repeats or content not in seen]):
        return Arrivals(listing.count, None, repeated)
    run = run_photos(listing.take(rows), like, source, progress, seen=None if repeats else seen)
    seen.update(run.digests or ())
    # The order of the digests is random, while that of the names may be class by class.
    order = np.argsort([_key(name.encode()) if " " in name else name for name in run.draw_names or []])
    return Arrivals(listing.count, run if len(order) else None, repeated, order.tolist())
