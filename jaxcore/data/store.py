"""The logit store: manifests, and chunks of results keyed by each image's content. See docs/formats.md."""

import json
import logging
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from jaxtyping import Float32

from jaxcore.data.classes import Classes
from jaxcore.data.examples import Examples
from jaxcore.data.files import PARTIAL_SUFFIX, atomic_file
from jaxcore.data.images.sources import ImageFile, digest
from jaxcore.data.run import Run
from jaxcore.errors import InputError, check_version
from jaxcore.recipe import Head, Recipe

log = logging.getLogger(__name__)
FORMAT = "conformal-lens logit store"
FORMAT_VERSION = 2
MANIFEST = "store.json"
RUN_AGAIN = "Run the command that made the store again; finished work is reused."


class DamagedFile(InputError):
    """A part of the store that can be computed again."""


def is_store(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def _read_arrays(path: Path, *names: str) -> list[Any]:
    try:
        # Reading an array to its end checks the archive's CRC.
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            return [
                arrays[name].astype(str).tolist() if name == "digests" else arrays[name] for name in names
            ]
    except (FileNotFoundError, zipfile.BadZipFile, ValueError, KeyError, EOFError) as error:
        raise DamagedFile(f"{path} is missing or damaged. {RUN_AGAIN}") from error


def _read_manifest(path: Path) -> dict[str, Any]:
    try:
        manifest = json.loads(path.read_bytes())
        version = {manifest["format"]: manifest["version"]}[FORMAT]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not the manifest of a logit store, or is damaged.") from error
    check_version(path, version, FORMAT_VERSION)
    return manifest


def _write_manifest(path: Path, contents: dict[str, Any]) -> None:
    with atomic_file(path) as file:
        file.write(json.dumps({"format": FORMAT, "version": FORMAT_VERSION, **contents}).encode())


class Store:
    """The runs of one or more recipes. `store.json` describes the latest, and `runs/` the others."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def locked(self) -> Iterator[dict[str, Any]]:
        """Hold the store alone, to add chunks."""
        if not is_store(self.path) and (self.path.is_file() or any(self.path.glob("[!.]*"))):
            raise InputError(f"{self.path} exists and is not a logit store. Choose another place.")
        try:
            lock = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout as error:
            raise InputError(f"Another run is writing {self.path}. Wait, or choose another store.") from error
        with lock:
            for partial in self.path.rglob(f".*{PARTIAL_SUFFIX}"):
                partial.unlink()
            if not is_store(self.path):
                _write_manifest(self.path / MANIFEST, {"complete": False})
            yield _read_manifest(self.path / MANIFEST)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the store alone, marked unfinished until `finish`, so that no reader gets a mix."""
        with self.locked() as last:
            if last["complete"]:
                _write_manifest(self._earlier(Recipe(**last["recipe"])), last)
            _write_manifest(self.path / MANIFEST, {"complete": False})
            yield

    def add_chunk(self, recipe: Recipe, rows: dict[str, Float32[np.ndarray, " width"]]) -> None:
        """Keep the results of some images, given by their digests."""
        if rows:
            name = f"{recipe.key}-{digest(' '.join(rows).encode())[:16]}.npz"
            with atomic_file(self.path / "chunks" / name) as file:
                np.savez(file, digests=np.array(list(rows), "S"), values=np.stack(list(rows.values())))

    def inventory(self, recipe: Recipe) -> set[str]:
        """The digests that have a sound result under this recipe."""
        found = set()
        for path in self._chunks(recipe):
            try:
                found.update(_read_arrays(path, "digests", "values")[0])
            except DamagedFile:
                log.warning("%s is damaged; its images are computed again.", path)
                path.unlink(missing_ok=True)
        return found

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

    def saved_head(self, recipe: Recipe, classes: Classes) -> tuple[Head, list[tuple[str, int]]] | None:
        """The head for this recipe and these classes, if any, and the images and labels that fitted it."""
        path = self.path / f"head-{recipe.key}.npz"
        try:
            weights, bias, digests, labels, key = _read_arrays(
                path if path.exists() else self.path / "head.npz", *Head._fields, "digests", "labels", "key"
            )
        except DamagedFile:
            return None
        if key.item() != json.dumps([recipe.key, classes]):
            return None
        return Head(weights, bias), list(zip(digests, labels.tolist(), strict=True))

    def save_head(self, recipe: Recipe, classes: Classes, head: Head, fitted: list[tuple[str, int]]) -> None:
        (digests, labels), key = zip(*fitted, strict=True), json.dumps([recipe.key, classes])
        with atomic_file(self.path / f"head-{recipe.key}.npz") as file:
            np.savez(file, **head._asdict(), digests=np.array(digests, "S"), labels=labels, key=key)

    def finish(self, recipe: Recipe, listing: Examples) -> None:
        """Publish a run, then drop the chunks of its recipe that hold none of its images."""
        examples = {
            "names": listing.names,
            "labels": listing.labels.tolist(),
            "digests": listing.digests,
            "images": listing.images,
            "is_test": None if listing.is_test is None else listing.is_test.tolist(),
            "meta": listing.meta,
        }
        contents = {"recipe": recipe._asdict(), "classes": listing.classes._asdict(), "about": listing.about}
        _write_manifest(self.path / MANIFEST, {"complete": True, **contents, "examples": examples})
        self._earlier(recipe).unlink(missing_ok=True)
        wanted = set(listing.digests or ())
        for path in self._chunks(recipe):
            if wanted.isdisjoint(_read_arrays(path, "digests")[0]):
                path.unlink()

    def recipes(self) -> list[Recipe]:
        """Those of the finished runs, the latest first."""
        manifests = map(_read_manifest, [self.path / MANIFEST, *sorted(self.path.glob("runs/*.json"))])
        return [Recipe(**manifest["recipe"]) for manifest in manifests if manifest["complete"]]

    def load(self, recipe: Recipe | None = None) -> Run:
        """The latest run, or that of `recipe`, without the examples that fitted a head."""
        earlier = recipe and self._earlier(recipe)
        manifest = _read_manifest(earlier if earlier and earlier.exists() else self.path / MANIFEST)
        if not manifest["complete"]:
            raise InputError(f"{self.path} is unfinished. If no run is writing it now: {RUN_AGAIN}")
        found, classes = Recipe(**manifest["recipe"]), Classes(**manifest["classes"])
        if recipe and recipe.key != found.key:
            raise InputError(f"{self.path} holds no run of {recipe.model} with these settings.")
        head, fitted = self.saved_head(found, classes) or (None, [])
        if found.output == "features" and not head:
            raise DamagedFile(f"The head in {self.path} is missing or damaged. {RUN_AGAIN}")
        columns, used = manifest["examples"], {key for key, _ in fitted}
        rows = [row for row, key in enumerate(columns["digests"]) if key not in used]
        if not rows:
            raise InputError(f"All of the images in {self.path} went to fit the head. Each class needs more.")
        columns["labels"] = np.array(columns["labels"], np.int32)
        columns["images"] = [ImageFile(*image) for image in columns["images"]]
        columns["is_test"] = columns["is_test"] and np.array(columns["is_test"])
        kept = Examples(**columns, classes=classes, about=manifest["about"]).take(rows)
        logits, left_out = self.values(found, kept.digests or [], head), len(columns["labels"]) - len(rows)
        return Run(**vars(kept), logits=logits, recipe=found, head=head, head_examples=left_out)

    def _chunks(self, recipe: Recipe) -> list[Path]:
        return sorted(self.path.glob(f"chunks/{recipe.key}-*.npz"))

    def _earlier(self, recipe: Recipe) -> Path:
        return self.path / "runs" / f"{recipe.key}.json"
