"""What JAX's default device answers to fixed questions. `python -m benchmarks.answers FILE` saves that."""

import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from PIL import Image

import jaxcore
from benchmarks.seeded_resnet import best_weights
from benchmarks.timing import interleaved
from jaxcore.export import conformal_rule
from jaxcore.model.engine import resnet_model
from jaxcore.model.model import Model
from jaxcore.model.options import ModelOptions
from jaxcore.scores import SCORES

PICTURES = 32
SIZE = 224
TIMED_BATCHES = 8
PRECISIONS = ("float32", "tf32", "bfloat16")
CLASSES = 10
# With 49 to a class, some p-values are exactly ε.
CALIBRATION = 49 * CLASSES
NEW = 2000
EPSILON = 0.1


def _logits(model: Model, pixels: Any) -> np.ndarray:
    return np.stack(list(model.run(pixels)))


def _network() -> dict[str, Any]:
    """ResNet50's logits for smooth random pictures. On an accelerator, also in fewer bits, and its speed."""
    weights, published = best_weights()
    coarse = np.random.default_rng(0).integers(0, 256, (PICTURES, 7, 7, 3), np.uint8)
    pixels = np.stack([Image.fromarray(image).resize((SIZE, SIZE)) for image in coarse])
    on_cpu = jax.default_backend() == "cpu"
    found: dict[str, Any] = {"weights": "published" if published else "seeded"}
    for precision in PRECISIONS[: 1 if on_cpu else None]:
        model = resnet_model(weights, ModelOptions(size=SIZE, precision=precision))
        found[f"logits {precision}"] = _logits(model, pixels)
        if not on_cpu:
            many = [pixels[row % PICTURES] for row in range(TIMED_BATCHES * model.batch_size)]
            times = interleaved({"ours": partial(_logits, model, many)}, 5)
            found[f"speed {precision}"] = len(many) / np.array(times["ours"].wall)
    return found


def _statistics() -> dict[str, Any]:
    """Each score's p-values and sets, for logits that lie on the device. Half of the new rows are ties."""
    rng = np.random.default_rng(0)
    labels = np.arange(CALIBRATION + NEW) % CLASSES
    logits = np.float32(rng.normal(size=(len(labels), CLASSES)) + 2 * np.eye(CLASSES)[labels])
    logits[-NEW // 2 :] = logits[rng.integers(CALIBRATION, size=NEW // 2)]
    known = jax.device_put(logits[:CALIBRATION])
    new = jax.device_put(logits[CALIBRATION:])
    found = {}
    for score in SCORES:
        counts = {"class_counts": np.arange(1, CLASSES + 1)} if "prior" in SCORES[score].settings else {}
        fitted = jaxcore.conformalize(known, labels[:CALIBRATION], score, randomized=False, **counts)
        with tempfile.TemporaryDirectory() as folder:
            rule = conformal_rule.load(fitted.export(Path(folder, "rule"))[0])
        found[f"p {score}"] = np.asarray(fitted.p_values(new))
        found[f"sets {score}"] = np.asarray(fitted.sets(new, EPSILON))
        found[f"exported {score}"] = rule.p_values(logits[CALIBRATION:])
    return found


def save(file: str) -> None:
    np.savez(file, **_network(), **_statistics())


if __name__ == "__main__":
    save(sys.argv[1])
