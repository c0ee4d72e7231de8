"""Seeded stand-ins for ImageNet's validation set."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from jaxcore.analysis.cases import sampled
from jaxcore.analysis.options import Options
from jaxcore.data.classes import imagenet
from jaxcore.data.examples import Examples
from jaxcore.data.images.sources import ImageFile, digest
from jaxcore.data.store import Store
from jaxcore.recipe import Recipe

CALIBRATION = 48_000


def logits_and_labels(
    rows: int = 50_000, classes: int = 1000, crowded: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """About 80% top-1 at 1,000 classes, and miscalibrated. If `crowded`, class 0 has half the rows."""
    rng = np.random.default_rng(0)
    labels = np.arange(rows) % classes
    if crowded:
        labels[rng.random(rows) < 0.5] = 0
    logits = rng.standard_normal((rows, classes), np.float32)
    logits[np.arange(rows), labels] += rng.normal(4.6, 1.2, rows) + rng.normal(0, 0.4, classes)[labels]
    logits *= 2.6
    return logits, labels


def write_photographs(folder: Path, count: int) -> list[Path]:
    """Distinct 500 × 375 JPEGs of about ImageNet's size in bytes, in ten class folders."""
    rng = np.random.default_rng(0)
    grain = Image.fromarray(rng.integers(0, 256, (375, 500, 3), np.uint8)).filter(ImageFilter.SMOOTH)
    paths = [folder / str(990 + number % 10) / f"{number:05d}.JPEG" for number in range(count)]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        scene = Image.fromarray(rng.integers(0, 256, (15, 20, 3), np.uint8)).resize(grain.size)
        Image.blend(scene, grain, 0.25).save(path, quality=95)
    return paths


def write_store(folder: Path) -> Path:
    """A store of 50,000 × 1,000 logits, with a photograph for each row that a site shows."""
    logits, labels = logits_and_labels()
    names = [f"ILSVRC2012_val_{row + 1:08d}.JPEG" for row in range(len(labels))]
    digests = [digest(name.encode()) for name in names]
    images = list(map(ImageFile, names))
    behind = sampled(names, np.arange(CALIBRATION), 0)[: Options().max_images]
    shown = [*range(CALIBRATION, len(labels)), *behind]
    for row, path in zip(shown, write_photographs(folder / "photographs", len(shown)), strict=True):
        digests[row] = digest(path.read_bytes())
        images[row] = ImageFile(str(path))
    is_test = np.arange(len(labels)) >= CALIBRATION
    about = {"title": "Seeded logits"}
    listing = Examples(
        names=names,
        images=images,
        digests=digests,
        labels=labels,
        classes=imagenet(),
        is_test=is_test,
        about=about,
    )
    store = Store(folder / "store")
    recipe = Recipe("seeded", "seeded", 224, 0.95, "float32", "logits")
    with store.writing():
        for start in range(0, len(labels), 256):
            store.add_chunk(recipe, dict(zip(digests[start : start + 256], logits[start:], strict=False)))
        store.finish(recipe, listing)
    return store.path
