"""A command's help: the flags that most people need, and then the others by concern."""

from typing import Any

import click

FIRST, OTHER = "Start here", "Other"
SECTIONS = {
    "Labels and classes": "--labels --class-names --classes --label-base --only-present-classes",
    "Reading files": "--outputs --kind --label-column --name-column --encoding --images --skip-unreadable",
    "The model": "--model --size --crop --resize --interpolation --mean --deviation --precision "
    "--batch-size --head-fraction --store",
    "Checking the data": "--trained-on --keep-copies --corrections",
    "The split": "--test --test-labels --test-fraction --seed",
    "The method": "--epsilon --score --predictor --smoothed --randomize --never-empty --raps-lambda --k-reg "
    "--saps-lambda --class-counts --temperature",
    "Patients, hospitals and costly classes": "--unit --by --within --group --class-epsilon --delta "
    "--max-error",
    "Shift": "--corrupt --shifted --shifted-labels",
    "The site": "--title --no-images --single-file --try-it --show-column --max-images --grid-steps --plots",
    "The results": "--format --json --resplits --bins --date --save-predictor",
    "A gate for CI": "--check --require-yes --check-classes --check-groups --max-size --min-accuracy "
    "--no-worse --load-predictor",
    "Several hosts": "--coordinator --processes --process",
}


def _row(flag: click.Option, context: click.Context) -> tuple[str, str]:
    """Without the range of values, which an error gives to whoever leaves it."""
    name, text = flag.get_help_record(context) or ("", "")
    limits = flag.get_help_extra(context).get("range")
    return name.replace(" RANGE", ""), text.removesuffix(f"  [{limits}]")


class Sectioned(click.Command):
    def __init__(self, *args: Any, first: str, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.first = first

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["brief help"] = "-h" in args
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        left = {one.opts[0]: _row(one, ctx) for one in self.get_params(ctx) if isinstance(one, click.Option)}
        sections = {} if ctx.meta.get("brief help") else {**SECTIONS, OTHER: " ".join(left)}
        for title, names in {FIRST: self.first, **sections}.items():
            if rows := [left.pop(name) for name in names.split() if name in left]:
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=26)
        if len(left) > 1:  # one is help itself
            formatter.write(f"\n--help lists {len(left) - 1} more.\n")
