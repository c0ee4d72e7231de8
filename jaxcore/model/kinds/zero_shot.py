"""CLIP or SigLIP as a `Model`: the image tower gives features, and the classes' texts give their head.

The logit of a class is `scale · cos(image, text) + bias`. That is linear in the image's embedding of length
one, so nothing after this file needs the text tower.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxcore.errors import InputError
from jaxcore.model.kinds.torch_module import evaluating
from jaxcore.model.model import Given, Model, ModelKind, TextTower
from jaxcore.model.options import ModelOptions
from jaxcore.model.pretrained import Pretrained, Tensors, architecture, digest_of
from jaxcore.model.recipes import find_file
from jaxcore.recipe import Head

# For each class of transformers: that of its image tower, and the output that is the embedding.
IMAGE_TOWERS = {
    "CLIPModel": ("CLIPVisionModelWithProjection", "image_embeds"),
    "SiglipModel": ("SiglipVisionModel", "pooler_output"),
}
# How the names of the image tower's tensors begin.
OF_IMAGES = ("vision_model.", "visual_projection.")
TEXT_BATCH = 64


def _tokens(opened: Pretrained, texts: list[str]) -> Any:
    """The `texts` as the text tower takes them. Those that it could not tell apart are refused."""
    checkpoint = opened.checkpoint
    config = opened.config
    with opened.loading("tokenizer"):
        tokenizer = opened.library.AutoTokenizer.from_pretrained(
            checkpoint.folder or checkpoint.repository,
            revision=checkpoint.revision,
            config=config,
            trust_remote_code=False,
        )
        # SigLIP reads the last place, so it needs the padding that it was trained with.
        tokens = tokenizer(
            texts,
            padding="max_length" if config.model_type == "siglip" else True,
            truncation=True,
            max_length=config.text_config.max_position_embeddings,
            return_tensors="pt",
        )
    first_with: dict[tuple[int, ...], str] = {}
    for text, ids in zip(texts, tokens["input_ids"].tolist(), strict=True):
        if (other := first_with.setdefault(tuple(ids), text)) != text:
            raise InputError(
                f"Model {checkpoint.source} reads {other!r} and {text!r} as the same text. Shorten --prompt, "
                "or name the classes in words that it knows. Its folder must hold its tokenizer's files."
            )
    return tokens


def _head(opened: Pretrained, class_name: str, tensors: Tensors, texts: list[str]) -> Head:
    """The head that gives the model's own logits for these `texts`."""
    import torch

    tokens = _tokens(opened, texts)
    network = opened.network(class_name, opened.config, tensors)
    rows = []
    with evaluating(network, network.device.type, "float32"):
        for start in range(0, len(texts), TEXT_BATCH):
            batch = {
                name: values[start : start + TEXT_BATCH].to(network.device) for name, values in tokens.items()
            }
            rows.append(network.get_text_features(**batch, return_dict=True).pooler_output)
        weights = torch.nn.functional.normalize(torch.cat(rows)).T * network.logit_scale.exp()
    bias = network.logit_bias.item() if hasattr(network, "logit_bias") else 0
    return Head(np.ascontiguousarray(weights.cpu().numpy()), np.full(len(texts), bias, np.float32))


def _load(given: Given, options: ModelOptions) -> Model:
    """The image tower, which alone is the model's identity. The text tower is loaded if a head is wanted."""
    opened = Pretrained.open(given, options)
    import torch

    class_name = architecture(given)
    tower_class, embedding = IMAGE_TOWERS[class_name]
    tensors = opened.tensors()
    of_images = {name: tensor for name, tensor in tensors.items() if name.startswith(OF_IMAGES)}
    of_texts = {name: tensor for name, tensor in tensors.items() if name not in of_images}
    config = opened.config.vision_config
    if hasattr(opened.config, "projection_dim"):
        config.projection_dim = opened.config.projection_dim  # The tower's own is often a stale default.
    tower = opened.network(tower_class, config, of_images)

    def features(x: Any) -> Any:
        return torch.nn.functional.normalize(tower(x, return_dict=True)[embedding].float())

    digest = digest_of(given.config.get("vision_config") or {}, of_images)
    text_tower = TextTower(
        digest=lambda: digest_of(given.config, of_texts),
        head=lambda texts: _head(opened, class_name, tensors, texts),
    )
    return replace(opened.model(tower, features, options, digest, KIND, "features"), text_tower=text_tower)


KIND: ModelKind = ModelKind("zero-shot", lambda given: architecture(given) in IMAGE_TOWERS, _load, find_file)
