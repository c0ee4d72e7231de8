"""The same ResNet50 in plain PyTorch, as a peer. Its batch norm is folded too."""

import numpy as np
import torch
from flax import nnx
from torch import nn

from jaxcore.model.resnet import Bottleneck
from jaxcore.model.weights import Weights


def torch_resnet(weights: Weights) -> nn.Module:
    """A `channels_last` module from normalized images, (n, 3, height, width), to logits."""
    model = weights.model
    head = nn.Linear(*model.head.kernel.shape)
    head.load_state_dict({"weight": _tensor(model.head.kernel).T, "bias": _tensor(model.head.bias)})
    network = nn.Sequential(
        _convolution(model.stem),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(3, stride=2, padding=1),
        *map(_Block, model.blocks),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        head,
    )
    return network.eval().requires_grad_(False).to(memory_format=torch.channels_last)


class _Block(nn.Module):
    def __init__(self, block: Bottleneck) -> None:
        super().__init__()
        self.reduce, self.spatial, self.expand = map(
            _convolution, (block.reduce, block.spatial, block.expand)
        )
        self.shortcut = nn.Identity() if block.shortcut is None else _convolution(block.shortcut)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.expand(self.spatial(self.reduce(x).relu_()).relu_()).add_(self.shortcut(x)).relu_()


def _convolution(layer: nnx.Conv) -> nn.Conv2d:
    side, _, inputs, outputs = layer.kernel.shape
    peer = nn.Conv2d(inputs, outputs, side, stride=layer.strides, padding=side // 2)
    peer.load_state_dict({"weight": _tensor(layer.kernel).permute(3, 2, 0, 1), "bias": _tensor(layer.bias)})
    return peer


def _tensor(parameter: nnx.Param) -> torch.Tensor:
    return torch.from_numpy(np.array(parameter[...]))
