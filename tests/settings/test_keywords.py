"""The keywords of the public functions, and their help."""

import inspect
import re
import subprocess
import sys

import pytest

import jaxcore
from jaxcore import calibration, shift
from jaxcore.data.listing import list_images
from jaxcore.data.store import Store
from jaxcore.model.extract import compute_store
from tests.support import ROOT, seeded, slow

DOCUMENTED = {
    name for page in ROOT.glob("docs/*.md") for name in re.findall(r"[`.](\w+)\(", page.read_text("utf-8"))
}


def public_functions():
    for module in (jaxcore, calibration, shift):
        for name in module.__all__:
            found = getattr(module, name)
            if inspect.isfunction(found):
                yield found
            elif found in (
                jaxcore.Predictor,
                jaxcore.Study,
                jaxcore.Comparison,
                shift.Monitor,
                shift.AdaptiveEpsilon,
            ):
                yield from (
                    one for key, one in inspect.getmembers(found, inspect.isfunction) if key in DOCUMENTED
                )
    yield from (list_images, compute_store, Store.load)


def test_a_wrong_keyword_is_named():
    with pytest.raises(jaxcore.InputError, match=r"no argument called epsilom\. Did you mean epsilon"):
        jaxcore.evaluate(*seeded(100, 3), epsilom=0.1)


def test_a_setting_is_given_under_one_name():
    with pytest.raises(jaxcore.InputError, match="alpha is another name for epsilon"):
        jaxcore.evaluate(*seeded(100, 3), epsilon=0.1, alpha=0.2)


def test_none_asks_for_the_default():
    study = jaxcore.evaluate(*seeded(100, 3), epsilon=None, alpha=0.2, seed=None, score="lac")
    assert (study.options.epsilon, study.options.seed) == (0.2, 0)


def test_an_error_has_keywords_in_python_and_keeps_its_flags_for_a_command():
    with pytest.raises(jaxcore.InputError, match="Give each row's true class as labels=") as caught:
        jaxcore.evaluate(seeded(100, 3)[0])
    assert "as --labels" in caught.value.with_flags


SNIPPET = """
import numpy as np
import jaxcore

z, y = np.zeros((9, 3)), np.zeros(9, int)
study = jaxcore.evaluate(z, y, score="lac", alpha=0.05, by="site", predictors="marginal")
jaxcore.evaluate("photos", epsilon=[0.1, 0.05], by=["site", "sex"], model=len, resplits=5)
jaxcore.build_site(z, y, "out").exists()
jaxcore.demo("imagenet-v2", "out", single_file=True)
jaxcore.run_images("photos", "net.onnx", size=32).logits
jaxcore.predict("p.npz", z, 0.05).about["summary"]["mean_size"] + 1
jaxcore.monitor("p.npz", z, "state.npz", false_alarm=0.05).status
study.check(max_size=2.5).passed
reveal_type(jaxcore.evaluate)
jaxcore.evaluate(z, y, epsilom=0.1)
jaxcore.evaluate(z, y, seed="one")
study.check(max_sise=2.5)
"""


@slow
def test_a_type_checker_sees_the_keywords_and_their_types(tmp_path):
    pytest.importorskip("mypy")
    (file := tmp_path / "snippet.py").write_text(SNIPPET)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", file]
    printed = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    lines = SNIPPET.splitlines()
    errors = {lines[int(line) - 1]: code for line, code in re.findall(r":(\d+): error: .*\[(.*)\]", printed)}
    assert errors == dict(zip(lines[-3:], ["call-arg", "arg-type", "call-arg"], strict=True)), printed
    revealed = re.search(r"Revealed type is (.*)", printed)[1].replace("builtins.", "")
    assert re.findall(r"(\w+): ", revealed) == list(inspect.signature(jaxcore.evaluate).parameters)
    for typed in ("seed: int", "size: int | None", "keep_copies: bool", "by: typing.Sequence[str]"):
        assert typed in revealed


def test_every_public_function_documents_its_parameters():
    lacking = {
        function.__qualname__: missing
        for function in public_functions()
        if (
            missing := [
                name
                for name in inspect.signature(function).parameters
                if name != "self"
                and not re.search(
                    rf"^ +(\w+, )*{name}(, \w+)*: \S|`{name}`", function.__doc__ or "", re.MULTILINE
                )
            ]
        )
    }
    assert not lacking
