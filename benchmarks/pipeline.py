"""From JPEG files to pixels, and to stored logits, beside PyTorch with a DataLoader."""

import shutil
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.resnet import normalized
from benchmarks.seeded import write_photographs
from benchmarks.seeded_resnet import best_weights
from benchmarks.timing import Row, interleaved, peak_gigabytes, speedup
from benchmarks.torch_resnet import torch_resnet
from jaxcore.data.images.reading import read_images
from jaxcore.data.images.sources import ImageFile
from jaxcore.data.listing import list_images
from jaxcore.data.source import Source
from jaxcore.data.store import Store
from jaxcore.model.engine import resnet_model
from jaxcore.model.extract import compute_store
from jaxcore.model.options import ModelOptions
from jaxcore.recipe import Recipe
from jaxcore.threads import cores

IMAGES = 256
BATCH = 64
WORK = "JPEG files to stored logits"


class Photographs(torch.utils.data.Dataset):
    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> np.ndarray:
        with Image.open(self.paths[index]) as image:
            return np.array(image.convert("RGB").resize((313, 235), Image.Resampling.BICUBIC))[6:230, 44:268]


def _peak(folder: Path, count: int) -> float:
    write_photographs(folder, count)
    return peak_gigabytes(f"""
from pathlib import Path
from jaxcore.data.source import Source
from jaxcore.data.listing import list_images
from jaxcore.model.extract import ModelOptions, compute_store
from jaxcore.model.engine import resnet_model
from benchmarks.seeded_resnet import seeded_weights
folder = Path({str(folder)!r})
options = ModelOptions(resnet_model(seeded_weights(0), ModelOptions()))
compute_store(list_images(Source(folder)), folder / ".store", options)""")


def _reading(paths: list[Path]) -> Row:
    """Without a network. The peer's workers are started before the clock is, and it hashes nothing."""
    recipe = Recipe("", "", 224, 0.95, "float32", "logits")
    images = [ImageFile(str(path)) for path in paths]
    loader = torch.utils.data.DataLoader(
        Photographs(paths),
        BATCH,
        num_workers=cores(),
        multiprocessing_context="forkserver",
        persistent_workers=True,
    )

    def ours() -> list[np.ndarray]:
        pixels = (one.pixels for one in read_images(images, recipe))
        return [np.stack(list(islice(pixels, BATCH))) for _ in range(len(images) // BATCH)][-1:]

    def theirs() -> list[np.ndarray]:
        return [batch.numpy() for batch in loader][-1:]

    np.testing.assert_array_equal(ours(), theirs())
    times = interleaved({"ours": ours, "theirs": theirs}, 7, warm_up=False)
    row = speedup(
        "Reading, hashing and decoding",
        "PyTorch's `DataLoader`",
        *times.values(),
        1,
        f"{len(paths):,} files.",
    )
    # The living workers' CPU seconds are not counted, so only the wall time compares.
    return row._replace(measured=row.measured.partition(";")[0])


def rows() -> Iterator[Row]:
    weights = best_weights()[0]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.allow_tf32 = False
    module = torch_resnet(weights).to(device)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = sorted(write_photographs(folder / "images", IMAGES * (1 if device == "cpu" else 25)))
        yield _reading(paths * 4)

        def ours() -> None:
            shutil.rmtree(folder / "store", ignore_errors=True)
            compute_store(
                list_images(Source(folder / "images")),
                folder / "store",
                ModelOptions(resnet_model(weights, ModelOptions())),
            )

        @torch.inference_mode()
        def theirs() -> None:
            batch = 8 if device == "cpu" else 128
            loader = torch.utils.data.DataLoader(
                Photographs(paths), batch, num_workers=cores(), multiprocessing_context="forkserver"
            )
            np.save(
                folder / "peer.npy", torch.cat([module(normalized(x.numpy(), device)).cpu() for x in loader])
            )

        seconds = interleaved({"ours": ours, "theirs": theirs}, 3, warm_up=False)
        np.testing.assert_allclose(
            Store(folder / "store").load().logits, np.load(folder / "peer.npy"), atol=1e-3
        )
        yield speedup(
            WORK,
            "PyTorch with a DataLoader",
            *seconds.values(),
            1.15,
            f"{len(paths):,} files; ours includes compiling.",
        )
        few, many = (_peak(folder / str(count), count) for count in (300, 1500))
        measured = f"{few:.2f} GB for 300 images, {many:.2f} GB for 1,500"
        yield Row(f"{WORK}, memory", "", measured, "flat, under 2 GB", many < min(1.1 * few, 2))
