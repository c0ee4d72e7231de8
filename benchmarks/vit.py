"""A ViT of transformers beside a PyTorch loop with a DataLoader, and its memory over ten times the pictures.

`python -m benchmarks.vit 40` tries it on so few pictures.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForImageClassification

import jaxcore
from benchmarks.seeded import write_photographs
from benchmarks.timing import Row, command_gigabytes, interleaved, needing, speedup
from jaxcore.threads import cores

NAME = "google/vit-base-patch16-224"
PICTURES = 64
ROUNDS = 3
# The peer's batch size and number of workers. It is judged by the fastest of these.
PEERS = ((8, 1), (32, 2))
REACH = 1
MOST_GROWTH = 1.1


class Pictures(torch.utils.data.Dataset):
    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths
        self.processor = AutoImageProcessor.from_pretrained(NAME, backend="pil")

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, row: int) -> torch.Tensor:
        picture = Image.open(self.paths[row]).convert("RGB")
        return self.processor(picture, return_tensors="pt")["pixel_values"][0]


@torch.inference_mode()
def _loop(paths: list[Path], batch_size: int, workers: int) -> np.ndarray:
    network = AutoModelForImageClassification.from_pretrained(NAME, use_kernels=False)
    loader = torch.utils.data.DataLoader(Pictures(paths), batch_size, num_workers=workers)
    return torch.cat([network(batch).logits for batch in loader]).numpy()


def _speed(folder: Path, count: int) -> Row:
    """Each is timed from loading the model to the last logit. Ours also hashes and measures each picture."""
    paths = sorted(write_photographs(folder, count), key=str)
    logits = {}
    jobs = {f"batches of {size}": partial(_loop, paths, size, workers) for size, workers in PEERS}
    jobs["ours"] = lambda: jaxcore.run_images(folder, NAME, classes="imagenet").logits
    times = interleaved(
        {name: lambda name=name: logits.update({name: jobs[name]()}) for name in jobs}, ROUNDS
    )
    ours = times.pop("ours")
    best = min(times, key=lambda name: times[name].seconds)
    if (gap := np.abs(logits["ours"] - logits[best]).max()) >= 1e-3:
        raise AssertionError(f"The logits differ from the loop's by up to {gap:.2g}.")
    note = f"{count:,} pictures; logits within {gap:.0e} of the loop's."
    return speedup(NAME, f"A PyTorch loop with a `DataLoader`, {best}", ours, times[best], REACH, note)


def _memory(scratch: Path, count: int) -> Row:
    peaks = []
    for pictures in (count, 10 * count):
        write_photographs(folder := scratch / str(pictures), pictures)
        flags = ["--model", NAME, "--classes", "imagenet", "--out", f"{folder}.store"]
        peaks.append(command_gigabytes("logits", folder, *flags))
    growth = peaks[1] / peaks[0]
    note = f"{peaks[1]:.2f} GB for {10 * count:,} pictures, against {peaks[0]:.2f} GB; one run each."
    work = "Its peak memory over ten times the pictures"
    return Row(
        work, f"{count:,} pictures", f"{growth:.2f}×", f"within {MOST_GROWTH}×", growth <= MOST_GROWTH, note
    )


def rows(count: int = PICTURES) -> Iterator[Row]:
    torch.set_num_threads(cores())
    with needing(f"the weights of {NAME}", OSError):
        AutoModelForImageClassification.from_pretrained(NAME, use_kernels=False)
    with tempfile.TemporaryDirectory() as scratch:
        yield _speed(Path(scratch, "timed"), count)
        yield _memory(Path(scratch), count)


if __name__ == "__main__":
    os.environ["CONFORMAL_LENS_CACHE_GB"] = "0"
    print(*rows(*map(int, sys.argv[1:])), sep="\n")
