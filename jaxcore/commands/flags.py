"""A command's flags and help, made from the settings that it takes."""

from collections.abc import Mapping
from dataclasses import MISSING
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from jaxcore.settings.declaring import Setting
from jaxcore.settings.table import SECTIONS
from jaxcore.settings.values import PATH

FIRST_SECTION = "Start here"
LAST_SECTION = "Other"


def _help(setting: Setting) -> str:
    """A flag's help, with its default unless that is nothing, off or automatic."""
    default = setting.default
    shown = setting.usually
    if not shown and default not in (None, MISSING, "", (), "auto") and not isinstance(default, bool):
        shown = f"{default:g}" if isinstance(default, float) else str(default)
    repeat = " May be repeated." if setting.several else ""
    return setting.sentences + repeat + (shown and f"  [default: {shown}]")


def _parameter(setting: Setting) -> click.Parameter:
    """The argument, switch or flag that gives a setting."""
    names = [*setting.flags, setting.name]
    if not (values := setting.values):
        return click.Option(names, is_flag=True, help=_help(setting))

    def only_value(context: click.Context, _: click.Parameter, given: tuple[Any, ...]) -> Any:
        """The flag's last value. An earlier one that differs gets a warning, or an error if it is a file."""
        if len(set(map(str, given))) > 1:
            takes_one = f"{context.command.name} takes one {setting.flag}"
            if values.names_file:
                raise click.UsageError(f"{takes_one}, and was given {len(given)}.")
            click.echo(f"Warning: {takes_one}, so only {given[-1]} is used.", err=True)
        return given[-1] if given else None

    metavar = setting.metavar or values.metavar
    required = setting.default is MISSING
    if setting.is_argument:
        count = -1 if setting.several else 1
        return click.Argument([setting.name], required, type=values.parse, nargs=count, metavar=metavar)
    return click.Option(
        names,
        type=values.parse,
        multiple=True,  # or click would drop all but the last value in silence
        callback=None if setting.several else only_value,
        required=required,
        metavar=metavar,
        help=_help(setting),
    )


class Command(click.Command):
    """A command with these `settings`. -h lists only the `first` flags, and --help the others by section."""

    def __init__(self, name: str, settings: Mapping[str, Setting], first: str, **more: Any) -> None:
        self.settings = {key: setting for key, setting in settings.items() if not setting.python_only}
        self.first = first.split()
        super().__init__(name, params=list(map(_parameter, self.settings.values())), **more)

    def typed(self, context: click.Context) -> dict[str, Any]:
        """The values that the user typed, so that the function's own defaults hold for the rest."""
        values = {}
        for name, value in context.params.items():
            setting = self.settings[name]
            if context.get_parameter_source(name) != ParameterSource.DEFAULT and value not in (None, ()):
                values[name] = value
            elif setting.values is PATH and isinstance(setting.default, str):
                # A default place is checked before the long run, as a typed one is.
                values[name] = Path(setting.default)
        return values

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["brief help"] = "-h" in args
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        unlisted = {one.opts[0]: one for one in self.get_params(ctx) if isinstance(one, click.Option)}
        sections = {FIRST_SECTION: self.first}
        if not ctx.meta.get("brief help"):
            sections |= {title: [] for title in (*SECTIONS, LAST_SECTION)}
            for flag, option in unlisted.items():
                setting = self.settings.get(option.name or "")
                sections[(setting and setting.section) or LAST_SECTION].append(flag)
        for title, flags in sections.items():
            options = [unlisted.pop(flag) for flag in flags if flag in unlisted]
            if rows := [option.get_help_record(ctx) or ("", "") for option in options]:
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=26)
        if len(unlisted) > 1:  # one is help itself
            formatter.write(f"\n--help lists {len(unlisted) - 1} more.\n")
