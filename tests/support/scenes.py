"""Random pictures that can be told apart, for the tests of copies."""

from pathlib import Path

from PIL import Image

ONE = {"score": "negprob", "predictor": "marginal"}
FLAGS = ("--score", "negprob", "--predictor", "marginal")


def picture(rng):
    return Image.fromarray(rng.integers(256, size=(5, 5, 3), dtype="u1")).resize((40, 40), Image.BICUBIC)


def write(folder, images):
    for name, image in images.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        image.save(Path(folder, name))
