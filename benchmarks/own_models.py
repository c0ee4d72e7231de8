"""timm's ResNet18, and an ONNX export of it, beside a plain loop with timm's own pipeline."""

import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnxruntime
import timm
import torch
from PIL import Image

import jaxcore
from benchmarks import SHARED
from benchmarks.accelerator import TOLERANCE
from benchmarks.seeded import write_photographs
from benchmarks.timing import Row, needing
from jaxcore.threads import cores

NAME = "resnet18.a1_in1k"
ROUNDS = 3
PEER_BATCH = 8
REACH = 0.95


def _loop(paths: list[Path], transform: Callable, network: Callable) -> np.ndarray:
    rows = []
    for start in range(0, len(paths), PEER_BATCH):
        images = [Image.open(path).convert("RGB") for path in paths[start : start + PEER_BATCH]]
        rows.append(network(torch.stack([transform(image) for image in images])))
    return np.concatenate(rows)


def _row(
    work: str, peer: str, ours: Callable[[], np.ndarray], theirs: Callable[[], np.ndarray], expected: list
) -> Row:
    """Each round times both, from loading the model to the last logit. Ours also fills a store."""
    ratios = []
    for _ in range(ROUNDS):
        seconds = []
        logits = []
        for contender in (theirs, ours):
            start = time.perf_counter(), time.process_time()
            logits.append(contender())
            seconds.append(np.subtract((time.perf_counter(), time.process_time()), start))
        ratios.append(seconds[0] / seconds[1])
    # The first peer is timm itself.
    expected.append(logits[0])
    if (gap := np.abs(logits[1] - expected[0]).max()) >= TOLERANCE:
        raise AssertionError(f"{work}: logits differ from timm's by up to {gap:.2g}.")
    wall, cpu = (f"{np.median(x):.2f}× ({min(x):.2f} to {max(x):.2f})" for x in np.transpose(ratios))
    note = f"{len(logits[0]):,} images; logits within {gap:.0e} of timm's; {cpu} in CPU time."
    return Row(work, peer, wall, f"{REACH}×", bool(np.median(ratios, axis=0)[0] >= REACH), note)


def rows() -> Iterator[Row]:
    torch.set_num_threads(cores())
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = cores()
    with needing(f"the weights of {NAME}", OSError):
        network = timm.create_model(NAME, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    with tempfile.TemporaryDirectory() as name:
        folder = SHARED / "imagenet-val-1300"
        file = Path(name, "resnet18.onnx")
        labels = folder / "dataset.txt" if folder.is_dir() else None
        if labels:
            paths = sorted(folder.glob("data/*"))
        else:
            paths = sorted(write_photographs(folder := Path(name, "images"), 1300), key=str)
        with warnings.catch_warnings(action="ignore"):
            example = torch.zeros(1, 3, 224, 224)
            free = {"x": {0: "n"}}
            torch.onnx.export(network, (example,), file, input_names=["x"], dynamic_axes=free, dynamo=False)

        @torch.inference_mode()
        def pytorch() -> np.ndarray:
            loaded = timm.create_model(NAME, pretrained=True).eval().to(memory_format=torch.channels_last)
            return _loop(paths, transform, lambda x: loaded(x).numpy())

        def runtime() -> np.ndarray:
            session = onnxruntime.InferenceSession(file, settings, providers=["CPUExecutionProvider"])
            return _loop(paths, transform, lambda x: session.run(None, {"x": x.numpy()})[0])

        def ours(model: object) -> Callable[[], np.ndarray]:
            return lambda: run_images(folder, model, labels=labels).logits

        run_images = jaxcore.run_images
        expected = []
        yield _row(f"timm:{NAME}", "A PyTorch loop, `channels_last`", ours(f"timm:{NAME}"), pytorch, expected)
        yield _row("Its ONNX export", "An ONNX Runtime loop", ours(file), runtime, expected)
