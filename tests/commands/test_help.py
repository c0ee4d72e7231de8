"""`--help` leads with the flags that most people need, and lists each of the others once, by concern."""

import re
import subprocess
import sys

import click
import pytest

from jaxcore.cli import main
from jaxcore.commands.flags import FIRST_SECTION, LAST_SECTION


def flags_of(command):
    return [one.opts[0] for one in command.params if isinstance(one, click.Option)]


@pytest.mark.parametrize("name", main.commands)
def test_every_flag_stands_once_under_its_concern(name, run):
    command, found = main.commands[name], re.split(r"^(\w.*):$", run(name, "--help").stdout, flags=re.M)
    listed = {
        title: re.findall(r"^  (-[\w-]+)", text, re.M)
        for title, text in zip(found[1::2], found[2::2], strict=True)
    }
    assert listed.pop(LAST_SECTION) == ["-h"], "a new flag needs a section"
    assert next(iter(listed)) == FIRST_SECTION
    assert 3 <= len(listed[FIRST_SECTION]) <= 13
    assert re.findall(r"^  (-[\w-]+)", run(name, "-h").stdout, re.M) == listed[FIRST_SECTION] == command.first
    assert sorted(flag for flags in listed.values() for flag in flags) == sorted(flags_of(command))
    assert all(one.help for one in command.params if isinstance(one, click.Option))


def test_no_command_is_cut_short_in_the_list(run):
    listed = " ".join(run("--help").stdout.split())
    assert all(f"{name} {one.help.splitlines()[0]}" in listed for name, one in main.commands.items())


def test_help_imports_nothing_heavy():
    code = """
import sys
from jaxcore.cli import main
for command in [[], *([name] for name in main.commands)]:
    main([*command, '--help'], standalone_mode=False)
print(*sys.modules)
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.count("Usage:") == len(main.commands) + 1
    imported = set(printed.splitlines()[-1].split())
    assert "click" in imported
    assert not {"jax", "numpy", "flax", "matplotlib", "scipy", "tqdm", "PIL", "sklearn"} & imported


def test_only_a_flag_that_takes_several_says_so(run):
    for name, takes_several in {"evaluate": True, "logits": False, "demo": False}.items():
        text = " ".join(run(name, "--help").stdout.split())
        assert ("Give several to compare them" in text) == takes_several


def test_version(run):
    assert run("--version").stdout.startswith("conformal-lens, version 0.")
