"""A flag that is given twice: both values count, or the command says which does. No file is dropped."""

import click
import pytest

from jaxcore.cli import main

# The flags that take a file, though they take names too.
MAY_NAME_FILES = ("--model", "--score", "--shifted", "--shifted-labels")
FILE_FLAGS = [
    (name, flag.opts[0])
    for name, command in main.commands.items()
    for flag in command.params
    if isinstance(flag, click.Option)
    and (isinstance(flag.type, click.Path) or flag.opts[0] in MAY_NAME_FILES)
]
ADDED = {"--model", "--score", "--test", "--trained-on", "--corrections", "--shifted", "--shifted-labels"}


def typed(name, *flags):
    """What the command would pass on, given stand-ins for all that it requires."""
    command = main.commands[name]
    required = [one for one in command.params if one.required and one.opts[0] not in flags]
    words = [word for one in required for word in ([one.opts[0]] if one.opts[0][0] == "-" else []) + ["x"]]
    return command.typed(command.make_context(name, [*words, *flags], main.make_context("main", [name])))


@pytest.mark.parametrize("name", main.commands)
def test_a_second_file_is_added_or_refused(name):
    flags = [flag for command, flag in FILE_FLAGS if command == name]
    assert flags
    for flag in flags:
        try:
            passed_on = str(typed(name, flag, "a=first", flag, "b=second"))
        except click.UsageError as error:
            refusal = error.message
        else:
            refusal = None
        if refusal:
            assert f"takes one {flag}," in refusal
            assert name not in ("evaluate", "build") or flag not in ADDED
        else:
            assert flag in ADDED
            assert "first" in passed_on
            assert "second" in passed_on


def test_the_same_file_twice_is_one_file():
    assert str(typed("evaluate", "--labels", "a", "--labels", "a")["labels"]) == "a"


def test_a_second_number_wins_with_a_warning(capsys):
    assert typed("evaluate", "--seed", "1", "--seed", "2")["seed"] == 2
    assert "--seed, so only 2 is used" in capsys.readouterr().err


def test_only_what_was_typed_is_passed_on():
    assert set(typed("evaluate")) == {"logits"}
    assert typed("evaluate", "--no-randomize", "--seed", "0").keys() == {"logits", "randomized", "seed"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--test", "same.npz", "--test", "worse.npz"], "one --test for each SOURCE"),
        (["--model", "a.onnx", "--model", "b.onnx"], "Several --model need a SOURCE of images"),
        (["--trained-on", "gone.txt", "--trained-on", "same.npz"], "gone.txt: no such"),
        (["--corrections", "gone.csv", "--corrections", "same.npz"], "gone.csv: no such"),
        (["--shifted", "a=same.npz", "--shifted", "a=worse.npz"], "one --shifted a for each SOURCE"),
        (["--shifted", "a=same.npy", "--shifted-labels", "a=x", "--shifted-labels", "a=y"], "two files"),
    ],
)
def test_the_first_of_two_files_reaches_the_audit(flags, cause, run, files):
    run("evaluate", "known.npz", *flags, fails=cause)
