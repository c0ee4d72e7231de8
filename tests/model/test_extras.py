"""A torchvision that was built for another PyTorch, which raises as it is imported."""

import sys
from pathlib import Path

import pytest

from tests.support.networks import COLOURS

pytest.importorskip("torch")


@pytest.mark.parametrize("model", ["timm:resnet18", "my-vit", "mine.py:net"])
def test_a_torchvision_that_does_not_match_is_named(model, run, photos, monkeypatch):
    Path("torchvision.py").write_text("raise RuntimeError('operator torchvision::nms does not exist')")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "torchvision", raising=False)
    Path("mine.py").write_text("import torchvision")
    Path("my-vit").mkdir()
    Path("my-vit/config.json").write_text('{"model_type": "vit", "architectures": ["ViTModel"]}')
    run("logits", photos(COLOURS), "--out", "store", "--model", model, fails="Install torch and torchvision")
