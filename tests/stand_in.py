"""A quick stand-in for the network, to test what surrounds it. Run as a module, it is the command."""

import os
import signal
import sys

import numpy as np
import pytest

from jaxcore.cli import main
from jaxcore.model import extract, new_images, weights


class Engine:
    """Projects an image's mean colour, so that results tell images apart and a head can learn."""

    device, batch_size, images_seen = "a stand-in", 2, 0

    def __init__(self, model, *, size, precision, output, batch_size):
        self.projection = np.random.default_rng(size).standard_normal((3, 1000 if output == "logits" else 16))

    def run(self, pixels):
        for image in pixels:
            Engine.images_seen += 1
            if str(Engine.images_seen) == os.environ.get("KILL_AT_IMAGE"):
                os.kill(os.getpid(), signal.SIGKILL)
            yield np.float32(image.mean(axis=(0, 1)) / 50 @ self.projection)


def install(patch):
    def load(source):
        return weights.Weights(None, f"digest of {source}", source)

    patch.setattr(Engine, "images_seen", 0)
    patch.setattr(extract, "Engine", Engine)
    patch.setattr(extract, "CHUNK_IMAGES", 4)
    for module in (extract, new_images):
        patch.setattr(module, "load_weights", load)


if __name__ == "__main__":
    install(pytest.MonkeyPatch())
    main(sys.argv[1:])
