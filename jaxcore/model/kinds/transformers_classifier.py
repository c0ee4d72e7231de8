"""An image classifier of transformers, in a folder or on Hugging Face, as a `Model`."""

import copy
from dataclasses import replace
from typing import Any

from jaxcore.errors import InputError
from jaxcore.model.config import named_classes
from jaxcore.model.model import Given, Model, ModelKind
from jaxcore.model.options import ModelOptions
from jaxcore.model.pretrained import Pretrained, architecture, digest_of
from jaxcore.model.recipes import find_file

OTHER_PROBLEMS = {"regression": "a number", "multi_label_classification": "several labels"}


def _without_head(network: Any) -> Any:
    """A network with the same tensors, whose "logits" are what its last layer gets; or None."""
    import torch

    # A distilled model has two, and averages them.
    heads = {name: torch.nn.Flatten() for name, _ in network.named_children() if "classifier" in name}
    bare = copy.copy(network)
    bare._modules = network._modules | heads
    return bare if heads else None


def _load(given: Given, options: ModelOptions) -> Model:
    """The classifier and its backbone. Flags in `options` override its image processor."""
    gives = OTHER_PROBLEMS.get(str(given.config.get("problem_type")))
    if gives and options.kind != "logits":
        raise InputError(
            f"Model {given.text} was trained to give each picture {gives}, not one class. "
            "To read its outputs as those of one class all the same, pass --kind logits."
        )
    opened = Pretrained.open(given, options)
    tensors = opened.tensors()
    network = opened.network(architecture(given), opened.config, tensors)
    digest = digest_of(given.config, tensors)

    def giving(output: str, module: Any) -> Model:
        return opened.model(
            module, lambda x: module(x, return_dict=True).logits, options, digest, KIND, output
        )

    bare = _without_head(network)
    backbone = None if bare is None else giving("features", bare)
    width = opened.config.num_labels
    if not width and backbone:
        return backbone
    # A binary classifier with one logit names one class.
    classes = named_classes(opened.config.id2label) if width > 1 else None
    return replace(giving("logits", network), backbone=backbone, classes=classes, width=max(width, 2))


KIND: ModelKind = ModelKind(
    "transformers", lambda given: "ForImageClassification" in architecture(given), _load, find_file
)
