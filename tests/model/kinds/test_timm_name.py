"""A model of timm, through a stand-in for that library's three calls."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import jaxcore
from jaxcore.errors import InputError
from jaxcore.model.loading import load_model, model_of
from jaxcore.model.options import ModelOptions
from jaxcore.model.to_onnx import network_onnx
from tests.support.networks import COLOURS, accuracy, pixels_of

torch = pytest.importorskip("torch")
CONFIG = {"input_size": (3, 8, 8), "crop_pct": 1.0, "mean": (0.5,) * 3, "std": (0.25,) * 3}


class Net(torch.nn.Module):
    """Its features are the mean of each channel, and its logits twice those."""

    num_classes = 3

    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(2.0))
        self.pretrained_cfg = {"architecture": "means", "label_names": COLOURS}

    def forward_features(self, x):
        return x.mean((2, 3))

    def forward_head(self, x, pre_logits=False):
        return x if pre_logits else self.gain * x

    def forward(self, x):
        return self.forward_head(self.forward_features(x))


@pytest.fixture(autouse=True)
def asked(monkeypatch):
    """The names that timm was asked for."""
    names = []
    timm = SimpleNamespace(
        create_model=lambda name, pretrained: names.append(name) or Net(),
        data=SimpleNamespace(resolve_model_data_config=lambda network: CONFIG),
    )
    monkeypatch.setitem(sys.modules, "timm", timm)
    return names


def test_its_own_preprocessing_classes_and_features(photos):
    folder = photos(COLOURS)
    run = jaxcore.run_images(folder, "timm:means")
    pixels = pixels_of(folder, run.names)
    features = (pixels.mean(axis=(1, 2)) / 255 - 0.5) / 0.25
    np.testing.assert_allclose(run.logits, 2 * features, atol=1e-5)
    assert (run.classes.names, accuracy(run)) == (COLOURS, 1)
    backbone = model_of(run.recipe._replace(output="features"))
    np.testing.assert_allclose(list(backbone.run(pixels)), features, atol=1e-5)
    with pytest.raises(InputError, match="cannot carry"):
        network_onnx(run.recipe, None, None, None)


def test_a_folder_is_found_again_and_its_path_is_not_shown(tmp_path, asked):
    recipe = load_model(ModelOptions(f"timm:local-dir:{tmp_path / 'mine'}")).recipe
    assert recipe.title == "timm:mine"
    assert model_of(recipe).recipe == recipe
    assert asked == [f"local-dir:{tmp_path / 'mine'}"] * 2
