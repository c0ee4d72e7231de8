"""`--help` leads with the flags that most people need, and lists each of the others once, by concern."""

import re

import click
import pytest

from jaxcore.cli import main
from jaxcore.commands.flags import FIRST, OTHER


def flags_of(command):
    return [one.opts[0] for one in command.params if isinstance(one, click.Option)]


@pytest.mark.parametrize("name", main.commands)
def test_every_flag_stands_once_under_its_concern(name, run):
    command, found = main.commands[name], re.split(r"^(\w.*):$", run(name, "--help").stdout, flags=re.M)
    listed = {
        title: re.findall(r"^  (-[\w-]+)", text, re.M)
        for title, text in zip(found[1::2], found[2::2], strict=True)
    }
    assert listed.pop(OTHER) == ["-h"], "a new flag needs a section"
    assert next(iter(listed)) == FIRST
    assert 3 <= len(listed[FIRST]) <= 13
    assert re.findall(r"^  (-[\w-]+)", run(name, "-h").stdout, re.M) == listed[FIRST]
    assert sorted(flag for flags in listed.values() for flag in flags) == sorted(flags_of(command))
    assert all(one.help for one in command.params if isinstance(one, click.Option))


def test_no_command_is_cut_short_in_the_list(run):
    listed = " ".join(run("--help").stdout.split())
    assert all(f"{name} {one.help.splitlines()[0]}" in listed for name, one in main.commands.items())
