"""A ResNet50 that needs no download."""

import sys

import numpy as np

from jaxcore.errors import InputError
from jaxcore.model.weights import Weights, as_weights, load_weights, parameter_shapes


def seeded_weights(seed: int) -> Weights:
    """Random weights whose activations stay near 1, for tests and for benchmarks with no network."""
    rng = np.random.default_rng(seed)
    arrays = {}
    for path, shape in parameter_shapes().items():
        # He's scale, with each residual branch damped so that 16 of them do not add up to much.
        scale = 0.05 if len(shape) == 1 else np.sqrt(2 / np.prod(shape[:-1]))
        damping = 0.25 if ".expand." in path else 0.7 if ".shortcut." in path else 1
        arrays[path] = rng.standard_normal(shape, np.float32) * np.float32(scale * damping)
    return as_weights(arrays, f"seeded-{seed}")


def best_weights() -> tuple[Weights, bool]:
    """The weights, and whether they are the published ones."""
    try:
        return load_weights(), True
    except InputError as error:
        print(f"{error} Using seeded weights.", file=sys.stderr)
        return seeded_weights(0), False
