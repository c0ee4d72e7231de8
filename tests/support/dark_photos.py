"""Photos of which a tenth are dark, and models that do and do not cope with them."""

import numpy as np
from PIL import Image

from tests.support.scenes import ONE, picture, write


def dark_folder(folder, count=400):
    rng, images = np.random.default_rng(0), {}
    for number in range(count):
        pixels = 0.5 * np.asarray(picture(rng)) + 100 * np.eye(3)[number % 3]
        name = f"{['red', 'green', 'blue'][number % 3]}/{number}.png"
        images[name] = Image.fromarray(np.uint8(pixels * (0.2 if number % 10 == 0 else 1)))
    write(folder, images)
    return folder


def colours(pixels):
    """It adds noise that drowns a dark picture's colour."""
    return np.float32(pixels.mean(axis=(1, 2)) / 20 + 1.2 * np.sin(pixels[:, 0, :3, 0] * 77.0))


def retrained(pixels):
    return np.float32(
        5 * pixels.mean(axis=(1, 2)) / pixels.mean(axis=(1, 2, 3))[:, None]
        + 1.2 * np.sin(pixels[:, 0, :3, 0] * 77.0)
    )


COLOURS = {"size": 8, "crop": 1, "class_names": ["red", "green", "blue"], **ONE}
