"""A user's function as the model."""

import json
from pathlib import Path

import numpy as np
import pytest

import jaxcore
from jaxcore.data.store import Store
from jaxcore.errors import InputError
from tests.support import slow
from tests.support.networks import COLOURS, QUICK, SMALL, accuracy, colour, pixels_of

# The model's order, which is not the folders' alphabetical one.
FUNCTION = """
import numpy as np
def predict(pixels):
    return pixels.mean(axis=(1, 2)) / 20 + np.load("bias.npy")
predict.classes = ["red", "green", "blue"]
"""


@slow
def test_a_function_gets_the_store_the_site_and_predict(run, photos):
    Path("mine.py").write_text(FUNCTION)
    np.save("bias.npy", np.zeros(3))
    folder, flags = photos(COLOURS, each=10), ["--model", "mine.py:predict", "--size", 8, "--crop", 1]
    said = run(
        "build",
        folder,
        "--no-plots",
        "--out",
        "site",
        *flags,
        *QUICK,
        "--resplits",
        5,
        "--save-predictor",
        "p",
    ).stderr
    assert "mine.py:predict: bicubic resize of the shorter side to 8 px" in said
    found = Store(Path("site.store")).load()
    assert (found.classes.names, accuracy(found), found.head) == (COLOURS, 1, None)
    np.testing.assert_allclose(found.logits, colour(pixels_of(folder, found.names)), rtol=1e-6)
    for page in ("index.html", "notes.html"):
        assert "ResNet50" not in Path("site", page).read_text("utf-8")
        assert "mine.py:predict" in Path("site", page).read_text("utf-8")

    new = ["predict", "p", "photos/blue/0.png", "--json", "--epsilon", 0.04]
    run(*new, fails="--model mine.py:predict")
    assert json.loads(run(*new, *flags[:2]).stdout)["predictions"][0]["set"][0]["name"] == "blue"
    again = ["logits", folder, "--out", "site.store", *flags]
    assert "30 of 30 images are already" in run(*again).stderr
    # The function's code is the same, but not what it loads.
    np.save("bias.npy", [0, 0.01, 0])
    run(*new, *flags[:2], fails="other code or weights")
    assert "already" not in run(*again).stderr
    Path("mine.py").write_text(FUNCTION.replace("20", "10"))
    run(*again)
    np.testing.assert_allclose(
        Store(Path("site.store")).load().logits, 2 * found.logits + [0, 0.01, 0], rtol=1e-6
    )


def test_an_interrupted_function_goes_on_where_it_stopped(photos, tmp_path):
    folder, seen = photos(COLOURS), []

    def fragile(pixels):
        seen.append(len(pixels))
        if len(seen) == 3:
            raise RuntimeError("out of memory")
        return colour(pixels)

    settings = {"class_names": COLOURS, "store": tmp_path / "store", "batch_size": 5, **SMALL}
    with pytest.raises(InputError, match=r"fragile failed .* RuntimeError: out of memory"):
        jaxcore.run_images(folder, fragile, **settings)
    seen[:] = [0] * 3
    assert accuracy(jaxcore.run_images(folder, fragile, **settings)) == 1
    assert seen[3:] == [4, 5, 2], "the test patterns, and the 7 images that were left"
