"""Shifted examples to audit beside the test set, and the monitor's settings."""

from pathlib import Path
from typing import Any

import click

from jaxcore.commands.flags import PATH, SHARE, choice, together

CORRUPTIONS = ("noise", "blur", "rotation", "contrast", "jpeg")


def _named_paths(_context: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    pairs = [text.partition("=")[::2] for text in given]
    if wrong := [text for text, pair in zip(given, pairs, strict=True) if not all(pair)]:
        raise click.BadParameter(f"{wrong[0]!r} needs a name and a path, as in winter=photos-winter.")
    found: dict[str, list[Path]] = {}
    for name, path in pairs:
        # The shell leaves a ~ after = as it is.
        found.setdefault(name.strip(), []).append(Path(path).expanduser())
    if flag.name == "shifted_labels" and (twice := [name for name, paths in found.items() if paths[1:]]):
        raise click.BadParameter(f"{twice[0]} is given two files of labels.")
    return {name: paths if paths[1:] else paths[0] for name, paths in found.items()}


corrupt = click.option(
    "--corrupt",
    type=choice(*CORRUPTIONS, "all", "none"),
    multiple=True,
    help="Run the test images again with this damage, at three severities. Repeat for several.",
)
shifted_sets = together(
    corrupt,
    click.option(
        "--shifted",
        metavar="NAME=SOURCE",
        multiple=True,
        callback=_named_paths,
        help="Also audit these images or logits, with or without labels. Repeat for several sets, "
        "or under one NAME for each SOURCE.",
    ),
    click.option(
        "--shifted-labels",
        metavar="NAME=FILE",
        multiple=True,
        callback=_named_paths,
        help="Like --labels, for that shifted set.",
    ),
)
monitor = together(
    click.option(
        "--state",
        type=PATH,
        help="The file that keeps the monitor's state.  [default: NAME.monitor.npz, beside PREDICTOR]",
    ),
    click.option(
        "--false-alarm",
        type=SHARE,
        help="The chance of ever raising an alarm without a shift.  [default: 0.01]",
    ),
    click.option(
        "--shuffle", is_flag=True, help="Shuffle each file's rows, if they are not in their order of arrival."
    ),
    click.option("--count-repeats", is_flag=True, help="Count even the examples that were given before."),
)
