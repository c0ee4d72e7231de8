"""A vision backbone of transformers, such as DINOv2, as a `Model` that gives features for a head."""

from typing import Any

from jaxcore.model.model import Given, Model, ModelKind
from jaxcore.model.options import ModelOptions
from jaxcore.model.pretrained import Pretrained, architecture, digest_of, other_task
from jaxcore.model.recipes import find_file

# How the names end of the classes that save a backbone: bare, or with what pretrained it.
BARE = ("Model", "ModelWithProjection")
WRAPPED = ("Backbone", "ForMaskedImageModeling", "ForPreTraining")
# A model with one of these wraps another, as a detector or a captioner does.
COMPOSITE = ("backbone", "backbone_config", "text_config", "encoder", "decoder")


def _bare_class(given: Given) -> str:
    """The library's class for the backbone alone. A model for another task is refused."""
    config = given.config
    saved_as = architecture(given)
    reads_text = "vocab_size" in config and "image_size" not in config
    if reads_text or any(key in config for key in COMPOSITE) or not saved_as.endswith(BARE + WRAPPED):
        raise other_task(given.text, saved_as)
    ending = next((ending for ending in WRAPPED if saved_as.endswith(ending)), None)
    return f"{saved_as.removesuffix(ending)}Model" if ending else saved_as


def _pooled(output: Any, has_class_token: bool) -> Any:
    """A row for each image: the network's own summary, or else its class token or its mean."""
    for name in ("image_embeds", "pooler_output"):
        if output.get(name) is not None:
            return output[name].flatten(1)
    states = output.last_hidden_state
    if states.ndim == 4:
        return states.mean((2, 3))
    return states[:, 0] if has_class_token else states.mean(1)


def _load(given: Given, options: ModelOptions) -> Model:
    """The backbone. Flags in `options` override its image processor."""
    bare_class = _bare_class(given)
    opened = Pretrained.open(given, options)
    if hasattr(opened.config, "mask_ratio"):
        opened.config.mask_ratio = 0.0  # A masked autoencoder would hide most of each picture, at random.
    tensors = opened.tensors()
    network = opened.network(bare_class, opened.config, tensors, unused=("pooler.dense.",))
    if hasattr(getattr(network, "pooler", None), "dense"):
        network.pooler = None  # ViT's is seldom trained, and its classifier takes the class token too.
    has_class_token = any("cls_token" in name for name, _ in network.named_parameters())

    def features(x: Any) -> Any:
        return _pooled(network(x, return_dict=True), has_class_token)

    return opened.model(network, features, options, digest_of(given.config, tensors), KIND, "features")


# It takes any checkpoint of transformers that no other kind does, and says so if that is no backbone.
KIND: ModelKind = ModelKind("backbone", lambda given: bool(architecture(given)), _load, find_file)
