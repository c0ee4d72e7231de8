"""The flags that several commands share. Each group fills the dataclass whose fields it names."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from jaxcore.conformal.catalogue import PREDICTORS, SCORES
from jaxcore.model.options import ModelOptions

Decorator = Callable[[Any], Any]
PATH = click.Path(path_type=Path)
SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)


def pick(kind: Any, flags: dict[str, Any]) -> Any:
    """A `kind` from those of `flags` that were given."""
    return kind(
        **{field.name: flags[field.name] for field in fields(kind) if flags.get(field.name) is not None}
    )


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


def _temperature(text: str) -> float | str:
    return text if text == "fit" else float(text)


def _doubt_epsilon(_context: click.Context, _flag: click.Parameter, value: float | None) -> float | None:
    if value and value > 0.5:
        click.echo(
            f"Warning: ε is the error rate. For {100 * value:g}% coverage, use --epsilon {1 - value:g}.",
            err=True,
        )
    return value


def epsilon(default: str) -> Decorator:
    text = f"The error rate ε.  [default: {default}]"
    return click.option("--epsilon", "--alpha", type=SHARE, callback=_doubt_epsilon, help=text)


skip_unreadable = click.option(
    "--skip-unreadable", is_flag=True, help="List unreadable images, and go on without them."
)
kind = click.option(
    "--kind",
    type=_choice("auto", "logits", "probabilities"),
    default="auto",
    help="What a file of outputs holds.",
)
never_empty = click.option(
    "--never-empty/--allow-empty", default=None, help="Always keep the label with the largest p-value."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
bins = click.option("--bins", "num_bins", type=int, help="Bins of the reliability diagrams.  [default: 15]")
precision = click.option(
    "--precision", type=_choice("float32", "bfloat16"), help="Of the network.  [default: float32]"
)
weights = click.option(
    "--model", metavar="NAME|DIR", help=f"ResNet50 weights.  [default: {ModelOptions.model}]"
)
seed = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), help="Of the split, and of all randomness.  [default: 0]"
)

labelled_images = together(
    click.argument("path", metavar="SOURCE", type=PATH),
    click.option(
        "--labels", type=PATH, help="A table of file and label, a list of labels, or the ImageNet devkit."
    ),
    click.option(
        "--test", type=PATH, help="Your own test set, of the same kind as SOURCE, in place of a split."
    ),
    click.option("--test-labels", type=PATH, help="Like --labels, for --test."),
    click.option("--class-names", type=PATH, help="The classes' names, one a line, in order."),
    click.option("--classes", type=_choice("auto", "imagenet", "own"), help="Whose classes the labels are."),
    click.option("--label-base", type=click.IntRange(0, 1), help="What integer labels count from."),
    skip_unreadable,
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
    seed,
)

any_source = together(
    labelled_images,
    click.option("--store", type=PATH, help="Where to keep the logits of images."),
    kind,
    click.option(
        "--only-present-classes",
        "only_present",
        is_flag=True,
        help="Drop the outputs of classes with no example.",
    ),
    click.option(
        "--test-fraction", type=SHARE, help="The share that tests.  [default: 0.2; 2 of 50 for ImageNet]"
    ),
)

methods = together(
    epsilon("0.1"),
    click.option(
        "--score",
        "scores",
        type=_choice(*SCORES),
        multiple=True,
        help="Repeat for several; the first leads. negprob is LAC.  [default: all]",
    ),
    click.option("--predictor", "predictors", type=_choice(*PREDICTORS), multiple=True, help="Likewise."),
    click.option(
        "--smoothed", is_flag=True, help="Break ties at random, so that the error rate is exactly ε."
    ),
    click.option(
        "--randomize/--no-randomize",
        "randomized",
        default=True,
        help="Draw u for APS, RAPS and SAPS, or set it to 1.",
    ),
    never_empty,
    click.option("--raps-lambda", type=float, help=f"[default: {SCORES['raps'].default_lam}]"),
    click.option("--k-reg", type=int, help="The ranks that RAPS does not penalize.  [default: 5]"),
    click.option("--saps-lambda", type=float, help=f"[default: {SCORES['saps'].default_lam}]"),
    click.option(
        "--temperature",
        type=_temperature,
        metavar="T|fit",
        help="Of the conformal scores; fit uses a part of its own.  [default: 1]",
    ),
    click.option("--save-predictor", type=PATH, help="Save the leading method, for the predict command."),
)

site = together(
    click.option("--title", help="The site's title."),
    click.option(
        "--no-images", is_flag=True, help="Leave out the pictures, as for data that may not be republished."
    ),
    click.option("--single-file", is_flag=True, help="Write one HTML file."),
    click.option(
        "--max-images", type=int, help="Past this many test images the site shows a sample.  [default: 2000]"
    ),
    click.option(
        "--grid-steps", type=int, help="Steps of ε from 0 to 1: 100, 200, 400, 500 or 1000.  [default: 100]"
    ),
    click.option("--resplits", type=int, help="Re-splits on the Validity page.  [default: 200]"),
    bins,
)
