"""How images go through the model."""

import click

from jaxcore.commands.flags import SHARE, choice, together
from jaxcore.model.options import ModelOptions

precision = click.option(
    "--precision", type=choice("float32", "bfloat16"), help="Of the network.  [default: float32]"
)
weights = click.option(
    "--model", metavar="NAME|DIR", type=click.UNPROCESSED, help=f"Weights.  [default: {ModelOptions.model}]"
)
network = together(
    weights,
    click.option(
        "--size",
        type=click.IntRange(32, 1024),
        help=f"The network's input side.  [default: {ModelOptions.size}]",
    ),
    click.option(
        "--crop",
        type=click.FloatRange(0.25, 1),
        help=f"The centre share kept.  [default: {ModelOptions.crop}]",
    ),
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
