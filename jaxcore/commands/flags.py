"""A command's flags and help, made from the settings that it takes."""

from collections.abc import Mapping
from dataclasses import MISSING
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from jaxcore.settings import table
from jaxcore.settings.declaring import Declared, Settings, setting
from jaxcore.settings.values import PATH, TEXT, one_of, whole

FIRST, OTHER = "Start here", "Other"


class Json(Settings):
    section = table.RESULTS
    as_json: bool = setting(False, "Print JSON.", flags=("--json",))


class AuditOutput(table.Limits, table.Saving, Json):
    """What the `evaluate` command does with the function's result."""

    section = table.RESULTS
    format: str = setting(
        "text",
        "Markdown begins with a summary, for a pull request.",
        one_of("text", "json", "csv", "markdown", "latex"),
    )
    check: bool = setting(False, "Exit with status 3 if a finding is broken.", section=table.GATE)


class PredictOutput(Json):
    section = table.RESULTS
    format: str = setting("text", "CSV and JSON hold every label's p-value.", one_of("text", "csv", "json"))


class Hosts(Settings):
    section = table.HOSTS
    coordinator: str = setting(
        "", "Share the work between hosts; process 0 listens here.", TEXT, metavar="HOST:PORT|auto"
    )
    processes: int | None = setting(None, "How many processes take part.", whole(1, 2**16))
    process: int | None = setting(None, "This process's number, from 0.", whole(0, 2**16))


def _help(one: Declared) -> str:
    shown = one.setting.usually
    if not shown and one.default not in (None, MISSING, "", (), "auto") and not isinstance(one.default, bool):
        shown = f"{one.default:g}" if isinstance(one.default, float) else str(one.default)
    repeat = " May be repeated." if one.setting.several else ""
    return one.setting.help + repeat + (shown and f"  [default: {shown}]")


def _parameter(one: Declared) -> click.Parameter:
    about = one.setting
    parse = about.values and about.values.parse
    required = one.default is MISSING
    if one.flags == ("",):
        nargs = -1 if about.several else 1
        return click.Argument([one.name], type=parse, nargs=nargs, required=required, metavar=about.metavar)
    names = [*one.flags, one.name]
    if parse is None:
        return click.Option(names, is_flag=True, help=_help(one))
    # Every flag collects its repeats, so that none is dropped in silence.
    return click.Option(
        names, type=parse, multiple=True, required=required, metavar=about.metavar, help=_help(one)
    )


def _row(flag: click.Option, context: click.Context) -> tuple[str, str]:
    """A flag's line of help, without the range of values, which an error gives to whoever leaves it."""
    name, text = flag.get_help_record(context) or ("", "")
    limits = flag.get_help_extra(context).get("range")
    return name.replace(" RANGE", ""), text.removesuffix(f"  [{limits}]")


class Command(click.Command):
    """A command of these `settings`. -h lists only the `first` flags, and --help the others by section."""

    def __init__(self, name: str, settings: Mapping[str, Declared], first: str, **more: Any) -> None:
        self.settings = {name: one for name, one in settings.items() if one.flags}
        self.first = first.split()
        super().__init__(name, params=list(map(_parameter, self.settings.values())), **more)

    def typed(self, context: click.Context) -> dict[str, Any]:
        """The values that the user typed, so that the function's own defaults hold for the rest."""
        values = {}
        for name, value in context.params.items():
            one = self.settings[name]
            if context.get_parameter_source(name) == ParameterSource.DEFAULT:
                # A default place is checked before the long run, as a typed one is.
                if one.setting.values is PATH and isinstance(one.default, str):
                    values[name] = Path(one.default)
                continue
            if isinstance(value, tuple) and not one.setting.several:
                flag = one.flags[0]
                if len(set(map(str, value))) > 1 and one.setting.values is PATH:
                    raise click.UsageError(f"{self.name} takes one {flag}, and was given {len(value)}.")
                if len(set(map(str, value))) > 1:
                    click.echo(
                        f"Warning: {self.name} takes one {flag}, so only {value[-1]} is used.", err=True
                    )
                value = value[-1]
            values[name] = value
        return values

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["brief help"] = "-h" in args
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        left = {one.opts[0]: one for one in self.get_params(ctx) if isinstance(one, click.Option)}
        sections = {FIRST: self.first}
        if not ctx.meta.get("brief help"):
            sections |= {title: [] for title in (*table.SECTIONS, OTHER)}
            for flag, option in left.items():
                one = self.settings.get(option.name or "")
                sections[(one and one.setting.section) or OTHER].append(flag)
        for title, flags in sections.items():
            if rows := [_row(left.pop(flag), ctx) for flag in flags if flag in left]:
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=26)
        if len(left) > 1:  # one is help itself
            formatter.write(f"\n--help lists {len(left) - 1} more.\n")
