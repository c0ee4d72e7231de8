"""Write PyTorch's logits for the tests' synthetic picture. Needs timm; run from the project's root."""

import sys

import numpy as np
import timm
import torch
from PIL import Image

sys.path.insert(0, ".")
from tests.support.picture import REFERENCE, picture

network = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
with torch.inference_mode():
    np.save(REFERENCE, network(transform(Image.fromarray(picture()))[None])[0].numpy())
