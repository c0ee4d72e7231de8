"""The logit store: manifests, and chunks of results keyed by each image's content. See docs/formats.md."""

import io
import json
import logging
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from jaxtyping import Bool, Float32

from jaxcore.data.classes import Classes
from jaxcore.data.examples import Examples
from jaxcore.data.images.measures import LOOK
from jaxcore.data.images.reading import looks_of
from jaxcore.data.images.sources import digest
from jaxcore.data.manifest import RUN_AGAIN, DamagedFile, Manifest, read_manifest, write_manifest
from jaxcore.data.run import Run
from jaxcore.data.schema.further import training_rows
from jaxcore.errors import InputError
from jaxcore.files import PARTIAL_SUFFIX, atomic_file, check_folder
from jaxcore.recipe import Head, Recipe

log = logging.getLogger(__name__)
MANIFEST = "store.json"


def is_store(path: Path) -> bool:
    """Whether this is a logit store, even one that has lost its manifest."""
    return (path / MANIFEST).is_file() or _has_chunks(path)


def _has_chunks(path: Path) -> bool:
    return any(path.glob(f"chunks/{'[0-9a-f]' * 12}-{'[0-9a-f]' * 16}.npz"))


def _read_arrays(path: Path, *names: str) -> list[Any]:
    """These arrays of one of the store's files, with the digests as text."""
    content = path.read_bytes() if path.exists() else b""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            # Read whole, each array is checked against its CRC before NumPy trusts its header.
            arrays = {name: np.load(io.BytesIO(archive.read(f"{name}.npy"))) for name in names}
    except Exception as error:  # The zip reader reports damage under many types.
        raise DamagedFile(f"{path} is missing or damaged. {RUN_AGAIN}") from error
    return [array.astype(str).tolist() if name == "digests" else array for name, array in arrays.items()]


def _fitted_rows(examples: Examples, fitted: list[str]) -> Bool[np.ndarray, " n"]:
    """The rows whose digests `fitted` a head. A held-out copy is left for screening to judge."""
    digests = np.array(examples.digests or ())
    used = np.isin(digests, fitted)
    marked = training_rows(examples)
    held_out = examples.tested | (~marked & np.isin(digests, digests[marked]))
    return used & ~(held_out & np.isin(digests, digests[~held_out]))


class Store:
    """The runs of one or more recipes. `store.json` describes the latest, and `runs/` the others."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._latest = path / MANIFEST

    def check(self) -> None:
        """Refuse a place that cannot hold the store, or that holds something else."""
        check_folder(self.path)
        try:
            read_manifest(self._latest)
        except DamagedFile as error:
            if not _has_chunks(self.path) and any(self.path.glob("[!.]*")):
                raise InputError(
                    f"{self.path} exists and is not a logit store. Choose another place."
                ) from error

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the store alone, to add chunks."""
        self.check()
        try:
            lock = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout as error:
            raise InputError(f"Another run is writing {self.path}. Wait, or choose another store.") from error
        with lock:
            for partial in self.path.rglob(f".*{PARTIAL_SUFFIX}"):
                partial.unlink()
            if not self._latest.exists():
                write_manifest(self._latest, None)
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the store alone, marked unfinished until `finish`, so that no reader gets a mix."""
        with self.locked():
            with suppress(DamagedFile):
                if last := read_manifest(self._latest):
                    write_manifest(self._earlier(last.recipe), last)
            write_manifest(self._latest, None)
            yield

    def add_chunk(self, recipe: Recipe, rows: dict[str, Float32[np.ndarray, " width"]]) -> None:
        """Keep the results of some images, given by their digests."""
        if rows:
            name = f"{recipe.key}-{digest(' '.join(rows).encode())[:16]}.npz"
            with atomic_file(self.path / "chunks" / name) as file:
                np.savez(file, digests=np.array(list(rows), "S"), values=np.stack(list(rows.values())))

    def add_looks(self, looks: np.ndarray) -> None:
        """Keep what was noted of some pictures, which holds for every recipe."""
        if len(looks):
            with atomic_file(self.path / "looks" / f"{digest(looks['digest'].tobytes())[:16]}.npz") as file:
                np.savez(file, looks=looks)

    def looks(self, examples: Examples) -> np.ndarray:
        """Each example's record of type `LOOK`. Those that the store lacks are measured now."""
        kept = [np.zeros(1, LOOK)]
        for path in sorted(self.path.glob("looks/*.npz")):
            with suppress(DamagedFile):
                kept += _read_arrays(path, "looks")
        every = np.concatenate(kept)
        wanted = np.array(examples.digests or (), LOOK["digest"])
        places = {key: place for place, key in enumerate(every["digest"].tolist())}
        looks = every[[places.get(key, 0) for key in wanted.tolist()]]
        lacking = np.flatnonzero(looks["digest"] != wanted)
        measured = looks_of([(examples.images or [])[row] for row in lacking])
        unchanged = measured["digest"] == wanted[lacking]
        looks[lacking[unchanged]] = measured[unchanged]
        with suppress(OSError):  # A store may be read-only.
            self.add_looks(measured[unchanged])
        return looks

    def inventory(self, recipe: Recipe) -> set[str]:
        """The digests that have a sound result under this recipe."""
        digests = set()
        for path in self._chunks(recipe):
            try:
                digests.update(_read_arrays(path, "digests", "values")[0])
            except DamagedFile:
                log.warning("%s is damaged; its images are computed again.", path)
                path.unlink(missing_ok=True)
        return digests

    def values(
        self, recipe: Recipe, digests: list[str], head: Head | None = None
    ) -> Float32[np.ndarray, "n k"]:
        """The stored row of each digest, through `head` if there is one."""
        rows: dict[str, np.ndarray] = {}
        for path in self._chunks(recipe):
            keys, values = _read_arrays(path, "digests", "values")
            rows.update(zip(keys, head.logits(values) if head else values, strict=True))
        if lacking := set(digests) - set(rows):
            raise DamagedFile(f"{self.path} lacks the results of {len(lacking):,} images. {RUN_AGAIN}")
        return np.stack([rows[key] for key in digests])

    def saved_head(
        self, recipe: Recipe, classes: Classes, wording: str | None = ""
    ) -> tuple[Head, list[tuple[str, int]]] | None:
        """The head for this recipe and these classes, if any, and the images and labels that fitted it.

        It must have been saved with this `wording`, unless that is None.
        """
        path = self.path / f"head-{recipe.key}.npz"
        try:
            weights, bias, digests, labels, key = _read_arrays(
                path if path.exists() else self.path / "head.npz", *Head._fields, "digests", "labels", "key"
            )
            saved_wording = "" if digests else _read_arrays(path, "wording")[0].item()
        except DamagedFile:
            return None
        if key.item() != json.dumps([recipe.key, classes]) or wording not in (None, saved_wording):
            return None
        return Head(weights, bias), list(zip(digests, labels.tolist(), strict=True))

    def save_head(
        self, recipe: Recipe, classes: Classes, head: Head, fitted: list[tuple[str, int]], wording: str = ""
    ) -> None:
        """Keep a head, with the digest and label of each image that `fitted` it.

        A zero-shot model's has none, but a `wording`: the digest of the texts and the tower that made it.
        """
        digests = np.array([digest for digest, _ in fitted], "S")
        labels = np.array([label for _, label in fitted], int)
        key = json.dumps([recipe.key, classes])
        with atomic_file(self.path / f"head-{recipe.key}.npz") as file:
            np.savez(file, **head._asdict(), digests=digests, labels=labels, key=key, wording=wording)

    def finish(self, recipe: Recipe, listing: Examples) -> None:
        """Publish a run, then drop the chunks of its recipe that hold none of its images."""
        write_manifest(self._latest, Manifest(recipe, listing))
        self._earlier(recipe).unlink(missing_ok=True)
        wanted = {key for part in (listing, listing.unknown) if part for key in part.digests or ()}
        for path in self._chunks(recipe):
            if wanted.isdisjoint(_read_arrays(path, "digests")[0]):
                path.unlink()

    def recipes(self) -> list[Recipe]:
        """The recipes of the finished runs, the latest first."""
        runs = map(read_manifest, [self._latest, *sorted(self.path.glob("runs/*.json"))])
        return [run.recipe for run in runs if run]

    def load(self, recipe: Recipe | None = None, through: Head | None = None) -> Run:
        """The latest run, or that of `recipe`, without the examples that fitted its head.

        Stored features go `through` another head, if one is given. The labels stay the store's own.
        """
        earlier = recipe and self._earlier(recipe)
        if not (run := read_manifest(earlier if earlier and earlier.exists() else self._latest)):
            raise InputError(f"{self.path} is unfinished. If no run is writing it now: {RUN_AGAIN}")
        if recipe and recipe.key != run.recipe.key:
            raise InputError(f"{self.path} holds no run of {recipe.model} with these settings.")
        recipe = run.recipe
        examples = replace(run.examples, looks=self.looks(run.examples))
        head, fitted = self.saved_head(recipe, examples.classes, wording=None) or (None, [])
        if through and not (head and np.array_equal(head.weights, through.weights)):
            head = through
            fitted = []
        if recipe.output == "features" and not head:
            raise DamagedFile(f"The head in {self.path} is missing or damaged. {RUN_AGAIN}")
        rows = np.flatnonzero(~_fitted_rows(examples, [key for key, _ in fitted])).tolist()
        if not rows:
            raise InputError(f"All of the images in {self.path} went to fit the head. Each class needs more.")
        kept = examples.take(rows)
        head_rows = sorted(set(range(examples.count)) - set(rows))
        head_part = examples.take(head_rows) if head_rows else None
        logits = self.values(recipe, kept.digests or [], head)
        if unknown := kept.unknown:
            kept = replace(
                kept, unknown=Run(**vars(unknown), logits=self.values(recipe, unknown.digests or [], head))
            )
        return Run(**vars(kept), logits=logits, recipe=recipe, head=head, head_part=head_part)

    def _chunks(self, recipe: Recipe) -> list[Path]:
        return sorted(self.path.glob(f"chunks/{recipe.key}-*.npz"))

    def _earlier(self, recipe: Recipe) -> Path:
        """Where a recipe's manifest is kept while another run is the latest."""
        return self.path / "runs" / f"{recipe.key}.json"
