"""A ResNet of one stage, as timm saves one."""

import numpy as np
from safetensors.numpy import save_file

from jaxcore.model import resnet, weights


def shorten(patch):
    for module in (resnet, weights):
        patch.setattr(module, "STAGE_DEPTHS", (2,))


def timm_tensors(seed=0):
    rng = np.random.default_rng(seed)
    layers = [
        ("conv1", "bn1", (64, 3, 7, 7)),
        ("layer1.0.downsample.0", "layer1.0.downsample.1", (256, 64, 1, 1)),
    ]
    for block, inputs in enumerate((64, 256)):
        for i, shape in enumerate([(64, inputs, 1, 1), (64, 64, 3, 3), (256, 64, 1, 1)], start=1):
            layers.append((f"layer1.{block}.conv{i}", f"layer1.{block}.bn{i}", shape))
    shapes = {"fc.weight": (1000, 256), "fc.bias": (1000,)}
    for convolution, norm, shape in layers:
        shapes[f"{convolution}.weight"] = shape
        shapes |= {f"{norm}.{part}": shape[:1] for part in ("weight", "bias", "running_mean", "running_var")}
    tensors = {name: rng.random(shape, np.float32) + 0.5 for name, shape in shapes.items()}
    # Kernels of either sign, scaled so that activations stay near 1.
    tensors |= {name: (x - 1) * 3 / x[0].size ** 0.5 for name, x in tensors.items() if x.ndim > 1}
    return tensors | {"bn1.num_batches_tracked": np.array(7)}


def write(folder, tensors, file="model.safetensors"):
    folder.mkdir(exist_ok=True)
    save_file(tensors, folder / file)
    return str(folder)
