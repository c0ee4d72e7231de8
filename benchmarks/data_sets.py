"""The peak memory from a data set to its logits, over ten times the pictures, in each form.

The model is a function that takes almost no memory, so that it hides no growth. `screening` measures the
search for copies.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.seeded import write_photographs
from benchmarks.timing import Row, peak_gigabytes

PICTURES = 100
MOST_GROWTH = 1.1
SHARES = {"val": 0.8, "test": 0.2}
CLASSES = [str(990 + label) for label in range(10)]
# The code that gives each form, of those that `write_forms` puts in a `root`.
FORMS = {
    "A folder of splits": "root / 'folder'",
    "Parquet files": "root / 'parquet'",
    "A saved `DatasetDict`": "root / 'saved'",
    "The same, loaded": "__import__('datasets').load_from_disk(root / 'saved')",
    "PyTorch `Dataset`s": "torch_datasets(root / 'folder')",
}


def corner(pixels: np.ndarray) -> np.ndarray:
    return pixels[:, 0, : len(CLASSES), 0] / 50 - 2


corner.classes = CLASSES


def torch_datasets(folder: Path) -> dict[str, Any]:
    """They give decoded pictures, which are in no file."""
    import torch

    class Pictures(torch.utils.data.Dataset):
        classes = CLASSES

        def __init__(self, split: str) -> None:
            self.paths = sorted(folder.glob(f"{split}/*/*"))

        def __len__(self) -> int:
            return len(self.paths)

        def __getitem__(self, row: int) -> tuple[Image.Image, int]:
            return Image.open(self.paths[row]).convert("RGB"), CLASSES.index(self.paths[row].parent.name)

    return {split: Pictures(split) for split in SHARES}


def write_forms(root: Path, count: int) -> float:
    """Write the same photographs in each form. Returns their size in gigabytes."""
    import datasets

    datasets.disable_progress_bars()
    paths = write_photographs(root / "all", count)
    size = sum(path.stat().st_size for path in paths) / 1e9
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=CLASSES))
    parts = datasets.DatasetDict()
    for split, share in SHARES.items():
        taken = [paths.pop() for _ in range(round(share * count))]
        cells = [{"image": {"bytes": path.read_bytes()}, "label": path.parent.name} for path in taken]
        parts[split] = datasets.Dataset.from_list(cells, features)
        parts[split].to_parquet(root / "parquet" / f"{split}-00000-of-00001.parquet")
        for path in taken:
            os.renames(path, root / "folder" / split / path.parent.name / path.name)
    parts.save_to_disk(root / "saved")
    return size


def _peak(root: Path, form: str) -> float:
    return peak_gigabytes(f"""
import os, pathlib, jaxcore
from benchmarks.data_sets import corner, torch_datasets
root = pathlib.Path({str(root)!r})
with __import__('tempfile').TemporaryDirectory(dir=root) as os.environ["CONFORMAL_LENS_CACHE"]:
    jaxcore.run_images({form}, corner, size=32, crop=0.95)""")


def rows(count: int = PICTURES) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        roots = {Path(scratch, str(pictures)): pictures for pictures in (count, 10 * count)}
        sizes = [write_forms(root, pictures) for root, pictures in roots.items()]
        for name, form in FORMS.items():
            few, many = (_peak(root, form) for root in roots)
            yield Row(
                f"{name}: peak memory over ten times the pictures",
                f"{count:,} pictures",
                f"{many / few:.2f}×",
                f"within {MOST_GROWTH}×",
                many <= MOST_GROWTH * few,
                f"{many:.2f} GB against {few:.2f} GB, for {sizes[1]:.2f} GB of JPEGs; one run each.",
            )
