"""What TF32 and bfloat16 do to the sets, on the 1,300 photographs in ../shared."""

from collections.abc import Iterator

import numpy as np
import torch

import jaxcore
from benchmarks import SHARED
from benchmarks.resnet import normalized
from benchmarks.seeded_resnet import best_weights
from benchmarks.timing import Row, not_measured
from benchmarks.torch_resnet import torch_resnet
from jaxcore.data.images.reading import read_images
from jaxcore.data.images.sources import ImageFile
from jaxcore.model.engine import resnet_model
from jaxcore.model.options import ModelOptions
from jaxcore.model.weights import Weights

SPLITS = 20


def _ten_bits(x: torch.Tensor) -> torch.Tensor:
    """TF32 keeps 10 of float32's 23 bits of mantissa."""
    return ((x.view(torch.int32) + 2**12) & -(2**13)).view(torch.float32)


@torch.inference_mode()
def _emulated_tf32(weights: Weights, pixels: np.ndarray) -> np.ndarray:
    """As tensor cores do it: each convolution's factors are rounded, and their products added in float32."""
    module = torch_resnet(weights)
    for layer in module.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.weight.copy_(_ten_bits(layer.weight))
            layer.register_forward_pre_hook(lambda _, inputs: _ten_bits(inputs[0]))
    return np.concatenate([module(normalized(batch)) for batch in np.array_split(pixels, len(pixels) // 4)])


def _sets(logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float]:
    """The marginal sets at ε = 0.1 of half the rows, calibrated on the others; and their coverage."""
    sets = []
    covered = []
    for seed in range(SPLITS):
        known, test = np.array_split(np.random.default_rng(seed).permutation(len(labels)), 2)
        fitted = jaxcore.conformalize(logits[known], labels[known], predictor="marginal")
        sets.append(np.asarray(fitted.sets(logits[test], 0.1)))
        covered.append(sets[-1][np.arange(len(test)), labels[test]])
    return np.concatenate(sets), float(np.mean(covered))


def rows() -> Iterator[Row]:
    weights, published = best_weights()
    if not (published and SHARED.is_dir()):
        yield not_measured("Lower precision", "It needs the weights, and ../shared.")
        return
    with np.load(SHARED / "reference" / "resnet50-imagenet-val-1300.npz") as reference:
        names = reference["names"]
        labels = reference["labels"]
        exact = reference["logits"]
    model = resnet_model(weights, ModelOptions(precision="bfloat16"))
    files = [ImageFile(str(SHARED / "imagenet-val-1300" / "data" / name)) for name in names]
    pixels = np.stack([one.pixels for one in read_images(files, model.recipe)])
    wanted, coverage = _sets(exact, labels)
    rounded = {
        "TF32, emulated": _emulated_tf32(weights, pixels),
        "bfloat16": np.stack(list(model.run(pixels))),
    }
    for name, logits in rounded.items():
        sets, covered = _sets(logits, labels)
        measured = (
            f"logits move by up to {np.abs(logits - exact).max():.2g}; "
            f"{np.sum(logits.argmax(axis=1) != exact.argmax(axis=1))} top labels "
            f"and {(sets != wanted).any(axis=1).mean():.2%} of sets change"
        )
        note = (
            f"Mean size {sets.sum(axis=1).mean():.3f} against {wanted.sum(axis=1).mean():.3f}, "
            f"and coverage {covered:.2%} against {coverage:.2%}, over {SPLITS} splits."
        )
        yield Row(name, "float32", measured, "", None, note)
