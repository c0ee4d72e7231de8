"""Each setting is declared once, so its flag, its keyword and the code that reads it agree."""

import ast
import inspect
import re
from dataclasses import MISSING

import pytest

import jaxcore
from jaxcore import conformal, shift
from jaxcore.cli import main
from jaxcore.commands import predictions
from jaxcore.data.images.corruptions import KINDS
from jaxcore.data.schema.roles import Role
from jaxcore.model.options import ModelOptions
from jaxcore.model.recipes import make_recipe
from jaxcore.settings import calls, commands, table
from jaxcore.settings.declaring import declared
from jaxcore.settings.spelling import for_python
from jaxcore.split import default_test_share
from tests.support import ROOT

# Each command's function, and the flags that only say what the command does with its result.
FUNCTIONS = {
    "demo": (jaxcore.demo, ""),
    "evaluate": (jaxcore.evaluate, "as_json format check save_predictor"),
    "build": (jaxcore.build_site, "check out"),
    "calibrate": (jaxcore.calibrate, "as_json out"),
    "logits": (jaxcore.run_images, "out coordinator processes process"),
    "predict": (jaxcore.predict, "as_json format"),
    "monitor": (jaxcore.monitor, "as_json"),
}
AUDIT = declared(calls.BuildSettings)


def one_line(text):
    return " ".join(text.split())


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_flag_has_a_keyword_with_the_same_default_and_help(name):
    function, of_the_command = FUNCTIONS[name]
    command = main.commands[name]
    for flag in command.params:
        if flag.name in of_the_command.split():
            continue
        setting = command.settings[flag.name]
        default = inspect.signature(function).parameters[flag.name].default
        assert default == (inspect.Parameter.empty if setting.default is MISSING else setting.default)
        assert f"{flag.name}: {for_python(setting.sentences, AUDIT)}" in one_line(function.__doc__)
        if not setting.is_argument:
            assert flag.help.startswith(setting.sentences)
            shown = re.search(r"\[default: (.*)\]", flag.help)
            if shown and setting.usually:
                assert f"Default: {shown[1]}." in one_line(function.__doc__)
            elif shown:
                assert type(default)(shown[1]) == default


def test_the_help_of_a_keyword_lists_its_choices():
    assert 'Choose from "float32", "tf32", "bfloat16".' in one_line(jaxcore.evaluate.__doc__)


def choices(group, name):
    return declared(group)[name].values.choices


def test_the_choices_are_those_that_the_code_has():
    """The table imports nothing heavy, so it cannot read these lists from where they are used."""
    assert choices(table.Methods, "predictors") == tuple(conformal.PREDICTORS)
    assert choices(table.Corrupting, "corrupt") == (*KINDS, "all", "none")
    assert choices(commands.PredictFlags, "format") == tuple(predictions.FORMATS)
    assert tuple(Role) == table.ROLES


def test_the_defaults_in_words_are_those_that_the_code_has():
    recipe = make_recipe("", "", ModelOptions(), {})
    for name in ("size", "crop", "resize", "interpolation"):
        assert AUDIT[name].usually.endswith(f" {getattr(recipe, name)}")
    assert AUDIT["k_reg"].usually.startswith(f"{conformal.Scoring('raps').k_reg},")
    assert AUDIT["test_fraction"].usually.startswith(f"{default_test_share(1000, 10)};")
    left_out = [name for name, promise in conformal.PREDICTORS.items() if not promise.by_default]
    assert AUDIT["predictors"].usually == f"all but {' and '.join(left_out)}"
    assert inspect.signature(shift.Monitor).parameters["false_alarm"].default == calls.FALSE_ALARM


def test_no_flag_is_declared_by_hand_and_no_default_is_typed_again():
    """A parameter that is named for a setting may default to nothing, but not to a number or a word."""
    settings = {name for command in main.commands.values() for name in command.settings}
    for package in ("commands", "workflows", "model"):
        for file in (ROOT / "jaxcore" / package).rglob("*.py"):
            code = file.read_text("utf-8")
            assert not re.search(r"click\.(option|argument)\b", code), file
            for node in ast.walk(ast.parse(code)):
                if isinstance(node, ast.arguments):
                    for parameter, default in zip(node.args[::-1], node.defaults[::-1], strict=False):
                        value = getattr(default, "value", None) if isinstance(default, ast.Constant) else None
                        assert parameter.arg not in settings or value in (None, "", False, True), file


@pytest.mark.parametrize(
    ("flag", "name", "bad", "good"),
    [
        ("--size", "size", 0, 1),
        ("--size", "size", 4097, 4096),
        ("--crop", "crop", 1.3, 1.25),
        ("--head-fraction", "head_fraction", 1, 0.5),
        ("--max-error", "max_error", float("nan"), 0.5),
        ("--bins", "num_bins", 1001, 1000),
        ("--precision", "precision", "int8", "tf32"),
    ],
)
def test_a_flag_and_its_keyword_allow_the_same_values(flag, name, bad, good, run):
    run("evaluate", "gone", flag, bad, fails=f"Invalid value for '{flag}'")
    with pytest.raises(jaxcore.InputError, match=name):
        calls.EvaluateSettings("gone", **{name: bad})
    context = main.commands["evaluate"].make_context(
        "evaluate", ["gone", flag, str(good)], main.make_context("main", ["evaluate"])
    )
    assert context.params[name] == getattr(calls.EvaluateSettings("gone", **{name: good}), name) == good
