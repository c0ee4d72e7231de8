"""The logit store: a manifest, and chunks of results keyed by each image's content. See docs/formats.md."""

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
FORMAT_VERSION = 1
MANIFEST = "store.json"
RUN_AGAIN = "Run the command that made the store again; finished work is reused."


class DamagedFile(InputError):
    """A part of the store that can be computed again."""


def is_store(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def _read_arrays(path: Path, *names: str) -> list[np.ndarray]:
    try:
        # Reading an array to its end checks the archive's CRC.
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            return [arrays[name] for name in names]
    except (FileNotFoundError, zipfile.BadZipFile, ValueError, KeyError, EOFError) as error:
        raise DamagedFile(f"{path} is missing or damaged. {RUN_AGAIN}") from error


def _key(recipe: Recipe) -> str:
    # The same weights under another name give the same results.
    return digest(json.dumps(recipe._replace(model="")).encode())[:12]


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._chunks, self._head = path / "chunks", path / "head.npz"

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the store alone, marked unfinished until `finish`, so that no reader gets a mix."""
        if is_store(self.path):
            self._manifest()
        elif self.path.is_file() or any(self.path.glob("[!.]*")):
            raise InputError(f"{self.path} exists and is not a logit store. Choose another place.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(timeout=0)
        except Timeout as error:
            raise InputError(
                f"Another run is writing {self.path}. Wait for it, or choose another store."
            ) from error
        with lock:
            for partial in self.path.rglob(f".*{PARTIAL_SUFFIX}"):
                partial.unlink()
            self._write_manifest({"complete": False})
            yield

    def add_chunk(self, recipe: Recipe, digests: list[str], values: Float32[np.ndarray, "n width"]) -> None:
        with atomic_file(
            self._chunks / f"{_key(recipe)}-{digest(' '.join(digests).encode())[:16]}.npz"
        ) as file:
            np.savez(file, digests=np.array(digests, "S"), values=values)

    def inventory(self, recipe: Recipe) -> dict[str, list[str]]:
        """The images in each sound chunk of this recipe."""
        found = {}
        for path in sorted(self._chunks.glob(f"{_key(recipe)}-*.npz")):
            try:
                found[path.name] = _read_arrays(path, "digests", "values")[0].astype(str).tolist()
            except DamagedFile:
                log.warning("%s is damaged; its images are computed again.", path)
        return found

    def values(
        self, chunks: list[str], digests: list[str], head: Head | None = None
    ) -> Float32[np.ndarray, "n width"]:
        """The stored row of each digest, through `head` if there is one."""
        wanted: dict[str, list[int]] = {}
        for row, key in enumerate(digests):
            wanted.setdefault(key, []).append(row)
        result = np.empty((0, 0), np.float32)
        for name in chunks:
            keys, values = _read_arrays(self._chunks / name, "digests", "values")
            values = head.logits(values) if head else values
            result = result if len(result) else np.empty((len(digests), values.shape[1]), np.float32)
            for key, value in zip(keys.astype(str).tolist(), values, strict=True):
                result[wanted.pop(key, [])] = value
        if wanted:
            raise DamagedFile(f"{self.path} lacks the results of {len(wanted):,} images. {RUN_AGAIN}")
        return result

    def saved_head(self, recipe: Recipe, classes: Classes) -> tuple[Head, list[tuple[str, int]]] | None:
        """The head for this recipe and these classes, if any, and the images and labels that fitted it."""
        try:
            weights, bias, digests, labels, key = _read_arrays(
                self._head, *Head._fields, "digests", "labels", "key"
            )
        except DamagedFile:
            return None
        if key.item() != json.dumps([_key(recipe), classes]):
            return None
        return Head(weights, bias), list(zip(digests.astype(str).tolist(), labels.tolist(), strict=True))

    def save_head(
        self, recipe: Recipe, classes: Classes, head: Head, examples: list[tuple[str, int]]
    ) -> None:
        digests, labels = zip(*examples, strict=True)
        with atomic_file(self._head) as file:
            key = json.dumps([_key(recipe), classes])
            np.savez(
                file,
                weights=head.weights,
                bias=head.bias,
                digests=np.array(digests, "S"),
                labels=labels,
                key=key,
            )

    def finish(self, recipe: Recipe, listing: Examples, digests: list[str], chunks: list[str]) -> None:
        """Publish the store, then drop the chunks that nothing refers to."""
        examples = {
            "names": listing.names,
            "labels": listing.labels.tolist(),
            "digests": digests,
            "images": listing.images,
            "is_test": None if listing.is_test is None else listing.is_test.tolist(),
        }
        contents = {"recipe": recipe._asdict(), "classes": listing.classes._asdict(), "about": listing.about}
        self._write_manifest({"complete": True, **contents, "chunks": chunks, "examples": examples})
        for path in set(self._chunks.iterdir()) - {self._chunks / name for name in chunks}:
            path.unlink()

    def load(self) -> Run:
        """The examples that may calibrate or test: all but those that fitted the head."""
        manifest = self._manifest()
        if not manifest["complete"]:
            raise InputError(f"{self.path} is unfinished. If no run is writing it now: {RUN_AGAIN}")
        recipe, classes, examples = (
            Recipe(**manifest["recipe"]),
            Classes(**manifest["classes"]),
            manifest["examples"],
        )
        head, used = None, set()
        if recipe.output == "features":
            if not (saved := self.saved_head(recipe, classes)):
                raise DamagedFile(f"{self._head} is missing or damaged. {RUN_AGAIN}")
            head, used = saved[0], {key for key, _ in saved[1]}
        rows = [row for row, key in enumerate(examples["digests"]) if key not in used]
        if not rows:
            raise InputError(f"All of the images in {self.path} went to fit the head. Each class needs more.")
        kept = {name: column and [column[row] for row in rows] for name, column in examples.items()}
        return Run(
            logits=self.values(manifest["chunks"], kept["digests"], head),
            labels=np.array(kept["labels"], np.int32),
            classes=classes,
            names=kept["names"],
            images=[ImageFile(*image) for image in kept["images"]],
            digests=kept["digests"],
            is_test=None if kept["is_test"] is None else np.array(kept["is_test"]),
            recipe=recipe,
            head=head,
            head_examples=len(examples["digests"]) - len(rows),
            about=manifest["about"],
        )

    def _manifest(self) -> dict[str, Any]:
        path = self.path / MANIFEST
        try:
            manifest = json.loads(path.read_bytes())
            version = manifest["version"] if manifest["format"] == FORMAT else None
        except (ValueError, KeyError, TypeError):
            version = None
        if version is None:
            raise InputError(f"{path} is not the manifest of a logit store, or is damaged.")
        check_version(path, version, FORMAT_VERSION)
        return manifest

    def _write_manifest(self, contents: dict[str, Any]) -> None:
        with atomic_file(self.path / MANIFEST) as file:
            file.write(json.dumps({"format": FORMAT, "version": FORMAT_VERSION, **contents}).encode())
