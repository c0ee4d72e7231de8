"""A ResNet50's checkpoint as the model."""

import json
from pathlib import Path

import numpy as np
import pytest

import jaxcore
from jaxcore.errors import InputError
from jaxcore.model.loading import load_model, model_of
from jaxcore.model.options import ModelOptions
from tests.support import slow
from tests.support.networks import COLOURS, accuracy, pixels_of
from tests.support.small_resnet import shorten, timm_tensors, write


@slow
def test_a_fine_tuned_resnet_and_its_bare_backbone(photos, tmp_path, monkeypatch):
    shorten(monkeypatch)
    body = {name: tensor for name, tensor in timm_tensors().items() if not name.startswith("fc.")}
    head = np.random.default_rng(0).standard_normal((3, 256), np.float32)
    tuned = write(tmp_path / "tuned", body | {"fc.1.weight": head, "fc.1.bias": np.float32([1, 2, 3])})
    settings = {"input_size": [3, 16, 16], "crop_pct": 1.0, "mean": [0.5] * 3, "std": [0.25] * 3}
    config = {"architecture": "resnet50", "label_names": COLOURS, "pretrained_cfg": settings}
    Path(tuned, "config.json").write_text(json.dumps(config))
    found = jaxcore.run_images(folder := photos(COLOURS), tuned, batch_size=4)
    assert (found.classes.names, found.labels[0], found.head, found.recipe.size) == (COLOURS, 2, None, 16)
    assert model_of(found.recipe).recipe == found.recipe

    bare = write(tmp_path / "bare", body)
    options = {"size": 16, "crop": 1.0, "mean": 0.5, "deviation": 0.25, "batch_size": 4}
    backbone = load_model(ModelOptions(bare, **options))
    features = np.stack(list(backbone.run(pixels_of(folder, found.names, 16))))
    np.testing.assert_allclose(found.logits, features @ head.T + [1, 2, 3], atol=1e-3)
    fitted = jaxcore.run_images(folder, backbone)
    assert (fitted.head_examples, accuracy(fitted)) == (6, 1)
    with pytest.raises(InputError, match=r"'cat' is not one of the 3 classes.*classes=.own"):
        jaxcore.run_images(photos(["red", "cat"], name="other"), tuned)


def test_another_network_of_timm_is_shown_a_way(run, photos):
    Path("vit").mkdir()
    Path("vit/config.json").write_text('{"architecture": "vit_base_patch16_224"}')
    run("logits", photos(COLOURS), "--out", "store", "--model", "vit", fails="--model timm:local-dir:vit")
