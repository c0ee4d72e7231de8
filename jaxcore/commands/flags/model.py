"""How images go through the model."""

from fractions import Fraction

import click

from jaxcore.commands.flags import SHARE, choice, together
from jaxcore.model.options import CHOICES, ModelOptions

CONFIG = "[default: the model's config, or {}]"


def channels(text: str) -> list[float]:
    try:
        return [float(Fraction(part)) for part in text.strip("[]()").replace(",", " ").split()]
    except (ValueError, ZeroDivisionError):
        raise click.BadParameter(
            f"{text!r} is not one number or three, such as 0.5 or 0.485,0.456,0.406."
        ) from None


precision = click.option(
    "--precision", type=choice(*CHOICES["precision"]), help="Of the network.  [default: float32]"
)
weights = click.option(
    "--model",
    metavar="MODEL",
    type=click.UNPROCESSED,
    help="A ResNet50's folder or Hugging Face name, an .onnx file, timm:NAME or file.py:function.  "
    f"[default: {ModelOptions.model}]",
)
network = together(
    weights,
    click.option(
        "--size", type=click.IntRange(1, 4096), help=f"The network's input side.  {CONFIG.format(224)}"
    ),
    click.option(
        "--crop", type=click.FloatRange(0.25, 1), help=f"The centre share kept.  {CONFIG.format(0.95)}"
    ),
    click.option(
        "--resize",
        type=choice(*CHOICES["resize"]),
        help=f"Keep the shape, or not.  {CONFIG.format('shorter')}",
    ),
    click.option("--interpolation", type=choice(*CHOICES["interpolation"]), help=CONFIG.format("bicubic")),
    click.option(
        "--mean",
        metavar="R,G,B",
        type=channels,
        help=f"Of pixels from 0 to 1.  {CONFIG.format('ImageNet’s')}",
    ),
    click.option("--deviation", "--std", metavar="R,G,B", type=channels, help="As --mean."),
    precision,
    click.option(
        "--batch-size", type=click.IntRange(1, 16384), help="Images a step; by default, to suit the device."
    ),
    click.option(
        "--head-fraction",
        type=SHARE,
        help=f"The share that fits a head for your own classes.  [default: {ModelOptions.head_fraction}]",
    ),
)
hosts = together(
    click.option(
        "--coordinator",
        metavar="HOST:PORT|auto",
        help="Share the work between hosts; process 0 listens here.",
    ),
    click.option("--processes", type=click.IntRange(1), help="How many processes take part."),
    click.option("--process", type=click.IntRange(0), help="This one's number, from 0."),
)
