"""What to analyse, and what to show."""

from typing import Any

import click

from jaxcore.commands.flags import PATH, SHARE, Decorator, choice, together
from jaxcore.conformal.catalogue import PREDICTORS, SCORES

FIT = "“fit” tunes it on a fifth of the calibration examples."


def number_or_fit(text: str) -> float | str:
    return text if text == "fit" else float(text)


def _doubt_epsilon(_context: click.Context, _flag: click.Parameter, value: float | None) -> float | None:
    if value and value > 0.5:
        click.echo(
            f"Warning: ε is the error rate. For {100 * value:g}% coverage, use --epsilon {1 - value:g}.",
            err=True,
        )
    return value


def _lambda(score: str) -> Decorator:
    text = f"{score.upper()}'s penalty for each rank. {FIT}  [default: {SCORES[score].default_lam}]"
    return click.option(f"--{score}-lambda", type=number_or_fit, metavar="λ|fit", help=text)


def _pairs(_context: click.Context, _flag: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, Any]]:
    parts = [text.rpartition("=") for text in texts]
    if not all(name for name, _, _ in parts):
        raise click.BadParameter("Write the class and its ε, as in malignant=0.01.")
    return [(name, SHARE(value)) for name, _, value in parts]


def epsilon(default: str) -> Decorator:
    text = f"The error rate ε: 0.1 asks for 90% coverage.  [default: {default}]"
    return click.option("--epsilon", "--alpha", type=SHARE, callback=_doubt_epsilon, help=text)


never_empty = click.option(
    "--never-empty/--allow-empty", default=None, help="Always keep the label with the largest p-value."
)
delta = click.option(
    "--delta", type=float, help="Keep the promise with probability 1 − δ, not just on average. Try 0.05."
)
class_epsilon = click.option(
    "--class-epsilon",
    metavar="CLASS=ε",
    multiple=True,
    callback=_pairs,
    help="Give one class its own ε. Repeat for several.",
)
unit = click.option(
    "--unit", metavar="COLUMN", help="Split, calibrate and count by this column, such as patient; or 'none'."
)
for_saved_predictor = together(
    epsilon("as saved"),
    never_empty,
    click.option("--score", metavar="FILE.py:NAME", help="Your own score, if PREDICTOR uses one."),
    click.option(
        "--group",
        "groups",
        metavar="VALUE",
        help="The inputs' hospital or the like, if PREDICTOR had --within.",
    ),
    delta,
    class_epsilon,
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
bins = click.option("--bins", "num_bins", type=int, help="Bins of the reliability diagrams.  [default: 15]")
seed = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    help="The seed of the split and of all random draws.  [default: 0]",
)

split = together(
    seed,
    unit,
    click.option(
        "--test-fraction",
        type=SHARE,
        help="The share of each class kept for testing.  [default: 0.2; 2 of 50 for ImageNet]",
    ),
)

methods = together(
    epsilon("0.1"),
    click.option(
        "--score",
        "scores",
        metavar="SCORE",
        multiple=True,
        help=f"How a label's strangeness is measured: {', '.join(SCORES)}, or your own FILE.py:NAME. lac is "
        "another name for negprob. Repeat for several; the verdict is for the first.  "
        "[default: negprob leads all but pas and topk]",
    ),
    click.option(
        "--predictor",
        "predictors",
        type=choice(*PREDICTORS),
        multiple=True,
        help="Whether the promise is for each class, for all examples together, for clusters of classes, "
        "or for the mean over classes. Repeat for several; the verdict is for the first.  "
        "[default: all but macro]",
    ),
    click.option(
        "--class-counts",
        type=PATH,
        help="A table of class and count, or the training folder: the class mix for pas, and which classes "
        "are rare.  [default: estimated]",
    ),
    click.option(
        "--smoothed", is_flag=True, help="Break ties at random, so that the error rate is exactly ε."
    ),
    click.option(
        "--randomize/--no-randomize",
        "randomized",
        default=True,
        help="Draw the u of APS, RAPS, SAPS and top-k at random, which is the default, or set it to 1.",
    ),
    never_empty,
    _lambda("raps"),
    click.option(
        "--k-reg", type=int, help="The ranks that RAPS does not penalize.  [default: 5, or fitted with λ]"
    ),
    _lambda("saps"),
    click.option(
        "--temperature",
        type=number_or_fit,
        metavar="T|fit",
        help=f"Divide the logits by this before scoring. {FIT}  [default: 1]",
    ),
    delta,
    class_epsilon,
    click.option(
        "--within", metavar="COLUMN", help="Calibrate each value by itself, so that each has the promise."
    ),
    click.option(
        "--by", metavar="COLUMN", multiple=True, help="Report coverage for each value, such as each hospital."
    ),
    click.option(
        "--max-error", type=SHARE, help="Find how many cases can go without review at this error rate."
    ),
    click.option(
        "--save-predictor", type=PATH, help="Save the first method, for predict, monitor and export."
    ),
)

site = together(
    click.option("--title", help="The site's title."),
    click.option(
        "--no-images", is_flag=True, help="Leave out the pictures, as for data that may not be republished."
    ),
    click.option("--try-it", is_flag=True, help="Add a page that runs the network on a visitor's photo."),
    click.option(
        "--show-column",
        "show_columns",
        metavar="COLUMN",
        multiple=True,
        help="Publish this column beside each example, as those of --unit, --within and --by are.",
    ),
    click.option(
        "--plots/--no-plots",
        default=True,
        help="Offer the Calibration page's diagrams as PNG files, which is the default, or build sooner.",
    ),
    click.option("--single-file", is_flag=True, help="Write one HTML file."),
    click.option(
        "--max-images",
        type=int,
        help="Show at most this many test images. Figures use them all.  [default: 2000]",
    ),
    click.option(
        "--grid-steps", type=int, help="Steps of ε from 0 to 1: 100, 200, 400, 500 or 1000.  [default: 100]"
    ),
    click.option(
        "--resplits",
        type=int,
        help="Re-splits on the Validity page.  [default: 200; fewer past 50,000 examples]",
    ),
    bins,
)
