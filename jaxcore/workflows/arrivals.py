"""Which of the examples given to the monitor are new. `seen` holds a key for each that was given before."""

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

from jaxcore.data.images.sources import ImageFile, UnreadableImage, digest
from jaxcore.data.run import Run
from jaxcore.data.source import Source
from jaxcore.data.tables.text import MAX_TABLE_BYTES, TEXT_SUFFIXES
from jaxcore.errors import InputError
from jaxcore.files import check_file
from jaxcore.shift.streaks import FEWEST
from jaxcore.sources.classifier import Classifier
from jaxcore.sources.opening import open_run
from jaxcore.sources.photos import list_photos, run_photos
from jaxcore.threads import Progress, map_ahead

log = logging.getLogger(__name__)


class Arrivals(NamedTuple):
    given: int
    run: Run | None  # the examples to count, in order and with names
    frozen: dict[str, Any] | None = None


def _short(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _beginnings(values: Any, lengths: Iterable[int]) -> dict[int, str]:
    """The digest of the first so many bytes or rows, for each of `lengths` that there is room for."""
    so_far, start, found = hashlib.sha256(), 0, {}
    for length in sorted({one for one in lengths if 0 < one <= len(values)}):
        so_far.update(memoryview(values[start:length]))
        found[length], start = so_far.hexdigest()[:16], length
    return found


def _unseen_rows(names: list[str] | None, logits: Float[np.ndarray, "n k"], seen: set[str]) -> list[int]:
    """A named row is known by its name and values. A file without names is known by how it begins."""
    logits, count = np.ascontiguousarray(logits, "<f4"), len(logits)
    if names:
        keys = [
            _short(name.encode(errors="surrogatepass") + row.tobytes())
            for name, row in zip(names, logits, strict=True)
        ]
        firsts = dict(reversed(list(zip(keys, range(count), strict=True))))
        rows = sorted(row for key, row in firsts.items() if key not in seen)
        seen.update(keys)
        return rows
    lengths = [int(key.partition(":")[0]) for key in seen if ":" in key]
    keys_at = {at: f"{at}:{one}" for at, one in _beginnings(logits, [*lengths, count]).items()}
    known = max((length for length, key in keys_at.items() if key in seen), default=0)
    seen.update([keys_at[count]] if count else [])
    return list(range(known, count))


def _read_log(source: Source, like: Classifier) -> tuple[Run, bytes]:
    """A file's rows, and the very text that they came from, though its writer may be in mid-line."""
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
    with tempfile.TemporaryDirectory() as scratch:
        (copy := Path(scratch, source.path.name)).write_bytes(whole := text[: text.rfind(b"\n") + 1] or text)
        try:
            run = open_run(replace(source, path=copy), like=like, labelled=False)
        except InputError as error:
            raise InputError(str(error).replace(str(copy), str(source.path))) from error
    if whole != text:
        log.warning("%s: the last line is unfinished, and will count once it is whole.", source.path)
    return run, whole


def new_rows(source: Source, like: Classifier, seen: set[str], shuffle: bool, repeats: bool) -> Arrivals:
    """The rows of a file, a store or an array. With `repeats`, all of them."""
    run, text = _read_log(source, like)
    # A last line without its end may yet grow, so it is known by its place after the text before it.
    cuts = [key.split("+") for key in seen if "+" in key]
    begun = _beginnings(text, [int(size) for size, _, _ in cuts])
    counted = {int(row) for size, row, start in cuts if begun.get(int(size)) == start}
    rows = []
    if text and not text.endswith(b"\n"):
        rows = _unseen_rows(run.names and run.names[:-1], run.logits[:-1], seen)
        seen.add(f"{len(text)}+{run.count - 1}+{_short(text)}")
    rows = sorted({*rows, *_unseen_rows(run.names, run.logits, seen)} - counted)
    rows = list(range(run.count)) if repeats else rows
    rows = np.random.default_rng(0).permutation(rows).tolist() if shuffle else rows
    names = run.names or [name if source.held else f"{source.path}, {name}" for name in run.row_names]
    return Arrivals(run.count, replace(run, names=names).take(rows) if rows else None)


def _digest(image: ImageFile) -> str:
    try:
        return digest(image.read())
    except UnreadableImage:  # Running it reports that, or skips it.
        return ""


def new_photos(
    source: Source, like: Classifier, seen: set[str], repeats: bool, progress: Progress
) -> Arrivals:
    """The images of a folder or an archive, or a single one. With `repeats`, all of them."""
    listing = list_photos(source, like.known, labelled=False)
    digests, renamed = list(map_ahead(_digest, listing.images or [])), {}
    for name, content in zip(listing.row_names, digests, strict=True):
        # Within its folder, so that a folder that has moved brings no new names.
        within = name if Path(name) == source.path else Path(name).relative_to(source.path).as_posix()
        if content and (key := f"{content}@{_short(within.encode(errors='surrogatepass'))}") not in seen:
            seen.add(key)
            renamed[content] = name
    uses = Counter(key.partition("@")[0] for key in seen if "@" in key)
    most = max(renamed, key=uses.__getitem__, default="")
    frozen = {"examples": uses[most], "name": renamed[most]} if uses[most] >= FEWEST else None
    if not (rows := [row for row, content in enumerate(digests) if repeats or content not in seen]):
        return Arrivals(listing.count, None, frozen)
    run = run_photos(listing.take(rows), like, source, progress, seen=None if repeats else seen)
    seen.update(run.digests or ())
    # The order of the digests is random, while that of the names may be class by class.
    order = np.argsort([_short(one.encode()) if " " in one else one for one in run.draw_names or []])
    return Arrivals(listing.count, run.take(order.tolist()) if len(order) else None, frozen)
