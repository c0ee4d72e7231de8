"""Small checkpoints of transformers, saved as a user's are. Without the extra, importing this skips."""

import json
import os
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from jaxcore.errors import InputError
from jaxcore.model.checkpoint import locate
from tests.support.networks import COLOURS

torch, transformers = map(
    import_module if os.environ.get("CI") else pytest.importorskip, ["torch", "transformers"]
)
LAYERS = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
VISION = LAYERS | {"image_size": 16, "patch_size": 8}
SQUARE = {"size": {"height": 16, "width": 16}}
CROPPED = {"size": {"shortest_edge": 19}, "crop_size": {"height": 16, "width": 16}}
WORDS = ["<pad>", "<unk>", "<start>", "<end>", "a", "photo", "of", "sky", "dark", "tench", "0", "1", *COLOURS]


def save(folder, class_name, processor="ViT", steps=SQUARE, seed=0, **settings):
    """A network of that class with random weights, and its image processor. Returns the network."""
    torch.manual_seed(seed)
    kind = getattr(transformers, class_name)
    network = kind(kind.config_class(**settings)).eval()
    with torch.no_grad():  # As they are initialized, the outputs would hardly depend on the picture.
        for parameter in network.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
        if norms := [part for part in network.modules() if isinstance(part, torch.nn.BatchNorm2d)]:
            for norm in norms:
                norm.momentum = 1.0
            network.train()(torch.rand(64, 3, 1, 1) + 0.2 * torch.randn(64, 3, 32, 32))
            network.eval()
    network.save_pretrained(folder)
    if processor:
        getattr(transformers, f"{processor}ImageProcessorPil")(**steps).save_pretrained(folder)
    return network


def save_vit(folder="my-vit", classes=COLOURS, **more):
    return save(folder, "ViTForImageClassification", id2label=dict(enumerate(classes)), **VISION | more)


def save_dino(folder="my-dino", **more):
    return save(folder, "Dinov2Model", "Bit", CROPPED, **VISION | more)


def save_zero_shot(folder="my-clip", family="CLIP", **more):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    words = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.post_processor = processors.TemplateProcessing(single="$A <end>", special_tokens=[("<end>", 3)])
    inputs = ["input_ids", "attention_mask"] if family == "CLIP" else ["input_ids"]
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", model_input_names=inputs
    )
    tokenizer.save_pretrained(folder)
    text = LAYERS | {"vocab_size": len(WORDS), "max_position_embeddings": 64}
    text |= {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    steps, projection = (CROPPED, {"projection_dim": 12}) if family == "CLIP" else (SQUARE, {})
    return save(
        folder, f"{family}Model", family, steps, text_config=text, vision_config=VISION, **projection, **more
    )


def edit(file, **changes):
    """Change a JSON file."""
    Path(file).write_text(json.dumps(json.loads(Path(file).read_text()) | changes))


def published(name):
    """The name, once its weights are downloaded."""
    try:
        locate(name).weights()
    except InputError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is out of reach: {error}")
    return name


def pipeline(task, model):
    """That of transformers. It resizes with Pillow, even where torchvision is installed."""
    processor = transformers.AutoImageProcessor.from_pretrained(model, backend="pil")
    return transformers.pipeline(task, str(model), image_processor=processor, device="cpu")


def pictures(run):
    return [Image.open(image.path).convert("RGB") for image in run.images]


def scores(answers, names):
    """A pipeline's answers as an array, with a column for each of the `names`."""
    rows = [{one["label"]: one["score"] for one in answer} for answer in answers]
    return np.array([[row[name] for name in names] for row in rows])
