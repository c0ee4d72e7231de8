"""How images go through the model."""

from fractions import Fraction

import click

from jaxcore.commands.flags import SHARE, choice, together
from jaxcore.model.options import CHOICES, ModelOptions

CONFIG = "[default: the model's config, or {}]"
IMAGENET = CONFIG.format("ImageNet's")


def channels(text: str) -> list[float]:
    try:
        return [float(Fraction(part)) for part in text.strip("[]()").replace(",", " ").split()]
    except (ValueError, ZeroDivisionError):
        raise click.BadParameter(
            f"{text!r} is not one number or three, such as 0.5 or 0.485,0.456,0.406."
        ) from None


precision = click.option(
    "--precision", type=choice(*CHOICES["precision"]), help="The network's number format.  [default: float32]"
)
weights = click.option(
    "--model",
    metavar="MODEL",
    type=click.UNPROCESSED,
    help="The network: an .onnx file, timm:NAME, a function or a PyTorch module as file.py:NAME, or a "
    f"ResNet50's folder or Hugging Face name.  [default: {ModelOptions.model}]",
)
saved_weights = click.option(
    "--model",
    metavar="MODEL",
    type=click.UNPROCESSED,
    help="PREDICTOR's model, if it has moved or is code.  [default: as saved]",
)
network = together(
    weights,
    click.option(
        "--size",
        type=click.IntRange(1, 4096),
        help=f"The side of the network's input, in pixels.  {CONFIG.format(224)}",
    ),
    click.option(
        "--crop",
        type=click.FloatRange(0.25, 1),
        help=f"The share of the side that the centre crop keeps.  {CONFIG.format(0.95)}",
    ),
    click.option(
        "--resize",
        type=choice(*CHOICES["resize"]),
        help=f"Resize the shorter side, or squash both.  {CONFIG.format('shorter')}",
    ),
    click.option(
        "--interpolation",
        type=choice(*CHOICES["interpolation"]),
        help=f"The filter for resizing.  {CONFIG.format('bicubic')}",
    ),
    click.option(
        "--mean",
        metavar="R,G,B",
        type=channels,
        help=f"What to subtract from pixels that run from 0 to 1.  {IMAGENET}",
    ),
    click.option(
        "--deviation",
        "--std",
        metavar="R,G,B",
        type=channels,
        help=f"What to divide them by after that.  {IMAGENET}",
    ),
    precision,
    click.option(
        "--batch-size",
        type=click.IntRange(1, 16384),
        help="Images in a batch.  [default: to suit the device]",
    ),
    click.option(
        "--head-fraction",
        type=SHARE,
        help=f"The share that trains a head for new classes.  [default: {ModelOptions.head_fraction}]",
    ),
)
hosts = together(
    click.option(
        "--coordinator",
        metavar="HOST:PORT|auto",
        help="Share the work between hosts; process 0 listens here.",
    ),
    click.option("--processes", type=click.IntRange(1), help="How many processes take part."),
    click.option("--process", type=click.IntRange(0), help="This process's number, from 0."),
)
