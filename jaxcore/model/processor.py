"""A checkpoint's image processor, as the steps of a recipe, checked against the library's own pixels."""

from typing import Any

import numpy as np
from PIL import Image

from jaxcore.data.images.decode import model_pixels
from jaxcore.errors import InputError
from jaxcore.model.checkpoint import Checkpoint
from jaxcore.model.config import GIVE_STEPS, Preprocessing, processor_steps
from jaxcore.model.options import ModelOptions
from jaxcore.model.outputs import probe_pictures
from jaxcore.model.recipes import left_open, make_recipe

# Wide, tall and small, with odd sides, so that each choice of a resize and a crop shows.
TEST_SHAPES = ((403, 301), (290, 517), (45, 37))
# In 255ths. A processor that exists only for torchvision rounds otherwise than Pillow.
TOLERANCE = 2.5


def _check(processor: Any, steps: Preprocessing, takes_bgr: bool, name: str) -> None:
    """Raise a ValueError unless the `steps` give the very pixels that the `processor` does."""
    recipe = make_recipe(name, "", ModelOptions(), steps)
    mean, deviation = recipe.byte_scaling()
    for pattern, (width, height) in zip(probe_pictures(8), TEST_SHAPES, strict=False):
        picture = Image.fromarray(pattern).resize((width, height), Image.Resampling.NEAREST)
        inputs = processor(images=picture, return_tensors="pt")
        theirs = inputs["pixel_values"].numpy()
        if set(inputs) != {"pixel_values"} or theirs.shape != (1, 3, recipe.size, recipe.size):
            raise ValueError("it does not make each picture one square of RGB pixels")
        theirs = theirs[0, :: -1 if takes_bgr else 1].transpose(1, 2, 0) * deviation + mean
        ours = model_pixels(
            picture, recipe.size, recipe.crop, recipe.interpolation, recipe.resize, recipe.centre
        )
        if not np.abs(theirs - ours).max() <= TOLERANCE:
            raise ValueError("its pixels are not those of a resize, a centre crop and a normalization")


def followed_processor(
    library: Any, checkpoint: Checkpoint, config: Any, options: ModelOptions
) -> tuple[Preprocessing, bool]:
    """The steps of the checkpoint's image processor, if it has one; and whether it then swaps red and blue.

    `library` is transformers, and `config` its object for the model. Flags in `options` may stand in for
    steps that cannot be followed.
    """
    settings = checkpoint.rare_config(file := "processor_config.json").get("image_processor")
    settings = settings or checkpoint.config(file := "preprocessor_config.json")
    if not settings:
        return {}, False
    takes_bgr = False
    try:
        if "auto_map" in settings:
            raise ValueError("it is code in the repository, which could do anything, and so is never run")
        # The library knows each processor's defaults, which a file may leave out. Pillow's variant gives
        # the same pixels whether torchvision is installed or not.
        processor = library.AutoImageProcessor.from_pretrained(
            checkpoint.file(file).parent, config=config, backend="pil", trust_remote_code=False
        )
        takes_bgr = bool(getattr(processor, "do_flip_channel_order", False))
        known = {name: value for name, value in processor.to_dict().items() if value is not None}
        steps = processor_steps({"do_normalize": False, **known}, type(processor).__name__)
        _check(processor, steps, takes_bgr, checkpoint.name)
    except (ValueError, LookupError, TypeError) as error:
        if not left_open(options, {}):
            return {}, takes_bgr
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(
            f"Model {checkpoint.source}: its image processor cannot be followed: {cause}. {GIVE_STEPS}. "
            "A function can take any steps: --model file.py:function."
        ) from error
    return steps, takes_bgr
